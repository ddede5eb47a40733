package wire

import (
	"bufio"
	"io"
)

// replyBody is a reply's body without its framing. Once a read has failed, each later one fails alike.
type replyBody interface {
	io.Reader
	// waiting reports whether no data has arrived.
	waiting() bool
	// await returns once there is data to read, or never will be.
	await()
}

// unframed reads a reply that has a length, or ends with its connection.
type unframed struct {
	from *bufio.Reader
	// stream reads from there, up to the reply's end.
	stream io.Reader
	// err is kept since a socket reports a reset once, and then an ordinary end.
	err error
}

func (u *unframed) Read(p []byte) (n int, err error) {
	if u.err == nil {
		n, u.err = u.stream.Read(p)
	}
	return n, u.err
}

func (u *unframed) waiting() bool { return u.from.Buffered() == 0 }

func (u *unframed) await() {
	if u.err != nil {
		return
	}
	// Whether the reply may end here is for stream to say.
	if _, err := u.from.Peek(1); err != io.EOF { //nolint:errorlint // Readers return it bare.
		u.err = err
	}
}
