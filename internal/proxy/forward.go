package proxy

import (
	"errors"
	"net/http"

	"github.com/chokepoint-operator/chokepoint/internal/audit"
	"github.com/chokepoint-operator/chokepoint/internal/mcp"
	"github.com/chokepoint-operator/chokepoint/internal/upstream"
	"github.com/chokepoint-operator/chokepoint/internal/wire"
)

// forward sends an admitted call to the server, and starts relaying the reply.
func (c *call) forward() error {
	server := c.link.upstream
	request := wire.NewRequest(c.Method())
	c.PassHeaders(&request.Header)
	request.Body = c.Message.Body(append(c.edits, c.Message.WithoutConsentAnswer()...))
	if c.standing {
		c.MarkStanding()
	} else {
		request.Deadline = c.Line.Time.Add(server.Timeout)
	}
	response, err := server.Do(c.Context(), &c.holder, request)
	request.Release()
	if err != nil {
		c.Line.Outcome = outcomeOf(err)
		return err
	}
	c.proxy.catalog.noteCredential(nil)
	return c.relayReply(response)
}

func (c *call) relayReply(response *wire.Response) error {
	status, mediaType := response.Status(), response.MediaType()
	switch {
	case status >= http.StatusBadRequest:
		c.Line.Outcome = audit.OutcomeHTTPError
	case c.Message.ID == nil || c.standing:
		c.Line.Outcome = audit.OutcomeSuccess
	default:
		c.Line.Outcome = audit.OutcomeInterrupted // Until the response has passed.
	}
	c.PassReplyHeaders(response.Header())
	c.bindSession(response)
	c.ReleaseBody()
	if mediaType == "" {
		response.Discard()
		return c.relayStatus(status)
	}
	c.reply = mcp.NewReply((*replyFilter)(c), mediaType == wire.EventStream)
	switch err := c.relay.Start(c.Exchange, response, mediaType, (*replyRewriter)(c)); {
	case err == nil:
		return nil
	case status >= http.StatusBadRequest, c.Message.ID == nil && !c.standing: // The status is the whole answer.
		return c.relayStatus(status)
	default:
		return upstream.Explain(c.Context(), err)
	}
}

// relayStatus answers for a reply whose body is absent, or cannot be filtered.
func (c *call) relayStatus(status int) error {
	switch {
	case c.HTTP.IsPost() && c.sessionKind == 0 && (status == http.StatusNotFound || status == http.StatusMethodNotAllowed) && !c.IsModern():
		return upstream.NoEndpoint(status)
	case c.Message.ID != nil && status < http.StatusBadRequest && status != http.StatusAccepted:
		return upstream.BadReply("it is empty, compressed, or neither JSON nor an event stream")
	}
	c.Send(status, nil)
	return nil
}

func (c *call) bindSession(response *wire.Response) {
	id := response.Header().Peek(mcp.SessionHeader)
	if len(id) == 0 {
		return
	}
	kind := c.sessionKind
	if kind == 0 {
		if kind = kindSession; c.opensLinkSession() {
			kind = kindLinkSession
		}
	}
	c.HTTP.Response.Header.Set(mcp.SessionHeader, c.link.binder.bind(kind, c.caller(), string(id)))
}

// outcomeOf says how far a request got that has no reply.
func outcomeOf(err error) audit.Outcome {
	if _, answered := errors.AsType[*upstream.StatusError](err); answered {
		return audit.OutcomeHTTPError
	}
	if _, sent := errors.AsType[*upstream.UnansweredError](err); sent {
		return audit.OutcomeInterrupted
	}
	return audit.OutcomeNone
}
