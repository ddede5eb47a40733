package mcp

import "bytes"

// skipper finds the end of one JSON value that arrives in pieces. It follows only strings and
// brackets, which is exact for valid JSON and lets a result of any size pass at the speed of a
// memory scan.
type skipper struct {
	depth             int
	inString, escaped bool
}

// structural marks the bytes that matter outside strings, and delimiter those that end a bare value.
var (
	structural = [256]bool{'"': true, '{': true, '}': true, '[': true, ']': true}
	delimiter  = [256]bool{',': true, '}': true, ']': true, ' ': true, '\t': true, '\r': true, '\n': true, '"': true, '{': true, '[': true, ':': true}
)

// skipBare returns how much of p belongs to a number or literal, and whether that ends there.
func skipBare(p []byte) (int, bool) {
	for i, c := range p {
		if delimiter[c] {
			return i, true
		}
	}
	return len(p), false
}

// skip returns how much of p belongs to a string, array or object, and whether that ends there.
func (s *skipper) skip(p []byte) (int, bool) {
	for i := 0; i < len(p); {
		if s.inString {
			if i += s.skipString(p[i:]); !s.inString && s.depth == 0 {
				return i, true
			}
			continue
		}
		c := p[i]
		if i++; !structural[c] {
			continue
		}
		switch c {
		case '"':
			s.inString = true
		case '{', '[':
			s.depth++
		default:
			if s.depth--; s.depth == 0 {
				return i, true
			}
		}
	}
	return len(p), false
}

// skipString jumps from quote to quote. One closes the string unless an odd number of backslashes
// comes before it.
func (s *skipper) skipString(p []byte) int {
	start := 0
	if s.escaped {
		s.escaped, start = false, 1
	}
	for {
		quote := bytes.IndexByte(p[start:], '"')
		end := start + quote
		if quote < 0 {
			end = len(p)
		}
		run := end
		for run > start && p[run-1] == '\\' {
			run--
		}
		odd := (end-run)%2 == 1
		if quote < 0 {
			s.escaped = odd
			return len(p)
		}
		if start = end + 1; !odd {
			s.inString = false
			return start
		}
	}
}
