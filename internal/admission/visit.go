// Package admission is what the router and the proxy do alike with an MCP request: check its
// origin and token, read it within limits, and answer and record its refusal.
package admission

import (
	"bytes"
	"errors"
	"net/http"
	"net/netip"
	"net/url"
	"time"

	"github.com/chokepoint-operator/chokepoint/api/v1alpha1"
	"github.com/chokepoint-operator/chokepoint/internal/audit"
	"github.com/chokepoint-operator/chokepoint/internal/mcp"
	"github.com/chokepoint-operator/chokepoint/internal/names"
	"github.com/chokepoint-operator/chokepoint/internal/refusal"
	"github.com/chokepoint-operator/chokepoint/internal/telemetry"
	"github.com/chokepoint-operator/chokepoint/internal/wire"
)

// Visit is one MCP request.
type Visit struct {
	*wire.Exchange
	Headers Headers
	// Message is empty until Parse, and for GET and DELETE.
	Message mcp.Request
	Body    []byte
	Line    audit.Line
	Span    telemetry.Span

	// Origin and Server say where the metadata for a 401 is.
	Origin string
	Server names.Server
	// IncidentNamespace is where a refusal's Incident goes.
	IncidentNamespace string

	trail                           *audit.Trail
	authenticated, bodyRead, parsed bool
}

// Begin starts the clock, and reads the headers.
func (v *Visit) Begin(x *wire.Exchange, trail *audit.Trail, event audit.Event) {
	v.Exchange, v.trail = x, trail
	v.Line.Time, v.Line.Event = time.Now(), event
	v.Headers.read(&x.HTTP.Request.Header)
	v.Trace(string(v.Headers.traceparent))
}

// Trace continues the trace that traceparent names.
func (v *Visit) Trace(traceparent string) {
	v.Span = telemetry.StartSpan(traceparent)
	v.Line.TraceID = v.Span.TraceID
}

// Authenticate checks that the request bears a live token for one of the audiences. It also
// returns the bearer of a token that is ours but not valid here.
func Authenticate[T any](v *Visit, tokens *Tokens[T], audiences ...string) (*Bearer[T], *refusal.Refusal) {
	if origin := v.Headers.origin; origin != nil && !acceptsOrigin(tokens.Trust.Origin, string(origin)) {
		return nil, refusal.New(v1alpha1.ReasonOriginRefused, "The request came from a web page of another origin.").
			WithFix("Call from the agent's back end, with no Origin header.")
	}
	scheme, compact, _ := bytes.Cut(v.Headers.authorization, []byte(" "))
	if compact = bytes.TrimSpace(compact); !bytes.EqualFold(scheme, []byte("Bearer")) || len(compact) == 0 {
		return nil, refusal.New(v1alpha1.ReasonTokenMissing, "The request has no bearer token.").
			WithFix("Send the access token in the header Authorization: Bearer.")
	}
	bearer, cause := tokens.verify(compact)
	if cause != nil {
		return nil, cause
	}
	v.authenticated = true
	v.Line.SetCaller(&bearer.Claims.Caller)
	return bearer, bearer.Claims.Check(v.Line.Time, audiences...)
}

// acceptsOrigin admits our own origin and, where that is on loopback, the machine's other pages.
func acceptsOrigin(ours, theirs string) bool {
	return theirs == ours || isLoopback(ours) && isLoopback(theirs)
}

func isLoopback(origin string) bool {
	parsed, err := url.Parse(origin)
	if err != nil {
		return false
	}
	address, err := netip.ParseAddr(parsed.Hostname())
	return parsed.Hostname() == "localhost" || err == nil && address.IsLoopback()
}

// Read checks the request's HTTP form, and takes in its body.
func (v *Visit) Read() *refusal.Refusal {
	cause := v.read(wire.MaxBodyBytes)
	switch {
	case cause != nil:
		return cause
	case v.Headers.fault != "":
		return Malformed(v.Headers.fault)
	case !v.HTTP.IsPost() && len(v.Body) > 0:
		return Malformed("only a POST may have a body")
	}
	return nil
}

func (v *Visit) read(limit int) *refusal.Refusal {
	var err error
	v.bodyRead = true
	switch v.Body, err = v.ReadBody(limit, wire.Owner{Agent: v.Line.Agent, Subject: v.Line.Subject}); {
	case errors.Is(err, wire.ErrBodyTooLarge):
		return refusal.New(v1alpha1.ReasonTooLarge, "The request's body is larger than %d MiB.", wire.MaxBodyBytes>>20).
			WithFix("Send less in one call, for instance a link in place of a file.")
	case errors.Is(err, wire.ErrNoRoom):
		return refusal.New(v1alpha1.ReasonOverloaded, "Too many large requests are in progress on this replica, in all or of this caller.").
			WithFix("Send fewer at once, or add replicas.")
	case err != nil:
		return Malformed("its body arrived too slowly, or broke off")
	}
	return nil
}

// ReleaseBody frees the body early. Its room in the budget goes to others, so nothing may keep it.
func (v *Visit) ReleaseBody() {
	v.Body = nil
	v.Message.DropBody()
	v.Exchange.ReleaseBody()
}

// Parse reads the message in the body.
func (v *Visit) Parse() error {
	v.parsed = true
	if !v.HTTP.IsPost() {
		v.Line.Method = v.Method()
		return nil
	}
	err := mcp.ParseRequest(v.Body, &v.Message)
	switch message := &v.Message; {
	case err != nil:
	case !message.Known:
		v.Line.Method = "unknown"
	case message.Method == "":
		v.Line.Method = "response"
	default:
		v.Line.Method = message.Method
		if message.Target == mcp.TargetTool || message.Target == mcp.TargetPrompt {
			v.Line.Tool = message.Name
		}
	}
	return err
}

// Method is POST, GET or DELETE, or empty for any other HTTP method.
func (v *Visit) Method() string {
	switch {
	case v.HTTP.IsPost():
		return http.MethodPost
	case v.HTTP.IsGet():
		return http.MethodGet
	case v.HTTP.IsDelete():
		return http.MethodDelete
	default:
		return ""
	}
}

// IsModern reports whether the request is of a revision without sessions.
func (v *Visit) IsModern() bool { return string(v.Headers.Version) >= mcp.ModernVersion }

// Malformed refuses a request for its form. The caller is told what, since that is about their own bytes.
func Malformed(what string) *refusal.Refusal {
	return refusal.New(v1alpha1.ReasonMalformedRequest, "The request is not valid: %s.", what).
		WithFix("Send one JSON-RPC message in each POST, as MCP's Streamable HTTP transport defines it.")
}
