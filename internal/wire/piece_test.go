package wire

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestALargePieceIsLentAgainOnceReturned(t *testing.T) {
	for range 2 * maxLargePieces {
		require.Eventually(t, func() bool { // Replies of other tests may be ending.
			piece := takePiece(chunked)
			defer returnPiece(piece)
			return len(piece) == largePiece
		}, 30*time.Second, time.Millisecond)
	}
}
