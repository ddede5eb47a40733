package bytescan

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestEveryMatchAndNothingElseIsMarked(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for range 5_000 {
		first, second, ignored := byte(random.Uint32()), byte(random.Uint32()), []byte{0, 0x20, 0x81}[random.IntN(3)]
		p := make([]byte, random.IntN(4*Block+1))
		want := make([]Marks, (len(p)+Block-1)/Block)
		for i := range p {
			// Bytes that differ from c in one bit are those that arithmetic on words confuses with it.
			c := []byte{first, second}[random.IntN(2)]
			p[i] = []byte{c, c ^ 1<<random.IntN(8), byte(random.Uint32())}[random.IntN(3)]
			if p[i]|ignored == first|ignored {
				want[i/Block].First |= 1 << (i % Block)
			}
			if p[i]|ignored == second|ignored {
				want[i/Block].Second |= 1 << (i % Block)
			}
		}
		used := slices.Repeat([]Marks{{1, 1}}, 4)
		require.Equal(t, want, Mark(used, p, first, second, ignored), "%#x and %#x in %x", first, second, p)

		byWords := make([]Marks, len(p)/Block)
		markByWords(byWords, p, first|ignored, second|ignored, ignored)
		require.Equal(t, want[:len(byWords)], byWords, "%#x and %#x in %x", first, second, p)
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
		quote, pair, either := len(p), len(p), len(p)
		for from := len(p); from >= 0; from-- {
			if from < len(p) && p[from] == '"' && (from < 2 || p[from-1] != '\\' || p[from-2] == '\\') {
				quote = from
			}
			if from < len(p) && p[from] == ':' && (from == 0 || p[from-1] == 'a') {
				pair = from
			}
			if from < len(p) && (p[from] == '\r' || p[from] == '\n') {
				either = from
			}
			want := [3]int{quote, pair, either}
			if got := [3]int{Quote(p, from), After(p, from, 'a', ':'), from + Either(p[from:], '\n', '\r')}; got != want {
				require.Equal(t, want, got, "from %d in %q", from, p)
			}
		}
	}
}
