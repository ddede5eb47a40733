package bytescan

import "bytes"

// window is how far quotes and brackets are followed before a long string is looked for again.
const window = 32 * blockSize

// Skipper finds the end of one JSON value that arrives in pieces. It follows only strings and
// brackets, which is exact for valid JSON and lets a result of any size pass at the speed of a
// memory scan.
type Skipper struct{ place place }

// Skip returns how much of p belongs to a string, array or object, and whether that ends there.
func (s *Skipper) Skip(p []byte) (int, bool) {
	if len(p) == 0 {
		return 0, false
	}
	start := 1
	switch {
	case s.place.escaped == 1 && (p[0] == '"' || p[0] == '\\'):
	case s.place.depth > 0 || s.place.inString():
		start = 0
	case p[0] == '"':
		s.place.quoted = wholeBlock
	default:
		s.place.depth = 1
	}
	p, s.place.escaped = p[start:], 0
	for at := 0; at < len(p); {
		if s.place.inString() {
			at = quote(p, at) // Most of a large result is one string.
			s.place.escaped = finalEscape(p[:at])
		}
		blocks := p[at:][:min(len(p)-at, window)&^(blockSize-1)]
		if len(blocks) == 0 {
			blocks = make([]byte, blockSize)
			copy(blocks, p[at:])
		}
		if end := s.place.follow(blocks); end > 0 {
			*s = Skipper{}
			return start + at + end, true
		}
		at += len(blocks)
	}
	s.place.escaped = finalEscape(p)
	return start + len(p), false
}

// finalEscape is 1 if p ends with an odd number of backslashes.
func finalEscape(p []byte) uint64 {
	return uint64(len(p)-len(bytes.TrimRight(p, `\`))) % 2 //nolint:gosec // It is not negative.
}

// quote is indexFrom for a quote, but passes those that are known to follow just one backslash.
func quote(p []byte, from int) int {
	for at := from; ; at++ {
		if at = indexFrom(p, passToQuote(p, at), '"'); at == len(p) || at < 2 || p[at-1] != '\\' || p[at-2] == '\\' {
			return at
		}
	}
}
