package wire

import (
	"net"
	"sync"

	"github.com/chokepoint-operator/chokepoint/internal/buffer"
)

const (
	// copiedSize is the largest write that a corked socket copies. It covers the buffers that TLS and
	// fasthttp write from and then reuse. A larger write is a part of the chunk itself.
	copiedSize = 17 << 10
	// heldSize is about the most that it holds in copies.
	heldSize = largePiece + smallPiece
)

// socket lies under a caller's connection and its TLS. It joins the writes of a chunk, which would
// otherwise be a system call for each part of its framing, and for each TLS record.
type socket struct {
	net.Conn
	// TLS also writes from Read and from Close, which other goroutines call.
	mu     sync.Mutex
	corked bool
	// What is held back is copies, or else nil, with large in its place at largeAt.
	copies  *buffer.Buffer
	large   []byte
	largeAt int
	// failed refuses all later writes, whose writers would not know of the gap before them.
	failed error
}

// cork holds writes back. A large one must stay unchanged until uncork.
func (s *socket) cork() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.corked = true
}

// uncork sends what was held back. If another write follows at once, copies wait for that.
func (s *socket) uncork(followed bool) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.corked = false; s.copies != nil && (!followed || s.large != nil) {
		_, s.failed = s.send(nil)
	}
	return s.failed
}

func (s *socket) Write(p []byte) (n int, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.failed != nil {
		return 0, s.failed
	}
	if s.corked && s.copies == nil {
		s.copies = buffer.Get()
	}
	switch {
	case s.corked && len(p) <= copiedSize && len(s.copies.B) < heldSize:
		s.copies.Append(p)
	case s.corked && len(p) > copiedSize && s.large == nil:
		s.large, s.largeAt = p, len(s.copies.B)
	default:
		n, s.failed = s.send(p)
		return n, s.failed
	}
	return len(p), nil
}

func (s *socket) send(p []byte) (int, error) {
	if s.copies == nil {
		return s.Conn.Write(p)
	}
	held := len(s.copies.B) + len(s.large)
	n, err := writeJoined(s.Conn, s.copies.B[:s.largeAt], s.large, s.copies.B[s.largeAt:], p)
	s.copies.Release()
	s.copies, s.large, s.largeAt = nil, nil, 0
	return max(0, n-held), err
}

func writeJoined(conn net.Conn, parts ...[]byte) (int, error) {
	if conn, ok := conn.(interface{ writeJoined(...[]byte) (int, error) }); ok {
		return conn.writeJoined(parts...)
	}
	n, err := (*net.Buffers)(&parts).WriteTo(conn)
	return int(n), err
}

func (s *socket) CloseWrite() error { return closeWrite(s.Conn) }
