//go:build unix

package wire

import (
	"errors"
	"net"
	"syscall"
)

// isQuiet reports whether an idle connection is still open, with nothing unasked-for to read.
func isQuiet(conn net.Conn) bool {
	socket, ok := conn.(syscall.Conn)
	if !ok {
		return false
	}
	raw, err := socket.SyscallConn()
	if err != nil {
		return false
	}
	var readErr error
	err = raw.Control(func(fd uintptr) {
		var one [1]byte
		_, readErr = syscall.Read(int(fd), one[:]) //nolint:gosec // A descriptor fits.
	})
	return err == nil && errors.Is(readErr, syscall.EAGAIN)
}
