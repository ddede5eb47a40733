package wire

import (
	"bytes"
	"io"
	"math/rand/v2"
	"net"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/net/nettest"
)

func directPair() (near, far net.Conn, stop func(), err error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, nil, nil, err
	}
	defer listener.Close()
	if near, err = net.Dial("tcp", listener.Addr().String()); err == nil {
		far, err = listener.Accept()
	}
	return direct(near), direct(far), func() { _, _ = near.Close(), far.Close() }, err
}

func TestADirectConnIsAConn(t *testing.T) { nettest.TestConn(t, directPair) }

func TestJoinedWritesArriveWholeThroughASmallBuffer(t *testing.T) {
	near, far, stop, err := directPair()
	require.NoError(t, err)
	defer stop()
	require.NoError(t, near.(*directConn).SetWriteBuffer(64<<10))
	arrived := make(chan []byte)
	go func() {
		all, _ := io.ReadAll(far)
		arrived <- all
	}()
	var sent []byte
	source := rand.NewChaCha8([32]byte{})
	random := rand.New(source)
	for range 100 {
		parts, before := make([][]byte, random.IntN(maxJoined+1)), len(sent)
		for i := range parts {
			parts[i] = make([]byte, random.IntN(1+[]int{0, 10, 300 << 10}[random.IntN(3)]))
			_, _ = source.Read(parts[i])
			sent = append(sent, parts[i]...)
		}
		n, err := writeJoined(near, parts...)
		require.NoError(t, err)
		require.Equal(t, len(sent)-before, n)
	}
	require.NoError(t, closeWrite(near))
	require.True(t, bytes.Equal(sent, <-arrived))
}

func TestAResetIsANetworkError(t *testing.T) {
	near, far, stop, err := directPair()
	require.NoError(t, err)
	defer stop()
	require.NoError(t, far.(*directConn).SetLinger(0))
	require.NoError(t, far.Close())
	_, err = near.Read(make([]byte, 1))
	require.ErrorIs(t, err, syscall.ECONNRESET)
	require.ErrorAs(t, err, new(*net.OpError))
	_, err = near.Write([]byte("a"))
	require.ErrorIs(t, err, syscall.EPIPE)
}
