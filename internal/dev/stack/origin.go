package stack

import (
	"errors"
	"fmt"
	"net"
	"net/http"
	"strconv"
	"syscall"
	"time"

	"github.com/chokepoint-operator/chokepoint/internal/dev/cluster"
)

func checkLoopback(address string) error {
	host, port, err := net.SplitHostPort(address)
	if err != nil {
		return fmt.Errorf("--listen %q is not HOST:PORT, such as 127.0.0.1:8470", address)
	}
	if host != "localhost" && !net.ParseIP(host).IsLoopback() {
		return fmt.Errorf("--listen %q is not a loopback address, and chokepoint dev has no TLS: use %s", address, net.JoinHostPort("127.0.0.1", port))
	}
	return nil
}

// claimOrigin listens, and answers 503 until the token service takes over.
func (s *Stack) claimOrigin(address string) (err error) {
	s.origin, err = cluster.NewService(address)
	if errors.Is(err, syscall.EADDRINUSE) {
		return fmt.Errorf("the address %s is already in use: stop what listens there, or choose another --listen", address)
	} else if err != nil {
		return fmt.Errorf("--listen %q: %w", address, err)
	}
	s.onStop(s.origin.Close)
	host, _, _ := net.SplitHostPort(address)
	s.Origin = "http://" + net.JoinHostPort(host, strconv.Itoa(s.origin.Addr().(*net.TCPAddr).Port))

	waiting := &http.Server{Handler: http.HandlerFunc(notReady), ReadHeaderTimeout: 10 * time.Second}
	waiting.SetKeepAlivesEnabled(false)
	backend := s.origin.NewBackend()
	backend.Activate()
	go waiting.Serve(backend) //nolint:errcheck // It ends by Close.
	s.onStop(waiting.Close)
	return nil
}

// MarkReady makes /readyz answer 200.
func (s *Stack) MarkReady() { s.ready.Store(true) }

func (s *Stack) serveReadiness(w http.ResponseWriter, r *http.Request) {
	if !s.ready.Load() {
		notReady(w, r)
		return
	}
	_, _ = w.Write([]byte("ok\n"))
}

func notReady(w http.ResponseWriter, _ *http.Request) {
	http.Error(w, "not ready", http.StatusServiceUnavailable)
}
