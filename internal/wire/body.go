package wire

import (
	"cmp"
	"errors"
	"io"
	"time"

	"github.com/chokepoint-operator/chokepoint/internal/buffer"
)

// These are fasthttp's lengths for a body that is sent in chunks, and one that ends with its connection.
const chunked, untilClosed = -1, -2

// Why a body was not read.
var (
	ErrBodyTooLarge = errors.New("the body is too large")
	ErrNoRoom       = errors.New("too many large bodies are in memory")
)

// ReadBody returns the request's body, which is valid until ReleaseBody. Call it at most once. A
// large body counts against the budget of owner.
func (x *Exchange) ReadBody(limit int, owner Owner) ([]byte, error) {
	length := x.HTTP.Request.Header.ContentLength()
	if length > limit {
		return nil, ErrBodyTooLarge
	}
	x.body = buffer.Get()
	if length > 0 || length == chunked {
		if err := x.read(length, limit, owner); err != nil {
			return nil, err
		}
	}
	x.conn.stillSending.Store(false)
	x.server.track(x)
	return x.body.B, nil
}

func (x *Exchange) read(length, limit int, owner Owner) (err error) {
	stream, nextStep := x.HTTP.RequestBodyStream(), 0
	for {
		if large := max(length, len(x.body.B)) > SmallBodyBytes; large && len(x.body.B) >= nextStep {
			// A body of unknown length takes room for the largest in one step, so that two readers never
			// wait on each other.
			if x.reserved.size == 0 {
				if x.reserved, err = x.server.budget.reserve(owner, int64(cmp.Or(max(length, 0), limit))); err != nil {
					return err
				}
			}
			nextStep = len(x.body.B) + readStep
			_ = x.conn.SetReadDeadline(time.Now().Add(readTimeout)) // A closed connection fails the read.
		}
		if length == chunked {
			x.body.Grow(4 << 10)
		} else {
			x.body.Grow(length - len(x.body.B))
		}
		body := x.body.B
		n, err := stream.Read(body[len(body):min(cap(body), limit+1)])
		x.body.B = body[:len(body)+n]
		switch read := len(x.body.B); {
		case read > limit:
			return ErrBodyTooLarge
		case read == length || length == chunked && errors.Is(err, io.EOF):
			x.reserved.shrinkTo(int64(read))
			return nil
		case err != nil:
			return err
		}
	}
}

// ReleaseBody frees the body early, for a reply that may last long.
func (x *Exchange) ReleaseBody() {
	x.body.Release()
	x.body = nil
	x.reserved.release()
}
