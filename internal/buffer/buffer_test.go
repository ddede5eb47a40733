package buffer_test

import (
	"bytes"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/chokepoint-operator/chokepoint/internal/buffer"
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
