package router

import (
	"errors"
	"net/http"
	"strings"

	"github.com/chokepoint-operator/chokepoint/api/v1alpha1"
	"github.com/chokepoint-operator/chokepoint/internal/admission"
	"github.com/chokepoint-operator/chokepoint/internal/audit"
	"github.com/chokepoint-operator/chokepoint/internal/cache"
	"github.com/chokepoint-operator/chokepoint/internal/mcp"
	"github.com/chokepoint-operator/chokepoint/internal/names"
	"github.com/chokepoint-operator/chokepoint/internal/refusal"
	"github.com/chokepoint-operator/chokepoint/internal/wire"
)

// passage is one request on its way through. The router decides nothing from its body, and so does
// not parse it, unless to find the id for a refusal.
type passage struct {
	admission.Visit
	relay wire.Relay
}

func (r *router) route(x *wire.Exchange, path []byte) {
	p := &passage{}
	p.Begin(x, r.Trail, audit.EventRoute)
	p.IncidentNamespace = r.StateNamespace
	if p.Span.TraceID != "" {
		x.OnEnd = func() { p.Span.End(&p.Line) }
	}
	if p.Method() == "" {
		p.RefuseHTTPMethod()
		return
	}
	if cause := r.forward(p, path); cause != nil {
		p.Refuse(cause)
	}
}

func (r *router) forward(p *passage, path []byte) *refusal.Refusal {
	ring := r.currentKeyring()
	if ring == nil {
		return refusal.New(v1alpha1.ReasonProxyUnavailable, "The token service has not loaded its signing keys.").
			WithFix("Check that the operator is running: it makes the Secret %s.", names.SigningKeysSecret)
	}
	p.Origin = ring.keys.Trust.Origin
	to, connected := r.routes.GetIfPresent(cache.Borrow(path))
	if !connected {
		server, _ := names.ParseServer(string(path))
		to = &route{server: server, name: server.String(), url: server.URL(p.Origin)}
	}
	credential, found := r.Server(to.server)
	if p.Server = to.server; found {
		p.Line.Server = to.name
	}

	bearer, cause := admission.Authenticate(&p.Visit, ring.tokens, p.Origin, to.url)
	if bearer != nil {
		if p.IncidentNamespace = to.server.Namespace; !found {
			p.IncidentNamespace, _, _ = strings.Cut(bearer.Claims.Agent, "/")
		}
	}
	if cause == nil {
		cause = p.Read()
	}
	if cause != nil {
		return cause
	}
	if !found {
		return refusal.New(v1alpha1.ReasonUnknownServer, "No McpServer has the path %.200q.", names.MCPPrefix+string(path)).
			WithFix("Use a URL from the key file or from status.servers of the Agent: it ends in <namespace>/<environment>/<name>.")
	}

	authorization, err := narrow(bearer, narrowing{to.url, credential == v1alpha1.CredentialTokenExchange}, ring.keys.Signer)
	if err == nil && !connected {
		err = r.connect(string(path), to)
	}
	if err == nil {
		err = p.relayTo(to, authorization)
	}
	if err == nil || errors.Is(err, wire.ErrCallerGone) {
		return nil
	}
	return refusal.New(v1alpha1.ReasonProxyUnavailable, "The proxy of McpServer %s gave no usable answer: %s.", to.name, wire.Describe(err)).
		WithFix("Look at its pods: kubectl describe deployment %s -n %s", names.Proxy(to.server.Name), to.server.Namespace)
}

func (p *passage) relayTo(to *route, authorization string) error {
	if p.HTTP.IsGet() || string(p.Headers.Method) == mcp.Listen {
		p.MarkStanding()
	}
	request := wire.NewRequest(p.Method())
	request.Header.SetRequestURI(to.proxyPath)
	request.Header.Set("Authorization", authorization)
	p.PassHeaders(&request.Header)
	request.Body = p.Body
	response, err := to.client.Do(p.Context(), request)
	request.Release()
	if err != nil {
		return err
	}

	status, mediaType := response.Status(), response.MediaType()
	if status < http.StatusOK || status/100 == 3 || mediaType == "" && !response.IsEmpty() {
		response.Close()
		return errors.New("it is a redirect, or neither JSON nor an event stream")
	}
	p.PassReplyHeaders(response.Header())
	if session := response.Header().Peek(mcp.SessionHeader); len(session) > 0 {
		p.HTTP.Response.Header.SetBytesV(mcp.SessionHeader, session)
	}
	if status == http.StatusUnauthorized {
		p.Challenge()
	}
	if err := p.relay.Start(p.Exchange, response, mediaType, verbatim{}); err != nil {
		return err
	}
	p.ReleaseBody()
	return nil
}
