package wire

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"time"

	"github.com/valyala/fasthttp"
)

// Why a request's context ends early.
var (
	ErrCallerGone = errors.New("the caller disconnected")
	// ErrDrained ends standing streams, and ErrShuttingDown the calls that outlast the grace period.
	ErrDrained      = errors.New("this replica is draining")
	ErrShuttingDown = errors.New("this replica shut down")
)

// watchInterval is how often the requests still open get a goroutine to notice a disconnect. Most
// end sooner, and never pay for one.
const watchInterval = 100 * time.Millisecond

// Server serves one listener.
type Server struct {
	Listener net.Listener
	// TLS is nil for plain HTTP.
	TLS     *tls.Config
	Handler func(*Exchange)
	// Drain and Grace are the two steps of stopping: see DefaultDrain and DefaultGrace.
	Drain, Grace time.Duration
	Log          *slog.Logger

	budget   *budget
	draining atomic.Bool

	mu         sync.Mutex
	open       map[*Exchange]struct{}
	unwatched  map[*Exchange]struct{}
	watchArmed bool
	drained    bool
}

// Serve runs until ctx ends and the server has drained.
func (s *Server) Serve(ctx context.Context) error {
	s.budget = newBudget()
	s.open, s.unwatched = map[*Exchange]struct{}{}, map[*Exchange]struct{}{}
	server := &fasthttp.Server{
		Handler:      s.handle,
		ErrorHandler: refuseUnreadable,
		// Its messages are about single connections, and can quote what a caller sent.
		Logger:         slog.NewLogLogger(slog.DiscardHandler, slog.LevelDebug),
		Concurrency:    maxConnections,
		ReadBufferSize: MaxHeaderBytes,
		ReadTimeout:    readTimeout,
		IdleTimeout:    idleTimeout,
		// Bodies are read by Exchange.ReadBody, once the caller is known.
		StreamRequestBody:            true,
		MaxRequestBodySize:           SmallBodyBytes,
		DisablePreParseMultipartForm: true,
		NoDefaultServerHeader:        true,
		NoDefaultContentType:         true,
		CloseOnShutdown:              true,
	}
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener{s.Listener, s.TLS}) }()
	select {
	case err := <-failed:
		return fmt.Errorf("serving on %s: %w", s.Listener.Addr(), err)
	case <-ctx.Done():
	}

	s.draining.Store(true)
	time.Sleep(s.Drain)
	s.endOpen(ErrDrained)
	if !shutDown(server, s.Grace) {
		s.endOpen(ErrShuttingDown)
		shutDown(server, time.Second)
	}
	_ = s.Listener.Close() // In case Serve had not yet taken it over.
	return nil
}

func shutDown(server *fasthttp.Server, timeout time.Duration) bool {
	ctx, cancel := context.WithTimeout(context.Background(), timeout)
	defer cancel()
	return server.ShutdownWithContext(ctx) == nil
}

func (s *Server) endOpen(cause error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.drained = true
	for x := range s.open {
		if x.standing || errors.Is(cause, ErrShuttingDown) {
			x.Abort(cause)
		}
	}
}

func (s *Server) handle(request *fasthttp.RequestCtx) {
	x := &Exchange{HTTP: request, server: s, conn: request.Conn().(*callerConn)}
	x.ctx.begin()
	x.conn.stillSending.Store(request.Request.Header.ContentLength() > 0 || request.Request.Header.ContentLength() == chunked)
	defer func() {
		if fault := recover(); fault != nil {
			s.Log.Error("A request failed unexpectedly", "panic", fmt.Sprintf("%T", fault), "stack", string(debug.Stack()))
			request.Error("Internal error.\n", fasthttp.StatusInternalServerError)
			request.SetConnectionClose()
		}
		if s.draining.Load() || x.conn.stillSending.Load() {
			request.SetConnectionClose()
		}
		if !request.Response.IsBodyStream() {
			x.end()
		}
	}()
	s.Handler(x)
}

// refuseUnreadable answers a request whose head could not be read.
func refuseUnreadable(request *fasthttp.RequestCtx, err error) {
	status, message := fasthttp.StatusBadRequest, "The request is not valid HTTP/1.1."
	if _, tooLarge := errors.AsType[*fasthttp.ErrSmallBuffer](err); tooLarge {
		status, message = fasthttp.StatusRequestHeaderFieldsTooLarge, fmt.Sprintf("The request's headers are larger than %d KiB.", MaxHeaderBytes>>10)
	} else if isTimeout(err) {
		status, message = fasthttp.StatusRequestTimeout, "The request arrived too slowly."
	}
	request.Conn().(*callerConn).stillSending.Store(status != fasthttp.StatusRequestTimeout)
	request.SetStatusCode(status)
	request.SetContentType(JSON)
	fmt.Fprintf(request, `{"jsonrpc":"2.0","id":null,"error":{"code":-32600,"message":%q}}`, message)
}

func isTimeout(err error) bool {
	var timeout interface{ Timeout() bool }
	return errors.As(err, &timeout) && timeout.Timeout()
}

func (s *Server) track(x *Exchange) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.open[x], s.unwatched[x] = struct{}{}, struct{}{}
	if !s.watchArmed {
		s.watchArmed = true
		time.AfterFunc(watchInterval, s.watchOpen)
	}
}

func (s *Server) watchOpen() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for x := range s.unwatched {
		x.stopWatching = x.conn.watch(func() { x.Abort(ErrCallerGone) })
	}
	clear(s.unwatched)
	s.watchArmed = false
}

func (s *Server) forget(x *Exchange) {
	s.mu.Lock()
	delete(s.open, x)
	delete(s.unwatched, x)
	stop := x.stopWatching
	s.mu.Unlock()
	if stop != nil {
		stop()
	}
}
