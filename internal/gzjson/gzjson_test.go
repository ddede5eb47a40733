package gzjson_test

import (
	"bytes"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/chokepoint-operator/chokepoint/internal/gzjson"
	"github.com/chokepoint-operator/chokepoint/test/heap"
)

func expand(packed []byte) (document []byte, err error) {
	err = gzjson.Expand(packed, func(from io.Reader) (err error) {
		document, err = io.ReadAll(from)
		return err
	})
	return document, err
}

// Otherwise an operator that restarts would rewrite every policy.
func TestPackingDependsOnNeitherThePartsNorEarlierDocuments(t *testing.T) {
	random := rand.New(rand.NewPCG(7, 8))
	for round := range 40 {
		document := []byte("{}")
		for range random.IntN(1 << random.IntN(15)) {
			document = fmt.Appendf(document, `{"name":"person-%d"}`, random.IntN(1<<random.IntN(40)))
		}
		afterOthers := gzjson.Compress(slices.Collect(slices.Chunk(document, 1+random.IntN(5000)))...)
		heap.Live() // It empties the pool of writers.
		require.True(t, bytes.Equal(gzjson.Compress(document), afterOthers), "round %d", round)
		expanded, err := expand(afterOthers)
		require.NoError(t, err)
		require.True(t, bytes.Equal(document, expanded), "round %d", round)
	}
}

func TestADocumentPastTheLimitIsRefused(t *testing.T) {
	largest := make([]byte, gzjson.MaxExpanded)
	_, err := expand(gzjson.Compress(largest))
	require.NoError(t, err)
	_, err = expand(gzjson.Compress(largest, []byte(" ")))
	require.ErrorContains(t, err, "larger than 32 MiB")
}
