package identity

import (
	"encoding/json/v2"
	"slices"
	"time"

	"github.com/go-jose/go-jose/v4"

	"github.com/chokepoint-operator/chokepoint/api/v1alpha1"
	"github.com/chokepoint-operator/chokepoint/internal/refusal"
	"github.com/chokepoint-operator/chokepoint/internal/token"
)

// MaxTokenSize bounds a subject token, in bytes.
const MaxTokenSize = 64 << 10

// With a symmetric algorithm, whoever can verify a token can also make one.
var asymmetricAlgorithms = []jose.SignatureAlgorithm{
	jose.RS256, jose.RS384, jose.RS512, jose.PS256, jose.PS384, jose.PS512, jose.ES256, jose.ES384, jose.ES512, jose.EdDSA,
}

// presentedToken is a JWT whose claims are readable, but not yet to be believed.
type presentedToken struct {
	compact string
	signed  *jose.JSONWebSignature
	claims  claims
}

func invalid(fault string, args ...any) *refusal.Refusal {
	return refusal.New(v1alpha1.ReasonSubjectTokenInvalid, "The subject token "+fault+".", args...)
}

func parseToken(compact string) (*presentedToken, *refusal.Refusal) {
	if len(compact) > MaxTokenSize {
		return nil, invalid("is over the limit of %d KiB", MaxTokenSize>>10).
			WithFix("Have the identity provider put fewer claims or groups in its tokens.")
	}
	presented := &presentedToken{compact: compact}
	var err error
	if presented.signed, err = jose.ParseSignedCompact(compact, asymmetricAlgorithms); err == nil {
		err = json.Unmarshal(presented.signed.UnsafePayloadWithoutVerification(), &presented.claims)
	}
	if err != nil {
		return nil, invalid("is not a JWT signed with RSA, ECDSA or Ed25519").
			WithFix("Send the bare token, and have the identity provider issue signed JWTs for this audience: opaque and encrypted tokens do not work.")
	}
	return presented, nil
}

// keyID is empty for a provider that names no key.
func (t *presentedToken) keyID() string { return t.signed.Signatures[0].Protected.KeyID }

// verifyWith reports whether one of keys has the token's key id, and whether it signed the token.
func (t *presentedToken) verifyWith(keys []jose.JSONWebKey) (known, signed bool) {
	algorithm := t.signed.Signatures[0].Protected.Algorithm
	for i := range keys {
		key := &keys[i]
		if t.keyID() != "" && key.KeyID != "" && key.KeyID != t.keyID() {
			continue
		}
		known = true
		if key.Algorithm != "" && key.Algorithm != algorithm {
			continue
		}
		if _, err := t.signed.Verify(key.Key); err == nil {
			return true, true
		}
	}
	return known, false
}

func (t *presentedToken) isFor(audiences ...string) bool {
	return slices.ContainsFunc(t.claims.list("aud"), func(audience string) bool { return slices.Contains(audiences, audience) })
}

// checkTimes returns the token's expiry. That gets no allowance for skew, since an access token
// must end with it.
func (t *presentedToken) checkTimes(now time.Time) (time.Time, *refusal.Refusal) {
	expiry, ok := t.claims.time("exp")
	if !ok {
		return expiry, invalid("has no exp claim").WithFix("Send a token that expires.")
	}
	if !now.Before(expiry) {
		return expiry, refusal.New(v1alpha1.ReasonSubjectTokenExpired, "The subject token has expired.").
			WithFix("Get a new token from its issuer, and exchange again.")
	}
	for _, name := range []string{"nbf", "iat"} {
		if start, ok := t.claims.time(name); t.claims[name] != nil && (!ok || start.After(now.Add(token.ClockSkew))) {
			return expiry, invalid("is not valid yet, by its %s claim", name).
				WithFix("Set the clocks of the token's issuer and the cluster within %v of each other.", token.ClockSkew)
		}
	}
	return expiry, nil
}
