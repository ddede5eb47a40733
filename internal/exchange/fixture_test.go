package exchange_test

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/stretchr/testify/require"

	"github.com/chokepoint-operator/chokepoint/api/v1alpha1"
	"github.com/chokepoint-operator/chokepoint/internal/audit"
	"github.com/chokepoint-operator/chokepoint/internal/exchange"
	"github.com/chokepoint-operator/chokepoint/internal/identity"
	"github.com/chokepoint-operator/chokepoint/internal/identity/identitytest"
	"github.com/chokepoint-operator/chokepoint/internal/names"
	"github.com/chokepoint-operator/chokepoint/internal/refusal"
	"github.com/chokepoint-operator/chokepoint/internal/replay"
	"github.com/chokepoint-operator/chokepoint/internal/token"
)

const (
	origin   = "https://chokepoint.example.com"
	clientID = "payments/issues-agent"
)

type claims = identitytest.Claims

// fixture is an exchange that succeeds until a test changes one thing about it.
type fixture struct {
	t           *testing.T
	provider    *identitytest.Provider
	idp         *v1alpha1.IdentityProvider
	agent       *v1alpha1.Agent
	delegation  *v1alpha1.Delegation
	servers     []*v1alpha1.McpServer
	keys        *exchange.Keys
	agentKey    jose.JSONWebKey
	assertion   claims
	person      claims
	form        url.Values
	contentType string
	// storeSays is the replay store's answer, and spent what it was asked.
	replay.Store
	storeSays *refusal.Refusal
	spent     []*replay.Assertion

	incidents chan *v1alpha1.Incident
}

func newFixture(t *testing.T) *fixture {
	keys, err := exchange.NewKeys(token.NewKeySet(time.Now()))
	require.NoError(t, err)
	f := &fixture{
		t: t, provider: identitytest.New(t), keys: keys, agentKey: token.NewKey(), assertion: claims{}, person: claims{}, form: url.Values{},
		contentType: "application/x-www-form-urlencoded; charset=UTF-8", incidents: make(chan *v1alpha1.Incident, 1),
	}
	f.idp = f.provider.Object("corp")
	f.agent = &v1alpha1.Agent{Namespace: "payments", Name: "issues-agent", UID: "uid"}
	f.agent.Spec.Keys = &v1alpha1.AgentKeys{Public: []v1alpha1.AgentPublicKey{{KID: f.agentKey.KeyID, PublicKey: token.FormatPublicKey(f.agentKey)}}}
	f.delegation = &v1alpha1.Delegation{Namespace: "payments", Name: "oncall"}
	f.delegation.Spec = v1alpha1.DelegationSpec{Agent: "issues-agent", Subjects: []v1alpha1.Subject{
		{Kind: v1alpha1.SubjectUser, Name: "alice"}, {Kind: v1alpha1.SubjectGroup, Name: "oncall"}, {Kind: v1alpha1.SubjectService, Name: "job"},
	}}
	f.addServer("payments", "issues", v1alpha1.CredentialSignedToken)
	return f
}

func (f *fixture) addServer(namespace, name string, credential v1alpha1.CredentialType) *v1alpha1.McpServer {
	server := &v1alpha1.McpServer{Namespace: namespace, Name: name}
	server.Spec.Credential.Type = credential
	f.servers = append(f.servers, server)
	f.agent.Spec.Access = append(f.agent.Spec.Access, v1alpha1.ServerAccess{Server: name, Namespace: namespace})
	return server
}

func (f *fixture) Agent(id string) *exchange.Agent {
	if id != clientID {
		return nil
	}
	return exchange.NewAgent(f.agent, []*v1alpha1.Delegation{f.delegation})
}

func (f *fixture) Server(namespace, name string) *v1alpha1.McpServer {
	for _, server := range f.servers {
		if server.Namespace == namespace && server.Name == name {
			return server
		}
	}
	return nil
}

func (f *fixture) NamespaceLabels(string) map[string]string { return nil }

func (f *fixture) Use(_ context.Context, assertion *replay.Assertion) *refusal.Refusal {
	f.spent = append(f.spent, assertion)
	return f.storeSays
}

func (f *fixture) serve(request *http.Request) *httptest.ResponseRecorder {
	log := slog.New(slog.DiscardHandler)
	trail := audit.NewTrail(io.Discard, func(_ context.Context, incident *v1alpha1.Incident, _ bool) error {
		f.incidents <- incident
		return nil
	}, nil, log)
	go trail.Run(f.t.Context())
	identities := identity.NewVerifier(origin, nil, log)
	identities.SetProviders(f.t.Context(), []*v1alpha1.IdentityProvider{f.idp})
	mux, recorder := http.NewServeMux(), httptest.NewRecorder()
	(&exchange.Endpoint{
		Origin: origin, Resources: f, Keys: func() *exchange.Keys { return f.keys },
		Identities: identities, Replay: f, Trail: trail, StateNamespace: "state",
	}).Mount(mux)
	mux.ServeHTTP(recorder, request)
	return recorder
}

func in(d time.Duration) int64 { return time.Now().Add(d).Unix() }

// exchange fills in the fields that the test has not set, and posts the form.
func (f *fixture) exchange() *httptest.ResponseRecorder {
	person := claims{"iss": f.provider.URL, "aud": identitytest.Audience, "exp": in(time.Hour), "sub": "alice"}
	assertion := claims{"iss": clientID, "sub": clientID, "aud": origin + names.TokenPath, "jti": rand.Text(), "iat": in(0), "exp": in(time.Minute)}
	for name, value := range map[string]string{
		"grant_type":            "urn:ietf:params:oauth:grant-type:token-exchange",
		"subject_token":         identitytest.Sign(f.t, f.provider.Keys()[0], person, f.person),
		"subject_token_type":    "urn:ietf:params:oauth:token-type:access_token",
		"client_id":             clientID,
		"client_assertion_type": "urn:ietf:params:oauth:client-assertion-type:jwt-bearer",
		"client_assertion":      identitytest.Sign(f.t, f.agentKey, assertion, f.assertion),
	} {
		if !f.form.Has(name) {
			f.form.Set(name, value)
		}
	}
	request := httptest.NewRequest(http.MethodPost, names.TokenPath, strings.NewReader(f.form.Encode()))
	request.Header.Set("Content-Type", f.contentType)
	response := f.serve(request)
	require.Equal(f.t, "no-store", response.Header().Get("Cache-Control"))
	return response
}

// issued exchanges, and returns the access token's claims.
func (f *fixture) issued() *token.Claims {
	response := f.exchange()
	if response.Code != http.StatusOK {
		require.Fail(f.t, "refused", (<-f.incidents).Spec.Message)
	}
	var body map[string]any
	require.NoError(f.t, json.Unmarshal(response.Body.Bytes(), &body))
	issued, refused := (&token.Trust{Origin: origin, Keys: f.keys.Public}).Verify(body["access_token"].(string))
	require.Nil(f.t, refused)
	require.Equal(f.t, map[string]any{
		"access_token": body["access_token"], "token_type": "Bearer", "expires_in": float64(issued.Expiry - issued.IssuedAt),
		"issued_token_type": "urn:ietf:params:oauth:token-type:access_token",
	}, body)
	return issued
}
