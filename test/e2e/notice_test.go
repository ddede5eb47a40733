//go:build e2e

package e2e_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/chokepoint-operator/chokepoint/internal/names"
	"github.com/chokepoint-operator/chokepoint/test/e2e/agent"
	"github.com/chokepoint-operator/chokepoint/test/largepolicy"
)

// checkNotice needs the proxies' Role to have followed, while they ran.
func checkNotice(t *testing.T) {
	ballast, freeze := largepolicy.Ballast(tenant, "issues-agent"), largepolicy.Freeze(tenant, "issues")
	apply(t, ballast)
	kubectl(t, "wait -n payments --for=condition=Ready delegation/ballast", timeout)
	url, _ := serverURLs(t, "issues")
	token := granted(t, agent.Exchange{}).Token
	apply(t, freeze)
	eventually(t, func() error {
		_, err := try("", "kubectl", "annotate", "--dry-run=server", "-n", tenant, "secret/"+names.PolicySecret("issues"), "edited=true")
		return unless(strings.Contains(fmt.Sprint(err), largepolicy.Frozen), "the policy is not frozen: %v", err)
	})

	kubectl(t, "annotate -n payments agent/issues-agent chokepoint.dev/suspended=true")
	onEveryReplica(t, func() error {
		answer := call(t, url, token, listIssues)
		return unless(strings.Contains(answer.Body, "Access denied"), "%d %s", answer.Status, answer.Body)
	})
	kubectl(t, "annotate -n payments agent/issues-agent chokepoint.dev/suspended-")
	awaitCalls(t, agent.Exchange{})
	pipe(t, freeze+"\n---"+ballast, "kubectl", "delete", "-f", "-")
}
