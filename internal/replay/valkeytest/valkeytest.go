// Package valkeytest gives tests a real valkey-server.
package valkeytest

import (
	"net"
	"os/exec"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/valkey-io/valkey-go"

	"github.com/chokepoint-operator/chokepoint/test/program"
)

// Password is every server's.
const Password = "test-password"

// Server is a valkey-server on loopback. It saves a snapshot only when told to.
type Server struct {
	URL  string
	Port string

	t       testing.TB
	dir     string
	process *exec.Cmd
}

// Start runs a server until the test ends.
func Start(t testing.TB) *Server {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	port := strconv.Itoa(listener.Addr().(*net.TCPAddr).Port)
	require.NoError(t, listener.Close())
	s := &Server{URL: "valkey://127.0.0.1:" + port, Port: port, t: t, dir: t.TempDir()}
	t.Cleanup(s.Kill)
	s.Restart()
	return s
}

// Kill ends the server as a crash would.
func (s *Server) Kill() {
	if s.process != nil {
		_ = s.process.Process.Kill()
		_ = s.process.Wait()
		s.process = nil
	}
}

// Restart crashes the server, and starts it from its last snapshot.
func (s *Server) Restart() {
	s.Kill()
	process := exec.Command(program.Find(s.t, "valkey-server"), "--bind", "127.0.0.1", "--port", s.Port, "--dir", s.dir,
		"--save", "", "--requirepass", Password, "--masterauth", Password, "--repl-diskless-sync-delay", "0")
	require.NoError(s.t, process.Start())
	s.process = process
	require.Eventually(s.t, func() bool { _, err := s.try("PING"); return err == nil }, time.Minute, 20*time.Millisecond)
}

// Do runs a command, and returns its reply.
func (s *Server) Do(command ...string) any {
	reply, err := s.try(command...)
	require.NoError(s.t, err)
	return reply
}

func (s *Server) try(command ...string) (any, error) {
	client, err := valkey.NewClient(valkey.ClientOption{InitAddress: []string{"127.0.0.1:" + s.Port}, Password: Password, DisableCache: true})
	if err != nil {
		return nil, err
	}
	defer client.Close()
	return client.Do(s.t.Context(), client.B().Arbitrary(command...).Build()).ToAny()
}
