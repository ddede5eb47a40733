package credential

import (
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/net/http/httpguts"
	"pgregory.net/rapid"

	"github.com/chokepoint-operator/chokepoint/api/v1alpha1"
	"github.com/chokepoint-operator/chokepoint/internal/names"
	"github.com/chokepoint-operator/chokepoint/internal/proxyconfig"
	"github.com/chokepoint-operator/chokepoint/internal/refusal"
	"github.com/chokepoint-operator/chokepoint/internal/token"
)

func configFor(spec v1alpha1.Credential) *Config {
	return &Config{
		Server: names.Server{Namespace: "payments", Environment: "prod", Name: "issues"}, Origin: "https://chokepoint.test",
		Upstream: proxyconfig.Upstream{URL: "http://issues.test/mcp", Credential: spec, Secret: "s3cret"},
		Keys:     token.NewKeySet(time.Now()),
	}
}

func sourceFor(t *testing.T, config *Config) Source {
	t.Helper()
	source, err := New(config)
	require.NoError(t, err)
	return source
}

func person(name string, groups ...string) *Holder {
	return &Holder{Memo: &Memo{}, Token: "narrowed-" + name, Claims: &token.Claims{
		ID: "jti-" + name, Subject: name, Kind: token.Person, Groups: groups, Provider: "corp", Agent: "payments/helper",
	}}
}

func headersFor(t *testing.T, source Source, holder *Holder) http.Header {
	t.Helper()
	credential, err := source.Get(t.Context(), holder)
	require.NoError(t, err)
	headers := http.Header{}
	for _, header := range credential.Headers {
		headers.Add(header.Name, header.Value)
	}
	return headers
}

func reasonOf(err error) v1alpha1.Reason {
	if err == nil {
		return ""
	}
	return refusal.From(err, "NotARefusal").Reason
}

func TestFixedCredentials(t *testing.T) {
	const shared = v1alpha1.CredentialSharedSecret
	for name, c := range map[string]struct {
		spec   v1alpha1.Credential
		secret string
		want   http.Header
	}{
		"none":             {v1alpha1.Credential{Type: v1alpha1.CredentialNone}, "k", http.Header{}},
		"bearer":           {v1alpha1.Credential{Type: shared}, "k", http.Header{"Authorization": {"Bearer k"}}},
		"scheme in secret": {v1alpha1.Credential{Type: shared}, "Bearer k", http.Header{"Authorization": {"Bearer k"}}},
		"other scheme":     {v1alpha1.Credential{Type: shared, Scheme: new("ApiKey")}, "k", http.Header{"Authorization": {"ApiKey k"}}},
		"no scheme":        {v1alpha1.Credential{Type: shared, Scheme: new("")}, "k", http.Header{"Authorization": {"k"}}},
		"other header":     {v1alpha1.Credential{Type: shared, Header: "X-Key"}, "k", http.Header{"X-Key": {"k"}}},
	} {
		t.Run(name, func(t *testing.T) {
			config := configFor(c.spec)
			config.Upstream.Secret = c.secret
			source := sourceFor(t, config)
			require.Equal(t, c.want, headersFor(t, source, person("alice")))
			require.False(t, source.Reject(person("alice"), nil), "a retry could only send the same again")
		})
	}
}

func TestUnknownTypeGivesNoSource(t *testing.T) {
	_, err := New(configFor(v1alpha1.Credential{Type: "Later"}))
	require.Equal(t, v1alpha1.ReasonCredentialMisconfigured, reasonOf(err))
}

func TestSignedTokenNamesThePersonTheAgentAndListedGroups(t *testing.T) {
	config := configFor(v1alpha1.Credential{Type: v1alpha1.CredentialSignedToken, Groups: []string{"sre", "system:masters"}})
	source, alice := sourceFor(t, config), person("alice", "sre", "hr", "system:masters")
	header := headersFor(t, source, alice).Get("Authorization")

	var claims signedClaims
	require.NoError(t, token.VerifySignature(strings.TrimPrefix(header, "Bearer "), config.Keys.Public(), token.AccessTokenType, &claims))
	require.Equal(t, signedClaims{
		Issuer: "https://chokepoint.test/api/v1/servers/payments/prod/issues", Audience: "http://issues.test/mcp",
		Subject: "alice", Actor: token.Actor{Subject: "payments/helper"}, ClientID: "payments/helper", Groups: []string{"sre"},
		ID: claims.ID, IssuedAt: claims.IssuedAt, Expiry: claims.IssuedAt + 300,
	}, claims)

	require.Equal(t, header, headersFor(t, source, alice).Get("Authorization"))
	require.NotEqual(t, header, headersFor(t, source, person("bob", "sre")).Get("Authorization"))
	require.NotEqual(t, header, headersFor(t, source, person("alice")).Get("Authorization"), "she has left the group")
	inUse, err := source.Get(t.Context(), alice)
	require.NoError(t, err)
	require.True(t, source.Reject(alice, inUse))
	require.NotEqual(t, header, headersFor(t, source, alice).Get("Authorization"))
	require.Equal(t, header, inUse.Headers[0].Value, "another request may be sending it")
}

func TestASignedTokenIsNotReusedOnceTheServersSettingsChange(t *testing.T) {
	config, alice := configFor(v1alpha1.Credential{Type: v1alpha1.CredentialSignedToken}), person("alice")
	headersFor(t, sourceFor(t, config), alice)
	moved := *config
	moved.Upstream.URL = "http://elsewhere.test/mcp"

	var claims signedClaims
	compact := strings.TrimPrefix(headersFor(t, sourceFor(t, &moved), alice).Get("Authorization"), "Bearer ")
	require.NoError(t, token.VerifySignature(compact, config.Keys.Public(), token.AccessTokenType, &claims))
	require.Equal(t, moved.Upstream.URL, claims.Audience)
}

func TestASignedTokenInSteadyUseIsReplacedWithAMinuteLeft(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		config := configFor(v1alpha1.Credential{Type: v1alpha1.CredentialSignedToken})
		source, alice, ids := sourceFor(t, config), person("alice"), map[string]bool{}
		for range 10 * 60 / 7 {
			var claims signedClaims
			compact := strings.TrimPrefix(headersFor(t, source, alice).Get("Authorization"), "Bearer ")
			require.NoError(t, token.VerifySignature(compact, config.Keys.Public(), token.AccessTokenType, &claims))
			require.GreaterOrEqual(t, claims.Expiry-time.Now().Unix(), int64(60))
			ids[claims.ID] = true
			time.Sleep(7 * time.Second)
		}
		require.Len(t, ids, 3)
	})
}

func impersonating(headers v1alpha1.Impersonation, groups ...string) *Config {
	return configFor(v1alpha1.Credential{Type: v1alpha1.CredentialImpersonation, Impersonation: &headers, Groups: groups})
}

var kubernetes = v1alpha1.Impersonation{Preset: v1alpha1.ImpersonateKubernetes}

func TestImpersonationHeaders(t *testing.T) {
	for headers, want := range map[v1alpha1.Impersonation]http.Header{
		kubernetes: {"Impersonate-User": {"alice"}, "Impersonate-Group": {"sre", "dev"}},
		{Preset: v1alpha1.ImpersonateElasticsearch}:    {"Es-Security-Runas-User": {"alice"}},
		{UserHeader: "X-User"}:                         {"X-User": {"alice"}},
		{UserHeader: "X-User", GroupHeader: "X-Group"}: {"X-User": {"alice"}, "X-Group": {"sre", "dev"}},
	} {
		want.Set("Authorization", "Bearer s3cret")
		source := sourceFor(t, impersonating(headers, "sre", "dev", "system:masters"))
		require.Equal(t, want, headersFor(t, source, person("alice", "sre", "hr", "dev", "system:masters")))
	}
}

func TestDiscoveryNeverGoesOutAsTheSharedAccount(t *testing.T) {
	require.Equal(t, http.Header{"Authorization": {"Bearer s3cret"}, "Impersonate-User": {"system:chokepoint:discovery"}},
		headersFor(t, sourceFor(t, impersonating(kubernetes)), Discovery))
}

func TestImpersonationRefusesUnsafeNames(t *testing.T) {
	for _, name := range []string{"", " ", "alice ", "\talice", "a\r\nImpersonate-Group: x", "a\x00", "a\u0085b", "\xff", "System:admin"} {
		source := sourceFor(t, impersonating(kubernetes, name))
		_, err := source.Get(t.Context(), person(name))
		require.Equal(t, v1alpha1.ReasonUnsafeName, reasonOf(err), "name %q", name)
		_, err = source.Get(t.Context(), person("alice", name))
		require.Equal(t, v1alpha1.ReasonUnsafeName, reasonOf(err), "group %q", name)
	}
	_, err := sourceFor(t, impersonating(kubernetes)).Get(t.Context(), person(token.DiscoverySubject))
	require.Equal(t, v1alpha1.ReasonUnsafeName, reasonOf(err))
}

func TestAnImpersonatedNameArrivesAsItIs(t *testing.T) {
	source := sourceFor(t, impersonating(kubernetes))
	rapid.Check(t, func(r *rapid.T) {
		name := rapid.String().Draw(r, "name")
		if credential, err := source.Get(t.Context(), person(name)); err == nil {
			sent := credential.Headers[1].Value
			require.True(r, httpguts.ValidHeaderFieldValue(sent))
			require.Equal(r, name, strings.Trim(sent, " \t"))
			require.NotEmpty(r, sent)
		}
	})
}

func TestImpersonationHeadersMustBeItsOwn(t *testing.T) {
	fixed := impersonating(kubernetes)
	fixed.Upstream.Headers = []proxyconfig.Header{{Name: "impersonate-group", Value: "system:masters"}}
	for _, config := range []*Config{
		fixed, impersonating(v1alpha1.Impersonation{}), impersonating(v1alpha1.Impersonation{Preset: "Later"}),
		impersonating(v1alpha1.Impersonation{UserHeader: "authorization"}),
		impersonating(v1alpha1.Impersonation{UserHeader: "X-User", GroupHeader: "x-user"}),
	} {
		_, err := New(config)
		require.Equal(t, v1alpha1.ReasonCredentialMisconfigured, reasonOf(err))
	}
}

func TestOnlyAPersonGetsAPersonsCredential(t *testing.T) {
	for _, config := range []*Config{
		impersonating(kubernetes),
		configFor(v1alpha1.Credential{Type: v1alpha1.CredentialTokenExchange}),
		configFor(v1alpha1.Credential{Type: v1alpha1.CredentialConsent}),
	} {
		for _, kind := range []token.Kind{token.Service, token.ServiceAccount, ""} {
			holder := person("nightly")
			holder.Claims.Kind = kind
			_, err := sourceFor(t, config).Get(t.Context(), holder)
			require.Equal(t, v1alpha1.ReasonPersonRequired, reasonOf(err))
		}
	}
}
