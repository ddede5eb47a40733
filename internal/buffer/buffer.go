// Package buffer lends byte slices, so that relaying a request makes little garbage.
package buffer

import "sync"

// maxKept keeps one large message from pinning its memory.
const maxKept = 1 << 20

// Buffer is a growable slice on loan.
type Buffer struct{ B []byte }

var pool = sync.Pool{New: func() any { return new(Buffer) }}

// Get lends an empty buffer.
func Get() *Buffer { return pool.Get().(*Buffer) }

// Release takes the buffer back. It does nothing for nil.
func (b *Buffer) Release() {
	if b != nil && cap(b.B) <= maxKept {
		b.B = b.B[:0]
		pool.Put(b)
	}
}
