// Package broker gives proxies the upstream tokens of the people who call them. A proxy is foreign
// to it: it believes nothing that the proxy says, and decides again.
package broker

import (
	"context"
	"encoding/json/v2"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/go-jose/go-jose/v4"

	"github.com/chokepoint-operator/chokepoint/api/v1alpha1"
	"github.com/chokepoint-operator/chokepoint/internal/audit"
	"github.com/chokepoint-operator/chokepoint/internal/brokerage"
	"github.com/chokepoint-operator/chokepoint/internal/brokerwire"
	"github.com/chokepoint-operator/chokepoint/internal/names"
	"github.com/chokepoint-operator/chokepoint/internal/policy"
	"github.com/chokepoint-operator/chokepoint/internal/refusal"
	"github.com/chokepoint-operator/chokepoint/internal/token"
)

// Broker serves brokerwire.Path.
type Broker struct {
	*brokerage.Service
	failures *failures
}

// New returns a broker.
func New(service *brokerage.Service) *Broker { return &Broker{service, newFailures()} }

// request comes from a server's own proxy, with a token that we narrowed to that server.
type request struct {
	server *v1alpha1.McpServer
	claims *token.Claims
	proof  brokerwire.Proof
}

func (b *Broker) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	line := &audit.Line{Time: time.Now(), Event: audit.EventBroker}
	asked, refused := b.authenticate(http.MaxBytesReader(w, r.Body, brokerwire.MaxBytes), line)
	if refused != nil {
		// This may be anyone, so like any caller it learns only a reference.
		reference := b.Trail.Refuse(line, refused, b.StateNamespace, false)
		answer(w, http.StatusUnauthorized, &brokerwire.Reply{Refusal: refusal.New(v1alpha1.ReasonBrokerUnavailable,
			"The token service did not accept the proxy's request. Reference %s.", reference)})
		return
	}
	// The margin gets an answer out before the proxy stops waiting.
	ctx, cancel := context.WithTimeout(r.Context(), brokerwire.Timeout-5*time.Second)
	defer cancel()
	reply, err := b.serve(ctx, asked, line)
	switch {
	case err != nil:
		// The proxy writes the Incident, under the code that its caller is given.
		reply = &brokerwire.Reply{Refusal: refusal.From(err, v1alpha1.ReasonBrokerUnavailable)}
		b.Trail.Note(line, reply.Refusal)
	case reply.ConsentURL != "":
		b.Trail.Note(line, refusal.New(v1alpha1.ReasonConsentRequired, "The person has not connected their account."))
	case reply.Token != "":
		b.Trail.Allow(line)
	}
	answer(w, http.StatusOK, reply)
}

func answer(w http.ResponseWriter, status int, reply *brokerwire.Reply) {
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Cache-Control", "no-store")
	w.WriteHeader(status)
	_ = json.MarshalWrite(w, reply) // The proxy takes a broken reply for an outage.
}

func (b *Broker) authenticate(body io.Reader, line *audit.Line) (*request, *refusal.Refusal) {
	var sent brokerwire.Request
	if json.UnmarshalRead(body, &sent) != nil {
		return nil, refusal.New(v1alpha1.ReasonMalformedRequest, "The request to the broker is not JSON of the right shape and size.")
	}
	claims, refused := b.Trust().Verify(sent.AccessToken)
	if refused != nil {
		return nil, refused
	}
	line.SetCaller(&claims.Caller)
	path, isNarrowed := strings.CutPrefix(claims.Audience, b.Origin+names.MCPPrefix)
	named, _ := names.ParseServer(path)
	asked := &request{claims: claims, server: b.Server(named.Namespace, named.Name)}
	if !isNarrowed || asked.server == nil || policy.ServerOf(asked.server) != named {
		return nil, refusal.New(v1alpha1.ReasonWrongAudience, "The broker was shown a token that is not narrowed to an existing McpServer.")
	}
	line.Server = named.String()

	var keys jose.JSONWebKeySet
	for _, text := range asked.server.Status.ProxyKeys {
		if key, err := token.ParsePublicKey(text); err == nil {
			keys.Keys = append(keys.Keys, key)
		}
	}
	if err := token.VerifySignature(sent.Proof, keys, brokerwire.ProofType, &asked.proof); err != nil {
		return nil, refusal.New(v1alpha1.ReasonAssertionInvalid, "The proof is not from the proxy of McpServer %s: %v.", named, err)
	}
	if left := time.Until(time.Unix(asked.proof.Expiry, 0)); left < -token.ClockSkew || left > brokerwire.ProofLifetime+token.ClockSkew {
		return nil, refusal.New(v1alpha1.ReasonAssertionInvalid, "The proxy's proof has expired, or lasts too long.").
			WithFix("Check the clocks of the nodes that run the proxy and the token service.")
	}
	if asked.proof.AccessToken != brokerwire.Digest(sent.AccessToken) {
		return nil, refusal.New(v1alpha1.ReasonAssertionInvalid, "The proxy's proof was made for another access token.")
	}
	return asked, nil
}

func (b *Broker) serve(ctx context.Context, asked *request, line *audit.Line) (*brokerwire.Reply, error) {
	server, caller, now := asked.server, &asked.claims.Caller, time.Now()
	// These two are outages to the caller, since the proxy found nothing wrong and a retry will do.
	if asked.claims.Expired(now) {
		return nil, refusal.New(v1alpha1.ReasonBrokerUnavailable, "The access token had expired when the token service saw it.").
			WithFix("Exchange again before a token expires: each lasts five minutes at most.")
	}
	if asked.proof.URL != server.Spec.URL || asked.proof.Settings != brokerwire.Settings(&server.Spec.Credential) {
		return nil, refusal.New(v1alpha1.ReasonBrokerUnavailable, "The proxy's url or credential is not what McpServer %s now says.", line.Server).
			WithFix("Try again. If this lasts, check that the operator is running.")
	}

	engine, use := policy.NewEngine(policy.Compile(b.PolicyInputs(server, caller.Agent))), &policy.Request{Object: policy.TheServer}
	verdict := engine.Decide(caller, use, now)
	line.Delegation = verdict.Delegation
	if refused := engine.Describe(verdict, caller, use); refused != nil {
		return nil, refused
	}
	target, err := b.Target(server, caller.Provider)
	if err != nil {
		return nil, err
	}
	if server.Spec.Credential.Type == v1alpha1.CredentialConsent {
		return b.fromGrant(ctx, asked, target)
	}
	return b.fromExchange(ctx, asked, target)
}
