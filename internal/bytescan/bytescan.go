// Package bytescan searches long texts for bytes that are frequent in them, where bytes.IndexByte
// would stop at each one. Built with GOEXPERIMENT=simd, it reads 64 bytes at a time on amd64.
package bytescan

import "bytes"

// Block is how many bytes are read at a time, and how many one mask stands for.
const Block = 64

// Byte returns the index of the first c from an index on, or len(p).
func Byte(p []byte, from int, c byte) int {
	if i := bytes.IndexByte(p[from:], c); i >= 0 {
		return from + i
	}
	return len(p)
}

// Either returns the index of the first byte that is one or other, or len(p).
func Either(p []byte, one, other byte) int {
	const stride = 8 * Block // Searching for one of them must not read far past the other.
	for at := passToEither(p, one, other); at < len(p); at += stride {
		part := p[:min(at+stride, len(p))]
		if found := Byte(part[:Byte(part, at, one)], at, other); found < len(part) {
			return found
		}
	}
	return len(p)
}

// After is Byte for a c that follows the byte before. A c at the start of p counts, as it may.
func After(p []byte, from int, before, c byte) int {
	for at := from; ; at++ {
		if at = Byte(p, passToPair(p, at, before, c), c); at == len(p) || at == 0 || p[at-1] == before {
			return at
		}
	}
}
