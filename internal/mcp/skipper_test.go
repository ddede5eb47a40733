package mcp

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
	var s skipper
	for at := 0; at < len(text); {
		n, ended := s.skip(text[at:min(at+size(), len(text))])
		if at += n; ended {
			return at
		}
	}
	return -1
}

func awkwardValue(random *rand.Rand, depth int) any {
	var text strings.Builder
	for range random.IntN(12) {
		repeats := []int{1, 2, 3, 1 + random.IntN(70), 1 + random.IntN(3*windowBytes)>>random.IntN(8)}[random.IntN(5)]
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
		for _, most := range []int{len(text), 3 * windowBytes, 100, 3} {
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
