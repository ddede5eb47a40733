// Package buffer lends byte slices, so that relaying a request makes little garbage.
package buffer

import (
	"slices"
	"sync"
)

// classes are the capacities up to which each pool keeps buffers. A slow caller holds a buffer for
// long, so one that needs little must not be lent what a large message left. Larger ones are dropped.
var classes = [...]int{32 << 10, 192 << 10, 1 << 20}

var pools [len(classes)]sync.Pool

// Buffer is a growable slice on loan.
type Buffer struct{ B []byte }

// Get lends an empty buffer.
func Get() *Buffer { return take(0) }

func take(class int) *Buffer {
	if b, ok := pools[class].Get().(*Buffer); ok {
		return b
	}
	return new(Buffer)
}

func classOf(capacity int) int {
	class, _ := slices.BinarySearch(classes[:], capacity)
	return class
}

// Grow makes room for n more bytes. If the contents move, the old slice may be lent to someone else.
func (b *Buffer) Grow(n int) {
	need := len(b.B) + n
	if need <= cap(b.B) {
		return
	}
	switch class := classOf(need); class {
	case len(classes):
		b.B = slices.Grow(b.B, n)
	case classOf(cap(b.B)):
		b.B = append(allocate(need), b.B...)
	default:
		other := take(class)
		if cap(other.B) < need {
			other.B = allocate(need)
		}
		b.B, other.B = append(other.B, b.B...), b.B
		other.Release()
	}
}

// allocate leaves room to grow, but not past the class: the slice would go back to another pool,
// and every message of this size would allocate anew.
func allocate(need int) []byte { return make([]byte, 0, min(2*need, classes[classOf(need)])) }

// Append adds parts, which must not lie in the buffer.
func (b *Buffer) Append(parts ...[]byte) {
	for _, p := range parts {
		b.Grow(len(p))
		b.B = append(b.B, p...)
	}
}

// Release takes the buffer back. It does nothing for nil.
func (b *Buffer) Release() {
	if b == nil {
		return
	}
	if class := classOf(cap(b.B)); class < len(pools) {
		b.B = b.B[:0]
		pools[class].Put(b)
	}
}
