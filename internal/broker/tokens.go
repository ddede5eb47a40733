package broker

import (
	"context"
	"errors"
	"net/url"
	"time"

	"github.com/chokepoint-operator/chokepoint/api/v1alpha1"
	"github.com/chokepoint-operator/chokepoint/internal/brokerage"
	"github.com/chokepoint-operator/chokepoint/internal/brokerwire"
	"github.com/chokepoint-operator/chokepoint/internal/consent"
	"github.com/chokepoint-operator/chokepoint/internal/grant"
	"github.com/chokepoint-operator/chokepoint/internal/oauthclient"
	"github.com/chokepoint-operator/chokepoint/internal/refusal"
	"github.com/chokepoint-operator/chokepoint/internal/seal"
)

func (b *Broker) fromExchange(ctx context.Context, asked *request, target *brokerage.Target) (*brokerwire.Reply, error) {
	if asked.proof.Held != "" {
		return &brokerwire.Reply{Keep: true}, nil
	}
	sealer, err := seal.New(b.SealSecret(), seal.SubjectToken)
	if err != nil {
		return nil, err
	}
	subjectToken, err := sealer.Open(asked.claims.SealedSubject)
	if err != nil {
		return nil, refusal.New(v1alpha1.ReasonExchangeRefused, "The access token does not hold the person's token: it is older than the agent's access to this server.").
			WithFix("Have the agent exchange again.")
	}
	attempt := b.failures.attempt(target.Revision(), asked.claims.Subject, string(subjectToken))
	if err := attempt.ready(); err != nil {
		return nil, err
	}
	client, err := target.ProviderClient(ctx)
	if err != nil {
		return nil, err
	}
	issued, err := client.Exchange(ctx, &target.Provider.Object.Spec, target.Server.Spec.Credential.TokenExchange, string(subjectToken))
	if attempt.ended(err); err != nil {
		return nil, err
	}
	return replyWith(brokerage.Tokens(issued)), nil
}

func (b *Broker) fromGrant(ctx context.Context, asked *request, target *brokerage.Target) (*brokerwire.Reply, error) {
	subject := asked.claims.Subject
	isRejected := func(access string) bool { return brokerwire.Digest(access) == asked.proof.Rejected }
	tokens, err := b.Grants.Current(ctx, target.Binding(subject), isRejected, &refresher{target, b.failures.attempt(target.Revision(), subject, "")})
	switch {
	// A refusal in words that are not OAuth's may be about the grant, or about the client. So the grant
	// stays, and the person may replace it.
	case errors.Is(err, grant.ErrNone), err != nil && refusal.From(err, "").Reason == v1alpha1.ReasonExchangeRefused:
		link, err := consent.Link(ctx, b.Service, target, &asked.claims.Caller)
		return &brokerwire.Reply{ConsentURL: link}, err
	case err != nil:
		return nil, err
	case brokerwire.Digest(tokens.Access) == asked.proof.Held:
		return &brokerwire.Reply{Keep: true}, nil
	}
	return replyWith(tokens), nil
}

func replyWith(tokens *grant.Tokens) *brokerwire.Reply {
	reuse := oauthclient.AssumedLifetime
	if !tokens.RenewAt.IsZero() {
		reuse = time.Until(tokens.RenewAt)
	}
	return &brokerwire.Reply{Token: tokens.Access, ReuseMillis: reuse.Milliseconds()}
}

// refresher is one person's grant.Refresher.
type refresher struct {
	target  *brokerage.Target
	attempt attempt
}

func (r *refresher) Ready() error {
	if _, err := r.target.ThirdPartyClient(); err != nil {
		return err
	}
	return r.attempt.ready()
}

func (r *refresher) Refresh(ctx context.Context, refreshToken string) (*grant.Tokens, error) {
	client, err := r.target.ThirdPartyClient()
	if err != nil {
		return nil, err
	}
	// If the answer has no new refresh token, the library carries this one over.
	issued, err := client.Request(ctx, url.Values{"grant_type": {"refresh_token"}, "refresh_token": {refreshToken}})
	if errors.Is(err, oauthclient.ErrGrantRefused) {
		return nil, grant.ErrNone
	}
	if r.attempt.ended(err); err != nil {
		return nil, err
	}
	return brokerage.Tokens(issued), nil
}
