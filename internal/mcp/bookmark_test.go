package mcp_test

import (
	"regexp"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/chokepoint-operator/chokepoint/internal/mcp"
)

func TestBookmarkResumesAfterTheLastWholeEvent(t *testing.T) {
	for stream, want := range map[string]string{
		"":                                 "earlier",
		"id: a.1\ndata:\n\n":               "a.1",
		"id:a\n\n: ping\n\nid: b\ndata: {": "a",
	} {
		events := mcp.NewReply(nil, true).(*mcp.EventStream)
		_, err := events.Rewrite(nil, []byte(stream))
		require.NoError(t, err)
		bookmark := events.AppendBookmark(nil, []byte("earlier"), mcp.LegacyVersion)
		require.NotEqual(t, bookmark, events.AppendBookmark(nil, []byte("earlier"), mcp.LegacyVersion))
		id := regexp.MustCompile(`^id: (.*)\ndata: \n\n$`).FindSubmatch(bookmark)[1]
		require.Equal(t, want, string(mcp.ServerEventID(id)))
	}
	require.Equal(t, "a.b.c", string(mcp.ServerEventID([]byte("a.b.c"))))
}
