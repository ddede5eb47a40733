package wire

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/valyala/fasthttp"
)

var longPart = strings.Repeat("a", longRead)

// brokenReply fails in the second of two reads that are gathered.
func brokenReply(ctx context.Context, t *testing.T) *Response {
	reply := fmt.Sprintf("HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n%x\r\n%s\r\n?\r\n0\r\n\r\n", len(longPart), longPart)
	return responseOf(ctx, t, strings.NewReader(reply))
}

func responseOf(ctx context.Context, t *testing.T, reply io.Reader) *Response {
	r := &Response{ctx: ctx, reader: bufio.NewReader(reply), http: &fasthttp.Response{}}
	require.NoError(t, r.readHead())
	t.Cleanup(r.releasePiece)
	return r
}

// resetOnce is how a socket reads after a reset.
type resetOnce struct{ reported bool }

func (r *resetOnce) Read([]byte) (int, error) {
	if r.reported {
		return 0, io.EOF
	}
	r.reported = true
	return 0, &net.OpError{Op: "read", Err: syscall.ECONNRESET}
}

func TestAResetIsNotTheEndOfAReplyThatHasNoLength(t *testing.T) {
	const head = "HTTP/1.1 200 OK\r\nConnection: close\r\n\r\n"
	for want, end := range map[error]io.Reader{ErrClosed: &resetOnce{}, io.EOF: strings.NewReader("")} {
		r := responseOf(t.Context(), t, io.MultiReader(strings.NewReader(head+"data"), end))
		piece, err := r.Next()
		require.NoError(t, err)
		require.Equal(t, "data", string(piece))
		_, err = r.Next()
		require.ErrorIs(t, err, want)
	}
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
