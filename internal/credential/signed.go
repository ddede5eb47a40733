package credential

import (
	"context"
	"crypto/rand"
	"strings"
	"time"

	"github.com/maypok86/otter/v2"

	"github.com/chokepoint-operator/chokepoint/api/v1alpha1"
	"github.com/chokepoint-operator/chokepoint/internal/cache"
	"github.com/chokepoint-operator/chokepoint/internal/refusal"
	"github.com/chokepoint-operator/chokepoint/internal/token"
)

const (
	// signedReuse leaves a reused token a minute of life, for slow clocks and slow calls.
	signedReuse      = token.Lifetime - time.Minute
	signedCacheBytes = 48 << 20
	// signedOverhead is about what an entry takes besides its texts.
	signedOverhead = 256
)

// signed gives the server a JWT from its own issuer, made once for each person, agent and lifetime.
type signed struct {
	config *Config
	signer *token.Signer
	cache  *otter.Cache[signedKey, *Credential]
}

type signedKey struct{ subject, agent, groups string }

type signedClaims struct {
	Issuer   string      `json:"iss"`
	Audience string      `json:"aud"`
	Subject  string      `json:"sub"`
	Actor    token.Actor `json:"act"`
	ClientID string      `json:"client_id"`
	Groups   []string    `json:"groups,omitempty"`
	ID       string      `json:"jti"`
	IssuedAt int64       `json:"iat"`
	Expiry   int64       `json:"exp"`
}

func newSigned(config *Config) (Source, error) {
	signer, err := token.NewSigner(config.Keys.Signing().Key, token.AccessTokenType)
	if err != nil {
		return nil, err
	}
	return &signed{config, signer, cache.New(signedCacheBytes, signedReuse, func(key signedKey, c *Credential) int {
		return signedOverhead + len(key.groups) + len(c.Headers[0].Value)
	})}, nil
}

func (s *signed) key(holder *Holder) (signedKey, []string) {
	groups := disclosedGroups(&s.config.Upstream.Credential, holder)
	return signedKey{holder.Claims.Subject, holder.Claims.Agent, strings.Join(groups, "\x00")}, groups
}

func (s *signed) Get(_ context.Context, holder *Holder) (*Credential, error) {
	key, groups := s.key(holder)
	// Any other lookup would extend the entry's life past the token's.
	if cached, ok := cache.Peek(s.cache, key); ok {
		return cached, nil
	}
	now := time.Now()
	compact, err := s.signer.Sign(&signedClaims{
		Issuer: s.config.Server.UpstreamIssuer(s.config.Origin), Audience: s.config.Upstream.URL,
		Subject: key.subject, Actor: token.Actor{Subject: key.agent}, ClientID: key.agent, Groups: groups,
		ID: rand.Text(), IssuedAt: now.Unix(), Expiry: now.Add(token.Lifetime).Unix(),
	})
	if err != nil {
		return nil, refusal.From(err, v1alpha1.ReasonCredentialMisconfigured)
	}
	fresh := present(&s.config.Upstream.Credential, compact)
	s.cache.Set(key, fresh)
	return fresh, nil
}

func (s *signed) Reject(holder *Holder, _ *Credential) bool {
	key, _ := s.key(holder)
	s.cache.Invalidate(key)
	return true
}
