//go:build e2e

package e2e_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/chokepoint-operator/chokepoint/internal/names"
	"github.com/chokepoint-operator/chokepoint/test/e2e/agent"
)

func account(namespace, name string) string { return "system:serviceaccount:" + namespace + ":" + name }

func requireForbidden(t *testing.T, user string, lines ...string) {
	t.Helper()
	for _, line := range lines {
		_, err := try("", "kubectl", append(strings.Fields(line), "--as", user)...)
		require.ErrorContains(t, err, "is forbidden", "%s may %s", user, line)
	}
}

func checkConfinement(t *testing.T) {
	createNamespaces(t, otherTenant)
	nameForwarder(t, otherTenant)
	kubectl(t, "apply -f testdata/neighbour.yaml")
	kubectl(t, "wait --for=condition=Ready -f testdata/neighbour.yaml", timeout)

	kubectl(t, "get secret -n payments", names.PolicySecret("issues"), "--as", account(tenant, proxy))
	requireForbidden(t, account(tenant, proxy),
		"get secrets -n payments",
		"get secret -n payments "+keySecret,
		"get secret -n payments "+names.PolicySecret("wiki"),
		"get secret -n payments "+names.ProxyKeySecret("wiki"),
		"get secret -n payments "+names.ProxyTLSSecret("wiki"),
		"get configmap -n payments "+names.Catalog("wiki"),
		"get mcpserver -n payments wiki",
		"get secret -n support "+names.PolicySecret("tickets"),
		"annotate secret -n payments "+names.PolicySecret("issues")+" edited=true",
		"get secret -n chokepoint-system "+names.SigningKeysSecret)

	tokenService := account(system, names.TokenService)
	kubectl(t, "get secrets -n chokepoint-system --field-selector metadata.name="+names.SigningKeysSecret, "--as", tokenService)
	requireForbidden(t, tokenService,
		"get secrets -A",
		"get secrets -n payments",
		"get secret -n payments "+keySecret,
		"get secrets -n chokepoint-system",
		"get secret -n chokepoint-system chokepoint-ca",
		"create secret generic -n chokepoint-system planted")

	url, proxyURL := serverURLs(t, "issues")
	wikiURL, wikiProxyURL := serverURLs(t, "wiki")
	narrowed := granted(t, agent.Exchange{Resource: url}).Token
	require.True(t, call(t, proxyURL, narrowed, listIssues).Succeeded())
	for _, other := range []string{wikiURL, wikiProxyURL} {
		var answer agent.Answer
		eventually(t, func() error { // A new Service takes a moment to be routed.
			answer = call(t, other, narrowed, listIssues)
			return unless(answer.Status != 0, "%s", answer.Body)
		})
		require.Equal(t, http.StatusUnauthorized, answer.Status, answer.Body)
	}
}

func checkUserRoles(t *testing.T) {
	for _, role := range []string{"viewer", "editor", "reviewer"} {
		kubectl(t, "create rolebinding -n payments "+role+" --clusterrole=chokepoint-"+role+" --user="+role)
		kubectl(t, "get mcpservers,toolreviews,agents,delegations,incidents -n payments --as", role)
		requireForbidden(t, role, "get secrets -n payments", "get agents -n support")
	}
	const (
		editAgent  = "label -n payments --dry-run=server agent/issues-agent edited=true"
		editReview = "label -n payments --dry-run=server toolreview/issues edited=true"
	)
	kubectl(t, editAgent, "--as=editor")
	kubectl(t, editReview, "--as=reviewer")
	kubectl(t, "get configmap -n payments --as=reviewer", names.Catalog("issues"))
	requireForbidden(t, "viewer", editAgent, editReview)
	requireForbidden(t, "editor", editReview)
	requireForbidden(t, "reviewer", editAgent)
}
