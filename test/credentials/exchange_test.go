package credentials_test

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"
	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/chokepoint-operator/chokepoint/api/v1alpha1"
	"github.com/chokepoint-operator/chokepoint/internal/audit"
	"github.com/chokepoint-operator/chokepoint/internal/names"
	"github.com/chokepoint-operator/chokepoint/test/harness"
)

const (
	exchangeCredential = `{type: TokenExchange, tokenExchange: {audience: "api://issues", scopes: [read, write]}}`
	exchangeAllowed    = `allow: [{namespaces: [$NS], audiences: ["api://issues"], scopes: [read, write]}]`
)

// exchangingProvider is an identity provider whose token endpoint records what it is asked.
type exchangingProvider struct {
	*harness.Provider
	ledger
	// override, if set, may answer in place of the endpoint.
	override atomic.Pointer[func(w http.ResponseWriter, r *http.Request, person string) (handled bool)]

	mu   sync.Mutex
	seen []*http.Request
}

func newExchangingProvider(e *harness.Env, preset v1alpha1.ProviderPreset, secretField, secret string) *exchangingProvider {
	putSecret(e, names.DefaultSystemNamespace, e.Namespace, secret)
	p := &exchangingProvider{Provider: e.NewProvider(fmt.Sprintf("preset: %s\nclient: {id: chokepoint, %s: {name: $NS, key: value}}\n%s",
		cmp.Or(preset, v1alpha1.PresetGeneric), secretField, exchangeAllowed))}
	p.Mux.HandleFunc("POST /token", func(w http.ResponseWriter, r *http.Request) {
		var person jwt.Claims
		if subject, err := jwt.ParseSigned(r.FormValue("subject_token")+r.FormValue("assertion"), []jose.SignatureAlgorithm{jose.ES256}); err == nil {
			_ = subject.UnsafeClaimsWithoutVerification(&person)
		}
		p.mu.Lock()
		p.seen = append(p.seen, r)
		p.mu.Unlock()
		if override := p.override.Load(); override == nil || !(*override)(w, r, person.Subject) {
			writeJSON(w, http.StatusOK, map[string]any{"access_token": p.issue(person.Subject), "token_type": "Bearer", "expires_in": 900})
		}
	})
	return p
}

func (p *exchangingProvider) answerWith(override func(w http.ResponseWriter, r *http.Request, person string) bool) {
	p.override.Store(&override)
}

func (p *exchangingProvider) requests() []*http.Request {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Clone(p.seen)
}

// exchangeSetup is the TokenExchange server "issues", which alice and bob may use.
type exchangeSetup struct {
	*harness.Env
	provider *exchangingProvider
	server   *guardedServer
	url      string
}

func newExchangeSetup(t *testing.T) *exchangeSetup {
	e := start(t)
	return exchangeThrough(e, newExchangingProvider(e, "", "secretKeyRef", clientSecret))
}

func exchangeThrough(e *harness.Env, provider *exchangingProvider) *exchangeSetup {
	s := &exchangeSetup{Env: e, provider: provider, server: newGuardedServer(e, &provider.ledger)}
	s.url = e.Register("issues", s.server.URL, "credential: "+exchangeCredential)
	e.ApproveOffered("issues", s.server.Server)
	delegate(e, []string{provider.Prefix + "alice", provider.Prefix + "bob"}, "issues")
	return s
}

func (s *exchangeSetup) accessToken(name string) string {
	return s.Exchange("helper", s.provider.Token(name))
}

func TestAThousandCallsCostOneExchangeForEachReplica(t *testing.T) {
	s := newExchangeSetup(t)
	require.Equal(t, "bob", textOf(s.Allowed(s.url, s.accessToken("bob"), "whoami", nil)))
	replicas := []string{s.ProxyURL("issues"), s.StartProxy("issues").URL}
	// Two sign-ins of one person, neither with an email.
	var alice [2]string
	for i := range alice {
		alice[i] = s.Narrowed("helper", s.provider.Mint(map[string]any{"sub": "alice", "jti": fmt.Sprint(i)}), "issues")
	}
	var answers [1000]string
	together(50, func(caller int) {
		for call := range 20 {
			answers[caller*20+call] = textOf(s.Call(replicas[caller%2], alice[call%2], "whoami", nil))
		}
	})
	require.Equal(t, []string{"alice"}, slices.Compact(answers[:]))
	require.Len(t, s.provider.requests(), 1+len(replicas))
	require.Equal(t, "bob", textOf(s.Call(s.url, s.accessToken("bob"), "whoami", nil)))

	for _, request := range s.server.Requests() {
		require.NotContains(t, fmt.Sprint(request.Header), "eyJ", "neither the person's token nor the agent's reaches the server")
	}
}

func TestARejectedTokenIsReplacedUnnoticed(t *testing.T) {
	s := newExchangeSetup(t)
	alice := s.accessToken("alice")
	s.Allowed(s.url, alice, "whoami", nil)
	session := s.Connect(s.url, alice)

	s.provider.revokeAll()
	result, err := session.CallTool(t.Context(), &mcp.CallToolParams{Name: "whoami"})
	require.NoError(t, err)
	require.Equal(t, "alice", result.Content[0].(*mcp.TextContent).Text)
	require.Len(t, s.provider.requests(), 2)
	require.EqualValues(t, 2, s.server.runs.Load())

	s.provider.revokeAll()
	var answers [50]string
	together(len(answers), func(i int) { answers[i] = textOf(s.Call(s.url, alice, "whoami", nil)) })
	require.Equal(t, []string{"alice"}, slices.Compact(answers[:]))
	require.Len(t, s.provider.requests(), 3)
	require.EqualValues(t, 52, s.server.runs.Load())
}

func TestOnlyA401IsRetriedAndOnlyOnce(t *testing.T) {
	s := newExchangeSetup(t)
	alice := s.accessToken("alice")
	s.Allowed(s.url, alice, "whoami", nil)
	attemptsWhen := func(answer func(http.ResponseWriter)) (int, *harness.Response) {
		before := len(s.server.Calls())
		s.server.Intercept(func(w http.ResponseWriter, r *http.Request) bool {
			body, _ := io.ReadAll(r.Body)
			r.Body = io.NopCloser(bytes.NewReader(body))
			isCall := bytes.Contains(body, []byte("tools/call"))
			if isCall {
				answer(w)
			}
			return isCall
		})
		response := s.Call(s.url, alice, "whoami", nil)
		return len(s.server.Calls()) - before, response
	}
	for name, mayHaveRun := range map[string]func(http.ResponseWriter){
		"403":     func(w http.ResponseWriter) { w.WriteHeader(http.StatusForbidden) },
		"500":     func(w http.ResponseWriter) { w.WriteHeader(http.StatusInternalServerError) },
		"hang-up": func(http.ResponseWriter) { panic(http.ErrAbortHandler) },
	} {
		attempts, _ := attemptsWhen(mayHaveRun)
		require.Equal(t, 1, attempts, name)
	}
	require.Len(t, s.provider.requests(), 1)

	attempts, response := attemptsWhen(func(w http.ResponseWriter) { w.WriteHeader(http.StatusUnauthorized) })
	require.Equal(t, 2, attempts)
	require.Equal(t, http.StatusOK, response.Status)
	require.Equal(t, unavailable, response.Error.Code)
	require.Equal(t, v1alpha1.ReasonCredentialRejected, s.Incident(response.Reference()).Spec.Reason)
}

func TestMayNotDiffersFromIsDown(t *testing.T) {
	s := newExchangeSetup(t)
	alice, bob := s.accessToken("alice"), s.accessToken("bob")
	s.provider.answerWith(func(w http.ResponseWriter, r *http.Request, person string) bool {
		status := map[string]int{"alice": http.StatusServiceUnavailable, "bob": http.StatusBadRequest}[person]
		writeJSON(w, status, map[string]any{"error": "invalid_target", "error_description": "not for " + r.FormValue("subject_token")})
		return true
	})
	response, incident := s.Refused(s.url, bob, "whoami", nil, v1alpha1.ReasonExchangeRefused)
	require.Equal(t, denied, response.Error.Code)
	require.Contains(t, incident.Spec.Message, "invalid_target")
	response, incident = s.Refused(s.url, alice, "whoami", nil, v1alpha1.ReasonProviderUnavailable)
	require.Equal(t, unavailable, response.Error.Code)
	require.Contains(t, incident.Spec.Message, "503")

	// The broker is asked again, and answers from memory.
	s.Eventually("the broker has answered without the provider", func() bool {
		s.Call(s.url, alice, "whoami", nil)
		s.Call(s.url, bob, "whoami", nil)
		fromProvider := slices.DeleteFunc(s.Audit(), func(line audit.Line) bool {
			return line.Event != audit.EventBroker || !strings.Contains(line.Message, "it answered")
		})
		return len(fromProvider) >= len(s.provider.requests())+4
	})
	require.Empty(t, s.server.Requests())
	for _, line := range s.Audit() {
		require.False(t, line.Event == audit.EventBroker && line.Reference != "", "the proxy's Incident is the only one")
	}

	s.provider.override.Store(nil)
	require.Equal(t, "alice", textOf(s.Allowed(s.url, alice, "whoami", nil)))
}

func TestAWrongClientSecretShowsInStatus(t *testing.T) {
	e := start(t)
	s := exchangeThrough(e, newExchangingProvider(e, "", "secretKeyRef", secretMark+"-wrong"))
	s.provider.answerWith(func(w http.ResponseWriter, r *http.Request, _ string) bool {
		_, secret, _ := r.BasicAuth()
		if secret != clientSecret {
			writeJSON(w, http.StatusUnauthorized, map[string]any{"error": "invalid_client", "error_description": secret + " is wrong"})
		}
		return secret != clientSecret
	})
	statusSaysSo := func() bool {
		var server v1alpha1.McpServer
		s.Get("issues", &server)
		return slices.ContainsFunc(server.Status.Conditions, func(c metav1.Condition) bool {
			return c.Status == metav1.ConditionFalse && strings.Contains(c.Message, "invalid_client")
		})
	}
	alice := s.accessToken("alice")
	response, _ := s.Refused(s.url, alice, "whoami", nil, v1alpha1.ReasonCredentialMisconfigured)
	require.Equal(t, unavailable, response.Error.Code)
	s.Eventually("status names the cause", func() bool {
		s.Call(s.url, alice, "whoami", nil)
		return statusSaysSo()
	})

	putSecret(e, names.DefaultSystemNamespace, e.Namespace, clientSecret+"\n")
	s.Allowed(s.url, alice, "whoami", nil)
	s.Eventually("status has healed", func() bool { return !statusSaysSo() })
}

func TestWithdrawingAnAllowEntryStopsACachedToken(t *testing.T) {
	s := newExchangeSetup(t)
	alice := s.accessToken("alice")
	s.Allowed(s.url, alice, "whoami", nil)
	s.Patch(s.provider.Name, &v1alpha1.IdentityProvider{}, `{"spec":{"allow":null}}`)
	response, incident := s.Refused(s.url, alice, "whoami", nil, v1alpha1.ReasonUpstreamNotAllowed)
	require.Equal(t, denied, response.Error.Code)
	require.Contains(t, incident.Spec.Fix, `"audiences":["api://issues"]`)
	require.Len(t, s.provider.requests(), 1)
}
