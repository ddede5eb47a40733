// Package identitytest gives tests an identity provider that signs whatever claims they ask for.
package identitytest

import (
	"encoding/json"
	"maps"
	"net/http"
	"net/http/httptest"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/stretchr/testify/require"

	"github.com/chokepoint-operator/chokepoint/api/v1alpha1"
	"github.com/chokepoint-operator/chokepoint/internal/token"
)

// Audience is whom tokens are for, unless a test says otherwise.
const Audience = "chokepoint"

// Claims are added to a token's iss, aud and exp. A nil value removes a claim.
type Claims = map[string]any

// Provider serves discovery and keys on loopback.
type Provider struct {
	*httptest.Server
	// Down makes it answer 503.
	Down atomic.Bool
	// Fetches counts the attempts to fetch its keys, each of which starts with discovery.
	Fetches atomic.Int64

	t    testing.TB
	mu   sync.Mutex
	keys []jose.JSONWebKey
}

// New starts a provider with one key.
func New(t testing.TB) *Provider {
	p := &Provider{t: t, keys: []jose.JSONWebKey{token.NewKey()}}
	p.Server = httptest.NewServer(p)
	t.Cleanup(p.Close)
	return p
}

func (p *Provider) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var document any
	if r.URL.Path == "/keys" {
		var set jose.JSONWebKeySet
		for _, key := range p.Keys() {
			set.Keys = append(set.Keys, key.Public())
		}
		document = set
	} else {
		p.Fetches.Add(1)
		document = Claims{"issuer": p.URL, "jwks_uri": p.URL + "/keys", "token_endpoint": p.URL + "/token"}
	}
	if p.Down.Load() {
		w.WriteHeader(http.StatusServiceUnavailable)
		return
	}
	_ = json.NewEncoder(w).Encode(document)
}

// Keys returns the published keys, with their private halves. The first one signs.
func (p *Provider) Keys() []jose.JSONWebKey {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.keys
}

// SetKeys replaces them.
func (p *Provider) SetKeys(keys ...jose.JSONWebKey) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.keys = keys
}

// Object returns an IdentityProvider that trusts this one.
func (p *Provider) Object(name string) *v1alpha1.IdentityProvider {
	return &v1alpha1.IdentityProvider{
		Name: name,
		Spec: v1alpha1.IdentityProviderSpec{Issuer: p.URL, Audiences: []string{Audience}},
	}
}

// Token signs claims that last an hour.
func (p *Provider) Token(claims Claims) string { return p.TokenSignedBy(p.Keys()[0], claims) }

// TokenSignedBy is Token with any key.
func (p *Provider) TokenSignedBy(key jose.JSONWebKey, claims Claims) string {
	return Sign(p.t, key, Claims{"iss": p.URL, "aud": Audience, "exp": time.Now().Add(time.Hour).Unix()}, claims)
}

// Sign makes a JWT of defaults and the changes to them, by the key's own algorithm.
func Sign(t testing.TB, key jose.JSONWebKey, defaults, changes Claims) string {
	all := maps.Clone(defaults)
	maps.Copy(all, changes)
	maps.DeleteFunc(all, func(_ string, value any) bool { return value == nil })
	payload, err := json.Marshal(all)
	require.NoError(t, err)
	signer, err := jose.NewSigner(jose.SigningKey{Algorithm: jose.SignatureAlgorithm(key.Algorithm), Key: key}, nil)
	require.NoError(t, err)
	signed, err := signer.Sign(payload)
	require.NoError(t, err)
	compact, err := signed.CompactSerialize()
	require.NoError(t, err)
	return compact
}
