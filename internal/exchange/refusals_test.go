package exchange_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/chokepoint-operator/chokepoint/api/v1alpha1"
	"github.com/chokepoint-operator/chokepoint/internal/exchange"
	"github.com/chokepoint-operator/chokepoint/internal/refusal"
	"github.com/chokepoint-operator/chokepoint/internal/token"
)

// refusalCase breaks one thing. The Incident's reason and message, joined by ": ", must match cause.
type refusalCase struct {
	cause  string
	change func(*fixture)
}

func field(name string, values ...string) func(*fixture) {
	return func(f *fixture) { f.form[name] = values }
}

func asserting(changes claims) func(*fixture) { return func(f *fixture) { f.assertion = changes } }
func person(changes claims) func(*fixture)    { return func(f *fixture) { f.person = changes } }

var past = &metav1.Time{Time: time.Now().Add(-time.Minute)}

// requireRefusals holds every case to the same answer, but for its reference.
func requireRefusals(t *testing.T, status int, code, namespace string, cases ...refusalCase) {
	for _, test := range cases {
		t.Run(test.cause, func(t *testing.T) {
			f := newFixture(t)
			test.change(f)
			response := f.exchange()
			require.Equal(t, status, response.Code)
			incident := <-f.incidents
			require.Equal(t, fmt.Sprintf(`{"error":%q,"error_description":"Reference %s."}`, code, incident.Name), response.Body.String())
			require.Equal(t, status == http.StatusServiceUnavailable, response.Header().Get("Retry-After") != "")
			require.Regexp(t, test.cause, string(incident.Spec.Reason)+": "+incident.Spec.Message)
			require.NotEmpty(t, incident.Spec.Fix)
			require.Equal(t, namespace, incident.Namespace)
			require.NotContains(t, fmt.Sprint(incident.Spec), "eyJ", "a JWT starts so")
			if namespace == "state" {
				require.Empty(t, f.spent, "only a verified assertion may cause a write")
			}
		})
	}
}

func TestUnprovenAgents(t *testing.T) {
	requireRefusals(t, http.StatusUnauthorized, "invalid_client", "state",
		refusalCase{"UnknownAgent: .*payments/other", field("client_id", "payments/other")},
		refusalCase{"UnknownAgent: .*form", func(f *fixture) { f.form.Set("client_id", f.provider.Token(nil)) }},
		refusalCase{"MalformedRequest: .*no client assertion", field("client_assertion")},
		refusalCase{"MalformedRequest: .*another type", field("client_assertion_type", "saml")},
		refusalCase{"AssertionInvalid: .*ES256", field("client_assertion", "a.b.c")},
		refusalCase{"AssertionInvalid: .*ES256", func(f *fixture) { f.agentKey = jose.JSONWebKey{Key: token.NewSecret(), Algorithm: "HS256"} }},
		refusalCase{"AssertionInvalid: .*8 KiB", asserting(claims{"jti": strings.Repeat("x", 8<<10)})},
		refusalCase{"AssertionInvalid: .*wrong type", asserting(claims{"exp": "soon"})},
		refusalCase{"AssertionInvalid: .*not signed by", func(f *fixture) { f.agentKey.Key = token.NewKey().Key }},
		refusalCase{"AssertionInvalid: .*not signed by", func(f *fixture) { f.agentKey.KeyID = "other" }},
	)
}

func TestBadAssertionsOfKnownAgents(t *testing.T) {
	requireRefusals(t, http.StatusUnauthorized, "invalid_client", "payments",
		refusalCase{"KeyRevoked", func(f *fixture) { f.agent.Spec.Keys.Public[0].ExpiresAt = past }},
		refusalCase{"KeyRevoked", func(f *fixture) { f.agent.DeletionTimestamp = past }},
		refusalCase{"AssertionInvalid: .*iss or sub", asserting(claims{"iss": "payments/other"})},
		refusalCase{"AssertionInvalid: .*iss or sub", asserting(claims{"sub": "payments/other"})},
		refusalCase{"AssertionInvalid: .*aud", asserting(claims{"aud": nil})},
		refusalCase{"AssertionInvalid: .*aud", asserting(claims{"aud": []string{origin, "https://other.example.com"}})},
		refusalCase{"AssertionInvalid: .*no jti", asserting(claims{"jti": nil})},
		refusalCase{"AssertionInvalid: .*no exp", asserting(claims{"exp": nil})},
		refusalCase{"AssertionInvalid: .*expired", asserting(claims{"iat": in(-time.Minute), "exp": in(-31 * time.Second)})},
		refusalCase{"AssertionInvalid: .*five minutes", asserting(claims{"iat": in(-242 * time.Second)})},
		refusalCase{"AssertionInvalid: .*five minutes", asserting(claims{"iat": nil, "exp": in(time.Hour)})},
		refusalCase{"AssertionInvalid: .*five minutes", asserting(claims{"exp": 1e15})},
		refusalCase{"AssertionInvalid: .*future", asserting(claims{"iat": in(2 * time.Minute), "exp": in(3 * time.Minute)})},
		refusalCase{"AssertionInvalid: .*future", asserting(claims{"nbf": in(2 * time.Minute)})},
		refusalCase{"AssertionReused", func(f *fixture) { f.storeSays = refusal.New(v1alpha1.ReasonAssertionReused, "").WithFix("-") }},
	)
}

func TestRefusedGrants(t *testing.T) {
	requireRefusals(t, http.StatusBadRequest, "invalid_grant", "payments",
		refusalCase{"SubjectTokenInvalid", field("subject_token", "opaque")},
		refusalCase{"SubjectTokenInvalid: .*Chokepoint's own", person(claims{"iss": origin})},
		refusalCase{"SubjectTokenExpired", person(claims{"exp": in(-time.Second)})},
		refusalCase{"UnknownProvider", person(claims{"iss": "https://other.example.com"})},
		refusalCase{"NoDelegation: .*bob", person(claims{"sub": "bob"})},
		refusalCase{"NoDelegation: .*overage", person(claims{"sub": "bob", "hasgroups": true})},
		refusalCase{"NoDelegation: .*for job", person(claims{"sub": "job"})},
		refusalCase{"NoDelegation: .*service:alice", person(claims{"client_id": "alice", "groups": "oncall"})},
		refusalCase{"DelegationExpired", func(f *fixture) { f.delegation.Spec.ExpiresAt = past }},
		refusalCase{"SubjectBlocked", func(f *fixture) { f.idp.Spec.Blocked = []string{"alice"} }},
		refusalCase{"ClientNotAllowed", func(f *fixture) { f.agent.Spec.Clients = []string{"app"} }},
		refusalCase{"AgentUnpublished", func(f *fixture) { f.agent.Spec.Published = new(false) }},
		refusalCase{"AgentSuspended", func(f *fixture) { f.agent.Annotations = map[string]string{v1alpha1.SuspendedAnnotation: "true"} }},
		refusalCase{"TooLarge", func(f *fixture) {
			f.addServer("payments", "crm", v1alpha1.CredentialTokenExchange)
			f.person["padding"] = strings.Repeat("x", 40<<10)
		}},
	)
}

func TestRefusedTargets(t *testing.T) {
	requireRefusals(t, http.StatusBadRequest, "invalid_target", "payments",
		refusalCase{"UnknownServer", field("resource", "https://other.example.com/api/v1/mcp/payments/default/issues")},
		refusalCase{"ServerNotGranted", field("resource", origin+"/api/v1/mcp/payments/prod/issues")},
		refusalCase{"ServerNotGranted", func(f *fixture) { f.agent.Spec.Access = nil; f.form.Set("resource", issuesURL) }},
	)
}

func TestMalformedRequests(t *testing.T) {
	requireRefusals(t, http.StatusBadRequest, "unsupported_grant_type", "state", refusalCase{"grant_type", field("grant_type", "password")})
	requireRefusals(t, http.StatusBadRequest, "invalid_request", "state",
		refusalCase{"not a form", func(f *fixture) { f.contentType = "application/json" }},
		refusalCase{"twice", field("client_id", clientID, clientID)},
		refusalCase{"TooLarge", field("padding", strings.Repeat("x", exchange.MaxRequestSize))},
		refusalCase{"grant_type is missing", field("grant_type")},
		refusalCase{"subject_token is missing", field("subject_token")},
		refusalCase{"subject_token_type", field("subject_token_type", "saml2")},
		refusalCase{"Only access tokens", field("requested_token_type", "urn:ietf:params:oauth:token-type:refresh_token")},
		refusalCase{"actor", field("actor_token", "x")},
	)
}

func TestOutages(t *testing.T) {
	const status, code = http.StatusServiceUnavailable, "temporarily_unavailable"
	requireRefusals(t, status, code, "state", refusalCase{"PolicyUnavailable", func(f *fixture) { f.keys = nil }})
	requireRefusals(t, status, code, "payments",
		refusalCase{"ProviderUnavailable", func(f *fixture) { f.provider.Down.Store(true) }},
		refusalCase{"ReplayStoreUnavailable", func(f *fixture) { f.storeSays = refusal.New(v1alpha1.ReasonReplayStoreUnavailable, "").WithFix("-") }},
	)
}

func TestAnIncidentNamesOnlyPeopleWhomAProviderVouchedFor(t *testing.T) {
	expired := newFixture(t)
	expired.person = claims{"exp": in(-time.Minute), "groups": []string{"unnamed"}}
	expired.exchange()
	incident := <-expired.incidents
	require.Equal(t, []any{"alice", []string{"unnamed"}, clientID}, []any{incident.Spec.Subject, incident.Spec.Groups, incident.Spec.Agent})

	forged := newFixture(t)
	forged.form.Set("subject_token", forged.provider.TokenSignedBy(token.NewKey(), claims{"sub": "alice"}))
	forged.exchange()
	require.Empty(t, (<-forged.incidents).Spec.Subject)
}
