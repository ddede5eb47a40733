package wire

import (
	"sync"

	"golang.org/x/sync/semaphore"
)

// A reply is read a piece at a time. Large pieces take few system calls, but a caller who is slow to
// read keeps one, so they are few. Other replies make do with small ones.
const (
	smallPiece     = 64 << 10
	largePiece     = 512 << 10
	maxLargePieces = 32
)

var (
	smallPieces      = sync.Pool{New: func() any { return new([smallPiece]byte) }}
	largePieces      = sync.Pool{New: func() any { return new([largePiece]byte) }}
	largePiecesInUse = semaphore.NewWeighted(maxLargePieces)
)

// takePiece lends room for a body of a length, which is negative if unknown.
func takePiece(length int) []byte {
	if (length < 0 || length > smallPiece) && largePiecesInUse.TryAcquire(1) {
		return largePieces.Get().(*[largePiece]byte)[:]
	}
	return smallPieces.Get().(*[smallPiece]byte)[:]
}

// returnPiece does nothing for nil.
func returnPiece(piece []byte) {
	switch len(piece) {
	case smallPiece:
		smallPieces.Put((*[smallPiece]byte)(piece))
	case largePiece:
		largePieces.Put((*[largePiece]byte)(piece))
		largePiecesInUse.Release(1)
	}
}
