package mcp

import (
	"bytes"
	"math/bits"
	"slices"

	"github.com/chokepoint-operator/chokepoint/internal/bytescan"
)

// skipper finds the end of one JSON value that arrives in pieces. It follows only strings and
// brackets, which is exact for valid JSON and lets a result of any size pass at the speed of a
// memory scan.
type skipper struct {
	depth             int
	inString, escaped bool
}

const (
	// windowBlocks is the most that is marked at once. Most values are short, so windows start small.
	windowBlocks = 32
	windowBytes  = windowBlocks * bytescan.Block
	// curly is the one bit in which { and } differ from [ and ].
	curly = '{' ^ '['
)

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
	if len(p) == 0 {
		return 0, false
	}
	start := 1
	switch {
	case s.escaped && (p[0] == '"' || p[0] == '\\'):
	case s.depth > 0 || s.inString:
		start = 0
	case p[0] == '"':
		s.inString = true
	default:
		s.depth = 1
	}
	p, s.escaped = p[start:], false
	for at, size := 0, bytescan.Block; at < len(p); at, size = at+size, min(4*size, windowBytes) {
		if s.inString {
			at = bytescan.Quote(p, at) // Most of a large result is one string.
			s.escaped = endsInEscape(p[:at])
		}
		if end := s.skipWindow(p[:min(at+size, len(p))], at); end > 0 {
			*s = skipper{}
			return start + end, true
		}
	}
	s.escaped = endsInEscape(p)
	return start + len(p), false
}

// skipWindow reads p[at:], and returns where in p the value ends, or 0.
func (s *skipper) skipWindow(p []byte, at int) int {
	var room [2][windowBlocks]bytescan.Marks
	quotes := bytescan.Mark(room[0][:], p[at:], '"', '\\', 0)
	if !s.dropEscaped(quotes) && s.inString {
		return 0
	}
	past := func(block int, mask uint64) int { return at + block*bytescan.Block + bits.TrailingZeros64(mask) + 1 }
	if s.depth == 0 {
		block := slices.IndexFunc(quotes, func(marks bytescan.Marks) bool { return marks.First != 0 })
		return past(block, quotes[block].First)
	}
	depth, quoted := s.depth, uint64(0)
	if s.inString {
		quoted = ^quoted
	}
	for block, found := range bytescan.Mark(room[1][:], p[at:], '[', ']', curly)[:len(quotes)] {
		quoted = oddSoFar(quotes[block].First) ^ -(quoted >> 63) // A string may go on from the block before.
		opens, closes := found.First&^quoted, found.Second&^quoted
		if depth > deepestFall(opens, closes) {
			depth += bits.OnesCount64(opens) - bits.OnesCount64(closes)
			continue
		}
		for brackets := opens | closes; brackets != 0; brackets &= brackets - 1 {
			if depth += 2*int(opens>>bits.TrailingZeros64(brackets)&1) - 1; depth == 0 {
				return past(block, brackets)
			}
		}
	}
	s.depth, s.inString = depth, quoted>>63 == 1
	return 0
}

// deepestFall is the most by which a block's brackets may lower the depth. One that closes the
// bracket before it does not count: the subtraction borrows from just those.
func deepestFall(opens, closes uint64) int {
	return bits.OnesCount64(closes & ((opens | closes) - opens<<1))
}

// dropEscaped clears the escaped ones among a window's quotes, which are marked first and its
// backslashes second. It reports whether any quote is left.
func (s *skipper) dropEscaped(quoting []bytescan.Marks) bool {
	const evenBits = 0x5555555555555555
	var carried, left uint64
	if s.escaped {
		carried = 1
	}
	for block := range quoting {
		runs := quoting[block].Second
		follows := runs << 1
		// A run escapes every second byte from its start. The sum clears the runs that start on an odd bit.
		fromEven, lastRunEscapes := bits.Add64(runs, runs&^follows&^evenBits, 0)
		// An escape from the block before changes only the byte after the first run. Leaving it
		// until now lets the processor work on several blocks at once.
		flipped, passedOn := bits.Add64(runs, carried, 0)
		carried = lastRunEscapes | passedOn
		quoting[block].First &^= follows&(evenBits^fromEven<<1) ^ flipped
		left |= quoting[block].First
	}
	s.escaped = carried == 1
	return left != 0
}

// endsInEscape reports whether p ends with an odd number of backslashes.
func endsInEscape(p []byte) bool { return (len(p)-len(bytes.TrimRight(p, `\`)))%2 == 1 }

// oddSoFar sets each bit up to which an odd number of bits is set.
func oddSoFar(mask uint64) uint64 {
	mask ^= mask << 1
	mask ^= mask << 2
	mask ^= mask << 4
	mask ^= mask << 8
	mask ^= mask << 16
	return mask ^ mask<<32
}
