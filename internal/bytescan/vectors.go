// archsimd is an experiment, whose names may change with each release of Go.
//go:build goexperiment.simd && amd64 && !go1.28

package bytescan

import (
	"math/bits"
	"simd/archsimd"
)

// Each function ends by clearing the registers' upper halves, without which some processors slow
// down the code that follows. Blocks are cut with all three indices, which compiles to the fewest checks.

func equal(p []byte, wanted archsimd.Uint8x32) archsimd.Uint8x32 {
	return archsimd.LoadUint8x32(p).Equal(wanted).ToInt8x32().ToBits()
}

func maskOf(low, high archsimd.Uint8x32) uint64 {
	var zero archsimd.Uint8x32
	return ^(uint64(low.Equal(zero).ToBits()) | uint64(high.Equal(zero).ToBits())<<32)
}

// passToEither goes to the block that holds Either's result, or past the last whole one.
func passToEither(p []byte, one, other byte) (at int) {
	if !archsimd.X86.AVX2() {
		return 0
	}
	first, second := archsimd.BroadcastUint8x32(one), archsimd.BroadcastUint8x32(other)
	for ; at+Block <= len(p); at += Block {
		block := (*[Block]byte)(p[at : at+Block : at+Block])
		if !equal(block[0:], first).Or(equal(block[0:], second)).Or(equal(block[32:], first).Or(equal(block[32:], second))).IsZero() {
			break
		}
	}
	archsimd.ClearAVXUpperBits()
	return at
}

// passToPair goes from at towards After's result, as far as whole blocks take it.
func passToPair(p []byte, at int, before, c byte) int {
	if at < 1 || !archsimd.X86.AVX2() {
		return at
	}
	first, second := archsimd.BroadcastUint8x32(before), archsimd.BroadcastUint8x32(c)
	for ; at+Block <= len(p); at += Block {
		block := (*[1 + Block]byte)(p[at-1 : at+Block : at+Block])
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

// passToQuote goes from at towards Quote's result, as far as whole blocks take it.
func passToQuote(p []byte, at int) int {
	if at < 2 || !archsimd.X86.AVX2() {
		return at
	}
	quote, backslash := archsimd.BroadcastUint8x32('"'), archsimd.BroadcastUint8x32('\\')
	for ; at+Block <= len(p); at += Block {
		block := (*[2 + Block]byte)(p[at-2 : at+Block : at+Block])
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

func markBlocks(marks []Marks, p []byte, first, second, ignored byte) {
	if !archsimd.X86.AVX2() {
		markByWords(marks, p, first, second, ignored)
		return
	}
	one, other, forced := archsimd.BroadcastUint8x32(first), archsimd.BroadcastUint8x32(second), archsimd.BroadcastUint8x32(ignored)
	for i := range marks {
		block := (*[Block]byte)(p[i*Block : (i+1)*Block : (i+1)*Block])
		low, high := archsimd.LoadUint8x32(block[:32]).Or(forced), archsimd.LoadUint8x32(block[32:]).Or(forced)
		marks[i] = Marks{
			uint64(low.Equal(one).ToBits()) | uint64(high.Equal(one).ToBits())<<32,
			uint64(low.Equal(other).ToBits()) | uint64(high.Equal(other).ToBits())<<32,
		}
	}
	archsimd.ClearAVXUpperBits()
}
