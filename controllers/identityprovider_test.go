package controllers_test

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	kstatus "sigs.k8s.io/cli-utils/pkg/kstatus/status"

	"github.com/chokepoint-operator/chokepoint/api/v1alpha1"
	"github.com/chokepoint-operator/chokepoint/controllers"
	"github.com/chokepoint-operator/chokepoint/internal/names"
	"github.com/chokepoint-operator/chokepoint/internal/token"
)

// flakyProvider fails discovery a number of times, and then works.
type flakyProvider struct {
	mutex    sync.Mutex
	failures int
	attempts []time.Time
}

func (p *flakyProvider) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	w.Header().Set("Content-Type", "application/json")
	if r.URL.Path == "/keys" {
		_ = json.NewEncoder(w).Encode(token.NewKeySet(time.Now()).Public())
	} else if p.attempts = append(p.attempts, time.Now()); len(p.attempts) <= p.failures {
		http.Error(w, "down", http.StatusServiceUnavailable)
	} else {
		_ = json.NewEncoder(w).Encode(map[string]string{"issuer": "http://" + r.Host, "jwks_uri": "http://" + r.Host + "/keys"})
	}
}

// Providers are in every policy, and this operator watches all namespaces, so the test runs alone.
func TestIdentityProviders(t *testing.T) {
	in := start(t, func(c *controllers.Config) { c.WatchNamespaces, c.LeaderElection = nil, true })
	t.Cleanup(func() { require.NoError(t, admin.DeleteAllOf(context.Background(), &v1alpha1.IdentityProvider{})) })
	provider := &flakyProvider{failures: 3}
	issuer := httptest.NewServer(provider)
	defer issuer.Close()
	named := func(name, more string) string {
		return fmt.Sprintf(`{kind: IdentityProvider, metadata: {name: %s}, spec: {issuer: %q, audiences: [chokepoint], %s}}`, name, issuer.URL, more)
	}
	exchanging := `{kind: McpServer, metadata: {name: issues}, spec: {url: "http://issues/mcp", credential: {type: TokenExchange, tokenExchange: {audience: issues}}}}`
	corp := named("corp", "blocked: [mallory]")
	in.apply(corp)
	require.Contains(t, in.await(corp, "Ready", "DiscoveryFailed").Message, "503")
	in.applyReady(exchanging)
	require.Contains(t, in.await(exchanging, "UpstreamAllowed", "UpstreamNotAllowed").Message, "spec.allow of IdentityProvider corp")
	in.await(corp, "Ready", "InForce")
	require.Equal(t, []string{"mallory"}, in.view("issues").Blocked)
	require.Len(t, matching(in.takeWrites(), "identityproviders/corp/status"), 2, "once for the failures, and once for the recovery")
	provider.mutex.Lock()
	attempts := slices.Clone(provider.attempts)
	provider.mutex.Unlock()
	require.Len(t, attempts, 4)
	for i, least := range []time.Duration{time.Second, 2 * time.Second, 4 * time.Second} {
		require.GreaterOrEqual(t, attempts[i+1].Sub(attempts[i]), least)
	}

	in.apply(named("corp", "client: {id: chokepoint, secretKeyRef: {name: corp, key: value}}, allow: [{namespaces: [$HOME], audiences: [issues]}]"),
		credentialSecret(in.home, "corp", "a tenant's"))
	require.Contains(t, in.await(corp, "Ready", "SecretUnusable").Message, in.system+"/corp")
	in.apply(credentialSecret(in.system, "corp", "client-secret\n"))
	in.await(corp, "Ready", "InForce")
	require.Equal(t, "client-secret", string(fetch[corev1.Secret](in, in.system, names.BrokerSecret).Data[names.ProviderClientKey("corp")]))
	in.await(exchanging, "UpstreamAllowed", "Allowed")

	twin := named("twin", `prefix: "twin:", serviceWhen: "claims.("`)
	in.apply(twin)
	require.Contains(t, in.await(twin, "Ready", "Clash").Message, "corp")
	require.Equal(t, kstatus.FailedStatus, in.health(twin))
	in.delete(in.parse(corp))
	in.await(twin, "Ready", "InvalidServiceWhen")
}
