package token

import (
	"slices"
	"time"

	"github.com/go-jose/go-jose/v4"

	"github.com/chokepoint-operator/chokepoint/api/v1alpha1"
	"github.com/chokepoint-operator/chokepoint/internal/refusal"
)

// Trust says whose access tokens to accept.
type Trust struct {
	Origin string             `json:"origin"`
	Keys   jose.JSONWebKeySet `json:"keys"`
}

// Verify returns the claims of one of our access tokens, whatever its audience and expiry. Those
// are left to Check, so that this costly step can be cached.
func (t *Trust) Verify(compact string) (*Claims, *refusal.Refusal) {
	var claims Claims
	if err := VerifySignature(compact, t.Keys, AccessTokenType, &claims); err != nil {
		return nil, refusal.New(v1alpha1.ReasonTokenInvalid, "The bearer token is not a Chokepoint access token: %v.", err).
			WithFix("Exchange the person's token at the token endpoint, and send the access token that it returns.")
	}
	if claims.Issuer != t.Origin {
		return nil, refusal.New(v1alpha1.ReasonTokenInvalid, "The token was issued under the origin %s, not %s.", claims.Issuer, t.Origin).
			WithFix("Reread the key file and exchange again.")
	}
	return &claims, nil
}

// Covers reports whether t accepts every token that older does, so that what was verified under
// older still stands.
func (t *Trust) Covers(older *Trust) bool {
	return t.Origin == older.Origin && !slices.ContainsFunc(older.Keys.Keys, func(key jose.JSONWebKey) bool {
		return len(t.Keys.Key(key.KeyID)) == 0
	})
}

// Check refuses a token that has expired, or is for none of the audiences.
func (c *Claims) Check(now time.Time, audiences ...string) *refusal.Refusal {
	if c.Expired(now) {
		return refusal.New(v1alpha1.ReasonTokenExpired, "The access token has expired.").
			WithFix("Exchange again before a token expires: each lasts five minutes at most.")
	}
	if !slices.Contains(audiences, c.Audience) {
		return refusal.New(v1alpha1.ReasonWrongAudience, "The access token is for %s, not for this server.", c.Audience).
			WithFix("Call the server's status.url; or, to call a proxy directly, exchange with resource set to that URL.")
	}
	return nil
}
