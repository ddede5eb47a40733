package upstream

import (
	"context"
	"errors"
	"net/http"
	"net/url"

	"github.com/chokepoint-operator/chokepoint/api/v1alpha1"
	"github.com/chokepoint-operator/chokepoint/internal/refusal"
	"github.com/chokepoint-operator/chokepoint/internal/wire"
)

// UnansweredError marks a request that was sent and not answered: the tool may have run.
type UnansweredError struct{ error }

func (e *UnansweredError) Unwrap() error { return e.error }

// StatusError marks an answer whose HTTP status is not relayed.
type StatusError struct{ error }

func (e *StatusError) Unwrap() error { return e.error }

// Explain turns an error from sending a request, or from reading its reply, into a refusal. If ctx
// has ended, it returns that cause.
func Explain(ctx context.Context, err error) error {
	_, isDial := errors.AsType[wire.DialError](err)
	switch {
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case errors.Is(err, wire.ErrTimeout):
		return refusal.New(v1alpha1.ReasonServerTimeout, "The server did not finish its reply in time.").
			WithFix("Raise spec.timeout of the McpServer, or find out why the server is slow.")
	case isDial || errors.Is(err, wire.ErrClosed) || errors.Is(err, wire.ErrNotHTTP):
		return refusal.New(v1alpha1.ReasonServerUnavailable, "The server cannot be reached: %s.", wire.Describe(err)).
			WithFix("Check that the server is running at spec.url of the McpServer, and for a private CA, spec.tls.caBundle.")
	default:
		return BadReply(err.Error())
	}
}

// BadReply refuses a reply that cannot be filtered.
func BadReply(what string) *refusal.Refusal {
	return refusal.New(v1alpha1.ReasonBadServerReply, "The server's reply cannot be passed on: %s.", what).
		WithFix("Check that spec.url of the McpServer is a Streamable HTTP endpoint, which sends uncompressed JSON or events and pages long lists.")
}

// NoEndpoint explains a 404 or 405 that is not MCP's own.
func NoEndpoint(status int) *refusal.Refusal {
	if status == http.StatusMethodNotAllowed {
		return refusal.New(v1alpha1.ReasonServerUnavailable, "The server answers 405 to a POST: the path is wrong, or it speaks only the old HTTP+SSE transport.").
			WithFix("Switch the server to Streamable HTTP, and set spec.url to that endpoint, which usually ends in /mcp.")
	}
	return refusal.New(v1alpha1.ReasonServerUnavailable, "The server answers %d: no MCP endpoint is at this path.", status).
		WithFix("Correct the path in spec.url. It usually ends in /mcp.")
}

func explainStatus(status int, redirect *url.URL) *refusal.Refusal {
	switch {
	case status == http.StatusUnauthorized:
		return refusal.New(v1alpha1.ReasonCredentialRejected, "The server answers 401: it does not accept the credential.").
			WithFix("Check spec.credential of the McpServer. For SignedToken, the server must verify ES256 with the values in status.upstreamToken.")
	case status == http.StatusForbidden:
		return refusal.New(v1alpha1.ReasonServerRefused, "The server answers 403: it does not allow this request.").
			WithFix("Grant the access at the server itself, and check that it accepts the host name in spec.url.")
	case status/100 == 3 && redirect != nil:
		// A query may hold a secret.
		target := url.URL{Scheme: redirect.Scheme, Host: redirect.Host, Path: redirect.Path}
		return refusal.New(v1alpha1.ReasonServerUnavailable, "The server answers %d, a redirect to %.200q, which is not followed.", status, target.String()).
			WithFix("If that is the MCP endpoint, set spec.url to it.")
	default:
		return refusal.New(v1alpha1.ReasonServerUnavailable, "The server answers %d.", status).WithFix("Look at the server's own logs.")
	}
}
