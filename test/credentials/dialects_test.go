package credentials_test

import (
	"crypto"
	"crypto/sha256"
	"encoding/base64"
	"maps"
	"net/http"
	"net/url"
	"testing"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"
	"github.com/stretchr/testify/require"
	"k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"

	"github.com/chokepoint-operator/chokepoint/api/v1alpha1"
)

const accessTokenType = "urn:ietf:params:oauth:token-type:access_token"

// dialect is what a provider's documentation says that it takes and gives.
type dialect struct {
	subjectIn    string
	form         url.Values
	secretInBody bool
	answer       map[string]any
	// The client assertion's algorithm, and what follows the issuer in its audience.
	algorithm    jose.SignatureAlgorithm
	audiencePath string
	clientPatch  string
}

func rfc8693(subjectTokenType string) url.Values {
	return url.Values{
		"grant_type": {"urn:ietf:params:oauth:grant-type:token-exchange"}, "audience": {"api://issues"}, "scope": {"read write"},
		"subject_token_type": {subjectTokenType}, "requested_token_type": {accessTokenType},
	}
}

var dialects = map[v1alpha1.ProviderPreset]dialect{
	v1alpha1.PresetKeycloak: {
		subjectIn: "subject_token", form: rfc8693(accessTokenType), algorithm: jose.ES256,
		answer: map[string]any{"token_type": "Bearer", "issued_token_type": accessTokenType, "expires_in": 300, "refresh_expires_in": 0, "not-before-policy": 0},
	},
	v1alpha1.PresetOkta: {
		subjectIn: "subject_token", algorithm: jose.RS256, audiencePath: "/token",
		form: url.Values{
			"grant_type": {"urn:ietf:params:oauth:grant-type:token-exchange"}, "audience": {"api://issues"}, "scope": {"read write"},
			"subject_token_type": {accessTokenType},
		},
		answer: map[string]any{"token_type": "Bearer", "issued_token_type": accessTokenType, "expires_in": 3600, "scope": "read write"},
	},
	v1alpha1.PresetAuth0: {
		subjectIn: "subject_token", form: rfc8693("urn:example:person"), secretInBody: true, algorithm: jose.RS256,
		clientPatch: `"subjectTokenType":"urn:example:person"`,
		answer:      map[string]any{"token_type": "Bearer", "issued_token_type": accessTokenType, "expires_in": 86400},
	},
	v1alpha1.PresetEntra: {
		subjectIn: "assertion", secretInBody: true, algorithm: jose.PS256, audiencePath: "/token",
		form: url.Values{
			"grant_type": {"urn:ietf:params:oauth:grant-type:jwt-bearer"}, "requested_token_use": {"on_behalf_of"},
			"scope": {"api://issues/read api://issues/write"},
		},
		answer: map[string]any{"token_type": "Bearer", "expires_in": "3269", "ext_expires_in": 0, "refresh_token": secretMark},
	},
}

// exchangeIn makes one call, and returns the request that the provider got and the form that it expects.
func exchangeIn(t *testing.T, preset v1alpha1.ProviderPreset, secretField, secret string) (issuer string, got *http.Request, want url.Values) {
	e, d := start(t), dialects[preset]
	provider := newExchangingProvider(e, preset, secretField, secret)
	e.Patch(provider.Name, &v1alpha1.IdentityProvider{}, `{"spec":{"client":{`+d.clientPatch+`}}}`)
	provider.answerWith(func(w http.ResponseWriter, _ *http.Request, person string) bool {
		answer := maps.Clone(d.answer)
		answer["access_token"] = provider.issue(person)
		writeJSON(w, http.StatusOK, answer)
		return true
	})
	s := exchangeThrough(e, provider)
	subjectToken := provider.Mint(map[string]any{"sub": "pairwise", "oid": "alice", "scp": "use", "preferred_username": "alice"})
	owner := "pairwise"
	if preset == v1alpha1.PresetOkta || preset == v1alpha1.PresetAuth0 {
		subjectToken, owner = provider.Token("alice"), "alice"
	}
	require.Equal(t, owner, textOf(e.Allowed(s.url, e.Exchange("helper", subjectToken), "whoami", nil)))
	require.Len(t, provider.requests(), 1)
	want = maps.Clone(d.form)
	want.Set(d.subjectIn, subjectToken)
	return provider.URL, provider.requests()[0], want
}

func TestDialectsWithAClientSecret(t *testing.T) {
	t.Parallel()
	for preset, d := range dialects {
		t.Run(string(preset), func(t *testing.T) {
			_, got, want := exchangeIn(t, preset, "secretKeyRef", clientSecret)
			id, secret, inHeader := got.BasicAuth()
			require.Equal(t, d.secretInBody, !inHeader)
			if inHeader {
				require.Equal(t, []string{"chokepoint", clientSecret}, []string{id, secret})
			} else {
				want.Set("client_id", "chokepoint")
				want.Set("client_secret", clientSecret)
			}
			require.Equal(t, want, got.PostForm)
		})
	}
}

func TestDialectsWithAPrivateKey(t *testing.T) {
	t.Parallel()
	certificate, rsaKey, err := cert.GenerateSelfSignedCertKey("chokepoint", nil, nil)
	require.NoError(t, err)
	certificates, err := cert.ParseCertsPEM(certificate)
	require.NoError(t, err)
	p256Key, err := keyutil.MakeEllipticPrivateKeyPEM()
	require.NoError(t, err)

	for preset, d := range dialects {
		t.Run(string(preset), func(t *testing.T) {
			keyPEM := map[jose.SignatureAlgorithm]string{jose.ES256: string(p256Key), jose.RS256: string(rsaKey), jose.PS256: string(certificate) + string(rsaKey)}[d.algorithm]
			issuer, got, want := exchangeIn(t, preset, "privateKeyRef", keyPEM)
			want.Set("client_id", "chokepoint")
			want.Set("client_assertion_type", "urn:ietf:params:oauth:client-assertion-type:jwt-bearer")
			want.Set("client_assertion", got.PostForm.Get("client_assertion"))
			require.Equal(t, want, got.PostForm)
			require.Empty(t, got.Header.Get("Authorization"))

			key, err := keyutil.ParsePrivateKeyPEM([]byte(keyPEM))
			require.NoError(t, err)
			assertion, err := jwt.ParseSigned(want.Get("client_assertion"), []jose.SignatureAlgorithm{d.algorithm})
			require.NoError(t, err)
			var claims jwt.Claims
			require.NoError(t, assertion.Claims(key.(crypto.Signer).Public(), &claims))
			require.NoError(t, claims.Validate(jwt.Expected{Issuer: "chokepoint", Subject: "chokepoint"}))
			require.Equal(t, jwt.Audience{issuer + d.audiencePath}, claims.Audience)
			require.NotEmpty(t, claims.ID)
			if thumbprint := sha256.Sum256(certificates[0].Raw); preset == v1alpha1.PresetEntra {
				require.Equal(t, base64.RawURLEncoding.EncodeToString(thumbprint[:]), assertion.Headers[0].ExtraHeaders["x5t#S256"])
			}
		})
	}
}
