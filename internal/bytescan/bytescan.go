// Package bytescan searches long texts where bytes.IndexByte would stop too often: for the end of a
// line, a pair of bytes, or the end of a JSON value. Built with GOEXPERIMENT=simd, it reads 64 bytes
// at a time on amd64.
package bytescan

import "bytes"

// blockSize is how many bytes are read at a time, and how many one mask stands for.
const blockSize = 64

// indexFrom returns the index of the first c from an index on, or len(p).
func indexFrom(p []byte, from int, c byte) int {
	if i := bytes.IndexByte(p[from:], c); i >= 0 {
		return from + i
	}
	return len(p)
}

// Either returns the index of the first byte that is one or other, or len(p).
func Either(p []byte, one, other byte) int {
	const stride = 8 * blockSize // Searching for one of them must not read far past the other.
	for at := passToEither(p, one, other); at < len(p); at += stride {
		part := p[:min(at+stride, len(p))]
		if found := indexFrom(part[:indexFrom(part, at, one)], at, other); found < len(part) {
			return found
		}
	}
	return len(p)
}

// After returns the index of the next c that follows the byte before, or len(p). A c at the start of
// p counts, as it may.
func After(p []byte, from int, before, c byte) int {
	for at := from; ; at++ {
		if at = indexFrom(p, passToPair(p, at, before, c), c); at == len(p) || at == 0 || p[at-1] == before {
			return at
		}
	}
}
