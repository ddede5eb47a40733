package allowlist_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"sigs.k8s.io/yaml"

	"github.com/chokepoint-operator/chokepoint/api/v1alpha1"
	"github.com/chokepoint-operator/chokepoint/internal/allowlist"
	"github.com/chokepoint-operator/chokepoint/internal/refusal"
)

const (
	exchange = `{type: TokenExchange, tokenExchange: {audience: issues, scopes: [read, write]}}`
	consent  = `{type: Consent, consent: {authorizationURL: "https://a/auth", tokenURL: "https://a/token", scopes: [read]}}`

	noScopes   = `{type: TokenExchange, tokenExchange: {audience: issues}}`
	noAudience = `{type: TokenExchange, tokenExchange: {scopes: [read]}}`
)

func objects(t *testing.T, credential, allow string) (*v1alpha1.IdentityProvider, *v1alpha1.McpServer) {
	provider, server := &v1alpha1.IdentityProvider{}, &v1alpha1.McpServer{}
	require.NoError(t, yaml.UnmarshalStrict([]byte("spec: {client: {id: c}, allow: "+allow+"}"), provider))
	require.NoError(t, yaml.UnmarshalStrict([]byte("{metadata: {namespace: pay}, spec: {credential: "+credential+"}}"), server))
	return provider, server
}

func TestOneEntryMustCoverEverything(t *testing.T) {
	for _, c := range []struct {
		credential, allow string
		allowed           bool
	}{
		{`{type: SignedToken}`, `[]`, true},
		{exchange, `[]`, false},
		{exchange, `[{namespaces: [pay]}]`, false},
		{exchange, `[{namespaces: [x]}, {namespaces: [x, pay], audiences: [issues], scopes: [write, read, more]}]`, true},
		{exchange, `[{namespaces: [other], audiences: [issues], scopes: [read, write]}]`, false},
		{exchange, `[{namespaces: [pay], audiences: ["*"], scopes: [read, write]}]`, false},
		{exchange, `[{namespaces: [pay], audiences: [issues], scopes: [read]}, {namespaces: [pay], audiences: [issues], scopes: [write]}]`, false},
		{`{type: TokenExchange, tokenExchange: {}}`, `[{namespaces: [pay]}]`, false},
		{`{type: Consent}`, `[{namespaces: [pay]}]`, false},
		{consent, `[{namespaces: [pay], scopes: [read], consentEndpoints: ["https://a/token", "https://a/auth"]}]`, true},
		{consent, `[{namespaces: [pay], scopes: [read], consentEndpoints: ["https://a/auth"]}]`, false},
		{consent, `[{namespaces: [pay], scopes: [read], consentEndpoints: ["https://a/token"]}]`, false},
		{consent, `[{namespaces: [pay], scopes: [read], consentEndpoints: ["https://a/"]}]`, false},
		{consent, `[{namespaces: [pay], consentEndpoints: ["https://a/token", "https://a/auth"]}]`, false},
	} {
		err := allowlist.Allowed(objects(t, c.credential, c.allow))
		require.Equal(t, c.allowed, err == nil, "%s under %s: %v", c.credential, c.allow, err)
	}
}

func TestLeavingAFieldOutWidensNothing(t *testing.T) {
	const endpoints = `consentEndpoints: ["https://a/token", "https://a/auth"]`
	for _, c := range [][2]string{
		{noScopes, `audiences: [issues], scopes: [read]`},
		{noAudience, `audiences: [issues], scopes: [read]`},
		{noAudience, endpoints + `, scopes: [read]`},
		{strings.Replace(consent, ", scopes: [read]", "", 1), endpoints + `, scopes: [read]`},
	} {
		require.Error(t, allowlist.Allowed(objects(t, c[0], `[{namespaces: [pay], `+c[1]+`}]`)), c)
	}
}

func TestTheFixWorks(t *testing.T) {
	for _, credential := range []string{exchange, consent, noScopes, noAudience} {
		provider, server := objects(t, credential, `[]`)
		fix := refusal.From(allowlist.Allowed(provider, server), "").Fix
		require.NoError(t, json.Unmarshal([]byte("["+fix[strings.Index(fix, "{"):]+"]"), &provider.Spec.Allow))
		require.NoError(t, allowlist.Allowed(provider, server))

		provider.Spec.Client = nil
		require.ErrorContains(t, allowlist.Allowed(provider, server), "has no client")
	}
}
