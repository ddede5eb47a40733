// Package router passes each MCP request to its server's proxy. A proxy runs in a tenant's
// namespace, so the router treats it as foreign: it gets a token narrowed to its own server, and
// only its JSON and event streams come back.
package router

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"log/slog"
	"net"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/maypok86/otter/v2"

	"github.com/chokepoint-operator/chokepoint/api/v1alpha1"
	"github.com/chokepoint-operator/chokepoint/internal/admission"
	"github.com/chokepoint-operator/chokepoint/internal/audit"
	"github.com/chokepoint-operator/chokepoint/internal/names"
	"github.com/chokepoint-operator/chokepoint/internal/token"
	"github.com/chokepoint-operator/chokepoint/internal/wire"
)

// maxOtherBodyBytes bounds the body of a request that is not MCP.
const maxOtherBodyBytes = 256 << 10

// Keys are the token service's current keys.
type Keys struct {
	Trust  token.Trust
	Signer *token.Signer
}

// Options configure Serve.
type Options struct {
	// Keys returns nil until the keys are loaded, and a new pointer when they change.
	Keys func() *Keys
	// Server looks up an McpServer, whose environment must match. It is called for each request.
	Server func(names.Server) (credential v1alpha1.CredentialType, found bool)
	Locate names.ProxyLocator
	// ProxyCA verifies proxies. If it is nil, or returns nil, the system's roots do.
	ProxyCA func() *x509.CertPool
	Trail   *audit.Trail
	// StateNamespace gets the Incidents of unknown callers.
	StateNamespace string
	// Other serves every path outside names.MCPPrefix.
	Other http.Handler

	Listener net.Listener
	// TLS is nil for plain HTTP.
	TLS          *tls.Config
	Drain, Grace time.Duration
	Log          *slog.Logger
}

type router struct {
	Options
	keyring atomic.Pointer[keyring]
	// routes are by request path.
	routes *otter.Cache[string, *route]
}

// keyring pairs keys with the tokens that were verified under them.
type keyring struct {
	keys   *Keys
	tokens *admission.Tokens[narrowedTokens]
}

// Serve answers on the listener until ctx ends and the server has drained.
func Serve(ctx context.Context, options Options) error {
	if options.ProxyCA == nil {
		options.ProxyCA = func() *x509.CertPool { return nil }
	}
	r := &router{Options: options, routes: newRouteCache()}
	server := wire.Server{Listener: r.Listener, TLS: r.TLS, Handler: r.handle, Drain: r.Drain, Grace: r.Grace, Log: r.Log}
	return server.Serve(ctx)
}

func (r *router) handle(x *wire.Exchange) {
	if path, isMCP := bytes.CutPrefix(x.HTTP.Path(), []byte(names.MCPPrefix)); isMCP {
		r.route(x, path)
		return
	}
	body, err := x.ReadBody(maxOtherBodyBytes, wire.Owner{})
	if err != nil {
		x.Send(http.StatusRequestEntityTooLarge, []byte(`{"error":"invalid_request","error_description":"The body is larger than 256 KiB, or incomplete."}`))
		return
	}
	x.ServeHTTP(r.Other, body)
}

func (r *router) currentKeyring() *keyring {
	keys, ring := r.Keys(), r.keyring.Load()
	if keys == nil {
		return nil
	}
	if ring == nil {
		ring = &keyring{}
	}
	if ring.keys != keys {
		ring = &keyring{keys, admission.NewTokens(keys.Trust, ring.tokens)}
		r.keyring.Store(ring)
	}
	return ring
}
