package mcp

import "errors"

// Reply filters the body of a server's reply. Its methods append to out what may be passed on.
type Reply interface {
	Rewrite(out, piece []byte) ([]byte, error)
	// Skim consumes and counts the leading bytes of a piece that may be passed on as they are. The
	// rest is for Rewrite.
	Skim(piece []byte) int
	// Finish is called at the end of the body.
	Finish(out []byte) ([]byte, error)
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

func (r *jsonReply) Rewrite(out, piece []byte) ([]byte, error) {
	if err := r.message.feed(r.mark.trim(piece)); err != nil {
		return out, err
	}
	if r.message.overflowing() {
		out = append(out, r.message.take()...)
	}
	return out, nil
}

func (r *jsonReply) Skim(piece []byte) int { return r.message.skim(piece) }

func (r *jsonReply) Finish(out []byte) ([]byte, error) {
	defer r.Release()
	if r.message.state == beforeMessage {
		return out, nil
	}
	if r.message.summary.withheld {
		return out, errors.New("it is about a resource or task that the caller may not see")
	}
	if err := r.message.finish(); err != nil {
		return out, err
	}
	return append(out, r.message.take()...), nil
}

func (r *jsonReply) Release() { r.message.reset() }
