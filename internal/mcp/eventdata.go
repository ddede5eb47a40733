package mcp

import (
	"strings"

	"github.com/chokepoint-operator/chokepoint/internal/buffer"
	"github.com/chokepoint-operator/chokepoint/internal/bytescan"
)

// unicodeLineEnds are the last bytes of the characters, besides CR and LF, at which Python's
// splitlines ends a line. Clients built on httpx-sse 0.4.0 read events with that.
const unicodeLineEnds = "\v\f\x1c\x1d\x1e\x85\xa8\xa9"

// dataTail is enough of the end of some data to hold a line end and "data".
type dataTail [len(dataField)]byte

func (t dataTail) then(data []byte) dataTail {
	data = data[max(0, len(data)-len(t)):]
	copy(t[copy(t[:], t[len(data):]):], data)
	return t
}

// hiddenField finds the next colon of data at which such a client would see a line of data begin, and
// so a message that we never filtered. t is what came before data. With none, it returns len(data).
func (t dataTail) hiddenField(data []byte, from int) int {
	for colon := from; ; colon++ {
		if colon = bytescan.After(data, colon, 'a', ':'); colon == len(data) {
			return colon
		}
		if before := t.then(data[:colon]); string(before[1:]) == "data" && strings.IndexByte(unicodeLineEnds, before[0]) >= 0 {
			return colon
		}
	}
}

func (e *EventStream) beginData(out *buffer.Buffer) {
	if !e.message.streaming {
		out.Append(e.before, []byte("data: "))
	}
}

// appendData passes on what is held of the message.
func (e *EventStream) appendData(out *buffer.Buffer) {
	e.beginData(out)
	out.Append(e.escapeFields(out, e.message.take()))
}

// escapeFields passes data on up to its last hidden field, with the colon of each as its JSON escape,
// and returns the part that is to follow unchanged.
func (e *EventStream) escapeFields(out *buffer.Buffer, data []byte) (unchanged []byte) {
	copied := 0
	for colon := e.sent.hiddenField(data, 0); colon < len(data); colon = e.sent.hiddenField(data, copied) {
		out.Append(data[copied:colon], []byte(`\u003a`))
		copied = colon + 1
	}
	e.sent = e.sent.then(data)
	return data[copied:]
}
