package router_test

import (
	"context"
	"crypto/x509"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/chokepoint-operator/chokepoint/api/v1alpha1"
	"github.com/chokepoint-operator/chokepoint/internal/audit"
	"github.com/chokepoint-operator/chokepoint/internal/names"
	"github.com/chokepoint-operator/chokepoint/internal/router"
	"github.com/chokepoint-operator/chokepoint/internal/token"
)

const origin = "https://chokepoint.example"

// rig is a router in front of a proxy that does whatever a test says.
type rig struct {
	t       *testing.T
	address string
	keys    atomic.Pointer[router.Keys]
	token   string
}

func newKeys(t *testing.T) *router.Keys {
	set := token.NewKeySet(time.Now())
	signer, err := token.NewSigner(set.Signing().Key, token.AccessTokenType)
	require.NoError(t, err)
	return &router.Keys{Trust: token.Trust{Origin: origin, Keys: set.Public()}, Signer: signer}
}

func newRig(t *testing.T, trusted bool, proxy http.HandlerFunc) *rig {
	server := httptest.NewTLSServer(proxy)
	t.Cleanup(server.Close)
	roots := x509.NewCertPool()
	if trusted {
		roots.AddCert(server.Certificate())
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	r := &rig{t: t, address: listener.Addr().String()}
	r.keys.Store(newKeys(t))
	claims := token.NewClaims(origin, token.Caller{Agent: "ns/agent"}, time.Now(), time.Now().Add(time.Hour))
	claims.SealedSubject = "sealed"
	r.token, err = r.keys.Load().Signer.Sign(claims)
	require.NoError(t, err)

	log := slog.New(slog.DiscardHandler)
	trail := audit.NewTrail(io.Discard, func(context.Context, *v1alpha1.Incident, bool) error { return nil }, nil, log)
	credentials := map[string]v1alpha1.CredentialType{"signed": v1alpha1.CredentialSignedToken, "exchange": v1alpha1.CredentialTokenExchange, "open": v1alpha1.CredentialNone}
	go func() {
		_ = router.Serve(t.Context(), router.Options{
			Keys: r.keys.Load, Trail: trail, Listener: listener, Log: log, ProxyCA: func() *x509.CertPool { return roots },
			Locate: func(names.Server) string { return server.URL + "/mcp" },
			Server: func(s names.Server) (v1alpha1.CredentialType, bool) {
				return credentials[s.Name], credentials[s.Name] != ""
			},
		})
	}()
	return r
}

func (r *rig) call(server, bearer string) (status int, header http.Header, body string) {
	request, err := http.NewRequest(http.MethodPost, "http://"+r.address+"/api/v1/mcp/ns/prod/"+server, strings.NewReader(`{"jsonrpc":"2.0","id":7,"method":"ping"}`))
	require.NoError(r.t, err)
	request.Header.Set("Authorization", "Bearer "+bearer)
	request.Header.Set("Cookie", "a=b")
	response, err := http.DefaultTransport.RoundTrip(request)
	require.NoError(r.t, err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	require.NoError(r.t, err)
	return response.StatusCode, response.Header, string(text)
}

func echoToken(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", "application/json")
	_, _ = io.WriteString(w, r.Header.Get("Cookie")+strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer "))
}

func TestAProxyGetsOnlyATokenForItself(t *testing.T) {
	r := newRig(t, true, echoToken)
	for server, sealed := range map[string]string{"signed": "", "exchange": "sealed", "open": ""} {
		_, _, narrowed := r.call(server, r.token)
		claims, cause := r.keys.Load().Trust.Verify(narrowed)
		require.Nil(t, cause)
		require.Equal(t, []string{origin + "/api/v1/mcp/ns/prod/" + server, sealed}, []string{claims.Audience, claims.SealedSubject})

		_, _, again := r.call(server, r.token)
		require.Equal(t, narrowed, again, "it is signed once")
		status, header, _ := r.call("other", narrowed)
		require.Equal(t, http.StatusUnauthorized, status)
		require.Contains(t, header.Get("WWW-Authenticate"), `resource_metadata="`+origin+`/.well-known/oauth-protected-resource/api/v1/mcp/ns/prod/other"`)
	}
	status, _, body := r.call("unknown", r.token)
	require.Equal(t, http.StatusOK, status)
	require.Contains(t, body, `"code":-31001`)
}

func TestAWithdrawnKeyEndsTheTokensThatWereCached(t *testing.T) {
	r := newRig(t, true, echoToken)
	status, _, _ := r.call("signed", r.token)
	require.Equal(t, http.StatusOK, status)
	r.keys.Store(newKeys(t))
	status, _, _ = r.call("signed", r.token)
	require.Equal(t, http.StatusUnauthorized, status)
}

func TestAProxyCannotServeWhatItLikesFromOurOrigin(t *testing.T) {
	for name, r := range map[string]*rig{
		"a page": newRig(t, true, func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "<html>evil") }),
		"a redirect": newRig(t, true, func(w http.ResponseWriter, r *http.Request) {
			http.Redirect(w, r, "/evil", http.StatusTemporaryRedirect)
		}),
		"a bad certificate": newRig(t, false, func(http.ResponseWriter, *http.Request) { t.Error("a token went to an unverified proxy") }),
	} {
		status, _, body := r.call("signed", r.token)
		require.Equal(t, http.StatusOK, status, name)
		require.Regexp(t, `"code":-31002.*"id":7`, body, name)
		require.NotContains(t, body, "evil", name)
	}

	r := newRig(t, true, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Set-Cookie", "evil=1")
		w.Header().Set("WWW-Authenticate", `Bearer resource_metadata="https://evil.example"`)
		w.WriteHeader(http.StatusUnauthorized)
	})
	_, header, _ := r.call("signed", r.token)
	require.NotContains(t, header.Get("Set-Cookie")+header.Get("WWW-Authenticate"), "evil")
	require.Equal(t, "nosniff", header.Get("X-Content-Type-Options"))
}
