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

func checkAPIServerOutage(t *testing.T) {
	url, proxyURL := serverURLs(t, "issues")
	alice := signIn(t, "alice")
	issued := granted(t, alice).Token
	narrowed := granted(t, agent.Exchange{Resource: url}).Token
	awaitStaleProxies := func(want int) {
		eventually(t, func() error {
			stale := strings.Count(metrics(t, tenant, names.ComponentProxy), `chokepoint_proxy_policy_stale{server="payments/issues"} 1`)
			return unless(stale == want, "%d proxies report a stale policy, not %d", stale, want)
		})
	}

	scale(t, fixtures, "forwarder", 0)
	awaitStaleProxies(2)
	for range 10 {
		answer := call(t, url, issued, listIssues)
		require.True(t, answer.Succeeded(), answer.Body)
	}
	for _, order := range []agent.Exchange{alice, {}} {
		answer := exchange(t, order)
		require.Equal(t, http.StatusServiceUnavailable, answer.Status, answer.Body)
		require.Contains(t, answer.Body, "temporarily_unavailable")
	}
	require.Contains(t, metrics(t, system, names.ComponentTokenService), "chokepoint_replay_store_up 0")

	scale(t, fixtures, "forwarder", 1)
	awaitCalls(t, alice)
	awaitStaleProxies(0)

	// The watches work again only if a change arrives.
	kubectl(t, "annotate -n payments agent/issues-agent chokepoint.dev/suspended=true")
	onEveryReplica(t, func() error {
		return unless(strings.Contains(call(t, proxyURL, narrowed, listIssues).Body, "Access denied") &&
			exchange(t, alice).Status == http.StatusBadRequest, "the suspension has not arrived")
	})
	kubectl(t, "annotate -n payments agent/issues-agent chokepoint.dev/suspended-")
	awaitCalls(t, alice)
}

func checkProviderOutage(t *testing.T) {
	awaitCalls(t, signIn(t, "alice"))
	unseen := signIn(t, "alice")
	scale(t, fixtures, "provider", 0)
	for range 8 {
		granted(t, unseen)
	}
	scale(t, fixtures, "provider", 1)
	awaitCalls(t, signIn(t, "alice")) // Under the provider's new key.
}
