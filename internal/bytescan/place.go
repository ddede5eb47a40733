package bytescan

import "math/bits"

const (
	wholeBlock = 1<<blockSize - 1
	// curly is the one bit in which { and } differ from [ and ].
	curly = '{' ^ '['
)

// place is a point within a JSON value, between two blocks. Its methods move it over the next block,
// given masks in which bit 0 is that block's first byte. Those that each block needs are small
// enough to inline.
type place struct {
	depth int
	// quoted is wholeBlock within a string, and escaped is 1 after a backslash that escapes.
	quoted, escaped uint64
}

func (p *place) inString() bool { return p.quoted != 0 }

// passEscapes returns a mask that covers the escaped quotes, and no other quote.
func (p *place) passEscapes(backslashes uint64) uint64 {
	const oddBits = 0xaaaaaaaaaaaaaaaa
	runs := backslashes &^ p.escaped
	// The subtraction leaves set every second byte of a run from its start, and the byte after an odd run.
	alternate := ((runs<<1 | oddBits) - runs) ^ oddBits
	escaped := alternate | p.escaped
	p.escaped = (alternate & runs) >> (blockSize - 1)
	return escaped
}

// passQuotes returns the bytes that are within strings.
func (p *place) passQuotes(quotes uint64) uint64 {
	within := oddSoFar(quotes) ^ p.quoted
	p.quoted = -(within >> (blockSize - 1))
	return within
}

// oddSoFar sets each bit up to which an odd number of bits is set.
func oddSoFar(mask uint64) uint64 {
	mask ^= mask << 1
	mask ^= mask << 2
	mask ^= mask << 4
	mask ^= mask << 8
	mask ^= mask << 16
	return mask ^ mask<<32
}

// passBrackets takes them all at once, unless the value may end among them. A bracket that closes the
// one before it cannot end it, and the subtraction borrows from just those.
func (p *place) passBrackets(opens, closes uint64) (passed bool) {
	if p.depth <= bits.OnesCount64(closes&((opens|closes)-opens<<1)) {
		return false
	}
	p.depth += bits.OnesCount64(opens) - bits.OnesCount64(closes)
	return true
}

// findEnd takes the brackets one by one, and returns how much of the block the value has if it ends
// there, or 0.
func (p *place) findEnd(quotes, opens, closes uint64) int {
	if p.depth == 0 {
		return bits.TrailingZeros64(quotes) + 1
	}
	for brackets := opens | closes; brackets != 0; brackets &= brackets - 1 {
		at := bits.TrailingZeros64(brackets)
		if p.depth += 2*int(opens>>at&1) - 1; p.depth == 0 {
			return at + 1
		}
	}
	return 0
}
