package wire

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"math"
	"net"
	"net/url"
	"sync"
	"time"

	"github.com/valyala/fasthttp"

	"github.com/chokepoint-operator/chokepoint/internal/buffer"
)

const (
	maxReplyHeaderBytes = 16 << 10
	// connectTimeout covers the TLS handshake too. A dialer's own takes its place.
	connectTimeout = 10 * time.Second
	// maxConnectionAge spreads connections over replicas that were added since.
	maxConnectionAge = time.Minute
	// trustedIdle is how long a connection counts as open with no check.
	trustedIdle = 2 * time.Millisecond
	// tlsRecordBytes is the most that one record holds. A larger body gains little from sharing one with its headers.
	tlsRecordBytes = 16 << 10
)

// Client calls one host. It follows no redirect and never sends a request twice.
type Client struct {
	host string
	pool *fasthttp.HostClient
}

// NewClient returns a client for the host of target. For https, roots is asked on each new
// connection; a nil result means the system's roots.
func NewClient(target *url.URL, dialer *net.Dialer, roots func() *x509.CertPool, idle time.Duration) *Client {
	port := target.Port()
	if port == "" {
		port = target.Scheme
	}
	address := net.JoinHostPort(target.Hostname(), port)
	dial := func(string) (net.Conn, error) {
		ctx, cancel := context.WithTimeout(context.Background(), cmp.Or(dialer.Timeout, connectTimeout))
		defer cancel()
		conn, err := dialer.DialContext(ctx, "tcp", address)
		if err != nil {
			return nil, err
		}
		if conn = direct(conn); target.Scheme != "https" {
			return conn, nil
		}
		secure := tls.Client(conn, &tls.Config{ServerName: target.Hostname(), RootCAs: roots(), MinVersion: tls.VersionTLS12})
		if err := secure.HandshakeContext(ctx); err != nil {
			_ = conn.Close()
			return nil, err
		}
		return secure, nil
	}
	return &Client{host: target.Host, pool: &fasthttp.HostClient{
		Addr: address, Dial: dial, MaxConns: math.MaxInt32, MaxIdleConnDuration: idle,
		ConnPoolStrategy: fasthttp.LIFO, ReadBufferSize: maxReplyHeaderBytes,
	}}
}

// Request is what Do sends.
type Request struct {
	Header fasthttp.RequestHeader
	Body   []byte
	// Deadline bounds the request and its whole reply. Zero means none.
	Deadline time.Time
}

// DialError means that nothing was sent.
type DialError struct{ error }

func (e DialError) Unwrap() error { return e.error }

// Do sends a request, and returns once the reply's headers are in. If ctx ends first, the error is
// its cause. The caller must Close the response.
func (c *Client) Do(ctx context.Context, request *Request) (*Response, error) {
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	response, err := c.connect()
	if err != nil {
		return nil, DialError{err}
	}
	conn := response.conn
	response.ctx, response.disarm = ctx, closeAtEnd(ctx, &response.conn)
	response.reader = c.pool.AcquireReader(conn)
	_ = conn.SetDeadline(request.Deadline) // A closed connection fails the write below.

	// A server may answer and close before it has read a large body. That answer is the better error.
	sendErr := c.send(conn, request)
	if err = response.readHead(); err != nil {
		response.Close()
		return nil, response.explain(err)
	}
	response.sent = sendErr == nil
	return response, nil
}

// connect takes a connection from the pool, passing over those that the server has closed.
func (c *Client) connect() (*Response, error) {
	for {
		pooled, err := c.pool.AcquireConn(0, false)
		if err != nil {
			return nil, err
		}
		now := time.Now()
		if lastUse := pooled.LastUseTime(); !lastUse.IsZero() && now.Sub(lastUse) > trustedIdle {
			if _, quiet := peek(pooled.Conn()); !quiet {
				c.pool.CloseConn(pooled)
				continue
			}
		}
		young := now.Sub(pooled.CreatedTime()) < maxConnectionAge
		return &Response{client: c, conn: pooled.Conn(), http: fasthttp.AcquireResponse(), release: func(reuse bool) {
			if reuse && young {
				c.pool.ReleaseConn(pooled)
			} else {
				c.pool.CloseConn(pooled)
			}
		}}, nil
	}
}

func (c *Client) send(conn net.Conn, request *Request) error {
	request.Header.SetHost(c.host)
	request.Header.SetNoDefaultContentType(true)
	if len(request.Body) > 0 {
		request.Header.SetContentType(JSON)
		request.Header.SetContentLength(len(request.Body))
	}
	out := buffer.Get()
	defer out.Release()
	if out.B = request.Header.AppendBytes(out.B); len(request.Body) > tlsRecordBytes {
		_, err := writeJoined(conn, out.B, request.Body)
		return err
	}
	out.Append(request.Body) // Under TLS, each part would be a record and a system call.
	_, err := conn.Write(out.B)
	return err
}

// netConn returns the socket under a connection. Closing that never blocks, as closing TLS can.
func netConn(conn net.Conn) net.Conn {
	if secure, ok := conn.(*tls.Conn); ok {
		return secure.NetConn()
	}
	return conn
}

var requests = sync.Pool{New: func() any { return new(Request) }}

// NewRequest lends an empty request. Release takes it back.
func NewRequest(method string) *Request {
	request := requests.Get().(*Request)
	request.Header.SetMethod(method)
	return request
}

// Release may be called as soon as Do returns.
func (r *Request) Release() {
	r.Header.Reset()
	r.Body, r.Deadline = nil, time.Time{}
	requests.Put(r)
}
