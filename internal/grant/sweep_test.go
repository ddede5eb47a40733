package grant

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/chokepoint-operator/chokepoint/api/v1alpha1"
)

// world is one provider and one Consent server.
type world struct {
	server   *v1alpha1.McpServer
	provider *v1alpha1.IdentityProvider
	blocked  string
}

func newWorld() *world {
	return &world{
		provider: &v1alpha1.IdentityProvider{Name: "corp", Spec: v1alpha1.IdentityProviderSpec{Issuer: "https://login.test"}},
		server: &v1alpha1.McpServer{
			Namespace: "payments", Name: "github", UID: "first",
			Spec: v1alpha1.McpServerSpec{URL: "https://mcp.test/mcp", Credential: v1alpha1.Credential{Consent: &v1alpha1.Consent{
				TokenURL: "https://third.test/token", ClientID: "app", Scopes: []string{"repo", "read:org"},
			}}},
		},
	}
}

func (w *world) Server(string, string) *v1alpha1.McpServer  { return w.server }
func (w *world) Provider(string) *v1alpha1.IdentityProvider { return w.provider }
func (w *world) Blocks(subject string) bool                 { return subject == w.blocked }
func (w *world) bind(subject string) Binding                { return Bind(w.provider, w.server, subject) }
func (w *world) consent() *v1alpha1.Consent                 { return w.server.Spec.Credential.Consent }

func alicesSecret(t *testing.T) *corev1.Secret {
	store, binding := granted(t, Tokens{Access: "access"})
	secret, _, err := store.read(t.Context(), binding)
	require.NoError(t, err)
	return secret
}

func TestWhichChangesDropAGrant(t *testing.T) {
	secret := alicesSecret(t)
	for name, c := range map[string]struct {
		change func(*world)
		drops  bool
	}{
		"another path":       {func(w *world) { w.server.Spec.URL = "https://MCP.test:443/v2" }, false},
		"scopes reordered":   {func(w *world) { w.consent().Scopes = []string{"read:org", "repo", "repo"} }, false},
		"new client secret":  {func(w *world) { w.consent().ClientSecretRef = &v1alpha1.SecretKeyRef{Name: "new"} }, false},
		"another is blocked": {func(w *world) { w.blocked = "bob" }, false},
		"provider missing":   {func(w *world) { w.provider = nil }, false},
		"blocked":            {func(w *world) { w.blocked = "alice" }, true},
		"another host":       {func(w *world) { w.server.Spec.URL = "https://other.test/mcp" }, true},
		"another port":       {func(w *world) { w.server.Spec.URL = "https://mcp.test:8443/mcp" }, true},
		"plain http":         {func(w *world) { w.server.Spec.URL = "http://mcp.test/mcp" }, true},
		"another client":     {func(w *world) { w.consent().ClientID = "other" }, true},
		"another token URL":  {func(w *world) { w.consent().TokenURL = "https://other.test/token" }, true},
		"fewer scopes":       {func(w *world) { w.consent().Scopes = []string{"repo"} }, true},
		"another issuer":     {func(w *world) { w.provider.Spec.Issuer = "https://other.test" }, true},
		"another type":       {func(w *world) { w.server.Spec.Credential.Consent = nil }, true},
		"server deleted":     {func(w *world) { w.server = nil }, true},
		"server made again":  {func(w *world) { w.server.UID = "second" }, true},
	} {
		w, seen := newWorld(), &sighting{}
		require.Empty(t, seen.judge(secret, w, time.Now()))
		c.change(w)
		require.Equal(t, c.drops, seen.judge(secret, w, time.Now()) != "", name)
	}
}

func TestARestoredGrantWaitsForItsServer(t *testing.T) {
	secret, start := alicesSecret(t), time.Now()
	restored, abandoned := &sighting{}, &sighting{}
	for _, seen := range []*sighting{restored, abandoned} {
		require.Empty(t, seen.judge(secret, &world{}, start))
		require.Empty(t, seen.judge(secret, &world{}, start.Add(OrphanGrace-time.Second)))
	}
	w := newWorld()
	w.server.UID = "after the restore"
	require.Empty(t, restored.judge(secret, w, start.Add(OrphanGrace)))
	require.NotEmpty(t, abandoned.judge(secret, &world{}, start.Add(OrphanGrace)))
}

func TestAGrantGoesWithAServerThatNoSweepSaw(t *testing.T) {
	store, binding := granted(t, Tokens{Access: "access"})
	secret, _, err := store.read(t.Context(), binding)
	require.NoError(t, err)
	require.NoError(t, store.watched.GetStore().Add(secret))
	store.sweep(t.Context(), &world{provider: newWorld().provider})
	_, _, err = store.read(t.Context(), binding)
	require.ErrorIs(t, err, ErrNone)
}
