//go:build unix && !linux

package wire

import "syscall"

func peekByte(fd uintptr) (int, error) {
	n, _, err := syscall.Recvfrom(int(fd), make([]byte, 1), syscall.MSG_PEEK)
	return n, err
}
