package wire

import (
	"bufio"
	"context"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/valyala/fasthttp"
)

// brokenReply has a chunk that is not followed by its line end, and then would go on to a proper end.
func brokenReply(ctx context.Context, t *testing.T) *Response {
	const reply = "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n4\r\npart?0\r\n\r\n"
	r := &Response{ctx: ctx, reader: bufio.NewReader(strings.NewReader(reply)), http: &fasthttp.Response{}}
	require.NoError(t, r.readHead())
	t.Cleanup(r.releasePiece)
	return r
}

func TestOnlyTheEventsOfALiveCallOutlastAFailedRead(t *testing.T) {
	events := brokenReply(t.Context(), t)
	piece, err := events.next(arrivedOnly)
	require.NoError(t, err)
	require.Equal(t, "part", string(piece))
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
