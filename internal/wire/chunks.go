package wire

import (
	"bufio"
	"bytes"
	"io"
	"strconv"

	"github.com/valyala/fasthttp"
)

// A chunk's first line may have freeFraming bytes, and two for each byte of data. What lines have
// beyond that may add up to maxSurplusFraming, so that a reply cannot be nearly all framing.
const (
	freeFraming       = 16
	maxSurplusFraming = 16 << 10
)

var crlf = []byte("\r\n")

// chunks reads a chunked reply. No Read waits once it has data to return. Those of fasthttp and
// net/http do, and so hold an event back: Jetty, for one, ends a chunk only as it begins the next.
type chunks struct {
	from   *bufio.Reader
	header *fasthttp.ResponseHeader
	// left is the data that the current chunk still has, and unended is true until its closing line end.
	left    int64
	unended bool
	surplus int64
	// err is io.EOF after the last chunk.
	err error
}

// Read returns nothing, and no error, if only framing had arrived.
func (c *chunks) Read(p []byte) (n int, err error) {
	for c.left == 0 && c.err == nil {
		if c.err = c.readFraming(); c.err == nil && c.from.Buffered() == 0 {
			return 0, nil
		}
	}
	if c.err == nil {
		n, err = c.from.Read(p[:min(int64(len(p)), c.left)])
		c.left, c.err = c.left-int64(n), unexpected(err)
	}
	return n, c.err
}

// readFraming reads one line, which either ends a chunk or begins one.
func (c *chunks) readFraming() error {
	line, err := c.from.ReadSlice('\n')
	if err != nil {
		return unexpected(err)
	}
	line, whole := bytes.CutSuffix(line, crlf)
	if !whole || bytes.IndexByte(line, '\r') >= 0 || c.unended && len(line) > 0 {
		return ErrNotHTTP
	}
	if c.unended = !c.unended; !c.unended {
		return nil
	}
	size, err := sizeOn(line)
	if err != nil {
		return ErrNotHTTP
	}
	c.left = int64(size)                                     //nolint:gosec // It has 63 bits.
	earned := freeFraming + 2*min(c.left, maxSurplusFraming) // More could not count, and might overflow.
	if c.surplus = max(0, c.surplus+int64(len(line))-earned); c.surplus > maxSurplusFraming {
		return ErrNotHTTP
	}
	if c.left > 0 {
		return nil
	}
	if err := c.header.ReadTrailer(c.from); err != nil {
		return unexpected(err)
	}
	return io.EOF
}

func sizeOn(line []byte) (uint64, error) {
	digits, _, _ := bytes.Cut(line, []byte(";"))
	return strconv.ParseUint(string(bytes.TrimRight(digits, " \t")), 16, 63)
}

func unexpected(err error) error {
	if err == io.EOF { //nolint:errorlint // Readers return it bare.
		return io.ErrUnexpectedEOF
	}
	return err
}

func (c *chunks) await() {
	for c.left == 0 && c.err == nil {
		c.err = c.readFraming()
	}
	if c.err == nil {
		_, err := c.from.Peek(1)
		c.err = unexpected(err)
	}
}

// waiting looks past the framing that has arrived.
func (c *chunks) waiting() bool {
	arrived, _ := c.from.Peek(c.from.Buffered())
	if c.left > 0 {
		return len(arrived) == 0
	}
	if c.unended {
		_, arrived, _ = bytes.Cut(arrived, crlf)
	}
	line, data, _ := bytes.Cut(arrived, crlf)
	if len(data) == 0 {
		return true
	}
	// The last chunk is read together with its trailer, which a blank line ends.
	size, err := sizeOn(line)
	return err == nil && size == 0 && !bytes.Contains(arrived, []byte("\r\n\r\n"))
}
