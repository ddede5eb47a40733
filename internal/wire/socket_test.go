package wire

import (
	"bytes"
	"net"
	"os"
	"testing"

	"github.com/stretchr/testify/require"
)

type recordingConn struct {
	net.Conn
	bytes.Buffer
	fail       error
	halfClosed bool
}

func (c *recordingConn) Read(p []byte) (int, error) { return c.Buffer.Read(p) }

func (c *recordingConn) Write(p []byte) (int, error) {
	if c.fail != nil {
		return 0, c.fail
	}
	return c.Buffer.Write(p)
}

func (c *recordingConn) CloseWrite() error {
	c.halfClosed = true
	return nil
}

func TestNothingFollowsAWriteThatFailed(t *testing.T) {
	conn := &recordingConn{fail: os.ErrDeadlineExceeded}
	s := &socket{Conn: conn}
	s.cork()
	_, err := s.Write([]byte("lost"))
	require.NoError(t, err)
	require.ErrorIs(t, s.uncork(false), os.ErrDeadlineExceeded)

	conn.fail = nil
	_, err = s.Write([]byte("later"))
	require.ErrorIs(t, err, os.ErrDeadlineExceeded)
	s.cork()
	_, err = s.Write([]byte("later"))
	require.ErrorIs(t, err, os.ErrDeadlineExceeded)
	require.ErrorIs(t, s.uncork(true), os.ErrDeadlineExceeded)
	require.Empty(t, conn.String())
}

func TestOnlyCopiesAreHeldAfterUncorking(t *testing.T) {
	for size, held := range map[int]bool{copiedSize: true, copiedSize + 1: false} {
		conn, write := &recordingConn{}, bytes.Repeat([]byte("a"), size)
		s, want := &socket{Conn: conn}, string(write)+"end"
		s.cork()
		_, err := s.Write(write)
		require.NoError(t, err)
		require.NoError(t, s.uncork(true))
		require.Equal(t, held, conn.Len() == 0)
		clear(write)
		_, err = s.Write([]byte("end"))
		require.NoError(t, err)
		require.True(t, want == conn.String(), "size %d", size)
	}
}

func TestASocketCanBeHalfClosed(t *testing.T) {
	conn := &recordingConn{}
	require.NoError(t, closeWrite(&socket{Conn: conn}))
	require.True(t, conn.halfClosed)
}
