package wire

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/chokepoint-operator/chokepoint/internal/egress"
)

const reloadInterval = time.Second

// reloading calls load at most once a second, and keeps the last good value when it fails, as it
// can while a mounted Secret is being replaced.
func reloading[T any](load func() (T, error)) func() (T, error) {
	var (
		mu       sync.Mutex
		loadedAt = time.Now()
	)
	value, firstErr := load()
	return func() (T, error) {
		mu.Lock()
		defer mu.Unlock()
		if time.Since(loadedAt) >= reloadInterval {
			loadedAt = time.Now()
			if fresh, err := load(); err == nil {
				value, firstErr = fresh, nil
			}
		}
		return value, firstErr
	}
}

// ServerTLS serves tls.crt and tls.key from a directory, and follows their renewal.
func ServerTLS(dir string) (*tls.Config, error) {
	certificate := reloading(func() (*tls.Certificate, error) {
		pair, err := tls.LoadX509KeyPair(filepath.Join(dir, "tls.crt"), filepath.Join(dir, "tls.key"))
		return &pair, err
	})
	if _, err := certificate(); err != nil {
		return nil, fmt.Errorf("loading the certificate: %w", err)
	}
	return &tls.Config{
		MinVersion:     tls.VersionTLS12,
		NextProtos:     []string{"http/1.1"},
		GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return certificate() },
	}, nil
}

// TrustedCA follows ca.crt in a directory. With no such file it gives nil: the system's roots.
func TrustedCA(dir string) func() *x509.CertPool {
	roots := reloading(func() (*x509.CertPool, error) {
		bundle, err := os.ReadFile(filepath.Join(dir, "ca.crt"))
		if err != nil {
			return nil, err
		}
		return egress.Roots(string(bundle))
	})
	return func() *x509.CertPool {
		pool, _ := roots()
		return pool
	}
}
