package controllers_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/chokepoint-operator/chokepoint/api/v1alpha1"
	"github.com/chokepoint-operator/chokepoint/controllers"
	"github.com/chokepoint-operator/chokepoint/internal/names"
)

const tunedServer = `{kind: McpServer, metadata: {name: tuned}, spec: {url: "http://tuned/mcp", timeout: 90s, proxy: {
  autoscaling: {minReplicas: 2, maxReplicas: 4}, labels: {team: payments, app.kubernetes.io/component: mine}, nodeSelector: {pool: tools},
  resources: {requests: {cpu: "0.5", memory: 1024Mi}}, tolerations: [{key: tools, operator: Exists}]}}}`

// provesAlive has every controller do some work, and so shows that it has been through its queue.
func (in *install) provesAlive(name string) {
	in.applyReady(
		strings.ReplaceAll(issuesServer, "issues", name),
		strings.ReplaceAll(issuesReview, "issues", name),
		strings.NewReplacer("issues", name, "helper", name).Replace(helperAgent),
		strings.NewReplacer("alice", name, "helper", name).Replace(toAlice))
}

func TestNothingIsWrittenAtRestOrAfterARestart(t *testing.T) {
	t.Parallel()
	in := start(t, func(c *controllers.Config) {
		c.Env = []corev1.EnvVar{{Name: "NODE", ValueFrom: &corev1.EnvVarSource{FieldRef: &corev1.ObjectFieldSelector{FieldPath: "spec.nodeName"}}}}
	})
	documents := []string{issuesServer, tunedServer, issuesReview, helperAgent, toAlice}
	in.applyReady(documents...)
	in.patch(in.parse(helperAgent), `{"metadata":{"annotations":{"chokepoint.dev/rotate-key":"1"}}}`)
	fetch(in, in.home, "helper", func(agent *v1alpha1.Agent) bool {
		return len(agent.Status.Keys) == 2 && agent.Status.Keys[1].ExpiresAt != nil
	})
	revision := in.view("issues", func(v proxyView) bool {
		return len(v.agentKeys()) == 2 && !v.Agents[0].Keys[1].ExpiresAt.IsZero()
	}).revision
	fetch(in, in.home, "issues", func(server *v1alpha1.McpServer) bool { return server.Status.PolicyRevision == revision })
	in.awaitEvent("helper", "KeyRotated")
	in.settle()
	require.Contains(t, in.log(), "revision="+revision)

	// An annotation on a child has its owner reconciled.
	random := rand.New(rand.NewPCG(1, 2))
	deployment, secret := fetch[appsv1.Deployment](in, in.home, names.Proxy("issues")), fetch[corev1.Secret](in, in.home, names.PolicySecret("issues"))
	keySecret := fetch[corev1.Secret](in, in.home, "helper-chokepoint")
	for round := range 50 {
		touch := fmt.Sprintf(`{"metadata":{"annotations":{"round":"%d"}}}`, round)
		in.apply(documents[random.IntN(len(documents))])
		in.patch(deployment, touch)
		in.patch(secret, touch)
		in.patch(keySecret, touch)
	}
	require.Empty(t, in.settle())

	in.restart()
	in.provesAlive("fresh")
	for _, write := range in.settle() {
		require.True(t, strings.Contains(write, "fresh") || strings.HasPrefix(write, "POST"), write)
	}
	require.Equal(t, revision, in.view("issues").revision)
	require.Equal(t, deployment.ResourceVersion, fetch[appsv1.Deployment](in, in.home, deployment.Name).ResourceVersion)

	in.restart()
	in.delete(fetch[rbacv1.Role](in, in.home, names.Proxy("issues")))
	fetch[rbacv1.Role](in, in.home, names.Proxy("issues"))
	require.Equal(t, []string{"PATCH /apis/rbac.authorization.k8s.io/v1/namespaces/" + in.home + "/roles/" + names.Proxy("issues")}, in.settle())
}

func TestOneChangeRewritesOnlyThePoliciesThatItTouches(t *testing.T) {
	t.Parallel()
	in := start(t)
	in.applyReady(issuesServer, helperAgent, toAlice, strings.ReplaceAll(toAlice, "alice", "bob"))
	in.provesAlive("wiki")
	in.settle()

	in.delete(in.parse(toAlice))
	in.view("issues", func(v proxyView) bool { return len(v.delegations()) == 1 })
	revision := in.view("issues").revision
	fetch(in, in.home, "issues", func(server *v1alpha1.McpServer) bool { return server.Status.PolicyRevision == revision })
	require.Equal(t, []string{
		"PUT /api/v1/namespaces/" + in.home + "/secrets/" + names.PolicySecret("issues"),
		"PUT /apis/chokepoint.dev/v1alpha1/namespaces/" + in.home + "/mcpservers/issues/status",
	}, in.settle())
	require.Contains(t, in.log(), "Delegation "+in.home+"/alice removed")
}
