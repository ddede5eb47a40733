package mcp

import (
	"bytes"
	"crypto/rand"
	"fmt"
	"strconv"
)

// A bookmark is an event id of ours: chokepoint.<nonce>_<tools>.<the server's last id, if any>.
const bookmarkPrefix = "chokepoint."

// AppendBookmark writes an empty event with a new id, for the end of a GET stream that we close.
// The Go SDK gives up a session whose stream ends six times with no new id, as a quiet one would
// with its sixth token. resumedFrom is the server's id that the stream began after, and tools sums up
// the tools that the client knows of, so that the next stream can announce a change in between.
func (e *EventStream) AppendBookmark(out, resumedFrom []byte, tools uint64, version string) []byte {
	if version < LegacyVersion {
		out = append(out, "event: close\n"...) // Older clients take every unnamed event for a message.
	}
	if len(e.lastID) > 0 {
		resumedFrom = e.lastID
	}
	return fmt.Appendf(out, "id: %s%s_%x.%s\ndata: \n\n", bookmarkPrefix, rand.Text(), tools, resumedFrom)
}

// ReadBookmark turns a Last-Event-ID that is a bookmark back into the server's id, which may be
// empty, and the sum of tools. Any other id is the server's.
func ReadBookmark(id []byte) (serverID []byte, tools uint64, isBookmark bool) {
	bookmark, isBookmark := bytes.CutPrefix(id, []byte(bookmarkPrefix))
	if !isBookmark {
		return id, 0, false
	}
	ours, serverID, _ := bytes.Cut(bookmark, []byte("."))
	_, sum, _ := bytes.Cut(ours, []byte("_"))
	tools, _ = strconv.ParseUint(string(sum), 16, 64) // A wrong sum only makes the client list again.
	return serverID, tools, true
}
