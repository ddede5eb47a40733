package proxy

import (
	"errors"

	"github.com/chokepoint-operator/chokepoint/api/v1alpha1"
	"github.com/chokepoint-operator/chokepoint/internal/audit"
	"github.com/chokepoint-operator/chokepoint/internal/buffer"
	"github.com/chokepoint-operator/chokepoint/internal/mcp"
	"github.com/chokepoint-operator/chokepoint/internal/policy"
	"github.com/chokepoint-operator/chokepoint/internal/tooldef"
	"github.com/chokepoint-operator/chokepoint/internal/upstream"
)

var errNoResponse = errors.New("it ends with no response to the request")

// replyFilter is a call as an mcp.Filter: it shows the caller what the latest policy lets them use.
type replyFilter call

func (f *replyFilter) allows(object policy.Object, name string, offered *tooldef.Tool) bool {
	request := policy.Request{Object: object, Name: name, Offered: offered, IgnoreConditions: true}
	// Lapses since the call began are the sweep's to find: reading the clock costs as much as deciding.
	return f.proxy.state.Load().engine.Decide(&f.holder.Claims.Caller, &request, f.Line.Time).Allowed()
}

func (f *replyFilter) Tool(definition []byte) bool {
	tool, err := f.proxy.definitions.parse(definition)
	if err != nil {
		return false
	}
	f.listed = append(f.listed, tool)
	return f.allows(policy.Tool, tool.Name, tool)
}

func (f *replyFilter) Resource(uri string) bool { return f.allows(policy.Resource, uri, nil) }
func (f *replyFilter) Prompt(name string) bool  { return f.allows(policy.Prompt, name, nil) }

func (f *replyFilter) Instructions(text string) bool {
	if f.link.offers.personal {
		f.proxy.catalog.add(nil, &text)
	}
	return f.proxy.state.Load().engine.Reviews.InstructionsState(tooldef.InstructionsDigest(text)) == v1alpha1.ToolApproved
}

// Task makes the caller the owner of a task in the reply to their own request or session. A list,
// on whichever stream, or a stream outside a session, may hold anyone's tasks, and shows only those
// already theirs.
func (f *replyFilter) Task(id string, listed bool) (string, bool) {
	binder := f.link.binder
	bound := binder.bind(kindTask, &f.holder.Claims.Caller, id)
	if listed || f.standing && f.sessionKind == 0 {
		_, own := binder.ownTasks().GetIfPresent(bound)
		return bound, own
	}
	binder.ownTasks().Set(bound, struct{}{})
	return bound, true
}

func (f *replyFilter) Passed(summary *mcp.Summary) {
	offers := f.link.offers
	if len(f.listed) > 0 {
		offers.record(&f.holder, f.listed, f.Line.Time)
		f.listed = nil
	}
	if f.greeted = true; summary.Method == mcp.ToolsChanged {
		offers.invalidate()
	}
	if !summary.IsResult && !summary.IsError {
		return
	}
	f.answered = !f.HTTP.IsGet()
	switch {
	case summary.IsError:
		f.Line.Outcome = audit.OutcomeRPCError
	case summary.IsToolError:
		f.Line.Outcome = audit.OutcomeToolError
	case f.Line.Outcome != audit.OutcomeHTTPError:
		f.Line.Outcome = audit.OutcomeSuccess
	}
}

// replyRewriter is a call as a wire.Rewriter.
type replyRewriter call

// atEventBoundary reports whether an event of our own can be added here.
func (r *replyRewriter) atEventBoundary() bool {
	events, ok := r.reply.(*mcp.EventStream)
	return ok && events.BetweenEvents()
}

func (r *replyRewriter) Rewrite(out *buffer.Buffer, piece []byte) (unchanged, rest []byte, err error) {
	unchanged, rest, err = r.reply.Rewrite(out, piece)
	// A subscription's first message must be the server's acknowledgement.
	if err == nil && r.announces && (r.greeted || r.Message.ID == nil) && r.atEventBoundary() && r.toolsChanged.Swap(false) {
		out.B = mcp.AppendEvent(out.B, mcp.ToolsChangedNotification(r.Message.ID))
	}
	return unchanged, rest, err
}

// Finish does not let a client wait for a response that can no longer come.
func (r *replyRewriter) Finish(out *buffer.Buffer) error {
	err := r.reply.Finish(out)
	if err == nil && r.Line.Outcome == audit.OutcomeInterrupted && !r.canResume() {
		err = errNoResponse
	}
	return err
}

func (r *replyRewriter) canResume() bool {
	events, ok := r.reply.(*mcp.EventStream)
	return ok && events.Resumable && !r.IsModern()
}

// Interrupt ends an event stream in good order, with an error for a request that still waits.
func (r *replyRewriter) Interrupt(out *buffer.Buffer, err error) bool {
	c, orderly := (*call)(r), r.atEventBoundary()
	if r.answered {
		return orderly
	}
	cause := c.causeOf(upstream.Explain(c.Context(), err))
	if cause == nil && orderly && c.HTTP.IsGet() {
		out.B = r.reply.(*mcp.EventStream).AppendBookmark(out.B, c.Headers.LastEvent, c.knownTools(), string(c.Headers.Version))
	}
	// A standing stream that the server drops, or a call that the client can resume, has not failed.
	if cause == nil || cause.Reason == v1alpha1.ReasonServerUnavailable && (r.standing || r.canResume()) {
		return orderly
	}
	answer := c.Record(cause)
	if orderly && c.Message.ID != nil {
		out.B = mcp.AppendEvent(out.B, c.Encode(answer))
	}
	return orderly
}
