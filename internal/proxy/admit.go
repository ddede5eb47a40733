package proxy

import (
	"time"

	"github.com/chokepoint-operator/chokepoint/api/v1alpha1"
	"github.com/chokepoint-operator/chokepoint/internal/admission"
	"github.com/chokepoint-operator/chokepoint/internal/credential"
	"github.com/chokepoint-operator/chokepoint/internal/mcp"
	"github.com/chokepoint-operator/chokepoint/internal/policy"
	"github.com/chokepoint-operator/chokepoint/internal/refusal"
	"github.com/chokepoint-operator/chokepoint/internal/strictjson"
)

// admit runs every check that comes before a byte is sent to the server.
func (c *call) admit() error {
	if !c.proxy.Ready() {
		return refusal.New(v1alpha1.ReasonProxyUnavailable, "The proxy has no policy yet.").WithFix("Check that the operator is running.")
	}
	for _, check := range [...]func(*call) *refusal.Refusal{(*call).authenticate, (*call).parse, (*call).checkMirroredNames, (*call).unbindSession} {
		if cause := check(c); cause != nil {
			return cause
		}
	}
	if err := c.authorize(); err != nil {
		return err
	}
	for _, check := range [...]func(*call) *refusal.Refusal{(*call).checkMirroredArguments, (*call).unbindTasks, (*call).takeTurn} {
		if cause := check(c); cause != nil {
			return cause
		}
	}
	return nil
}

func (c *call) authenticate() *refusal.Refusal {
	s := c.proxy.state.Load()
	c.Origin, c.Server, c.link = s.tokens.Trust.Origin, s.server, s.link
	bearer, cause := admission.Authenticate(&c.Visit, s.tokens, s.audience)
	if cause == nil {
		c.holder = credential.Holder{Claims: &bearer.Claims, Token: bearer.Token, Memo: &bearer.Kept}
	}
	return cause
}

func (c *call) parse() *refusal.Refusal {
	if cause := c.Read(); cause != nil {
		return cause
	}
	if err := c.Parse(); err != nil {
		return admission.Malformed(err.Error())
	}
	if c.Span.TraceID == "" {
		c.Trace(c.Message.Traceparent)
	}
	c.standing = c.HTTP.IsGet() || c.Message.Method == mcp.Listen
	return nil
}

func mismatch(header string) *refusal.Refusal {
	return refusal.New(v1alpha1.ReasonHeaderMismatch, "The header %.80s does not match the request's body.", header).
		WithFix("Send the same value in the header as in the body.")
}

// checkMirroredNames keeps a server that routes by header from running what the body does not name.
func (c *call) checkMirroredNames() *refusal.Refusal {
	if header := c.Headers.Method; header != nil && string(header) != c.Message.Method && c.HTTP.IsPost() {
		return mismatch(mcp.MethodHeader)
	}
	if !c.HTTP.IsPost() {
		c.Headers.Method, c.Headers.Name, c.Headers.Params = nil, nil, nil
	}
	if header := c.Headers.Name; header != nil && c.Message.Known && !mcp.Mirrors(string(header), c.Message.Name) {
		return mismatch(mcp.NameHeader)
	}
	return nil
}

func (c *call) checkMirroredArguments() *refusal.Refusal {
	if len(c.Headers.Params) == 0 || c.use.Offered == nil {
		return nil
	}
	schema, seen := c.use.Offered.InputSchema(), map[string]bool{}
	for _, param := range c.Headers.Params {
		// A server may join repeats into another value, and each would cost us a pass over the arguments.
		name := string(param.Name)
		if seen[name] || !mcp.MirrorsArgument(name, string(param.Value), schema, c.Message.Arguments) {
			return mismatch(mcp.ParamHeaderPrefix + name)
		}
		seen[name] = true
	}
	return nil
}

func (c *call) authorize() error {
	message, offers := &c.Message, c.link.offers
	c.use = policy.Request{Object: policy.TheServer}
	switch message.Target {
	case mcp.TargetTool:
		c.use = policy.Request{Object: policy.Tool, Name: message.Name, Arguments: message.Arguments}
		c.use.Offered = offers.known(&c.holder, message.Name, c.Line.Time)
	case mcp.TargetPrompt:
		c.use = policy.Request{Object: policy.Prompt, Name: message.Name}
	case mcp.TargetResource:
		c.use = policy.Request{Object: policy.Resource, Name: message.Name}
	}
	cause := c.decide()
	// Only a call that passes every other rule can make the proxy ask the server.
	if cause != nil && cause.Reason == v1alpha1.ReasonToolNotOffered {
		offered, err := offers.fetch(c.Context(), &c.holder, message.Name)
		if err != nil {
			return err
		}
		if offered == nil && c.sessionKind != 0 {
			offered = offers.fetchInSession(c.Context(), &c.holder, message.Name, string(c.Headers.Session), string(c.Headers.Version))
		}
		c.use = policy.Request{Object: policy.Tool, Name: message.Name, Arguments: message.Arguments, Offered: offered}
		cause = c.decide()
	}
	if cause != nil {
		return cause
	}
	if c.HTTP.IsPost() && !message.Known {
		return refusal.New(v1alpha1.ReasonUnknownMethod, "The method %.64q is not one that the proxy can check, with or without an id as it was sent.", message.Method).
			WithFix("Use a method of MCP 2025-03-26 through 2026-07-28.")
	}
	// From here on the call is only judged again, by policies to come, and its body may be gone.
	c.use = policy.Request{Object: c.use.Object, Name: c.use.Name, Offered: c.use.Offered, IgnoreConditions: true}
	return nil
}

// decide judges by the latest policy, since reading a body or listing tools can take long.
func (c *call) decide() *refusal.Refusal {
	latest := c.proxy.state.Load()
	verdict, cause := c.judge(latest, time.Now())
	c.Line.PolicyRevision, c.Line.Delegation = latest.revision, verdict.Delegation
	if verdict.Notice != nil {
		c.Line.PolicyRevision = verdict.Notice.Revision
	}
	if c.use.Offered != nil {
		c.Line.Digest = c.use.Offered.Digest
	}
	return cause
}

func (c *call) judge(s *state, now time.Time) (policy.Verdict, *refusal.Refusal) {
	if s.unusable != nil {
		return policy.Verdict{}, s.unusable
	}
	verdict := s.engine.Decide(c.caller(), &c.use, now)
	if !verdict.Allowed() {
		return verdict, s.engine.Describe(verdict, c.caller(), &c.use)
	}
	for _, uri := range c.Message.Subscriptions {
		subscription := &policy.Request{Object: policy.Resource, Name: uri}
		if refused := s.engine.Decide(c.caller(), subscription, now); !refused.Allowed() {
			return refused, s.engine.Describe(refused, c.caller(), subscription)
		}
	}
	return verdict, nil
}

func (c *call) unbindSession() *refusal.Refusal {
	if len(c.Headers.Session) == 0 {
		return nil
	}
	id, kind, ok := c.link.binder.unbind(c.caller(), string(c.Headers.Session))
	if !ok || kind == kindTask {
		return refusal.New(v1alpha1.ReasonForeignSession, "The session was not opened by this agent for this person.").
			WithFix("Open one MCP session for each person.")
	}
	c.Headers.Session, c.sessionKind = []byte(id), kind
	return nil
}

func (c *call) unbindTasks() *refusal.Refusal {
	binder := c.link.binder
	for _, task := range c.Message.Tasks {
		id, kind, ok := binder.unbind(c.caller(), task.ID)
		if !ok || kind != kindTask {
			return refusal.New(v1alpha1.ReasonForeignTask, "The task was not started by this agent for this person.").
				WithFix("Ask about a task with a token of the person who started it.")
		}
		binder.ownTasks().Set(task.ID, struct{}{})
		c.edits = append(c.edits, mcp.Edit{At: task.At, Value: strictjson.Quote(id)})
		if c.Headers.Name != nil && c.Message.Target == mcp.TargetTask && task.ID == c.Message.Name {
			c.Headers.Name = []byte(mcp.MirrorValue(id))
		}
	}
	return nil
}

func (c *call) takeTurn() *refusal.Refusal {
	if c.Message.IsCall {
		if cause := c.proxy.limits.take(c.caller(), c.proxy.state.Load().engine.CallsPerMinute(c.caller().Agent)); cause != nil {
			return cause
		}
	}
	c.prepareAnnouncements()
	return c.proxy.open.add(c)
}
