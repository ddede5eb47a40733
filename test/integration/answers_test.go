package integration_test

import (
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/chokepoint-operator/chokepoint/api/v1alpha1"
	"github.com/chokepoint-operator/chokepoint/internal/names"
	"github.com/chokepoint-operator/chokepoint/internal/token"
	"github.com/chokepoint-operator/chokepoint/test/harness"
)

func requireOAuthError(t *testing.T, response *harness.Response, status int, code string) {
	t.Helper()
	require.Equal(t, status, response.Status, response)
	require.JSONEq(t, fmt.Sprintf(`{"error":%q,"error_description":"Reference %s."}`, code, response.Reference()), string(response.Body))
}

func requireChallenge(t *testing.T, response *harness.Response) {
	t.Helper()
	require.Equal(t, http.StatusUnauthorized, response.Status, response)
	require.True(t, strings.HasPrefix(response.Header.Get("WWW-Authenticate"), "Bearer "), response.Header)
	require.NotNil(t, response.Error, response)
	require.Equal(t, response.Reference(), response.Error.Data["reference"])
}

func TestAgentThatCannotProveItselfIsAnInvalidClient(t *testing.T) {
	t.Parallel()
	w := newWorking(t)
	withKey := func(change func(*token.KeyFile)) url.Values {
		key := w.KeyFile("agent")
		change(key)
		return w.ExchangeFormWith(key, w.person)
	}
	used := w.ExchangeForm("agent", w.person)
	require.NotEmpty(t, w.PostForm(w.TokenURL(), used).AccessToken)

	for name, c := range map[string]struct {
		form   url.Values
		reason v1alpha1.Reason
	}{
		"unknown agent":  {withKey(func(k *token.KeyFile) { k.ClientID += "-of-nobody" }), v1alpha1.ReasonUnknownAgent},
		"wrong key":      {withKey(func(k *token.KeyFile) { k.PrivateKey = token.NewKey() }), v1alpha1.ReasonAssertionInvalid},
		"wrong audience": {withKey(func(k *token.KeyFile) { k.TokenEndpoint += "/elsewhere" }), v1alpha1.ReasonAssertionInvalid},
		"reused":         {used, v1alpha1.ReasonAssertionReused},
	} {
		t.Run(name, func(t *testing.T) {
			e := w.For(t)
			response := e.PostForm(e.TokenURL(), c.form)
			requireOAuthError(t, response, http.StatusUnauthorized, "invalid_client")
			incident := e.Incident(response.Reference())
			require.Equal(t, c.reason, incident.Spec.Reason)
			if c.reason == v1alpha1.ReasonUnknownAgent {
				require.Equal(t, names.DefaultStateNamespace, incident.Namespace)
			}
		})
	}
}

func TestPersonWhoMayNotIsAnInvalidGrant(t *testing.T) {
	t.Parallel()
	w := newWorking(t)
	w.Apply(`
kind: Agent
metadata: {name: draft}
spec: {published: false}
---
kind: Delegation
metadata: {name: draft}
spec: {agent: draft, subjects: [{kind: User, name: alice}]}`)

	for name, c := range map[string]struct {
		agent, subject string
		reason         v1alpha1.Reason
	}{
		"not a token":    {"agent", "alice", v1alpha1.ReasonSubjectTokenInvalid},
		"other audience": {"agent", w.Provider.Mint(map[string]any{"sub": "alice", "aud": "wiki"}), v1alpha1.ReasonSubjectTokenInvalid},
		"our own token":  {"agent", w.token, v1alpha1.ReasonSubjectTokenInvalid},
		"expired":        {"agent", w.Provider.Mint(map[string]any{"sub": "alice", "iat": 1, "exp": 2}), v1alpha1.ReasonSubjectTokenExpired},
		"no delegation":  {"agent", w.Provider.Token("bob"), v1alpha1.ReasonNoDelegation},
		"unpublished":    {"draft", w.person, v1alpha1.ReasonAgentUnpublished},
	} {
		t.Run(name, func(t *testing.T) {
			e := w.For(t)
			response := exchangeOnceKnown(e, c.agent, c.subject)
			requireOAuthError(t, response, http.StatusBadRequest, "invalid_grant")
			incident := e.Incident(response.Reference())
			require.Equal(t, c.reason, incident.Spec.Reason)
			require.Equal(t, e.Namespace, incident.Namespace)
		})
	}
}

// exchangeOnceKnown waits until the token service has heard of a new agent's key.
func exchangeOnceKnown(e *harness.Env, agent, subjectToken string) (response *harness.Response) {
	e.Eventually("the agent is known", func() bool {
		response = e.PostForm(e.TokenURL(), e.ExchangeForm(agent, subjectToken))
		return response.Status != http.StatusUnauthorized
	})
	return response
}

func requireExchangeOutage(t *testing.T, e *harness.Env, subjectToken string, reason v1alpha1.Reason) {
	t.Helper()
	var response *harness.Response
	e.Eventually("the exchange is unavailable", func() bool {
		response = e.PostForm(e.TokenURL(), e.ExchangeForm("agent", subjectToken))
		return response.Status == http.StatusServiceUnavailable
	})
	requireOAuthError(t, response, http.StatusServiceUnavailable, "temporarily_unavailable")
	require.Regexp(t, `^[1-9]\d*$`, response.Header.Get("Retry-After"))
	require.Equal(t, reason, e.Incident(response.Reference()).Spec.Reason)
}

func TestUnreachableProviderIsTemporarilyUnavailable(t *testing.T) {
	t.Parallel()
	e := harness.New(t)
	provider := e.NewProvider("")
	provider.Close()
	// At a new issuer, so that the token service holds none of its keys.
	issuer := provider.URL + "/moved"
	e.Patch(provider.Name, &v1alpha1.IdentityProvider{}, `{"spec":{"issuer":"`+issuer+`"}}`)
	e.Grant("agent", provider.Prefix+"alice")
	requireExchangeOutage(t, e, provider.Mint(map[string]any{"sub": "alice", "iss": issuer}), v1alpha1.ReasonProviderUnavailable)
}

// It is not parallel, since it stops every exchange.
func TestUnwritableReplayStoreIsTemporarilyUnavailable(t *testing.T) {
	w := newWorking(t)
	full := &corev1.ResourceQuota{Namespace: names.DefaultStateNamespace, Name: "no-leases"}
	full.Spec.Hard = corev1.ResourceList{"count/leases.coordination.k8s.io": {}}
	require.NoError(t, w.Client.Create(t.Context(), full))
	full.Status = corev1.ResourceQuotaStatus{Hard: full.Spec.Hard, Used: full.Spec.Hard}
	require.NoError(t, w.Client.Status().Update(t.Context(), full))
	defer func() {
		require.NoError(t, w.Client.Delete(t.Context(), full))
		w.Exchange("agent", w.person)
	}()

	requireExchangeOutage(t, w.Env, w.person, v1alpha1.ReasonReplayStoreUnavailable)
	require.NotNil(t, w.Call(w.url, w.token, "list_issues", nil).Result)
}

func TestRequestWithoutAGoodTokenIsChallenged(t *testing.T) {
	t.Parallel()
	w := newWorking(t)
	signed := func(token string) string { return token[:strings.LastIndex(token, ".")] }
	forged := signed(w.token) + strings.TrimPrefix(w.person, signed(w.person))
	reached := len(w.server.Calls())
	for _, c := range []struct {
		token  string
		reason v1alpha1.Reason
	}{{"", v1alpha1.ReasonTokenMissing}, {forged, v1alpha1.ReasonTokenInvalid}, {w.person, v1alpha1.ReasonTokenInvalid}} {
		response := w.Call(w.url, c.token, "list_issues", nil)
		requireChallenge(t, response)
		require.Equal(t, c.reason, w.Incident(response.Reference()).Spec.Reason)
	}
	require.Len(t, w.server.Calls(), reached)
}

func TestAccessTokenEndsWithThePersons(t *testing.T) {
	t.Parallel()
	w := newWorking(t)
	var brief string
	w.Eventually("a token is issued", func() bool {
		person := w.Provider.Mint(map[string]any{"sub": "alice", "exp": time.Now().Add(2 * time.Second).Unix()})
		brief = w.PostForm(w.TokenURL(), w.ExchangeForm("agent", person)).AccessToken
		return brief != ""
	})
	response, _ := w.Refused(w.url, brief, "list_issues", nil, v1alpha1.ReasonTokenExpired)
	requireChallenge(t, response)
}

func TestDenialCarriesTheRequestsID(t *testing.T) {
	t.Parallel()
	w := newWorking(t)
	for _, id := range []string{`0`, `"a \"b\""`, `9007199254740993`} {
		response := w.Post(w.url, w.token, `{"jsonrpc":"2.0","id":`+id+`,"method":"tools/call","params":{"name":"absent"}}`)
		require.Equal(t, http.StatusOK, response.Status)
		require.Equal(t, id, string(response.ID))
		require.Equal(t, -31001, response.Error.Code)
	}
}

func TestServerThatIsDownIsTemporarilyUnavailable(t *testing.T) {
	t.Parallel()
	w := newWorking(t)
	w.server.Close()
	response, _ := w.Refused(w.url, w.token, "list_issues", nil, v1alpha1.ReasonServerUnavailable)
	requireUnavailable(t, response)
}

func TestServerThatRejectsItsCredentialIsTemporarilyUnavailable(t *testing.T) {
	t.Parallel()
	w := newWorking(t)
	w.server.Intercept(func(w http.ResponseWriter, _ *http.Request) bool {
		w.WriteHeader(http.StatusUnauthorized)
		return true
	})
	response, _ := w.Refused(w.url, w.token, "list_issues", nil, v1alpha1.ReasonCredentialRejected)
	requireUnavailable(t, response)
}

func requireUnavailable(t *testing.T, response *harness.Response) {
	t.Helper()
	require.Equal(t, http.StatusOK, response.Status)
	require.JSONEq(t, fmt.Sprintf(
		`{"jsonrpc":"2.0","id":1,"error":{"code":-31002,"message":"Temporarily unavailable. Reference %[1]s.","data":{"reference":"%[1]s"}}}`,
		response.Reference()), string(response.Body))
}

func TestCallsOverTheRateLimitAreToldWhenToRetry(t *testing.T) {
	t.Parallel()
	w := newWorking(t)
	w.Patch("agent", &v1alpha1.Agent{}, `{"spec":{"rateLimit":{"callsPerMinute":1}}}`)
	response, incident := w.Refused(w.url, w.token, "list_issues", nil, v1alpha1.ReasonRateLimited)
	require.Equal(t, http.StatusOK, response.Status)
	require.Equal(t, -31003, response.Error.Code)
	require.Equal(t, incident.Name, response.Error.Data["reference"])
	require.Positive(t, response.Error.Data["retryAfterSeconds"])
}
