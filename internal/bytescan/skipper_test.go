package bytescan

import (
	"bytes"
	"encoding/json"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// skipInPieces returns where the value at the start of text ends, or -1.
func skipInPieces(text []byte, size func() int) int {
	var s Skipper
	for at := 0; at < len(text); {
		n, ended := s.Skip(text[at:min(at+size(), len(text))])
		if at += n; ended {
			return at
		}
	}
	return -1
}

func awkwardValue(random *rand.Rand, depth int) any {
	var text strings.Builder
	for range random.IntN(12) {
		repeats := []int{1, 2, 3, 1 + random.IntN(70), 1 + random.IntN(3*window)>>random.IntN(8)}[random.IntN(5)]
		text.WriteString(strings.Repeat([]string{`"`, `\`, `\"`, "]", "}", "[{", "x", "\n", "€"}[random.IntN(9)], repeats))
	}
	if depth == 0 || random.IntN(4) == 0 {
		return text.String()
	}
	list := []any{1}
	for range random.IntN(4) {
		list = append(list, awkwardValue(random, depth-1))
	}
	if random.IntN(2) == 0 {
		return list
	}
	return map[string]any{text.String(): list}
}

func TestAValueEndsWhereAParserSays(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 3))
	for range 2_000 {
		value, err := json.Marshal(awkwardValue(random, 3))
		require.NoError(t, err)
		text := append(bytes.Clone(value), `,"next":["\\"]}}`...)
		for _, most := range []int{len(text), 3 * window, 100, 3} {
			require.Equal(t, len(value), skipInPieces(text, func() int { return most - random.IntN(most) }), "in pieces of up to %d", most)
		}
	}
}

func TestAnInvalidValueEndsInOnePlaceHoweverItIsSplit(t *testing.T) {
	random := rand.New(rand.NewPCG(4, 4))
	for range 5_000 {
		text := []byte(`[[[`)
		for range random.IntN(400) {
			text = append(text, `"\\\[]]x`[random.IntN(8)])
		}
		whole := skipInPieces(text, func() int { return len(text) })
		require.Equal(t, whole, skipInPieces(text, func() int { return 1 + random.IntN(4) }), "%s", text)
	}
}

func TestBlocksAreFollowedAsALoopOverTheBytesWould(t *testing.T) {
	random := rand.New(rand.NewPCG(5, 5))
	for range 20_000 {
		// A few kinds of byte at a time make long runs, and near misses differ from a match in one bit.
		kinds := []byte("\"\"\\\\[]{}x|\x02\xa2\xdb")
		random.Shuffle(len(kinds), func(i, j int) { kinds[i], kinds[j] = kinds[j], kinds[i] })
		kinds = kinds[:1+random.IntN(len(kinds))]
		blocks := make([]byte, blockSize*random.IntN(5))
		for i := range blocks {
			blocks[i] = kinds[random.IntN(len(kinds))]
		}
		start := place{depth: random.IntN(40), escaped: random.Uint64N(2)}
		if start.depth == 0 || random.IntN(2) == 0 {
			start.quoted = wholeBlock
		}
		wantEnd, want := followByBytes(start, blocks)
		for _, follow := range []func(*place, []byte) int{(*place).follow, (*place).followByWords} {
			if got := start; follow(&got, blocks) != wantEnd || wantEnd == 0 && got != want {
				t.Fatalf("from %v over %q: got to %v, not to %v with an end at %d", start, blocks, got, want, wantEnd)
			}
		}
	}
}

func followByBytes(p place, text []byte) (int, place) {
	for i, c := range text {
		escaped := p.escaped == 1
		p.escaped = 0
		switch {
		case c == '\\' && !escaped:
			p.escaped = 1
		case c == '"' && !escaped:
			p.quoted = ^p.quoted
		case p.inString():
		case c == '[' || c == '{':
			p.depth++
		case c == ']' || c == '}':
			p.depth--
		}
		if p.depth == 0 && !p.inString() {
			return i + 1, p
		}
	}
	return 0, p
}
