// Package exchange is the token endpoint: it trades an agent's proof of its key and a person's
// token for an access token (RFC 8693). It also publishes the metadata and keys that go with it.
package exchange

import (
	"cmp"
	"context"
	"net/http"
	"slices"
	"time"

	"github.com/chokepoint-operator/chokepoint/api/v1alpha1"
	"github.com/chokepoint-operator/chokepoint/internal/audit"
	"github.com/chokepoint-operator/chokepoint/internal/identity"
	"github.com/chokepoint-operator/chokepoint/internal/names"
	"github.com/chokepoint-operator/chokepoint/internal/policy"
	"github.com/chokepoint-operator/chokepoint/internal/refusal"
	"github.com/chokepoint-operator/chokepoint/internal/replay"
	"github.com/chokepoint-operator/chokepoint/internal/telemetry"
	"github.com/chokepoint-operator/chokepoint/internal/token"
	"github.com/chokepoint-operator/chokepoint/internal/wire"
)

// MaxAccessTokenSize bounds an access token, in bytes. It leaves room for a request's other headers.
const MaxAccessTokenSize = wire.MaxHeaderBytes - 4<<10

// Endpoint answers exchanges.
type Endpoint struct {
	Origin    string
	Resources Resources
	// Keys returns nil until they and the resources are loaded.
	Keys       func() *Keys
	Identities *identity.Verifier
	Replay     replay.Store
	Trail      *audit.Trail
	// StateNamespace takes the Incidents of callers who proved no key.
	StateNamespace string
}

// attempt is one exchange, and what has been learned of it so far.
type attempt struct {
	*Endpoint
	*request
	line audit.Line
	// agent is set once its key is known to have signed the assertion.
	agent  *Agent
	caller token.Caller
}

func (e *Endpoint) serveToken(w http.ResponseWriter, r *http.Request) {
	span := telemetry.StartSpan(r.Header.Get(telemetry.TraceparentHeader))
	a := &attempt{Endpoint: e, line: audit.Line{Time: time.Now(), Event: audit.EventExchange, TraceID: span.TraceID}}
	defer span.End(&a.line)
	issued, failed := a.run(r)
	if failed == nil {
		e.Trail.Allow(&a.line)
		writeNoStore(w, http.StatusOK, issued)
		return
	}
	namespace := e.StateNamespace
	if a.agent != nil {
		namespace = a.agent.Object.Namespace
	}
	failed.write(w, e.Trail.Refuse(&a.line, failed.cause, namespace, a.agent != nil))
}

func (a *attempt) run(r *http.Request) (*issuedToken, *failure) {
	var failed *failure
	if a.request, failed = readRequest(r); failed != nil {
		return nil, failed
	}
	keys := a.Keys()
	if keys == nil {
		return nil, &failure{unavailable, refusal.New(v1alpha1.ReasonPolicyUnavailable, "The token service has not loaded its resources or its signing keys.").
			WithFix("Check that the operator runs, and has made the Secret %s.", names.SigningKeysSecret)}
	}
	if refused := a.authenticate(r.Context()); refused != nil {
		return nil, fail(invalidClient, refused)
	}
	subjectExpiry, refused := a.admit(r.Context())
	if refused != nil {
		return nil, fail(invalidGrant, refused)
	}
	return a.issue(keys, subjectExpiry)
}

// authenticate establishes the agent, and spends its assertion.
func (a *attempt) authenticate(ctx context.Context) *refusal.Refusal {
	assertion, refused := parseAssertion(a.assertion)
	if refused != nil {
		if isClientID(a.clientID) {
			a.line.Agent = a.clientID
		}
		return refused
	}
	clientID := cmp.Or(a.clientID, assertion.Subject)
	agent, now := a.Resources.Agent(clientID), time.Now()
	if agent == nil {
		assertion.signer(nil, now)
		return a.unknownAgent(clientID)
	}
	a.line.Agent = clientID
	key := assertion.signer(agent.keys, now)
	if key == nil {
		return badAssertion("names Agent %s, but is not signed by one of its keys under that key's kid", clientID).
			WithFix("Give the agent its current key file. The accepted keys are in the Agent's status.keys.")
	}

	a.agent = agent
	a.caller = token.Caller{Agent: clientID, AgentUID: string(agent.Object.UID), AgentKey: key.Thumbprint}
	if key.Expired(now) || agent.Object.DeletionTimestamp != nil {
		return refusal.New(v1alpha1.ReasonKeyRevoked, "The key %q of Agent %s has expired, or the Agent is being deleted.", key.KID, clientID).
			WithFix("Give the agent a current key.")
	}
	used, refused := assertion.check(agent.Object, a.Origin, now)
	if refused != nil {
		return refused
	}
	return a.Replay.Use(ctx, used)
}

func (a *attempt) unknownAgent(clientID string) *refusal.Refusal {
	if !isClientID(clientID) {
		return refusal.New(v1alpha1.ReasonUnknownAgent, "The client id is not of the form <namespace>/<name>.").
			WithFix("Send the key file's client_id.")
	}
	a.line.Agent = clientID
	return refusal.New(v1alpha1.ReasonUnknownAgent, "There is no Agent %s.", clientID).
		WithFix("Create the Agent, in a namespace that Chokepoint watches, and give the agent its key file.")
}

// admit establishes whom the agent acts for, and that it may. It returns when their token ends.
func (a *attempt) admit(ctx context.Context) (time.Time, *refusal.Refusal) {
	subject, refused := a.Identities.Verify(ctx, a.subjectToken, a.agent.Object.Namespace)
	if subject != nil {
		a.caller.Identity = subject.Identity
		a.line.SetCaller(&a.caller)
	}
	if refused != nil {
		return time.Time{}, refused
	}
	a.line.Delegation, refused = a.agent.Gate.Admit(a.Identities.People(), &a.caller, time.Now())
	if refused != nil && refused.Reason == v1alpha1.ReasonNoDelegation && subject.MissingGroups != "" {
		refused.Message += " " + subject.MissingGroups
	}
	return subject.Expiry, refused
}

func (a *attempt) issue(keys *Keys, subjectExpiry time.Time) (*issuedToken, *failure) {
	reached := a.agent.servers(a.Resources)
	a.caller.Groups = reached.namedGroups(a.agent.Gate, a.caller.Groups)
	claims := token.NewClaims(a.Origin, a.caller, time.Now(), subjectExpiry)
	if a.resource != "" && a.resource != a.Origin {
		server, refused := reached.at(a.resource, a.Origin, a.caller.Agent)
		if refused != nil {
			return nil, &failure{invalidTarget, refused}
		}
		id := policy.ServerOf(server)
		reached, claims, a.line.Server = servers{server}, claims.Narrow(id.URL(a.Origin), false), id.String()
	}

	var err error
	if a.caller.Kind == token.Person && slices.ContainsFunc(reached, exchangesTokens) {
		claims.SealedSubject, err = keys.Subjects.Seal([]byte(a.subjectToken))
	}
	issued := &issuedToken{IssuedTokenType: accessTokenType, TokenType: "Bearer", ExpiresIn: max(0, claims.Expiry-claims.IssuedAt)}
	if err == nil {
		issued.AccessToken, err = keys.Signer.Sign(claims)
	}
	if err != nil {
		return nil, &failure{unavailable, refusal.New(v1alpha1.ReasonPolicyUnavailable, "The access token cannot be made: %v.", err).
			WithFix("Check the Secret %s.", names.SigningKeysSecret)}
	}
	if len(issued.AccessToken) > MaxAccessTokenSize {
		return nil, &failure{invalidGrant, refusal.New(v1alpha1.ReasonTooLarge, "The access token would be over the limit of %d KiB.", MaxAccessTokenSize>>10).
			WithFix("Have the identity provider put fewer claims or groups in its tokens, or name fewer groups in the agent's Delegations.")}
	}
	return issued, nil
}
