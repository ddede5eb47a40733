package wire

import (
	"bufio"
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/valyala/fasthttp"
)

var longPart = strings.Repeat("a", longRead)

// brokenReply fails in the second of two reads that are gathered.
func brokenReply(ctx context.Context, t *testing.T) *Response {
	reply := fmt.Sprintf("HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n%x\r\n%s\r\n?\r\n0\r\n\r\n", len(longPart), longPart)
	r := &Response{ctx: ctx, reader: bufio.NewReader(strings.NewReader(reply)), http: &fasthttp.Response{}}
	require.NoError(t, r.readHead())
	t.Cleanup(r.releasePiece)
	return r
}

func TestOnlyTheEventsOfALiveCallOutlastAFailedRead(t *testing.T) {
	events := brokenReply(t.Context(), t)
	piece, err := events.next(arrivedOnly)
	require.NoError(t, err)
	require.Equal(t, longPart, string(piece))
	_, err = events.next(arrivedOnly)
	require.ErrorIs(t, err, ErrNotHTTP)

	piece, err = brokenReply(t.Context(), t).next(wholePiece)
	require.ErrorIs(t, err, ErrNotHTTP)
	require.Empty(t, piece)

	ended, cancel := context.WithCancelCause(t.Context())
	cancel(ErrDrained)
	piece, err = brokenReply(ended, t).next(arrivedOnly)
	require.ErrorIs(t, err, ErrDrained)
	require.Empty(t, piece)
}
