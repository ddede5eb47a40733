package mcp

import (
	"bytes"
	"strings"
)

// unicodeLineEnds are the last bytes of the characters, besides CR and LF, at which Python's
// splitlines ends a line. Clients built on httpx-sse 0.4.0 read events with that.
const unicodeLineEnds = "\v\f\x1c\x1d\x1e\x85\xa8\xa9"

func (e *EventStream) beginData(out []byte) []byte {
	if e.message.streaming {
		return out
	}
	return append(append(out, e.before...), "data: "...)
}

// appendData passes on what is held of the message. Where such a client would see a line of data
// begin within it, and so a message that we never filtered, the colon becomes its JSON escape.
func (e *EventStream) appendData(out []byte) []byte {
	out = e.beginData(out)
	data, copied := e.message.take(), 0
	for colon := indexFrom(data, 0, ':'); colon < len(data); colon = indexFrom(data, colon+1, ':') {
		if before := colon - len(dataField); before >= 0 && bytes.HasSuffix(data[:colon+1], []byte(dataField)) && strings.IndexByte(unicodeLineEnds, data[before]) >= 0 {
			out, copied = append(append(out, data[copied:colon]...), `\u003a`...), colon+1
		}
	}
	return append(out, data[copied:]...)
}

// appendPart is appendData for a message that goes on. Its last bytes stay, to be read with the next.
func (e *EventStream) appendPart(out []byte) []byte {
	held := e.message.held
	staying := min(len(dataField), len(held.B))
	out = e.appendData(out)
	held.B = append(held.B, out[len(out)-staying:]...)
	return out[:len(out)-staying]
}
