package identity

import (
	"cmp"
	"context"
	"crypto/subtle"
	"log/slog"
	"net/http"
	"slices"
	"time"

	"github.com/chokepoint-operator/chokepoint/api/v1alpha1"
	"github.com/chokepoint-operator/chokepoint/internal/refusal"
	"github.com/chokepoint-operator/chokepoint/internal/token"
)

// Provider is an IdentityProvider in force.
type Provider struct {
	// Object must not be modified.
	Object  *v1alpha1.IdentityProvider
	source  *keySource
	mapping *mapping
}

// Check says why a provider's tokens cannot be verified now. Its text stays the same for as long
// as the cause does, so it suits a condition.
func Check(ctx context.Context, provider *v1alpha1.IdentityProvider) error {
	if err := CheckServiceWhen(provider.Spec.ServiceWhen); err != nil {
		return err
	}
	source := newKeySource(connectionOf(provider), slog.New(slog.DiscardHandler))
	defer source.closeConnections()
	return source.fetch(ctx).err
}

// Endpoints returns what discovery last found. An error is a *refusal.Refusal.
func (p *Provider) Endpoints(ctx context.Context) (*Endpoints, error) {
	state := p.source.current.Load()
	if state.endpoints == nil {
		state = p.source.refetch(ctx, p.source.afterFailure)
	}
	if state.endpoints == nil {
		return nil, p.unavailable(state.err)
	}
	return state.endpoints, nil
}

// HTTPClient trusts the provider's CA and follows no redirect. It is usable once Endpoints has
// succeeded.
func (p *Provider) HTTPClient() *http.Client { return p.source.client }

// SignInScopes make an ID token carry the claims that the presets name people by.
var SignInScopes = []string{"openid", "profile", "email"}

// VerifyIDToken says who signed in, by the name that their access tokens give them. An error is a
// *refusal.Refusal.
func (p *Provider) VerifyIDToken(ctx context.Context, compact, clientID, nonce string) (*token.Identity, error) {
	presented, refused := parseToken(compact)
	if refused == nil {
		refused = p.verifySignature(ctx, presented)
	}
	if refused == nil {
		_, refused = presented.checkTimes(time.Now())
	}
	if refused != nil {
		return nil, refused
	}
	c := presented.claims
	if c.text("iss") != p.Object.Spec.Issuer || !presented.isFor(clientID) || cmp.Or(c.text("azp"), clientID) != clientID ||
		nonce == "" || subtle.ConstantTimeCompare([]byte(c.text("nonce")), []byte(nonce)) != 1 {
		return nil, invalid("is not an ID token for this sign-in").WithFix("Open the link again.")
	}
	subject, refused := p.mapping.person(c, cmp.Or(p.mapping.inIDTokens[p.mapping.subject], p.mapping.subject))
	if refused != nil {
		return nil, refused
	}
	return &subject.Identity, nil
}

func (p *Provider) verifyAccessToken(ctx context.Context, presented *presentedToken) (*Subject, *refusal.Refusal) {
	if refused := p.verifySignature(ctx, presented); refused != nil {
		return nil, refused
	}
	subject, unnamed := p.mapping.identify(presented.claims)
	expiry, refused := presented.checkTimes(time.Now())
	if refused != nil {
		return subject, refused
	}
	if !presented.isFor(p.Object.Spec.Audiences...) {
		return subject, invalid("is for %.128q, none of which is an audience of IdentityProvider %s", presented.claims.list("aud"), p.Object.Name).
			WithFix("Have the application ask for a token for one of %q, or add its audience to spec.audiences.", p.Object.Spec.Audiences)
	}
	if unnamed != nil {
		return nil, unnamed
	}
	if p.mayBeUpstreamToken(presented, subject.Client) {
		return subject, invalid("was issued to Chokepoint's own client, for an audience that MCP servers are given").
			WithFix("Send the token that the person's application got, and give that application another client than spec.client of IdentityProvider %s.", p.Object.Name)
	}
	subject.Expiry = expiry
	return subject, nil
}

// mayBeUpstreamToken recognises what the broker hands to servers where they share people's audience,
// as under Okta. A server could otherwise trade such a token for a newer one, for ever.
func (p *Provider) mayBeUpstreamToken(presented *presentedToken, client string) bool {
	spec := &p.Object.Spec
	return spec.Client != nil && client == spec.Client.ID && slices.ContainsFunc(spec.Allow, func(entry v1alpha1.UpstreamAllowance) bool {
		return slices.ContainsFunc(entry.Audiences, func(audience string) bool {
			return presented.isFor(audience) && slices.Contains(spec.Audiences, audience)
		})
	})
}

func (p *Provider) verifySignature(ctx context.Context, presented *presentedToken) *refusal.Refusal {
	state := p.source.current.Load()
	known, signed := presented.verifyWith(state.keys)
	if !signed {
		if fresh := p.source.refetch(ctx, p.source.budgetFor(state, known)); fresh != state {
			state = fresh
			known, signed = presented.verifyWith(state.keys)
		}
	}
	switch {
	case signed:
		return nil
	case known:
		return invalid("has a signature that the keys of IdentityProvider %s do not verify", p.Object.Name).
			WithFix("Send the token unchanged, as the provider issued it.")
	case state.err != nil:
		return p.unavailable(state.err)
	default:
		return invalid("was signed by a key that IdentityProvider %s does not publish", p.Object.Name).
			WithFix("Get a new token from the provider, and exchange again.")
	}
}

func (p *Provider) unavailable(cause error) *refusal.Refusal {
	return refusal.New(v1alpha1.ReasonProviderUnavailable, "The keys of IdentityProvider %s cannot be fetched: %v.", p.Object.Name, cause).
		WithFix("Make the provider reachable from the token service, or correct spec.issuer and spec.tls of IdentityProvider %s.", p.Object.Name)
}
