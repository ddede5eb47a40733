package mcp

import (
	"bytes"
	"errors"
	"unicode"

	"github.com/chokepoint-operator/chokepoint/internal/buffer"
	"github.com/chokepoint-operator/chokepoint/internal/bytescan"
)

// maxFieldBytes bounds the lines of one event other than its data.
const maxFieldBytes = 64 << 10

const dataField = "data:"

var newline = []byte("\n")

var errLongFields = errors.New("an event's id, name or comments are larger than 64 KiB")

// EventStream filters server-sent events. It writes each event anew, with LF line ends and its
// data on one line, so that every client splits the stream where we did.
type EventStream struct {
	// Resumable is true once an event had an id or a retry time, so that a client will reconnect.
	Resumable bool

	mark    byteOrderMark
	message scanner
	// line is the current line, until it turns out to be data.
	line []byte
	// before and after are the event's other lines, on either side of its data.
	before, after []byte
	// id is the latest that was read, and lastID that of the latest whole event.
	id, lastID []byte
	// sent is the last bytes of data that were passed on for this event.
	sent dataTail
	// inData is true within a data line, and dataStarts until its first byte.
	inData, dataStarts bool
	hasData            bool
	// foreign marks data that is no JSON-RPC message, such as a keep-alive. It is left out.
	foreign bool
	afterCR bool
}

// AppendEvent writes a message as an event.
func AppendEvent(out, message []byte) []byte {
	return append(append(append(out, "event: message\ndata: "...), message...), "\n\n"...)
}

// BetweenEvents reports whether the output so far ends at an event's end, where another may be added.
func (e *EventStream) BetweenEvents() bool { return !e.message.streaming }

// Rewrite filters the next piece.
func (e *EventStream) Rewrite(out *buffer.Buffer, piece []byte) (unchanged, rest []byte, err error) {
	for piece = e.mark.trim(piece); len(piece) > 0; {
		if e.afterCR {
			e.afterCR, piece = false, bytes.TrimPrefix(piece, newline)
		}
		end := bytescan.Either(piece, '\n', '\r')
		if unchanged, rest, err = e.continueLine(piece[:end]); len(unchanged) > 0 {
			e.appendData(out)
			return e.escapeFields(out, unchanged), piece[end-len(rest):], nil
		}
		if err == nil && end < len(piece) {
			e.afterCR, end = piece[end] == '\r', end+1
			err = e.endLine(out)
		}
		if err != nil {
			return nil, nil, err
		}
		piece = piece[end:]
	}
	if e.message.overflowsWith(0) {
		e.appendData(out)
	}
	return nil, nil, nil
}

// continueLine reads a part of one line. Like Rewrite, it may stop after data that passes unchanged.
func (e *EventStream) continueLine(part []byte) (unchanged, rest []byte, err error) {
	if missing := len(dataField) - len(e.line); !e.inData && missing > 0 {
		n := min(missing, len(part))
		if e.line, part = append(e.line, part[:n]...), part[n:]; string(e.line) == dataField {
			// Lines of data join with a space, which is all that a line break can mean in JSON.
			if e.hasData {
				if _, _, err := e.feedData([]byte(" ")); err != nil { // So short a part is always held.
					return nil, nil, err
				}
			}
			e.inData, e.dataStarts, e.hasData = true, true, true
		}
	}
	if !e.inData {
		if len(e.line)+len(part)+len(e.before)+len(e.after) > maxFieldBytes {
			return nil, nil, errLongFields
		}
		e.line = append(e.line, part...)
		return nil, nil, nil
	}
	if e.dataStarts && len(part) > 0 {
		e.dataStarts, part = false, bytes.TrimPrefix(part, []byte(" "))
	}
	return e.feedData(part)
}

func (e *EventStream) feedData(data []byte) (unchanged, rest []byte, err error) {
	if e.foreign {
		return nil, nil, nil
	}
	if unchanged, rest, err = e.message.feed(data); err != nil && e.message.state == beforeMessage {
		e.foreign, err = true, nil
	}
	return unchanged, rest, err
}

func (e *EventStream) endLine(out *buffer.Buffer) error {
	line, wasData := e.line, e.inData
	e.line, e.inData = e.line[:0], false
	if len(line) == 0 {
		return e.endEvent(out)
	}
	// Some clients also split lines at other control characters, so none may pass.
	if wasData || bytes.ContainsFunc(line, func(r rune) bool { return unicode.IsControl(r) && r != '\t' || r == '\u2028' || r == '\u2029' }) {
		return nil
	}
	name, value, _ := bytes.Cut(line, []byte(":"))
	if string(name) == "id" {
		e.id = append(e.id[:0], bytes.TrimPrefix(value, []byte(" "))...)
	}
	switch string(name) {
	case "data":
		e.hasData = true
	case "", "id", "event", "retry":
		e.Resumable = e.Resumable || string(name) == "id" || string(name) == "retry"
		switch {
		case e.hasData:
			e.after = append(append(e.after, line...), '\n')
		case len(name) == 0 && len(e.before) == 0: // A keep-alive comment must not wait for an event.
			out.Append(line, newline)
		default:
			e.before = append(append(e.before, line...), '\n')
		}
	}
	return nil
}

func (e *EventStream) endEvent(out *buffer.Buffer) error {
	isMessage := e.message.state != beforeMessage
	if isMessage {
		if err := e.message.finish(); err != nil {
			return err
		}
	}
	switch {
	case !e.hasData || e.foreign || e.message.summary.withheld:
		out.Append(e.before)
	case isMessage:
		e.appendData(out)
		out.Append(newline)
	default:
		e.beginData(out)
		out.Append(newline)
	}
	out.Append(e.after, newline)
	e.lastID = append(e.lastID[:0], e.id...)
	e.message.reset()
	e.before, e.after, e.sent, e.hasData, e.foreign = e.before[:0], e.after[:0], dataTail{}, false, false
	return nil
}

// Finish passes on a last message that lacks only its blank line, as some clients would accept it.
func (e *EventStream) Finish(out *buffer.Buffer) error {
	if e.message.state == beforeMessage {
		return nil
	}
	return e.endEvent(out)
}

// Release frees the buffer of an unfinished event.
func (e *EventStream) Release() { e.message.reset() }
