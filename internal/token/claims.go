package token

import (
	"crypto/rand"
	"time"
)

const (
	// Lifetime is the longest that an access token lasts.
	Lifetime = 5 * time.Minute
	// ClockSkew is how far the clocks of agents and providers may differ from ours.
	ClockSkew = 30 * time.Second
	// AccessTokenType is the typ header of access tokens (RFC 9068).
	AccessTokenType = "at+jwt"
)

// Beginnings of the subjects that are not people.
const (
	ServicePrefix        = "service:"
	SystemPrefix         = "system:"
	ServiceAccountPrefix = "system:serviceaccount:"
	// DiscoverySubject is whom a proxy lists tools as.
	DiscoverySubject = "system:chokepoint:discovery"
)

// Kind tells people from programs.
type Kind string

// The kinds of subject.
const (
	Person         Kind = "person"
	Service        Kind = "service"
	ServiceAccount Kind = "serviceaccount"
)

// Identity is whom an agent acts for.
type Identity struct {
	// Subject is <prefix><name>, service:<prefix><client id> or
	// system:serviceaccount:<namespace>:<name>.
	Subject     string   `json:"sub"`
	Kind        Kind     `json:"kind"`
	DisplayName string   `json:"name,omitempty"`
	Groups      []string `json:"groups,omitempty"`
	// Provider names the IdentityProvider. A ServiceAccount has none.
	Provider string `json:"idp,omitempty"`
	// Client is the application that obtained the subject's own token.
	Client string `json:"app,omitempty"`
}

// Caller is an agent that acts for someone.
type Caller struct {
	Identity
	// Agent is the agent's client id.
	Agent string `json:"client_id"`
	// AgentUID tells an Agent from an earlier one of the same name.
	AgentUID string `json:"agent_uid"`
	// AgentKey is the Thumbprint of the key that obtained the token.
	AgentKey string `json:"agent_key"`
}

// Actor is the act claim (RFC 8693).
type Actor struct {
	Subject string `json:"sub"`
}

// Claims are the claims of an access token.
type Claims struct {
	Issuer string `json:"iss"`
	// Audience is the origin, for a token that works on all of the agent's servers, or the MCP URL
	// of the one server that it is narrowed to.
	Audience string `json:"aud"`
	ID       string `json:"jti"`
	IssuedAt int64  `json:"iat"`
	Expiry   int64  `json:"exp"`
	Caller
	Actor Actor `json:"act"`
	// SealedSubject is the person's own token, which only the token service can open.
	SealedSubject string `json:"sealed,omitempty"`
}

// NewClaims describes a token for all of the agent's servers. It ends with the subject's own
// token, if that is sooner than Lifetime.
func NewClaims(origin string, caller Caller, now, subjectExpiry time.Time) *Claims {
	return &Claims{
		Issuer: origin, Audience: origin, ID: rand.Text(), Caller: caller, Actor: Actor{caller.Agent},
		IssuedAt: now.Unix(), Expiry: min(now.Add(Lifetime).Unix(), subjectExpiry.Unix()),
	}
}

// Narrow returns the claims for one server only. The person's sealed token goes along only if
// that server needs it.
func (c *Claims) Narrow(serverURL string, keepSealed bool) *Claims {
	narrowed := *c
	narrowed.Audience = serverURL
	if !keepSealed {
		narrowed.SealedSubject = ""
	}
	return &narrowed
}

// Expired reports whether the token's time is up.
func (c *Claims) Expired(now time.Time) bool { return now.Unix() >= c.Expiry }
