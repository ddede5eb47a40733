package proxy

import (
	"bytes"
	"errors"
	"net/http"
	"sync/atomic"

	"github.com/chokepoint-operator/chokepoint/api/v1alpha1"
	"github.com/chokepoint-operator/chokepoint/internal/admission"
	"github.com/chokepoint-operator/chokepoint/internal/audit"
	"github.com/chokepoint-operator/chokepoint/internal/credential"
	"github.com/chokepoint-operator/chokepoint/internal/mcp"
	"github.com/chokepoint-operator/chokepoint/internal/names"
	"github.com/chokepoint-operator/chokepoint/internal/policy"
	"github.com/chokepoint-operator/chokepoint/internal/refusal"
	"github.com/chokepoint-operator/chokepoint/internal/token"
	"github.com/chokepoint-operator/chokepoint/internal/tooldef"
	"github.com/chokepoint-operator/chokepoint/internal/wire"
)

// call is one request, from its arrival to the end of its reply.
type call struct {
	admission.Visit
	proxy *Proxy
	// link is the one that the call began with. Policy is always the latest.
	link *link
	// sweptUnder is the state that endRevokedCalls last judged the call by.
	sweptUnder *state
	holder     credential.Holder
	// use is what the call was allowed to use.
	use      policy.Request
	admitted bool
	// standing is true for a stream that answers no particular request.
	standing bool
	// sessionKind is zero outside a session.
	sessionKind idKind
	edits       []mcp.Edit

	relay wire.Relay
	reply mcp.Reply
	// listed are the definitions in the message that is passing.
	listed []*tooldef.Tool
	// answered is true once the response has passed, and greeted once any message has.
	answered, greeted bool

	// announces is true if the call's stream is to be told when the caller's tools change.
	announces    bool
	visibleTools atomic.Uint64
	toolsChanged atomic.Bool
}

func (c *call) caller() *token.Caller { return &c.holder.Claims.Caller }

func (p *Proxy) handle(x *wire.Exchange) {
	if path := bytes.TrimSuffix(x.HTTP.Path(), []byte("/")); string(path) != names.ProxyPath && !bytes.HasPrefix(path, []byte(names.MCPPrefix)) {
		x.Send(http.StatusNotFound, mcp.Error(nil, mcp.CodeInvalidRequest, "MCP is served at "+names.ProxyPath+".", nil))
		return
	}
	c := &call{proxy: p}
	c.Begin(x, p.trail, audit.EventCall)
	c.IncidentNamespace, c.Line.Server = p.options.Namespace, p.name
	x.OnEnd = c.end
	if c.Method() == "" {
		c.RefuseHTTPMethod()
		return
	}
	err := c.admit()
	if c.admitted = err == nil; c.admitted {
		err = c.forward()
	}
	if err != nil {
		c.fail(err)
	}
}

// fail answers a call that was refused, or whose reply failed before any of it was sent.
func (c *call) fail(err error) {
	if consent, ok := errors.AsType[*credential.ConsentRequired](err); ok {
		c.askForConsent(consent.URL)
		return
	}
	if cause := c.causeOf(err); cause != nil {
		c.Refuse(cause)
		return
	}
	c.Send(http.StatusServiceUnavailable, nil)
}

// causeOf returns nil for an end that is nobody's fault: the caller left, or a standing stream's
// time was up.
func (c *call) causeOf(err error) *refusal.Refusal {
	switch {
	case errors.Is(err, wire.ErrCallerGone), errors.Is(err, wire.ErrDrained), errors.Is(err, errStreamOutdated):
		return nil
	case errors.Is(err, wire.ErrShuttingDown):
		return refusal.New(v1alpha1.ReasonProxyUnavailable, "The proxy's pod stopped before the call had finished.").
			WithFix("Find out from the server whether the tool ran, before calling again.")
	}
	cause := refusal.From(err, v1alpha1.ReasonServerUnavailable)
	c.proxy.catalog.noteCredential(cause)
	return cause
}

// end writes the audit line of a call that no refusal has recorded.
func (c *call) end() {
	if c.reply != nil {
		c.reply.Release()
	}
	c.proxy.open.remove(c)
	switch {
	case c.Line.Decision != "":
	case c.admitted:
		c.proxy.trail.Allow(&c.Line)
	default:
		c.proxy.trail.Note(&c.Line, refusal.New(v1alpha1.ReasonServerUnavailable, "The request ended before it was decided.").
			WithFix("If callers give up waiting, find out why the server is slow to list its tools."))
	}
	c.Span.End(&c.Line)
}

// askForConsent gives the link as a URL elicitation to a client that takes one, and in the error's
// text to all.
func (c *call) askForConsent(link string) {
	answer := c.Record(refusal.New(v1alpha1.ReasonConsentRequired, "%s has not connected their account to McpServer %s.", c.Line.Subject, c.proxy.name).
		WithFix("Have them open the link that the agent was given, and call again."))
	prompt := "Connect your account to " + c.proxy.name + ", then try again."
	answer.Message += " " + prompt + " " + link
	answer.Data["url"] = link
	switch message := &c.Message; {
	case c.IsModern():
		if message.IsCall && message.AcceptsLinks() {
			c.Send(http.StatusOK, mcp.ModernElicitation(message.ID, link, prompt))
			return
		}
	case c.sessionKind == kindLinkSession || c.opensLinkSession():
		answer.Code, answer.Data = mcp.CodeURLElicitation, mcp.LegacyElicitation(answer.Reference, link, prompt)
	}
	c.SendAnswer(answer)
}

func (c *call) opensLinkSession() bool {
	return c.Message.Method == mcp.Initialize && c.Message.Version >= mcp.LegacyVersion && c.Message.AcceptsLinks()
}
