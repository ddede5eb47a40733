package wire

import (
	"errors"
	"io"
	"net"
	"os"
	"sync/atomic"
	"time"
)

const (
	lingerTimeout = 2 * time.Second
	// corkedWriteSize is the size of fasthttp's write buffer.
	corkedWriteSize = 4 << 10
)

// listener hands out callerConns.
type listener struct{ net.Listener }

func (l listener) Accept() (net.Conn, error) {
	accepted, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	return &callerConn{Conn: accepted}, nil
}

// callerConn is a caller's connection.
type callerConn struct {
	net.Conn
	// early holds a byte of the next request, if watch read one.
	early []byte
	// stillSending is true if the caller may be in the middle of a request that we will not read.
	stillSending atomic.Bool
	// While corked, small writes wait in unsent, and go out with the next other one.
	corked bool
	unsent []byte
}

func (c *callerConn) Read(p []byte) (int, error) {
	if len(c.early) > 0 {
		n := copy(p, c.early)
		c.early = c.early[n:]
		return n, nil
	}
	return c.Conn.Read(p)
}

// Write bounds how slowly a caller may read, and not how long a reply may last.
func (c *callerConn) Write(p []byte) (int, error) {
	if c.corked && len(p) <= corkedWriteSize {
		c.unsent = append(c.unsent, p...)
		return len(p), nil
	}
	written := 0
	for written < len(p) || len(c.unsent) > 0 {
		step := p[written:min(written+writeStep, len(p))]
		err := c.SetWriteDeadline(time.Now().Add(writeTimeout))
		if err == nil && len(c.unsent) > 0 {
			_, err = (&net.Buffers{c.unsent, step}).WriteTo(c.Conn)
			c.unsent = c.unsent[:0]
		} else if err == nil {
			_, err = c.Conn.Write(step)
		}
		if err != nil {
			return written, err
		}
		written += len(step)
	}
	return written, nil
}

// Close lets a caller who is still sending read our answer first: closing on unread data resets
// the connection, and the answer with it.
func (c *callerConn) Close() error {
	if half, ok := c.Conn.(interface{ CloseWrite() error }); ok && c.stillSending.Swap(false) && half.CloseWrite() == nil {
		_ = c.SetReadDeadline(time.Now().Add(lingerTimeout))
		_, _ = io.Copy(io.Discard, c.Conn)
	}
	return c.Conn.Close()
}

// watch calls gone if the caller disconnects before stop is called. Nothing else may read meanwhile.
func (c *callerConn) watch(gone func()) (stop func()) {
	done := make(chan struct{})
	_ = c.SetReadDeadline(time.Time{})
	go func() {
		defer close(done)
		var one [1]byte
		n, err := c.Conn.Read(one[:])
		c.early = append(c.early, one[:n]...)
		if err != nil && !errors.Is(err, os.ErrDeadlineExceeded) {
			gone()
		}
	}()
	return func() {
		_ = c.SetReadDeadline(time.Unix(1, 0))
		<-done
		_ = c.SetReadDeadline(time.Now().Add(readTimeout))
	}
}
