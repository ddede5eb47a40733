// Package cluster stands in for what a cluster has besides its API server: Services, kubelets, the
// garbage collector and the namespace controller.
package cluster

import (
	"errors"
	"net"
	"sync"
	"sync/atomic"
	"time"
)

// Service is an address that outlives the servers behind it. It hands each connection, as it is, to
// its active Backend, and closes it if there is none.
type Service struct {
	listener net.Listener
	active   atomic.Pointer[Backend]
}

// NewService listens on a TCP address.
func NewService(address string) (*Service, error) {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return nil, err
	}
	s := &Service{listener: listener}
	go s.dispatch()
	return s, nil
}

// Addr is the address that the Service holds.
func (s *Service) Addr() net.Addr { return s.listener.Addr() }

// Close gives the address up.
func (s *Service) Close() error { return s.listener.Close() }

func (s *Service) dispatch() {
	for {
		conn, err := s.listener.Accept()
		switch {
		case errors.Is(err, net.ErrClosed):
			return
		case err != nil:
			time.Sleep(10 * time.Millisecond) // Out of file descriptors, most likely.
		case !s.active.Load().take(conn):
			_ = conn.Close()
		}
	}
}

// Backend is one server's listener behind a Service.
type Backend struct {
	service *Service
	conns   chan net.Conn
	closed  chan struct{}
	closing sync.Once
}

// NewBackend returns a listener that gets no connection before Activate.
func (s *Service) NewBackend() *Backend {
	return &Backend{service: s, conns: make(chan net.Conn), closed: make(chan struct{})}
}

// Activate sends the Service's new connections here.
func (b *Backend) Activate() { b.service.active.Store(b) }

func (b *Backend) take(conn net.Conn) bool {
	if b == nil {
		return false
	}
	select {
	case b.conns <- conn:
		return true
	case <-b.closed:
		successor := b.service.active.Load()
		return successor != b && successor.take(conn)
	}
}

// Accept implements net.Listener.
func (b *Backend) Accept() (net.Conn, error) {
	select {
	case conn := <-b.conns:
		return conn, nil
	case <-b.closed:
		return nil, &net.OpError{Op: "accept", Net: "tcp", Addr: b.Addr(), Err: net.ErrClosed}
	}
}

// Close implements net.Listener. The Service keeps its address.
func (b *Backend) Close() error {
	b.closing.Do(func() { close(b.closed) })
	return nil
}

// Addr implements net.Listener.
func (b *Backend) Addr() net.Addr { return b.service.Addr() }
