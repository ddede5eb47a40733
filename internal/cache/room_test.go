package cache_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/chokepoint-operator/chokepoint/internal/cache"
)

func TestARoomNeverChangesAText(t *testing.T) {
	for _, size := range []int{0, 1, cache.RoomBytes, cache.RoomBytes + 1} {
		var room cache.Room
		first, second := room.Keep(strings.Repeat("a", size)), room.Keep("bb")
		require.Equal(t, "cc", room.Keep("cc"))
		require.Equal(t, strings.Repeat("a", size), first)
		require.Equal(t, "bb", second)
	}
}
