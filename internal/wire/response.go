package wire

import (
	"bufio"
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"time"

	"github.com/valyala/fasthttp"
)

// Why a reply could not be read. These never quote it.
var (
	ErrTimeout = errors.New("no complete reply came in time")
	ErrClosed  = errors.New("the connection closed before the reply was complete")
	ErrNotHTTP = errors.New("the reply is not valid HTTP/1.1, or its headers are larger than 16 KiB")
)

// Response is a reply whose body is still arriving.
type Response struct {
	client  *Client
	conn    net.Conn
	reader  *bufio.Reader
	http    *fasthttp.Response
	release func(reuse bool)
	ctx     context.Context
	disarm  func() bool
	piece   []byte
	// body points at one of the two below, which spares each call an allocation.
	body     replyBody
	chunks   chunks
	unframed unframed

	// sent is true if the whole request went out, and complete if the whole reply was read.
	sent, complete bool
}

func (r *Response) readHead() error {
	r.http.StreamBody = true
	r.http.Header.SetNoDefaultContentType(true)
	if err := r.http.Read(r.reader); err != nil {
		return err
	}
	stream, length := r.http.BodyStream(), r.http.Header.ContentLength()
	r.complete = stream == nil || length == 0
	if length == chunked {
		r.body, r.chunks = &r.chunks, chunks{from: r.reader, header: &r.http.Header}
	} else {
		r.body, r.unframed = &r.unframed, unframed{from: r.reader, stream: stream}
	}
	return nil
}

// Header is valid until Close.
func (r *Response) Header() *fasthttp.ResponseHeader { return &r.http.Header }

// Status is the reply's status code.
func (r *Response) Status() int { return r.http.StatusCode() }

// IsEmpty reports, before the first Next, whether the reply is known to have no body.
func (r *Response) IsEmpty() bool { return r.complete }

// Discard closes a reply that is not wanted. One that has arrived whole leaves its connection usable.
func (r *Response) Discard() {
	for err := error(nil); err == nil && !r.Waiting(); {
		_, err = r.Next()
	}
	r.Close()
}

// MediaType is JSON or EventStream, or else empty: for another type, an encoded body, or no body.
func (r *Response) MediaType() string {
	mediaType, _, _ := bytes.Cut(r.http.Header.ContentType(), []byte(";"))
	mediaType = bytes.TrimSpace(mediaType)
	switch encoding := r.http.Header.ContentEncoding(); {
	case r.complete || len(encoding) > 0 && !bytes.EqualFold(encoding, []byte("identity")):
		return ""
	case bytes.EqualFold(mediaType, []byte(JSON)):
		return JSON
	case bytes.EqualFold(mediaType, []byte(EventStream)):
		return EventStream
	default:
		return ""
	}
}

// Waiting reports whether Next would have to wait for the network.
func (r *Response) Waiting() bool { return !r.complete && r.body.waiting() }

// Next returns what has arrived of the body, which is valid until the next call. With the last
// piece, which may be empty, it returns io.EOF.
func (r *Response) Next() ([]byte, error) { return r.next(oneRead) }

func (r *Response) next(gather gathering) ([]byte, error) {
	if r.complete {
		return nil, io.EOF
	}
	// A stream may be silent for hours, and holds no large buffer meanwhile.
	if r.Waiting() && r.http.Header.ContentLength() < 0 {
		r.releasePiece()
		r.body.await()
	}
	if r.piece == nil {
		r.piece = takePiece(r.http.Header.ContentLength())
	}
	n, err := r.body.Read(r.piece)
	for more := n; err == nil && n < len(r.piece) && gather.goesOn(r, r.piece[n-more:n]); n += more {
		more, err = r.body.Read(r.piece[n:])
	}
	if r.complete = err == io.EOF; err == nil || r.complete { //nolint:errorlint // Read returns it bare.
		return r.piece[:n], err
	}
	if n == 0 || gather != arrivedOnly || r.ctx.Err() != nil {
		return nil, r.explain(err)
	}
	return r.piece[:n], nil // That may hold whole events. The next read fails again.
}

func (r *Response) explain(err error) error {
	_, isNetwork := errors.AsType[*net.OpError](err)
	switch {
	case r.ctx.Err() != nil:
		return context.Cause(r.ctx)
	case isTimeout(err):
		return ErrTimeout
	case isNetwork || errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF):
		return ErrClosed
	default:
		return ErrNotHTTP
	}
}

func (r *Response) releasePiece() {
	returnPiece(r.piece)
	r.piece = nil
}

// Close ends the reply. If its body was not read to the end, that closes the connection, which
// tells the server that nobody is listening.
func (r *Response) Close() {
	if r.http == nil {
		return
	}
	uncancelled := r.disarm()
	r.release(uncancelled && r.leavesConnectionReady())
	fasthttp.ReleaseResponse(r.http)
	r.client.pool.ReleaseReader(r.reader)
	r.releasePiece()
	r.http = nil
}

// leavesConnectionReady reports whether another request may follow. It could be another person's,
// and would take anything that is left here for its reply.
func (r *Response) leavesConnectionReady() bool {
	ranToClose := r.http.BodyStream() != nil && r.http.Header.ContentLength() == untilClosed
	if !r.sent || !r.complete || ranToClose || r.http.ConnectionClose() || r.Status() == fasthttp.StatusSwitchingProtocols {
		return false
	}
	if _, isTLS := r.conn.(*tls.Conn); !isTLS {
		return r.reader.Buffered() == 0
	}
	// TLS shows the records that it holds only to a read. Past its deadline, that makes no system call.
	_ = r.conn.SetReadDeadline(time.Unix(1, 0))
	_, err := r.reader.Peek(1)
	return isTimeout(err)
}
