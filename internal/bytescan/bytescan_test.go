package bytescan

import (
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestEveryMatchAndNothingElseIsMarked(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for range 5_000 {
		ignored := []byte{0, 0x20, 0x81}[random.IntN(3)]
		c, block, want := byte(random.Uint32())|ignored, new([blockSize]byte), uint64(0)
		for i := range block {
			// Bytes that differ from c in one bit are those that arithmetic on words confuses with it.
			if block[i] = []byte{c, c ^ 1<<random.IntN(8), byte(random.Uint32())}[random.IntN(3)]; block[i]|ignored == c {
				want |= 1 << i
			}
		}
		require.Equal(t, want, maskByWords(block, c, ignored), "%#x in %x", c, block)
	}
}

func TestASearchStopsWhereALoopOverTheBytesWould(t *testing.T) {
	random := rand.New(rand.NewPCG(2, 2))
	for range 2_000 {
		var p []byte
		for range random.IntN(150) {
			parts := []string{`\"`, "x", `\n`, "x:", "a ", "\xdc", `"`, `\`, "a:", ":", "\r", "\n"}
			p = append(p, parts[random.IntN(len(parts)-6*min(1, random.IntN(20)))]...) // The last six end a search.
		}
		closing, pair, either := len(p), len(p), len(p)
		for from := len(p); from >= 0; from-- {
			if from < len(p) && p[from] == '"' && (from < 2 || p[from-1] != '\\' || p[from-2] == '\\') {
				closing = from
			}
			if from < len(p) && p[from] == ':' && (from == 0 || p[from-1] == 'a') {
				pair = from
			}
			if from < len(p) && (p[from] == '\r' || p[from] == '\n') {
				either = from
			}
			want := [3]int{closing, pair, either}
			if got := [3]int{quote(p, from), After(p, from, 'a', ':'), from + Either(p[from:], '\n', '\r')}; got != want {
				require.Equal(t, want, got, "from %d in %q", from, p)
			}
		}
	}
}

func TestALineEndIsFoundHoweverFarOffItIs(t *testing.T) {
	for length := range 2_000 {
		line := strings.Repeat("x", length)
		for _, end := range []string{"", "\r", "\n", "\rx\n", "\nx\r"} {
			require.Equal(t, length, Either([]byte(line+end), '\n', '\r'))
		}
	}
}
