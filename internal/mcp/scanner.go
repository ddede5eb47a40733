package mcp

import (
	"errors"
	"fmt"

	"github.com/chokepoint-operator/chokepoint/internal/buffer"
	"github.com/chokepoint-operator/chokepoint/internal/bytescan"
)

const (
	// MaxListBytes bounds the lists in one message, and any other part that must be read whole.
	MaxListBytes = 16 << 20
	// holdBytes is how much of a message is held back, so that a fault in it can still be answered
	// with a clean error. A message with a list is held whole.
	holdBytes = 128 << 10
	// longStretch is the least of a value that is worth passing on uncopied. After each, the rest of an
	// event's line is searched again.
	longStretch = 16 << 10
	// spareBytes is room for the punctuation between tokens.
	spareBytes = 256
)

// Why a server's message cannot be relayed. These never quote it.
var (
	ErrListTooLarge = fmt.Errorf("a list is larger than %d MiB", MaxListBytes>>20)
	errNotMessage   = errors.New("it is not a JSON object")
	errMalformed    = errors.New("it is not valid JSON")
	errWithheld     = errors.New("it is about a resource or task that the caller may not see")
	errNotList      = errors.New("a list is not a JSON array")
)

type scanState int

const (
	beforeMessage scanState = iota
	// beforeFirst and beforeNext expect a member or an element; beforeFirst also the closing bracket.
	beforeFirst
	beforeNext
	inName
	beforeColon
	beforeValue
	inValue
	afterValue
	afterMessage
)

// frame is an open object or list whose insides are governed.
type frame struct {
	shape   *shape
	element rewrite
	// kept is true once a member was passed on, so that the next needs its comma.
	kept bool
}

// scanner filters one JSON-RPC message as it arrives, however it is split. It follows the grammar
// of the few objects that messageShape describes, and skips over all other values.
type scanner struct {
	filter  Filter
	whole   bool
	summary Summary
	held    *buffer.Buffer
	state   scanState
	frames  []frame
	stack   [4]frame
	rule    rule
	skipper bytescan.Skipper
	bare    bool
	// memberAt is where the current member begins in held, with its comma, and tokenAt its name or value.
	memberAt, tokenAt int
	listBytes         int
	hasList           bool
	// streaming is true once a part of the message was taken.
	streaming bool
}

func (s *scanner) reset() {
	s.held.Release()
	*s = scanner{filter: s.filter, whole: s.whole}
}

// feed holds what it reads. It stops after a long stretch of a value that may be passed on, which it
// returns with what follows. The caller must then take what is held, and send that first.
func (s *scanner) feed(p []byte) (unchanged, rest []byte, err error) {
	if s.held == nil && len(p) > 0 {
		s.held = buffer.Get()
	}
	for len(p) > 0 && len(unchanged) == 0 {
		var n int
		if s.state == inName || s.state == inValue {
			n, unchanged, err = s.continueToken(p)
		} else {
			n, err = s.step(p[0])
		}
		if err != nil {
			return nil, nil, err
		}
		if p = p[n:]; len(s.held.B) > MaxListBytes {
			return nil, nil, ErrListTooLarge
		}
	}
	return unchanged, p, nil
}

// step reads one byte between tokens. It consumes nothing of a byte that begins a token.
func (s *scanner) step(c byte) (int, error) {
	switch {
	case c == ' ' || c == '\t' || c == '\r' || c == '\n':
	case s.state == beforeMessage:
		if c != '{' {
			return 0, errNotMessage
		}
		s.frames = s.stack[:0]
		s.open(frame{shape: messageShape})
	case s.state == beforeValue:
		return s.beginValue(c)
	case s.state == beforeColon && c == ':':
		s.state = beforeValue
	case (s.state == beforeFirst || s.state == afterValue) && c == s.top().closer():
		s.frames = s.frames[:len(s.frames)-1]
		if s.state = afterValue; len(s.frames) == 0 {
			s.state = afterMessage
		}
	case s.state == afterValue && c == ',':
		if s.state, s.memberAt = beforeNext, len(s.held.B); !s.top().kept {
			return 1, nil
		}
	case s.state == beforeFirst || s.state == beforeNext:
		return 0, s.beginMember(c)
	default:
		return 0, errMalformed
	}
	s.held.B = append(s.held.B, c)
	return 1, nil
}

func (s *scanner) top() *frame { return &s.frames[len(s.frames)-1] }

func (f *frame) closer() byte {
	if f.element != nil {
		return ']'
	}
	return '}'
}

func (s *scanner) open(f frame) { s.frames, s.state = append(s.frames, f), beforeFirst }

func (s *scanner) beginMember(c byte) error {
	if s.state == beforeFirst {
		s.memberAt = len(s.held.B)
	}
	if element := s.top().element; element != nil {
		s.state, s.rule = beforeValue, rule{value: element}
		return nil
	}
	if c != '"' {
		return errMalformed
	}
	s.state, s.tokenAt, s.bare = inName, len(s.held.B), false
	return nil
}

func (s *scanner) beginValue(c byte) (int, error) {
	if s.rule.note != nil && c != 'n' {
		s.rule.note(&s.summary)
	}
	switch {
	case s.rule.object != nil && c == '{':
		s.top().kept = true
		s.open(frame{shape: s.rule.object})
	case s.rule.element != nil && c == '[':
		s.top().kept, s.hasList = true, true
		s.open(frame{element: s.rule.element})
	case s.rule.element != nil && c != 'n':
		return 0, errNotList
	case s.rule.object != nil && c == '[':
		return 0, errNotMessage
	case c == ',' || c == ':' || c == '}' || c == ']':
		return 0, errMalformed
	default:
		s.state, s.tokenAt, s.bare = inValue, len(s.held.B), c != '"' && c != '{' && c != '['
		return 0, nil
	}
	s.held.B = append(s.held.B, c)
	return 1, nil
}

func (s *scanner) continueToken(p []byte) (n int, unchanged []byte, err error) {
	var ended bool
	if s.bare {
		n, ended = skipBare(p)
	} else {
		n, ended = s.skipper.Skip(p)
	}
	if n >= longStretch && s.overflowsWith(n) {
		unchanged = p[:n]
	} else {
		s.held.Grow(n + spareBytes)
		s.held.B = append(s.held.B, p[:n]...)
	}
	if !ended {
		return n, unchanged, nil
	}
	if s.state == inValue {
		return n, unchanged, s.endValue()
	}
	shape := s.top().shape
	name, err := shape.names.Match(s.held.B[s.tokenAt:])
	s.state, s.rule = beforeColon, shape.rules[name]
	return n, nil, err
}

func (s *scanner) endValue() error {
	s.state = afterValue
	if s.rule.value != nil {
		value := s.held.B[s.tokenAt:]
		if s.listBytes += len(value); s.listBytes > MaxListBytes {
			return ErrListTooLarge
		}
		replacement, err := s.rule.value(s.filter, &s.summary, value)
		if replacement == nil {
			s.held.B = s.held.B[:s.memberAt]
			return err
		}
		s.held.B = append(s.held.B[:s.tokenAt], replacement...)
	}
	s.top().kept = true
	return nil
}

// overflowsWith reports whether, with more bytes, a large message should be passed on in parts. It
// is so only inside a value that no rule can change any more.
func (s *scanner) overflowsWith(more int) bool {
	return s.state == inValue && s.rule.value == nil && !s.hasList && !s.whole && !s.summary.withheld &&
		(s.streaming || len(s.held.B)+more > holdBytes)
}

// take gives up what is held, which is valid until the next feed. Call it when the message
// overflows, or after finish.
func (s *scanner) take() []byte {
	taken := s.held.B
	s.held.B, s.streaming = taken[:0], true
	return taken
}

// finish checks that the message is complete, and reports it to the filter.
func (s *scanner) finish() error {
	if s.state != afterMessage {
		return errMalformed
	}
	if s.summary.withheld && s.streaming {
		return errWithheld
	}
	if !s.streaming {
		s.summary.Filtered = s.held.B
	}
	s.filter.Passed(&s.summary)
	return nil
}
