package wire

import (
	"context"

	"github.com/valyala/fasthttp"

	"github.com/chokepoint-operator/chokepoint/internal/buffer"
)

// The only media types that are relayed.
const (
	JSON        = "application/json"
	EventStream = "text/event-stream"
)

// Exchange is one request and its reply.
type Exchange struct {
	// HTTP is valid until the exchange ends.
	HTTP *fasthttp.RequestCtx
	// OnEnd, if set, is called once the reply is complete or abandoned.
	OnEnd func()

	server   *Server
	conn     *callerConn
	ctx      exchangeContext
	body     *buffer.Buffer
	reserved reservation
	ended    bool
	// Guarded by server.mu.
	standing     bool
	stopWatching func()
}

// Context ends when the caller disconnects, Abort is called, or the exchange ends.
func (x *Exchange) Context() context.Context { return &x.ctx }

// Abort ends the exchange's context with a cause. Any goroutine may call it, at any time.
func (x *Exchange) Abort(cause error) { x.ctx.end(cause) }

// MarkStanding says that the reply has no end of its own, so a stopping server does not wait for it.
func (x *Exchange) MarkStanding() {
	x.server.mu.Lock()
	defer x.server.mu.Unlock()
	if x.standing = true; x.server.drained {
		x.Abort(ErrDrained)
	}
}

// Send answers with a whole JSON body, or with none.
func (x *Exchange) Send(status int, body []byte) {
	mediaType := JSON
	if len(body) == 0 {
		mediaType = ""
	}
	x.setHead(status, mediaType)
	x.HTTP.SetBody(body)
}

func (x *Exchange) setHead(status int, mediaType string) {
	header := &x.HTTP.Response.Header
	header.SetStatusCode(status)
	header.SetContentType(mediaType)
	header.SetCanonical([]byte("X-Content-Type-Options"), []byte("nosniff"))
	header.SetCanonical([]byte("Cache-Control"), []byte("no-store"))
	if mediaType == EventStream {
		header.Set("X-Accel-Buffering", "no")
	}
}

func (x *Exchange) end() {
	if x.ended {
		return
	}
	x.ended = true
	x.server.forget(x)
	if x.OnEnd != nil {
		x.OnEnd()
	}
	x.ReleaseBody()
	x.ctx.end(nil)
}
