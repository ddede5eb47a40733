package wire

import (
	"errors"
	"io"
	"sync"

	"github.com/chokepoint-operator/chokepoint/internal/buffer"
)

const (
	// wholeSize is the size up to which a reply may be sent whole.
	wholeSize = 256 << 10
	// directSize is the size from which a write costs less than a copy.
	directSize = 32 << 10
)

// Rewriter turns the server's bytes into the caller's. Its methods append to out what may be sent.
type Rewriter interface {
	// Rewrite reads a piece. It may stop after a part that is to follow out unchanged, and then gets the rest again.
	Rewrite(out *buffer.Buffer, piece []byte) (unchanged, rest []byte, err error)
	// Finish is called at the end of the server's body.
	Finish(out *buffer.Buffer) error
	// Interrupt is called if the reply fails after its headers were sent. If it returns false, the
	// connection is cut, which shows the caller that the reply is incomplete.
	Interrupt(out *buffer.Buffer, cause error) (orderly bool)
}

// Relay passes a server's reply on to the caller.
type Relay struct {
	exchange *Exchange
	from     *Response
	rewriter Rewriter
	events   bool

	mu sync.Mutex
	// out is nil while nothing waits to be sent, so that a silent stream holds no buffer.
	out *buffer.Buffer
	to  io.Writer
	// A long reply's first piece waits here for to: the part that needs no change, and the rest.
	unchanged, rest []byte
}

// Start takes over the response, which has the given media type. A short reply is sent whole; a
// long or slow one goes on after the handler returns. After an error nothing was sent, so the
// handler can still answer.
func (r *Relay) Start(x *Exchange, from *Response, mediaType string, rewriter Rewriter) error {
	r.exchange, r.from, r.rewriter, r.events, r.out = x, from, rewriter, mediaType == EventStream, buffer.Get()
	status := from.Status()
	for !r.mustFlush() && r.unchanged == nil {
		piece, readErr := from.next(r.gathering())
		if done, err := r.rewrite(piece, readErr); done || err != nil {
			if err == nil {
				x.setHead(status, mediaType)
				x.HTTP.SetBody(r.out.B)
			}
			r.release()
			return err
		}
	}
	x.setHead(status, mediaType)
	x.HTTP.Response.ImmediateHeaderFlush = len(r.out.B)+len(r.unchanged) == 0
	x.HTTP.Response.SetBodyStream((*relayBody)(r), chunked)
	return nil
}

// mustFlush holds an event back only while more has already arrived.
func (r *Relay) mustFlush() bool { return len(r.out.B) >= wholeSize || r.events && r.from.Waiting() }

func (r *Relay) gathering() gathering {
	if r.events {
		return arrivedOnly
	}
	return wholePiece
}

func (r *Relay) rewrite(piece []byte, readErr error) (done bool, err error) {
	done = readErr == io.EOF //nolint:errorlint // Next returns it bare.
	if readErr != nil && !done {
		return false, readErr
	}
	for more := true; more; more = len(piece) > 0 {
		var unchanged []byte
		if unchanged, piece, err = r.rewriter.Rewrite(r.out, piece); err != nil {
			return done, err
		}
		if r.to == nil && (len(unchanged) >= wholeSize || len(unchanged) >= directSize && !done) {
			r.unchanged, r.rest = unchanged, piece
			return false, nil
		}
		if r.pass(unchanged) != nil {
			return false, ErrCallerGone
		}
	}
	if done {
		err = r.rewriter.Finish(r.out)
	}
	return done, err
}

// pass adds bytes that need no change. Many go out at once, with no copy.
func (r *Relay) pass(unchanged []byte) error {
	if r.to == nil || len(unchanged) < directSize {
		r.out.Append(unchanged)
		return nil
	}
	err := r.write(false, r.out.B, unchanged)
	r.out.B = r.out.B[:0]
	return err
}

// write sends chunks. The last of a reply wait for its closing mark, which fasthttp sends once the
// exchange has ended.
func (r *Relay) write(last bool, chunks ...[]byte) (err error) {
	socket := &r.exchange.conn.socket
	socket.cork()
	for i := 0; i < len(chunks) && err == nil; i++ {
		_, err = r.to.Write(chunks[i])
	}
	return errors.Join(err, socket.uncork(last))
}

func (r *Relay) flush(last bool) error {
	err := r.write(last, r.out.B)
	r.out.Release()
	r.out = nil
	return err
}

// Nudge calls the Rewriter with no input, so that it can add something to a silent stream. Any
// goroutine may call it. It blocks while the caller is slow.
func (r *Relay) Nudge() {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.to == nil {
		return
	}
	if r.out == nil {
		r.out = buffer.Get()
	}
	if _, err := r.rewrite(nil, nil); err != nil || r.flush(false) != nil {
		r.exchange.Abort(ErrCallerGone)
	}
}

func (r *Relay) release() {
	r.from.Close()
	r.out.Release()
	r.out = nil
}

// relayBody is a Relay as fasthttp streams it.
type relayBody Relay

func (*relayBody) SupportsBodyWriteTo() bool { return true }
func (*relayBody) Read([]byte) (int, error)  { return 0, io.ErrNoProgress }

func (b *relayBody) WriteTo(to io.Writer) (int64, error) {
	r := (*Relay)(b)
	r.mu.Lock()
	defer r.mu.Unlock()
	r.to = to
	defer func() { r.to = nil }()

	if r.pass(r.unchanged) != nil {
		return 0, ErrCallerGone
	}
	done, err := r.rewrite(r.rest, nil) // Even with no input: that adds what a Nudge before now would have.
	r.unchanged, r.rest = nil, nil
	for !done && err == nil {
		if r.mustFlush() && r.flush(false) != nil {
			return 0, ErrCallerGone
		}
		r.mu.Unlock()
		piece, readErr := r.from.next(r.gathering())
		r.mu.Lock()
		if r.out == nil {
			r.out = buffer.Get()
		}
		done, err = r.rewrite(piece, readErr)
	}
	if err != nil && r.rewriter.Interrupt(r.out, err) {
		err = nil
	}
	if r.flush(err == nil) != nil {
		return 0, ErrCallerGone
	}
	return 0, err
}

func (b *relayBody) Close() error {
	r := (*Relay)(b)
	r.mu.Lock()
	r.release()
	r.mu.Unlock()
	r.exchange.end()
	return nil
}
