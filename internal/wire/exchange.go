package wire

import (
	"context"
	"errors"
	"io"
	"slices"
	"time"

	"github.com/valyala/fasthttp"

	"github.com/chokepoint-operator/chokepoint/internal/buffer"
)

// The only media types that are relayed.
const (
	JSON        = "application/json"
	EventStream = "text/event-stream"
)

// chunked is fasthttp's length for a body that is sent in chunks.
const chunked = -1

// Why a body was not read.
var (
	ErrBodyTooLarge = errors.New("the body is too large")
	ErrNoRoom       = errors.New("too many large bodies are in memory")
)

// Exchange is one request and its reply.
type Exchange struct {
	// HTTP is valid until the exchange ends.
	HTTP *fasthttp.RequestCtx
	// OnEnd, if set, is called once the reply is complete or abandoned.
	OnEnd func()

	server   *Server
	conn     *callerConn
	ctx      context.Context
	cancel   context.CancelCauseFunc
	body     *buffer.Buffer
	reserved int64
	ended    bool
	// Guarded by server.mu.
	standing     bool
	stopWatching func()
}

// Context ends when the caller disconnects, Abort is called, or the exchange ends.
func (x *Exchange) Context() context.Context { return x.ctx }

// Abort ends the exchange's context with a cause. Any goroutine may call it, at any time.
func (x *Exchange) Abort(cause error) { x.cancel(cause) }

// MarkStanding says that the reply has no end of its own, so a stopping server does not wait for it.
func (x *Exchange) MarkStanding() {
	x.server.mu.Lock()
	defer x.server.mu.Unlock()
	if x.standing = true; x.server.drained {
		x.Abort(ErrDrained)
	}
}

// ReadBody returns the request's body, which is valid until ReleaseBody. Call it at most once.
func (x *Exchange) ReadBody(limit int) ([]byte, error) {
	length := x.HTTP.Request.Header.ContentLength()
	if length > limit {
		return nil, ErrBodyTooLarge
	}
	x.body = buffer.Get()
	var err error
	if length == chunked {
		err = x.readChunks(limit)
	} else if length > 0 {
		if err = x.reserve(length); err == nil {
			x.body.B = slices.Grow(x.body.B, length)[:length]
			_, err = io.ReadFull(x.HTTP.RequestBodyStream(), x.body.B)
		}
	}
	if err != nil {
		return nil, err
	}
	x.conn.stillSending.Store(false)
	x.server.track(x)
	return x.body.B, nil
}

func (x *Exchange) readChunks(limit int) error {
	for stream := x.HTTP.RequestBodyStream(); ; {
		body := x.body.B
		// Room for the largest body is taken in one step, so that two readers never wait on each other.
		if len(body) > SmallBodyBytes && x.reserved == 0 {
			if err := x.reserve(limit); err != nil {
				return err
			}
		}
		body = slices.Grow(body, 4<<10)
		n, err := stream.Read(body[len(body):min(cap(body), limit+1)])
		x.body.B = body[:len(body)+n]
		switch {
		case len(x.body.B) > limit:
			return ErrBodyTooLarge
		case errors.Is(err, io.EOF):
			x.unreserve(max(0, x.reserved-int64(len(x.body.B))))
			return nil
		case err != nil:
			return err
		}
	}
}

func (x *Exchange) reserve(size int) error {
	if size <= SmallBodyBytes {
		return nil
	}
	if !x.server.budget.TryAcquire(int64(size)) {
		ctx, cancel := context.WithTimeout(x.ctx, budgetWait)
		defer cancel()
		if x.server.budget.Acquire(ctx, int64(size)) != nil {
			return ErrNoRoom
		}
	}
	x.reserved = int64(size)
	return x.conn.SetReadDeadline(time.Now().Add(readTimeout + time.Duration(size/minBodyRate)*time.Second))
}

func (x *Exchange) unreserve(size int64) {
	if size > 0 {
		x.server.budget.Release(size)
		x.reserved -= size
	}
}

// ReleaseBody frees the body early, for a reply that may last long.
func (x *Exchange) ReleaseBody() {
	x.body.Release()
	x.body = nil
	x.unreserve(x.reserved)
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
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("Cache-Control", "no-store")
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
	x.cancel(nil)
}
