package wire

import (
	"crypto/tls"
	"errors"
	"io"
	"net"
	"os"
	"sync/atomic"
	"time"
)

const lingerTimeout = 2 * time.Second

// listener hands out callerConns.
type listener struct {
	net.Listener
	// tls is nil for plain HTTP.
	tls *tls.Config
}

func (l listener) Accept() (net.Conn, error) {
	accepted, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	conn := &callerConn{socket: socket{Conn: direct(accepted)}}
	if conn.Conn = &conn.socket; l.tls != nil {
		conn.Conn = tls.Server(&conn.socket, l.tls)
	}
	return conn, nil
}

// callerConn is a caller's connection.
type callerConn struct {
	net.Conn
	socket socket
	// early holds a byte of the next request, if watch read one.
	early []byte
	// stillSending is true if the caller may be in the middle of a request that we will not read.
	stillSending atomic.Bool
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
	written := 0
	for written < len(p) {
		step := p[written:min(written+writeStep, len(p))]
		err := c.SetWriteDeadline(time.Now().Add(writeTimeout))
		if err == nil {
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
	if c.stillSending.Swap(false) && closeWrite(c.Conn) == nil {
		_ = c.SetReadDeadline(time.Now().Add(lingerTimeout))
		_, _ = io.Copy(io.Discard, c.Conn)
	}
	return c.Conn.Close()
}

func closeWrite(conn net.Conn) error {
	if half, ok := conn.(interface{ CloseWrite() error }); ok {
		return half.CloseWrite()
	}
	return errors.ErrUnsupported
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
