package mcp_test

import (
	"regexp"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/chokepoint-operator/chokepoint/internal/buffer"
	"github.com/chokepoint-operator/chokepoint/internal/mcp"
)

func TestBookmarkResumesAfterTheLastWholeEvent(t *testing.T) {
	for stream, want := range map[string]string{
		"":                                 "earlier",
		"id: a.1\ndata:\n\n":               "a.1",
		"id:a\n\n: ping\n\nid: b\ndata: {": "a",
	} {
		events := mcp.NewReply(nil, true).(*mcp.EventStream)
		require.NoError(t, rewrite(events, new(buffer.Buffer), []byte(stream)))
		bookmark := events.AppendBookmark(nil, []byte("earlier"), 4711, mcp.LegacyVersion)
		require.NotEqual(t, bookmark, events.AppendBookmark(nil, []byte("earlier"), 4711, mcp.LegacyVersion))
		id := regexp.MustCompile(`^id: (.*)\ndata: \n\n$`).FindSubmatch(bookmark)[1]
		serverID, tools, isBookmark := mcp.ReadBookmark(id)
		require.Equal(t, []any{want, uint64(4711), true}, []any{string(serverID), tools, isBookmark})
	}
	serverID, _, isBookmark := mcp.ReadBookmark([]byte("a.b.c"))
	require.Equal(t, []any{"a.b.c", false}, []any{string(serverID), isBookmark})
}
