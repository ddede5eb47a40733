package wire

import (
	"io"
	"net"
	"os"
	"sync"
	"unsafe"

	"golang.org/x/sys/unix"
)

// maxJoined is how many parts a socket sends at once.
const maxJoined = 4

// directConn reads and writes without telling the scheduler, as its socket never blocks. Each call
// that the scheduler is told of after a pause wakes its monitor thread, which at a light load is
// much of a request's cost. The price is that nothing is preempted until the monitor does wake: at
// another system call, a collection, or an older timer. Waiting is still package net's.
type directConn struct {
	*net.TCPConn
	reading, writing direction
}

func direct(conn net.Conn) net.Conn {
	tcp, ok := conn.(*net.TCPConn)
	if !ok {
		return conn
	}
	raw, _ := tcp.SyscallConn() // It fails only for nil.
	c := &directConn{
		TCPConn: tcp,
		reading: direction{op: "read", trap: unix.SYS_RECVFROM, await: raw.Read},
		writing: direction{op: "write", trap: unix.SYS_SENDTO, await: raw.Write},
	}
	c.reading.try, c.writing.try = c.reading.call, c.writing.call
	return c
}

func (c *directConn) Read(p []byte) (int, error) {
	if len(p) == 0 {
		return 0, nil
	}
	c.reading.Lock()
	defer c.reading.Unlock()
	n, err := c.reading.transfer(p)
	if n == 0 && err == nil {
		return 0, io.EOF
	}
	return n, err
}

func (c *directConn) Write(p []byte) (int, error) { return c.writeJoined(p) }

func (c *directConn) writeJoined(parts ...[]byte) (written int, err error) {
	c.writing.Lock()
	defer c.writing.Unlock()
	for n := 0; len(parts) > 0 && err == nil; written += n {
		n, err = c.writing.transfer(parts...)
		left := n
		for ; len(parts) > 0 && left >= len(parts[0]); parts = parts[1:] {
			left -= len(parts[0])
		}
		if left > 0 {
			parts[0] = parts[0][left:]
		}
	}
	return written, err
}

// direction holds what one system call needs, so that making it allocates nothing.
type direction struct {
	sync.Mutex
	op string
	// trap moves one part, and costs less than sendmsg, which takes several.
	trap  uintptr
	await func(try func(fd uintptr) bool) error
	try   func(fd uintptr) bool

	parts   [maxJoined]unix.Iovec
	message unix.Msghdr
	n       uintptr
	errno   unix.Errno
}

// transfer moves what the socket will take or give, once it is ready.
func (d *direction) transfer(parts ...[]byte) (int, error) {
	for i, part := range parts {
		d.parts[i].Base = unsafe.SliceData(part) //nolint:gosec // The kernel keeps to Len.
		d.parts[i].SetLen(len(part))
	}
	d.message.Iov = &d.parts[0]
	d.message.SetIovlen(len(parts))
	err := d.await(d.try)
	clear(d.parts[:]) // An idle connection must not keep its last buffers alive.
	switch {
	case err != nil:
		return 0, err
	case d.errno != 0:
		return 0, &net.OpError{Op: d.op, Net: "tcp", Err: os.NewSyscallError(d.op, d.errno)}
	}
	return int(d.n), nil //nolint:gosec // It is at most the parts' length.
}

func (d *direction) call(fd uintptr) (done bool) {
	for d.errno = unix.EINTR; d.errno == unix.EINTR; {
		if only := &d.parts[0]; d.message.Iovlen == 1 {
			d.n, _, d.errno = unix.RawSyscall6(d.trap, fd, uintptr(unsafe.Pointer(only.Base)), uintptr(only.Len), 0, 0, 0) //nolint:gosec // As package syscall does.
		} else {
			d.n, _, d.errno = unix.RawSyscall(unix.SYS_SENDMSG, fd, uintptr(unsafe.Pointer(&d.message)), 0) //nolint:gosec // Likewise.
		}
	}
	return d.errno != unix.EAGAIN
}

// peekByte does not tell the scheduler either.
func peekByte(fd uintptr) (int, error) {
	var one byte
	n, _, errno := unix.RawSyscall6(unix.SYS_RECVFROM, fd, uintptr(unsafe.Pointer(&one)), 1, unix.MSG_PEEK, 0, 0) //nolint:gosec // As package syscall does.
	if errno != 0 {
		return 0, errno
	}
	return int(n), nil //nolint:gosec // It is at most 1.
}
