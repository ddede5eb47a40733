// Package issuer is an OpenID provider that signs whatever it is asked to, for the demo and for tests.
package issuer

import (
	"crypto"
	"encoding/json"
	"maps"
	"net/http"
	"net/url"
	"time"

	"github.com/go-jose/go-jose/v4"

	"github.com/chokepoint-operator/chokepoint/internal/token"
)

// Audience is whom its tokens are issued to.
const Audience = "chokepoint"

const lifetime = 12 * time.Hour

// Issuer serves discovery and its key.
type Issuer struct {
	URL string
	// Mux takes more routes. Discovery names URL/token and URL/authorize, and serves neither.
	Mux    *http.ServeMux
	signer *token.Signer
}

// New returns an issuer at a URL that signs with a P-256 key.
func New(address string, key crypto.PrivateKey) (*Issuer, error) {
	location, err := url.Parse(address)
	if err != nil {
		return nil, err
	}
	jwk := jose.JSONWebKey{Key: key, Algorithm: string(jose.ES256), Use: "sig"}
	jwk.KeyID = token.Thumbprint(jwk)
	signer, err := token.NewSigner(jwk, "JWT")
	if err != nil {
		return nil, err
	}
	mux := http.NewServeMux()
	mux.Handle("GET "+location.Path+"/.well-known/openid-configuration", document(map[string]any{
		"issuer":                                address,
		"jwks_uri":                              address + "/jwks",
		"token_endpoint":                        address + "/token",
		"authorization_endpoint":                address + "/authorize",
		"id_token_signing_alg_values_supported": []string{jwk.Algorithm},
	}))
	mux.Handle("GET "+location.Path+"/jwks", document(jose.JSONWebKeySet{Keys: []jose.JSONWebKey{jwk.Public()}}))
	return &Issuer{URL: address, Mux: mux, signer: signer}, nil
}

// Sign returns a token with the claims, over defaults for iss, aud, iat and exp. A nil value removes a claim.
func (i *Issuer) Sign(claims map[string]any) (string, error) {
	now := time.Now()
	all := map[string]any{"iss": i.URL, "aud": Audience, "iat": now.Unix(), "exp": now.Add(lifetime).Unix()}
	maps.Copy(all, claims)
	maps.DeleteFunc(all, func(_ string, value any) bool { return value == nil })
	return i.signer.Sign(all)
}

// Person returns the claims of a person.
func Person(name string, groups ...string) map[string]any {
	return map[string]any{"sub": name, "email": name + "@example.com", "email_verified": true, "groups": groups}
}

func document(value any) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(value)
	}
}
