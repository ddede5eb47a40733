package wire

import (
	"bufio"
	"crypto/tls"
	"crypto/x509"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// batching sends all that was written in one segment, once its owner turns to reading.
type batching struct {
	net.Conn
	out *bufio.Writer
}

func (b batching) Write(p []byte) (int, error) { return b.out.Write(p) }

func (b batching) Read(p []byte) (int, error) {
	if err := b.out.Flush(); err != nil {
		return 0, err
	}
	return b.Conn.Read(p)
}

// connectionsForTwoCalls counts what a client opens to a server that answers each request with
// these writes. Under TLS, each is a record.
func connectionsForTwoCalls(t *testing.T, scheme string, writes []string) int32 {
	certified := httptest.NewTLSServer(nil)
	defer certified.Close()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer listener.Close()
	var connections atomic.Int32
	answer := func(conn net.Conn) {
		defer conn.Close()
		if conn = (batching{conn, bufio.NewWriter(conn)}); scheme == "https" {
			conn = tls.Server(conn, certified.TLS)
		}
		requests := bufio.NewReader(conn)
		for _, err := http.ReadRequest(requests); err == nil; _, err = http.ReadRequest(requests) {
			for _, write := range writes {
				_, _ = io.WriteString(conn, write)
			}
		}
	}
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			connections.Add(1)
			go answer(conn)
		}
	}()

	roots := x509.NewCertPool()
	roots.AddCert(certified.Certificate())
	client := NewClient(&url.URL{Scheme: scheme, Host: listener.Addr().String()}, &net.Dialer{}, func() *x509.CertPool { return roots }, time.Minute)
	defer client.pool.CloseIdleConnections()
	for range 2 {
		request := NewRequest(http.MethodGet)
		response, err := client.Do(t.Context(), request)
		request.Release()
		require.NoError(t, err)
		response.Discard()
	}
	return connections.Load()
}

func TestOnlyAConnectionWithNothingLeftInItCarriesAnotherRequest(t *testing.T) {
	const ok = "HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok"
	for name, c := range map[string]struct {
		writes      []string
		connections int32
	}{
		"a length":         {[]string{ok}, 1},
		"chunks":           {[]string{"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nok\r\n0\r\n\r\n"}, 1},
		"no body":          {[]string{"HTTP/1.1 204 No Content\r\n\r\n"}, 1},
		"a second reply":   {[]string{ok, ok}, 2},
		"another protocol": {[]string{"HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: x\r\n\r\n"}, 2},
	} {
		for _, scheme := range []string{"http", "https"} {
			require.Equal(t, c.connections, connectionsForTwoCalls(t, scheme, c.writes), "%s, over %s", name, scheme)
		}
	}
}

func TestAReplyThatEndedWithItsConnectionLeavesNoneToReuse(t *testing.T) {
	r := responseOf(t.Context(), t, strings.NewReader("HTTP/1.1 200 OK\r\nConnection: Upgrade\r\nUpgrade: h2c\r\n\r\n"))
	r.sent = true
	_, err := r.Next()
	require.ErrorIs(t, err, io.EOF)
	require.False(t, r.leavesConnectionReady())
}
