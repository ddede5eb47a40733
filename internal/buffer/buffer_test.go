package buffer_test

import (
	"bytes"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/chokepoint-operator/chokepoint/internal/buffer"
	"github.com/chokepoint-operator/chokepoint/test/heap"
)

func TestBuffersOnLoanKeepTheirBytesAndAreNearTheirSize(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var loans [8]struct {
		*buffer.Buffer
		want []byte
	}
	for step := range 3000 {
		loan := &loans[random.IntN(len(loans))]
		if loan.Buffer == nil || random.IntN(3) == 0 {
			loan.Release()
			loan.Buffer, loan.want = buffer.Get(), nil
		}
		more := bytes.Repeat([]byte{byte(step)}, random.IntN(1<<random.IntN(21)))
		loan.Append(more)
		loan.want = append(loan.want, more...)
		require.True(t, bytes.Equal(loan.want, loan.B), "step %d", step)
		require.LessOrEqual(t, cap(loan.B), max(32<<10, 6*len(loan.B)), "step %d", step)
	}
}

// It cannot pass under the race detector, where a pool drops what it is given at random.
func TestMessagesOfAnySizeUpToAMiBSoonMakeNoGarbage(t *testing.T) {
	for _, step := range []int{700, 16 << 10} {
		part := make([]byte, step)
		for size := 1 << 10; size < 1<<20-step; size += size / 8 {
			heap.Live() // It empties the pools.
			require.Zero(t, testing.AllocsPerRun(20, func() {
				b := buffer.Get()
				for len(b.B) < size {
					b.Append(part)
				}
				b.Release()
			}), "%d bytes in steps of %d", size, step)
		}
	}
}
