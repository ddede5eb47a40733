package exchange

import (
	"net/http"
	"strings"

	"github.com/go-jose/go-jose/v4"

	"github.com/chokepoint-operator/chokepoint/internal/names"
	"github.com/chokepoint-operator/chokepoint/internal/token"
)

const serverPattern = "{namespace}/{environment}/{name}"

// Mount adds the token endpoint, the metadata and the keys to mux.
func (e *Endpoint) Mount(mux *http.ServeMux) {
	mux.HandleFunc("POST "+names.TokenPath, e.serveToken)
	mux.HandleFunc("GET /.well-known/oauth-authorization-server", e.serveAuthorizationServer)
	mux.HandleFunc("GET "+names.ResourceMetadataPrefix, e.serveProtectedResource)
	mux.HandleFunc("GET "+names.ResourceMetadataPrefix+names.MCPPrefix+serverPattern, e.serveProtectedResource)
	mux.HandleFunc("GET "+names.ResourceMetadataPrefix+names.MCPPrefix+serverPattern+"/{$}", e.serveProtectedResource)
	mux.HandleFunc("GET "+names.JWKSPath, e.serveKeys)
	mux.HandleFunc("GET "+names.UpstreamIssuerPrefix+serverPattern+names.UpstreamJWKSSuffix, e.serveUpstreamKeys)
}

// serveAuthorizationServer is RFC 8414.
func (e *Endpoint) serveAuthorizationServer(w http.ResponseWriter, _ *http.Request) {
	writeJSON(w, http.StatusOK, map[string]any{
		"issuer":                                e.Origin,
		"token_endpoint":                        e.Origin + names.TokenPath,
		"jwks_uri":                              e.Origin + names.JWKSPath,
		"grant_types_supported":                 []string{grantType},
		"response_types_supported":              []string{},
		"token_endpoint_auth_methods_supported": []string{"private_key_jwt"},
		"token_endpoint_auth_signing_alg_values_supported": []jose.SignatureAlgorithm{jose.ES256},
	})
}

// serveProtectedResource is RFC 9728. It answers alike whether or not the server exists.
func (e *Endpoint) serveProtectedResource(w http.ResponseWriter, r *http.Request) {
	writeJSON(w, http.StatusOK, map[string]any{
		"resource":                 e.Origin + strings.TrimPrefix(r.URL.EscapedPath(), names.ResourceMetadataPrefix),
		"authorization_servers":    []string{e.Origin},
		"bearer_methods_supported": []string{"header"},
	})
}

func (e *Endpoint) serveKeys(w http.ResponseWriter, _ *http.Request) {
	if keys := e.loadedKeys(w); keys != nil {
		writeKeys(w, keys.Public)
	}
}

// serveUpstreamKeys publishes the keys with which one server's proxies sign.
func (e *Endpoint) serveUpstreamKeys(w http.ResponseWriter, r *http.Request) {
	if e.loadedKeys(w) == nil {
		return
	}
	server := ServerAt(e.Resources, names.Server{Namespace: r.PathValue("namespace"), Environment: r.PathValue("environment"), Name: r.PathValue("name")})
	if server == nil {
		http.NotFound(w, r)
		return
	}
	set := jose.JSONWebKeySet{Keys: []jose.JSONWebKey{}}
	for _, text := range server.Status.ProxyKeys {
		if key, err := token.ParsePublicKey(text); err == nil {
			set.Keys = append(set.Keys, key)
		}
	}
	writeKeys(w, set)
}

// loadedKeys answers 503 itself if there are none yet, which tells verifiers to keep what they have.
func (e *Endpoint) loadedKeys(w http.ResponseWriter) *Keys {
	keys := e.Keys()
	if keys == nil {
		http.Error(w, "The token service is not ready.", http.StatusServiceUnavailable)
	}
	return keys
}

// writeKeys keeps caches from hiding a new key from a verifier that asks again.
func writeKeys(w http.ResponseWriter, set jose.JSONWebKeySet) {
	w.Header().Set("Cache-Control", "no-cache")
	writeJSON(w, http.StatusOK, set)
}
