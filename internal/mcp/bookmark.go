package mcp

import (
	"bytes"
	"crypto/rand"
)

// A bookmark is an event id of ours: chokepoint.<nonce>.<the server's last id, if any>.
const bookmarkPrefix = "chokepoint."

// AppendBookmark writes an empty event with a new id, for the end of a GET stream that we close.
// The Go SDK gives up a session whose stream ends six times with no new id, as a quiet one would
// with its sixth token. resumedFrom is the server's id that the stream began after.
func (e *EventStream) AppendBookmark(out, resumedFrom []byte, version string) []byte {
	if version < LegacyVersion {
		out = append(out, "event: close\n"...) // Older clients take every unnamed event for a message.
	}
	if len(e.lastID) > 0 {
		resumedFrom = e.lastID
	}
	out = append(append(out, "id: "+bookmarkPrefix+rand.Text()+"."...), resumedFrom...)
	return append(out, "\ndata: \n\n"...)
}

// ServerEventID turns a Last-Event-ID that is a bookmark back into the server's id, which may be empty.
func ServerEventID(id []byte) []byte {
	if bookmark, ours := bytes.CutPrefix(id, []byte(bookmarkPrefix)); ours {
		_, id, _ = bytes.Cut(bookmark, []byte("."))
	}
	return id
}
