package mcp

import "github.com/chokepoint-operator/chokepoint/internal/buffer"

// Reply filters the body of a server's reply. Its methods append to out what may be passed on.
type Reply interface {
	// Rewrite reads a piece. It may stop after a part that is to follow out unchanged, and then wants the rest again.
	Rewrite(out *buffer.Buffer, piece []byte) (unchanged, rest []byte, err error)
	// Finish is called at the end of the body.
	Finish(out *buffer.Buffer) error
	// Release frees the buffers of a reply that was not finished.
	Release()
}

// NewReply returns a filter for an event stream, or else for one JSON message.
func NewReply(filter Filter, events bool) Reply { return newReply(filter, events, false) }

// NewWholeReply holds each message whole, up to MaxListBytes, for a filter that reads Summary.Filtered.
func NewWholeReply(filter Filter, events bool) Reply { return newReply(filter, events, true) }

func newReply(filter Filter, events, whole bool) Reply {
	if events {
		return &EventStream{message: scanner{filter: filter, whole: whole}}
	}
	return &jsonReply{message: scanner{filter: filter, whole: whole}}
}

// byteOrderMark drops the UTF-8 mark from the start of a body, as clients do.
type byteOrderMark struct {
	matched int
	passed  bool
}

func (m *byteOrderMark) trim(p []byte) []byte {
	const mark = "\xef\xbb\xbf"
	for !m.passed && len(p) > 0 {
		if m.passed = m.matched == len(mark) || p[0] != mark[m.matched]; !m.passed {
			m.matched, p = m.matched+1, p[1:]
		}
	}
	return p
}

type jsonReply struct {
	mark    byteOrderMark
	message scanner
}

func (r *jsonReply) Rewrite(out *buffer.Buffer, piece []byte) (unchanged, rest []byte, err error) {
	unchanged, rest, err = r.message.feed(r.mark.trim(piece))
	if err == nil && (len(unchanged) > 0 || r.message.overflowsWith(0)) {
		out.Append(r.message.take())
	}
	return unchanged, rest, err
}

func (r *jsonReply) Finish(out *buffer.Buffer) error {
	defer r.Release()
	if r.message.state == beforeMessage {
		return nil
	}
	if r.message.summary.withheld {
		return errWithheld
	}
	if err := r.message.finish(); err != nil {
		return err
	}
	out.Append(r.message.take())
	return nil
}

func (r *jsonReply) Release() { r.message.reset() }
