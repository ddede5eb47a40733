//go:build unix

package wire

import (
	"errors"
	"net"
	"syscall"
)

// peek says whether bytes wait in a connection's socket, or it is open and quiet. A socket that was
// closed at either end, with nothing left to read, is neither.
func peek(conn net.Conn) (arrived, quiet bool) {
	socket, ok := netConn(conn).(syscall.Conn)
	if !ok {
		return false, false
	}
	raw, err := socket.SyscallConn()
	if err != nil {
		return false, false
	}
	_ = raw.Control(func(fd uintptr) { // It fails once the socket is closed.
		n, err := peekByte(fd)
		arrived, quiet = n == 1, errors.Is(err, syscall.EAGAIN)
	})
	return arrived, quiet
}
