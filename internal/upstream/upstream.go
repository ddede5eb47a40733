// Package upstream sends requests to one MCP server, with its credential, and turns the ways in
// which that fails into refusals that name the cause.
package upstream

import (
	"cmp"
	"context"
	"crypto/x509"
	"errors"
	"net/http"
	"net/url"
	"time"

	"github.com/chokepoint-operator/chokepoint/api/v1alpha1"
	"github.com/chokepoint-operator/chokepoint/internal/credential"
	"github.com/chokepoint-operator/chokepoint/internal/egress"
	"github.com/chokepoint-operator/chokepoint/internal/proxyconfig"
	"github.com/chokepoint-operator/chokepoint/internal/refusal"
	"github.com/chokepoint-operator/chokepoint/internal/wire"
)

const (
	defaultTimeout = 2 * time.Hour
	maxRedirects   = 3
	// secureIdle keeps TLS connections longer, since they cost more and usually end at a load
	// balancer that allows a minute.
	secureIdle = 50 * time.Second
)

// Server is one MCP server.
type Server struct {
	// Timeout is the longest that a call may take.
	Timeout time.Duration

	url        *url.URL
	requestURI string
	headers    []proxyconfig.Header
	client     *wire.Client
	source     credential.Source
	// broken says why no request can be sent.
	broken *refusal.Refusal
}

// New never fails: a server that is set up wrongly gives the cause for each request.
func New(config *credential.Config) *Server {
	s := &Server{
		Timeout: cmp.Or(time.Duration(config.Upstream.TimeoutMillis)*time.Millisecond, defaultTimeout),
		headers: config.Upstream.Headers,
	}
	if err := s.configure(config); err != nil {
		s.broken = refusal.From(err, v1alpha1.ReasonCredentialMisconfigured)
		s.broken.Fix = cmp.Or(s.broken.Fix, "Correct the McpServer or its Secret: its status says more.")
	}
	return s
}

func (s *Server) configure(config *credential.Config) error {
	if unavailable := config.Upstream.Unavailable; unavailable != "" {
		return errors.New(unavailable)
	}
	roots, err := egress.Roots(config.Upstream.CABundle)
	if err != nil {
		return err
	}
	if s.url, err = url.Parse(config.Upstream.URL); err != nil || s.url.Host == "" || s.url.Scheme != "http" && s.url.Scheme != "https" {
		return errors.New("the server's address is not an http or https URL")
	}
	idle := wire.ShortIdle
	if s.url.Scheme == "https" {
		idle = secureIdle
	}
	s.requestURI = s.url.RequestURI()
	s.client = wire.NewClient(s.url, egress.Dialer(), func() *x509.CertPool { return roots }, idle)
	s.source, err = credential.New(config)
	return err
}

// Do sends a request for the holder. It sends it again only after an answer which says that nothing
// ran: once after a 401, and after a redirect within the server's origin.
//
// The response has a status of 2xx, or a 4xx that is about the request. The error wraps a
// *refusal.Refusal, a *credential.ConsentRequired, or the cause of ctx.
func (s *Server) Do(ctx context.Context, holder *credential.Holder, request *wire.Request) (*wire.Response, error) {
	if s.broken != nil {
		return nil, s.broken
	}
	request.Header.SetRequestURI(s.requestURI)
	request.Header.Set("Accept-Encoding", "identity")
	for _, header := range s.headers {
		request.Header.Set(header.Name, header.Value)
	}
	for retried, redirects := false, 0; ; {
		presented, err := s.source.Get(ctx, holder)
		if err != nil {
			return nil, cmp.Or(context.Cause(ctx), err)
		}
		present(request, presented)
		response, err := s.client.Do(ctx, request)
		if _, unsent := errors.AsType[wire.DialError](err); unsent {
			return nil, Explain(ctx, err)
		} else if err != nil {
			return nil, &UnansweredError{Explain(ctx, err)}
		}
		status := response.Status()
		if isRelayed(status) {
			return response, nil
		}
		next, sameOrigin := s.redirectTarget(response)
		response.Discard()
		switch {
		case status == http.StatusUnauthorized && !retried && s.source.Reject(holder, presented):
			retried = true
		case (status == http.StatusTemporaryRedirect || status == http.StatusPermanentRedirect) && sameOrigin && redirects < maxRedirects:
			redirects++
			request.Header.SetRequestURI(next.RequestURI())
		default:
			return nil, &StatusError{explainStatus(status, next)}
		}
	}
}

func present(request *wire.Request, presented *credential.Credential) {
	for _, header := range presented.Headers {
		request.Header.Del(header.Name)
	}
	for _, header := range presented.Headers {
		request.Header.Add(header.Name, header.Value)
	}
}

// isRelayed leaves out the statuses that a client would take for our own word on its token, or
// that would end its session.
func isRelayed(status int) bool {
	switch status {
	case http.StatusUnauthorized, http.StatusForbidden, http.StatusProxyAuthRequired, http.StatusTooManyRequests:
		return false
	default:
		return status/100 == 2 || status/100 == 4
	}
}

func (s *Server) redirectTarget(response *wire.Response) (target *url.URL, sameOrigin bool) {
	location := response.Header().Peek("Location")
	target, err := s.url.Parse(string(location))
	if err != nil || len(location) == 0 {
		return nil, false
	}
	return target, target.Scheme == s.url.Scheme && target.Host == s.url.Host
}
