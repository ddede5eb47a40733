package exchange_test

import (
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/chokepoint-operator/chokepoint/api/v1alpha1"
	"github.com/chokepoint-operator/chokepoint/internal/names"
	"github.com/chokepoint-operator/chokepoint/internal/token"
)

const issuesURL = origin + "/api/v1/mcp/payments/default/issues"

func TestTheAccessTokenNamesThePersonAndTheAgent(t *testing.T) {
	f := newFixture(t)
	f.servers[0].Spec.Credential.Groups = []string{"told"}
	f.addServer("other", "unshared", v1alpha1.CredentialSignedToken).Spec.Credential.Groups = []string{"private"}
	f.person = claims{"email": "alice@example.com", "azp": "app", "groups": []string{"oncall", "private", "told", "unnamed"}}
	issued := f.issued()
	require.Equal(t, token.Caller{
		Subject: "alice", Kind: token.Person, DisplayName: "alice@example.com", Groups: []string{"oncall", "told"}, Provider: "corp", Client: "app",
		Agent: clientID, AgentUID: "uid", AgentKey: token.Thumbprint(f.agentKey),
	}, issued.Caller)
	require.Equal(t, clientID, issued.Actor.Subject)
	require.Equal(t, origin, issued.Audience)
	require.EqualValues(t, 300, issued.Expiry-issued.IssuedAt)
}

func TestTheAccessTokenEndsWithThePersons(t *testing.T) {
	f := newFixture(t)
	f.person["exp"] = in(2 * time.Minute)
	require.Equal(t, f.person["exp"], f.issued().Expiry)
}

func TestWhatAgentsMayVary(t *testing.T) {
	for name, change := range map[string]func(*fixture){
		"the issuer as audience": func(f *fixture) { f.assertion["aud"] = []string{origin} },
		"no client_id":           func(f *fixture) { f.form["client_id"] = nil },
		"no kid":                 func(f *fixture) { f.agentKey.KeyID = "" },
		"no iat":                 func(f *fixture) { f.assertion["iat"] = nil },
		"fractional times":       func(f *fixture) { f.assertion["iat"] = float64(in(0)) + 0.25 },
		"a clock that is ahead":  func(f *fixture) { f.assertion["iat"] = in(30 * time.Second) },
		"a clock that is behind": func(f *fixture) { f.assertion = claims{"iat": in(-time.Minute), "exp": in(-2 * time.Second)} },
		"five minutes of life":   func(f *fixture) { now := in(0); f.assertion = claims{"iat": now, "exp": now + 300} },
		"a closing newline":      func(f *fixture) { f.form.Set("subject_token", f.provider.Token(claims{"sub": "alice"})+"\r\n") },
		"a scope":                func(f *fixture) { f.form.Set("scope", "mcp") },
		"a member of a group":    func(f *fixture) { f.person = claims{"sub": "bob", "groups": []string{"oncall"}} },
		"a service":              func(f *fixture) { f.person = claims{"sub": "job", "client_id": "job"} },
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			change(f)
			require.Equal(t, clientID, f.issued().Agent)
			require.Len(t, f.spent, 1)
		})
	}
}

func TestTheReplayStoreLearnsTheWholeTimeOfUse(t *testing.T) {
	now := in(0)
	for iat, from := range map[any]int64{now: now - 30, nil: now + 60 - 300 - 30} {
		f := newFixture(t)
		f.assertion = claims{"jti": "one", "iat": iat, "exp": now + 60}
		f.issued()
		spent := f.spent[0]
		require.Equal(t, []any{"payments", "issues-agent", "one", from, now + 90},
			[]any{spent.Namespace, spent.Agent, spent.ID, spent.UsableFrom.Unix(), spent.UsableUntil.Unix()})
	}
}

func TestResourceNarrowsTheToken(t *testing.T) {
	for _, field := range []string{"resource", "audience"} {
		f := newFixture(t)
		f.form.Set(field, issuesURL+"/")
		require.Equal(t, issuesURL, f.issued().Audience)
	}
}

func TestThePersonsTokenIsSealedInOnlyWhereAServerNeedsIt(t *testing.T) {
	const exchanges = v1alpha1.CredentialTokenExchange
	for name, test := range map[string]struct {
		change func(*fixture)
		sealed bool
	}{
		"a TokenExchange server": {func(*fixture) {}, true},
		"narrowed to it":         {func(f *fixture) { f.form.Set("resource", origin+"/api/v1/mcp/payments/default/crm") }, true},
		"narrowed to another":    {func(f *fixture) { f.form.Set("resource", issuesURL) }, false},
		"a service":              {func(f *fixture) { f.person = claims{"sub": "job", "client_id": "job"} }, false},
		"no such server":         {func(f *fixture) { f.servers[1].Spec.Credential.Type = v1alpha1.CredentialConsent }, false},
		"another environment":    {func(f *fixture) { f.servers[1].Spec.Environment = "prod" }, false},
		"not shared":             {func(f *fixture) { f.servers = f.servers[:1]; f.addServer("other", "crm", exchanges) }, false},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			f.addServer("payments", "crm", exchanges)
			test.change(f)
			sealed := f.issued().SealedSubject
			require.Equal(t, test.sealed, sealed != "")
			if test.sealed {
				opened, err := f.keys.Subjects.Open(sealed)
				require.NoError(t, err)
				require.Equal(t, f.form.Get("subject_token"), string(opened))
			}
		})
	}
}

func TestMetadataAndKeys(t *testing.T) {
	f, proxyKey := newFixture(t), token.FormatPublicKey(token.NewKey())
	f.servers[0].Status.ProxyKeys = []string{proxyKey}
	get := func(url string) *httptest.ResponseRecorder {
		return f.serve(httptest.NewRequest(http.MethodGet, url, nil))
	}
	issues := names.Server{Namespace: "payments", Environment: "default", Name: "issues"}

	metadata := get("/.well-known/oauth-authorization-server").Body.String()
	require.Contains(t, metadata, `"issuer":"`+origin+`"`)
	require.Contains(t, metadata, `"token_endpoint":"`+origin+`/api/v1/oauth/token"`)
	require.JSONEq(t, `{"resource":"`+issuesURL+`","authorization_servers":["`+origin+`"],"bearer_methods_supported":["header"]}`,
		get(issues.MetadataURL(origin)).Body.String())
	require.JSONEq(t, `{"keys":[`+token.FormatPublicKey(f.keys.Public.Keys[0])+`]}`, get(names.JWKSPath).Body.String())
	require.JSONEq(t, `{"keys":[`+proxyKey+`]}`, get(issues.UpstreamJWKSURL(origin)).Body.String())
	require.Equal(t, http.StatusMethodNotAllowed, get(names.TokenPath).Code)

	issues.Environment = "prod"
	require.Equal(t, http.StatusOK, get(issues.MetadataURL(origin)).Code)
	require.Equal(t, http.StatusNotFound, get(issues.UpstreamJWKSURL(origin)).Code)
	f.keys = nil
	require.Equal(t, http.StatusServiceUnavailable, get(names.JWKSPath).Code)
}
