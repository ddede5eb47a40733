package credential

import (
	"context"
	"crypto/rand"
	"sync"
	"time"

	"github.com/chokepoint-operator/chokepoint/api/v1alpha1"
	"github.com/chokepoint-operator/chokepoint/internal/cache"
	"github.com/chokepoint-operator/chokepoint/internal/proxyconfig"
	"github.com/chokepoint-operator/chokepoint/internal/refusal"
	"github.com/chokepoint-operator/chokepoint/internal/token"
)

// signedReuse leaves a reused token a minute of life, for slow clocks and slow calls.
const signedReuse = token.Lifetime - time.Minute

// signed gives the server a JWT from its own issuer.
type signed struct {
	config *Config
	signer *token.Signer
}

// Memo keeps, beside an access token, the JWT that was signed for it. The zero Memo is empty.
type Memo struct {
	mu sync.Mutex
	// source signed the credential, and is nil if that must not be used.
	source     *signed
	signedAt   time.Time
	credential *Credential

	// Most access tokens need one credential, which is spared the trips to memory by living here.
	first       Credential
	firstHeader [1]proxyconfig.Header
	room        cache.Room
}

func (m *Memo) keep(fresh *Credential) {
	if m.credential != nil {
		m.credential = fresh // A request may still be reading the first.
		return
	}
	m.firstHeader[0] = proxyconfig.Header{Name: fresh.Headers[0].Name, Value: m.room.Keep(fresh.Headers[0].Value)}
	m.first.Headers, m.credential = m.firstHeader[:], &m.first
}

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
	return &signed{config, signer}, nil
}

func (s *signed) Get(_ context.Context, holder *Holder) (*Credential, error) {
	memo := holder.Memo
	if memo == nil {
		return s.sign(holder, time.Now())
	}
	memo.mu.Lock()
	defer memo.mu.Unlock()
	if memo.source != s || time.Since(memo.signedAt) >= signedReuse {
		now := time.Now()
		fresh, err := s.sign(holder, now)
		if err != nil {
			return nil, err
		}
		memo.source, memo.signedAt = s, now
		memo.keep(fresh)
	}
	return memo.credential, nil
}

func (s *signed) sign(holder *Holder, now time.Time) (*Credential, error) {
	spec, agent := &s.config.Upstream.Credential, holder.Claims.Agent
	compact, err := s.signer.Sign(&signedClaims{
		Issuer: s.config.Server.UpstreamIssuer(s.config.Origin), Audience: s.config.Upstream.URL,
		Subject: holder.Claims.Subject, Actor: token.Actor{Subject: agent}, ClientID: agent, Groups: disclosedGroups(spec, holder),
		ID: rand.Text(), IssuedAt: now.Unix(), Expiry: now.Add(token.Lifetime).Unix(),
	})
	if err != nil {
		return nil, refusal.From(err, v1alpha1.ReasonCredentialMisconfigured)
	}
	return present(spec, compact), nil
}

func (s *signed) Reject(holder *Holder, _ *Credential) bool {
	if memo := holder.Memo; memo != nil {
		memo.mu.Lock()
		defer memo.mu.Unlock()
		memo.source = nil
	}
	return true
}
