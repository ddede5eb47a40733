package wire

import (
	"io"
	"sync"

	"github.com/chokepoint-operator/chokepoint/internal/buffer"
)

// Rewriter turns the server's bytes into the caller's. Its methods append to out what may be sent.
type Rewriter interface {
	// Skim counts the leading bytes of a piece that pass as they are. Rewrite gets the rest.
	Skim(piece []byte) int
	Rewrite(out, piece []byte) ([]byte, error)
	// Finish is called at the end of the server's body.
	Finish(out []byte) ([]byte, error)
	// Interrupt is called if the reply fails after its headers were sent. If it returns false, the
	// connection is cut, which shows the caller that the reply is incomplete.
	Interrupt(out []byte, cause error) ([]byte, bool)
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
}

// Start takes over the response, which has the given media type. A short reply is sent whole; a
// long or slow one goes on after the handler returns. After an error nothing was sent, so the
// handler can still answer.
func (r *Relay) Start(x *Exchange, from *Response, mediaType string, rewriter Rewriter) error {
	r.exchange, r.from, r.rewriter, r.events, r.out = x, from, rewriter, mediaType == EventStream, buffer.Get()
	status := from.Status()
	from.gathers = !r.events
	for !r.mustFlush() {
		piece, readErr := from.Next()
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
	x.HTTP.Response.ImmediateHeaderFlush = len(r.out.B) == 0
	x.HTTP.Response.SetBodyStream((*relayBody)(r), chunked)
	return nil
}

// mustFlush holds an event back only while more has already arrived.
func (r *Relay) mustFlush() bool { return len(r.out.B) >= gatherSize || r.events && r.from.Waiting() }

func (r *Relay) rewrite(piece []byte, readErr error) (done bool, err error) {
	done = readErr == io.EOF //nolint:errorlint // Next returns it bare.
	if readErr != nil && !done {
		return false, readErr
	}
	// A full piece that needs no change goes out with no copy.
	skimmed := r.rewriter.Skim(piece)
	if r.to == nil || len(r.out.B) > 0 || skimmed < gatherSize {
		r.out.B = append(r.out.B, piece[:skimmed]...)
	} else if r.write(piece[:skimmed]) != nil {
		return false, ErrCallerGone
	}
	if r.out.B, err = r.rewriter.Rewrite(r.out.B, piece[skimmed:]); done && err == nil {
		r.out.B, err = r.rewriter.Finish(r.out.B)
	}
	return done, err
}

// write sends a chunk. fasthttp would spend three system calls on a large one and its framing.
func (r *Relay) write(chunk []byte) error {
	conn := r.exchange.conn
	conn.corked = len(chunk) >= gatherSize
	_, err := r.to.Write(chunk)
	if conn.corked = false; err == nil && r.events {
		_, err = conn.Write(nil) // An event cannot wait for the end of its framing.
	}
	return err
}

func (r *Relay) flush() error {
	err := r.write(r.out.B)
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
	if _, err := r.rewrite(nil, nil); err != nil || r.flush() != nil {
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

	done, err := r.rewrite(nil, nil) // What a Nudge before now would have added.
	for !done && err == nil {
		if r.mustFlush() && r.flush() != nil {
			return 0, ErrCallerGone
		}
		r.mu.Unlock()
		piece, readErr := r.from.Next()
		r.mu.Lock()
		if r.out == nil {
			r.out = buffer.Get()
		}
		done, err = r.rewrite(piece, readErr)
	}
	if err != nil {
		if r.out.B, done = r.rewriter.Interrupt(r.out.B, err); done {
			err = nil
		}
	}
	if r.flush() != nil {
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
