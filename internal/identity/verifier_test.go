package identity

import (
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/rsa"
	"encoding/base64"
	"errors"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/stretchr/testify/require"
	authenticationv1 "k8s.io/api/authentication/v1"

	"github.com/chokepoint-operator/chokepoint/api/v1alpha1"
	"github.com/chokepoint-operator/chokepoint/internal/identity/identitytest"
	"github.com/chokepoint-operator/chokepoint/internal/ratecap"
	"github.com/chokepoint-operator/chokepoint/internal/token"
)

const origin = "https://chokepoint.example.com"

var alice = claims{"sub": "alice"}

func newVerifier(t *testing.T, providers ...*v1alpha1.IdentityProvider) *Verifier {
	v := NewVerifier(origin, func(context.Context, *authenticationv1.TokenReview) error {
		t.Error("a token was sent to the API server")
		return nil
	}, slog.New(slog.DiscardHandler))
	v.SetProviders(t.Context(), providers)
	return v
}

// reasonFor is empty for a token that is accepted.
func reasonFor(t *testing.T, v *Verifier, compact string) v1alpha1.Reason {
	_, refused := v.Verify(t.Context(), compact, "payments")
	if refused == nil {
		return ""
	}
	require.NotEmpty(t, refused.Fix)
	require.NotContains(t, refused.Message+refused.Fix, compact)
	return refused.Reason
}

func TestWhichTokensAreAccepted(t *testing.T) {
	provider := identitytest.New(t)
	rsaKey := func(id string, bits int) jose.JSONWebKey {
		private, err := rsa.GenerateKey(rand.Reader, bits)
		require.NoError(t, err)
		return jose.JSONWebKey{Key: private, KeyID: id, Algorithm: "RS256"}
	}
	_, edPrivate, _ := ed25519.GenerateKey(nil)
	ec, strong, weak, forEncryption := token.NewKey(), rsaKey("strong", 2048), rsaKey("weak", 1024), token.NewKey()
	ed := jose.JSONWebKey{Key: edPrivate, KeyID: "ed", Algorithm: "EdDSA"}
	forEncryption.Use = "enc"
	provider.SetKeys(ec, strong, weak, ed, forEncryption)
	ourselves := provider.Object("ourselves")
	ourselves.Spec.Issuer, ourselves.Spec.Prefix = "http://127.0.0.1:1", "us:"
	v := newVerifier(t, provider.Object("corp"), ourselves)
	v.origin = ourselves.Spec.Issuer

	with := func(name string, value any) string { return provider.Token(claims{"sub": "alice", name: value}) }
	signedBy := func(key any, id, algorithm string) string {
		return provider.TokenSignedBy(jose.JSONWebKey{Key: key, KeyID: id, Algorithm: algorithm}, alice)
	}
	in := func(d time.Duration) int64 { return time.Now().Add(d).Unix() }
	payload := strings.Split(provider.Token(alice), ".")[1]
	const invalid = v1alpha1.ReasonSubjectTokenInvalid
	for name, test := range map[string]struct {
		token string
		want  v1alpha1.Reason
	}{
		"ES256":                     {provider.Token(alice), ""},
		"RS256":                     {provider.TokenSignedBy(strong, alice), ""},
		"EdDSA":                     {provider.TokenSignedBy(ed, alice), ""},
		"no kid":                    {signedBy(strong.Key, "", "RS256"), ""},
		"one audience of several":   {with("aud", []string{"account", "chokepoint"}), ""},
		"a clock that is ahead":     {with("nbf", in(25*time.Second)), ""},
		"a fractional expiry":       {with("exp", float64(in(time.Hour))+0.5), ""},
		"another audience":          {with("aud", "account"), invalid},
		"no audience":               {with("aud", nil), invalid},
		"no expiry":                 {with("exp", nil), invalid},
		"expired":                   {with("exp", in(-time.Second)), v1alpha1.ReasonSubjectTokenExpired},
		"not valid yet":             {with("nbf", in(10*time.Minute)), invalid},
		"nbf as text":               {with("nbf", "soon"), invalid},
		"issued in the future":      {with("iat", in(10*time.Minute)), invalid},
		"unknown issuer":            {with("iss", "https://other.example.com"), v1alpha1.ReasonUnknownProvider},
		"issuer with a slash":       {with("iss", provider.URL+"/"), v1alpha1.ReasonUnknownProvider},
		"our own access token":      {with("iss", v.origin), invalid},
		"our own upstream token":    {with("iss", v.origin+"/api/v1/servers/a/b/c"), invalid},
		"forged under a known kid":  {signedBy(token.NewKey().Key, ec.KeyID, "ES256"), invalid},
		"a weak key":                {provider.TokenSignedBy(weak, alice), invalid},
		"an encryption key":         {provider.TokenSignedBy(forEncryption, alice), invalid},
		"not the key's algorithm":   {signedBy(strong.Key, strong.KeyID, "PS256"), invalid},
		"HS256 with the public key": {signedBy([]byte(token.FormatPublicKey(ec)), ec.KeyID, "HS256"), invalid},
		"unsigned":                  {base64.RawURLEncoding.EncodeToString([]byte(`{"alg":"none"}`)) + "." + payload + ".", invalid},
		"opaque":                    {"2YotnFZFEjr1zCsicMWpAA", invalid},
		"too large":                 {with("padding", strings.Repeat("x", MaxTokenSize)), invalid},
	} {
		require.Equal(t, test.want, reasonFor(t, v, test.token), name)
	}
}

func TestATokenThatAServerWasGivenIsNoSubject(t *testing.T) {
	provider := identitytest.New(t)
	object := provider.Object("corp")
	object.Spec.Audiences, object.Spec.Client = []string{"chokepoint", "shared"}, &v1alpha1.ProviderClient{ID: "broker"}
	object.Spec.Allow = []v1alpha1.UpstreamAllowance{{Audiences: []string{"issues", "shared"}}}
	v := newVerifier(t, object)
	reason := func(client string, audiences ...string) v1alpha1.Reason {
		return reasonFor(t, v, provider.Token(claims{"sub": "alice", "cid": client, "aud": audiences}))
	}
	require.Equal(t, v1alpha1.ReasonSubjectTokenInvalid, reason("broker", "shared"))
	require.Empty(t, reason("app", "shared"))
	require.Empty(t, reason("broker", "chokepoint", "issues"))
}

func TestProvidersCannotSpeakForEachOther(t *testing.T) {
	corp, partner, late := identitytest.New(t), identitytest.New(t), identitytest.New(t)
	prefixed := partner.Object("partner")
	prefixed.Spec.Prefix = "partner:"
	v := newVerifier(t, corp.Object("corp"), prefixed, late.Object("same-prefix"))

	for want, provider := range map[string]*identitytest.Provider{"alice": corp, "partner:alice": partner} {
		subject, refused := v.Verify(t.Context(), provider.Token(alice), "payments")
		require.Nil(t, refused)
		require.Equal(t, want, subject.Subject)
	}
	require.Equal(t, v1alpha1.ReasonSubjectTokenInvalid, reasonFor(t, v, corp.TokenSignedBy(partner.Keys()[0], alice)))
	require.Equal(t, v1alpha1.ReasonUnknownProvider, reasonFor(t, v, late.Token(alice)))

	v.SetProviders(t.Context(), []*v1alpha1.IdentityProvider{prefixed})
	require.Equal(t, v1alpha1.ReasonUnknownProvider, reasonFor(t, v, corp.Token(alice)))
}

func TestAnIDTokenGivesTheNameThatAccessTokensDo(t *testing.T) {
	provider := identitytest.New(t)
	object := provider.Object("okta")
	object.Spec.Preset = v1alpha1.PresetOkta
	okta, _ := newVerifier(t, object).Provider("okta")
	verify := func(name string, value any, nonce string) (*token.Identity, error) {
		id := claims{"sub": "00u1", "preferred_username": "alice@example.com", "aud": "broker", "nonce": "n"}
		id[name] = value
		return okta.VerifyIDToken(t.Context(), provider.Token(id), "broker", nonce)
	}

	person, err := verify("azp", "broker", "n")
	require.NoError(t, err)
	require.Equal(t, "alice@example.com", person.Subject)
	for name, value := range map[string]any{"aud": "chokepoint", "azp": "other", "nonce": "m", "iss": "https://other.example.com", "exp": 1} {
		_, err = verify(name, value, "n")
		require.Error(t, err, name)
	}
	_, err = verify("nonce", nil, "")
	require.Error(t, err)
}

func TestServiceAccountTokensAreReviewedSparingly(t *testing.T) {
	const name = "system:serviceaccount:payments:nightly"
	cluster, v := identitytest.New(t), newVerifier(t)
	compact := cluster.Token(claims{"sub": name})
	require.Equal(t, v1alpha1.ReasonSubjectTokenInvalid, reasonFor(t, v, cluster.Token(claims{"sub": name, "aud": "kubernetes"})))
	require.Equal(t, v1alpha1.ReasonSubjectTokenExpired, reasonFor(t, v, cluster.Token(claims{"sub": name, "exp": 1})))

	answer := func(authenticated bool, user, audience string, err error) v1alpha1.Reason {
		v.review = func(_ context.Context, review *authenticationv1.TokenReview) error {
			require.Equal(t, []string{"chokepoint"}, review.Spec.Audiences)
			review.Status.Authenticated, review.Status.User.Username, review.Status.Audiences = authenticated, user, []string{audience}
			return err
		}
		return reasonFor(t, v, compact)
	}
	require.Empty(t, answer(true, name, "chokepoint", nil))
	require.Equal(t, v1alpha1.ReasonSubjectTokenInvalid, answer(false, name, "chokepoint", nil))
	require.Equal(t, v1alpha1.ReasonSubjectTokenInvalid, answer(true, name, "kubernetes", nil))
	require.Equal(t, v1alpha1.ReasonSubjectTokenInvalid, answer(true, "admin", "chokepoint", nil))
	require.Equal(t, v1alpha1.ReasonProviderUnavailable, answer(true, name, "chokepoint", errors.New("down")))
	v.reviewCap = ratecap.New(0, 0)
	require.Equal(t, v1alpha1.ReasonOverloaded, answer(true, name, "chokepoint", nil))
}
