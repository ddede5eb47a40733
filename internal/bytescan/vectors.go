// archsimd is an experiment, whose names may change with each release of Go.
//go:build goexperiment.simd && amd64 && !go1.28

package bytescan

import (
	"math/bits"
	"simd/archsimd"
)

// Each function ends by clearing the registers' upper halves, without which some processors slow
// down the code that follows. The loops are written in the forms that compile to no bounds checks.

func equal(p []byte, wanted archsimd.Uint8x32) archsimd.Uint8x32 {
	return archsimd.LoadUint8x32(p).Equal(wanted).ToInt8x32().ToBits()
}

func maskOf(low, high archsimd.Uint8x32) uint64 { return ^matches(low, high, archsimd.Uint8x32{}) }

// passToEither goes to the block that holds Either's result, or past the last whole one.
func passToEither(p []byte, one, other byte) int {
	if !archsimd.X86.AVX2() {
		return 0
	}
	first, second := archsimd.BroadcastUint8x32(one), archsimd.BroadcastUint8x32(other)
	rest := p
	for ; len(rest) > blockSize; rest = rest[blockSize:] {
		block := (*[blockSize]byte)(rest)
		if !equal(block[0:], first).Or(equal(block[0:], second)).Or(equal(block[32:], first).Or(equal(block[32:], second))).IsZero() {
			break
		}
	}
	archsimd.ClearAVXUpperBits()
	return len(p) - len(rest)
}

// passToPair goes from at towards After's result, as far as whole blocks take it.
func passToPair(p []byte, at int, before, c byte) int {
	if at < 1 || !archsimd.X86.AVX2() {
		return at
	}
	first, second := archsimd.BroadcastUint8x32(before), archsimd.BroadcastUint8x32(c)
	for rest := p[at-1:]; len(rest) >= 1+blockSize; rest, at = rest[blockSize:], at+blockSize {
		block := (*[1 + blockSize]byte)(rest)
		low := equal(block[0:], first).And(equal(block[1:], second))
		high := equal(block[32:], first).And(equal(block[33:], second))
		if !low.Or(high).IsZero() {
			at += bits.TrailingZeros64(maskOf(low, high))
			break
		}
	}
	archsimd.ClearAVXUpperBits()
	return at
}

// passToQuote goes from at towards quote's result, as far as whole blocks take it.
func passToQuote(p []byte, at int) int {
	if at < 2 || !archsimd.X86.AVX2() {
		return at
	}
	quote, backslash := archsimd.BroadcastUint8x32('"'), archsimd.BroadcastUint8x32('\\')
	for rest := p[at-2:]; len(rest) >= 2+blockSize; rest, at = rest[blockSize:], at+blockSize {
		block := (*[2 + blockSize]byte)(rest)
		low := equal(block[2:], quote).AndNot(equal(block[1:], backslash).AndNot(equal(block[0:], backslash)))
		high := equal(block[34:], quote).AndNot(equal(block[33:], backslash).AndNot(equal(block[32:], backslash)))
		if !low.Or(high).IsZero() {
			at += bits.TrailingZeros64(maskOf(low, high))
			break
		}
	}
	archsimd.ClearAVXUpperBits()
	return at
}

func matches(low, high, wanted archsimd.Uint8x32) uint64 {
	return uint64(low.Equal(wanted).ToBits()) | uint64(high.Equal(wanted).ToBits())<<32
}

// follow returns where in some whole blocks the value ends, or 0.
func (p *place) follow(blocks []byte) int {
	if !archsimd.X86.AVX2() {
		return p.followByWords(blocks)
	}
	quote, backslash := archsimd.BroadcastUint8x32('"'), archsimd.BroadcastUint8x32('\\')
	opener, closer, toCurly := archsimd.BroadcastUint8x32('{'), archsimd.BroadcastUint8x32('}'), archsimd.BroadcastUint8x32(curly)
	for at := 0; at <= len(blocks)-blockSize; at += blockSize {
		block := (*[blockSize]byte)(blocks[at : at+blockSize : at+blockSize])
		low, high := archsimd.LoadUint8x32(block[:32]), archsimd.LoadUint8x32(block[32:])
		quotes := matches(low, high, quote) &^ p.passEscapes(matches(low, high, backslash))
		if quotes == 0 && p.inString() {
			continue
		}
		quoted := p.passQuotes(quotes)
		low, high = low.Or(toCurly), high.Or(toCurly)
		if opens, closes := matches(low, high, opener)&^quoted, matches(low, high, closer)&^quoted; !p.passBrackets(opens, closes) {
			if end := p.findEnd(quotes, opens, closes); end > 0 {
				archsimd.ClearAVXUpperBits()
				return at + end
			}
		}
	}
	archsimd.ClearAVXUpperBits()
	return 0
}
