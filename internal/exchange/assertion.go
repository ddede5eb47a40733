package exchange

import (
	"cmp"
	"crypto"
	"encoding/json/v2"
	"slices"
	"strings"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/chokepoint-operator/chokepoint/api/v1alpha1"
	"github.com/chokepoint-operator/chokepoint/internal/names"
	"github.com/chokepoint-operator/chokepoint/internal/policy"
	"github.com/chokepoint-operator/chokepoint/internal/refusal"
	"github.com/chokepoint-operator/chokepoint/internal/replay"
	"github.com/chokepoint-operator/chokepoint/internal/token"
)

const (
	maxAssertionLife = 5 * time.Minute
	maxAssertionSize = 8 << 10
)

// assertion is an agent's proof of its key (RFC 7523).
type assertion struct {
	jwt.Claims
	signed *jose.JSONWebSignature
}

func badAssertion(fault string, args ...any) *refusal.Refusal {
	return refusal.New(v1alpha1.ReasonAssertionInvalid, "The client assertion "+fault+".", args...)
}

func parseAssertion(compact string) (*assertion, *refusal.Refusal) {
	if len(compact) > maxAssertionSize {
		return nil, badAssertion("is over the limit of %d KiB", maxAssertionSize>>10).WithFix("Give it only iss, sub, aud, jti, iat and exp.")
	}
	signed, err := jose.ParseSignedCompact(compact, []jose.SignatureAlgorithm{jose.ES256})
	if err != nil {
		return nil, badAssertion("is not an ES256 JWT").WithFix("Sign it with the algorithm ES256 and the key file's private_key.")
	}
	parsed := &assertion{signed: signed}
	if json.Unmarshal(signed.UnsafePayloadWithoutVerification(), &parsed.Claims) != nil {
		return nil, badAssertion("has a claim twice, or of the wrong type").WithFix("Make iss, sub, aud and jti strings, and iat and exp numbers of seconds.")
	}
	return parsed, nil
}

// signer returns the key that signed the assertion, which may have expired. The kid only picks
// among the agent's keys, and may be left out.
func (a *assertion) signer(keys []policy.AgentKey, now time.Time) (signer *policy.AgentKey) {
	kid, tried := a.signed.Signatures[0].Protected.KeyID, false
	for i := range keys {
		if key := &keys[i]; cmp.Or(kid, key.KID) == key.KID {
			tried = true
			if _, err := a.signed.Verify(key.Public.Key); err == nil {
				if signer = key; !key.Expired(now) {
					break
				}
			}
		}
	}
	if !tried {
		_, _ = a.signed.Verify(decoyKey)
	}
	return signer
}

// decoyKey makes an unknown agent take as long to refuse as a wrong key.
var decoyKey = token.NewKey().Key.(crypto.Signer).Public()

// check judges the claims of a verified assertion, and returns what the replay store needs of it.
func (a *assertion) check(agent *v1alpha1.Agent, origin string, now time.Time) (*replay.Assertion, *refusal.Refusal) {
	clientID, endpoint := names.Qualified(agent.Namespace, agent.Name), origin+names.TokenPath
	// An assertion that names another audience too could be replayed here by that party.
	isForeign := func(audience string) bool { return audience != endpoint && audience != origin }
	switch {
	case a.Issuer != clientID || a.Subject != clientID:
		return nil, badAssertion("has an iss or sub that is not the client id").WithFix("Set both to %s.", clientID)
	case len(a.Audience) == 0 || slices.ContainsFunc(a.Audience, isForeign):
		return nil, badAssertion("has an aud that is not this token service alone").WithFix("Set aud to %s, the key file's token_endpoint.", endpoint)
	case a.ID == "":
		return nil, badAssertion("has no jti").WithFix("Give each assertion a new, random jti.")
	case a.Expiry == nil:
		return nil, badAssertion("has no exp").WithFix("Set exp to a minute from now.")
	}

	const clockFix = "Sign a new assertion for each request, and keep the agent's clock within %v of the cluster's."
	expiry := a.Expiry.Time()
	earliestStart := expiry.Add(-maxAssertionLife)
	start := slices.MaxFunc([]time.Time{earliestStart, a.IssuedAt.Time(), a.NotBefore.Time()}, time.Time.Compare)
	used := &replay.Assertion{
		Namespace: agent.Namespace, Agent: agent.Name, ID: a.ID,
		UsableFrom: start.Add(-token.ClockSkew), UsableUntil: expiry.Add(token.ClockSkew),
	}
	switch {
	case now.After(used.UsableUntil):
		return nil, badAssertion("has expired").WithFix(clockFix, token.ClockSkew)
	case a.IssuedAt != nil && a.IssuedAt.Time().Before(earliestStart), a.IssuedAt == nil && earliestStart.After(now.Add(token.ClockSkew)):
		return nil, badAssertion("lives longer than five minutes").WithFix("Set exp to a minute after iat, in seconds.")
	case now.Before(used.UsableFrom):
		return nil, badAssertion("is dated in the future").WithFix(clockFix, token.ClockSkew)
	}
	return used, nil
}

// isClientID keeps whatever else a caller puts in client_id, such as a token, out of Incidents.
func isClientID(text string) bool {
	namespace, name, _ := strings.Cut(text, "/")
	return len(validation.IsDNS1123Label(namespace)) == 0 && len(validation.IsDNS1123Subdomain(name)) == 0
}
