package wire_test

import (
	"context"
	"crypto/x509"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"k8s.io/client-go/util/cert"

	"github.com/chokepoint-operator/chokepoint/internal/wire"
)

func serve(t *testing.T, server *wire.Server) (address string, stop func(), stopped <-chan error) {
	var err error
	server.Listener, err = net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	server.Log = slog.New(slog.DiscardHandler)
	ctx, stop := context.WithCancel(t.Context())
	ended := make(chan error, 1)
	go func() { ended <- server.Serve(ctx) }()
	return server.Listener.Addr().String(), stop, ended
}

func get(t *testing.T, url string) (body string, closes bool) {
	response, err := http.Get(url)
	if err != nil {
		t.Error(err)
		return "", false
	}
	defer response.Body.Close()
	text, _ := io.ReadAll(response.Body)
	return string(text), response.Close
}

func TestDrainingEndsStreamsAndLetsCallsFinish(t *testing.T) {
	arrived, streamEnded := make(chan struct{}, 2), make(chan struct{})
	address, stop, stopped := serve(t, &wire.Server{Drain: 3 * time.Second, Grace: time.Minute, Handler: func(x *wire.Exchange) {
		_, _ = x.ReadBody(0, wire.Owner{})
		switch string(x.HTTP.Path()) {
		case "/stream":
			x.MarkStanding()
			arrived <- struct{}{}
			<-x.Context().Done()
			close(streamEnded)
		case "/call":
			arrived <- struct{}{}
			<-streamEnded
			time.Sleep(200 * time.Millisecond)
		}
		if cause := context.Cause(x.Context()); cause != nil {
			x.Send(http.StatusOK, []byte(cause.Error()))
		}
	}})
	_, closes := get(t, "http://"+address)
	require.False(t, closes)
	stream, call := make(chan string), make(chan string)
	for path, result := range map[string]chan string{"/stream": stream, "/call": call} {
		go func() {
			body, _ := get(t, "http://"+address+path)
			result <- body
		}()
		<-arrived
	}

	stop()
	require.Eventually(t, func() bool { _, closes := get(t, "http://"+address); return closes }, time.Minute, time.Millisecond)
	require.Equal(t, wire.ErrDrained.Error(), <-stream)
	require.Empty(t, <-call)
	require.NoError(t, <-stopped)
}

func TestAPanicFailsOnlyItsRequest(t *testing.T) {
	address, _, _ := serve(t, &wire.Server{Handler: func(*wire.Exchange) { panic("secret") }})
	for range 2 {
		body, _ := get(t, "http://"+address)
		require.Equal(t, "Internal error.\n", body)
	}
}

func TestARenewedCertificateAndAuthorityAreUsedWithNoRestart(t *testing.T) {
	dir := t.TempDir()
	renew := func() *x509.CertPool {
		chain, key, err := cert.GenerateSelfSignedCertKey("127.0.0.1", nil, nil)
		require.NoError(t, err)
		for name, data := range map[string][]byte{"tls.crt": chain, "tls.key": key, "ca.crt": chain} {
			require.NoError(t, os.WriteFile(filepath.Join(dir, name), data, 0o600))
		}
		pool, err := cert.NewPoolFromBytes(chain)
		require.NoError(t, err)
		return pool
	}
	first := renew()
	config, err := wire.ServerTLS(dir)
	require.NoError(t, err)
	following := wire.TrustedCA(dir)
	address, _, _ := serve(t, &wire.Server{TLS: config, Handler: func(*wire.Exchange) {}})
	call := func(roots func() *x509.CertPool) error {
		request := wire.NewRequest(http.MethodGet)
		defer request.Release()
		response, err := wire.NewClient(&url.URL{Scheme: "https", Host: address}, &net.Dialer{}, roots, time.Second).Do(t.Context(), request)
		if err == nil {
			response.Close()
		}
		return err
	}
	require.NoError(t, call(following))

	renew()
	require.Eventually(t, func() bool { return call(func() *x509.CertPool { return first }) != nil }, time.Minute, 100*time.Millisecond)
	require.Eventually(t, func() bool { return call(following) == nil }, time.Minute, 100*time.Millisecond)
}

func TestTheDialersTimeOutCoversTheHandshake(t *testing.T) {
	silent, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer silent.Close()
	dialer := &net.Dialer{Timeout: 200 * time.Millisecond}
	// Closing the listener ends a handshake that has outlasted the deadline, with another error.
	defer time.AfterFunc(5*time.Second, func() { _ = silent.Close() }).Stop()
	request := wire.NewRequest(http.MethodGet)
	defer request.Release()
	client := wire.NewClient(&url.URL{Scheme: "https", Host: silent.Addr().String()}, dialer, x509.NewCertPool, time.Second)
	_, err = client.Do(t.Context(), request)
	require.ErrorIs(t, err, context.DeadlineExceeded)
}
