package cache_test

import (
	"reflect"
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

func TestATextThatFitsIsInTheRoom(t *testing.T) {
	room := new(cache.Room)
	offset := reflect.ValueOf(room.Keep(strings.Repeat("a", cache.RoomBytes))).Pointer() - reflect.ValueOf(room).Pointer()
	require.Less(t, offset, reflect.TypeFor[cache.Room]().Size())
}
