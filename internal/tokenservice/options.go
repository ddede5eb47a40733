package tokenservice

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/client-go/rest"

	"github.com/chokepoint-operator/chokepoint/internal/names"
	"github.com/chokepoint-operator/chokepoint/internal/ratecap"
	"github.com/chokepoint-operator/chokepoint/internal/replay"
)

// Options configure one replica.
type Options struct {
	// Origin is the scheme, host and port at which agents reach the service.
	Origin string
	// Namespace holds the signing keys. StateNamespace takes what the service writes.
	Namespace, StateNamespace string
	// WatchNamespaces is empty for all namespaces.
	WatchNamespaces []string
	Kube            *rest.Config

	Listener net.Listener
	// TLS is nil for plain HTTP.
	TLS *tls.Config
	// Once Run's context ends, the service keeps serving for Drain. Calls in progress then get Grace.
	Drain, Grace time.Duration
	// Routes are further handlers on the origin, by http.ServeMux pattern.
	Routes map[string]http.Handler

	// Locate finds proxies, and ProxyCA verifies them. A nil ProxyCA means the system's roots.
	Locate  names.ProxyLocator
	ProxyCA func() *x509.CertPool

	// ValkeyURL selects Valkey as the replay store, in place of Leases.
	ValkeyURL, ValkeyPassword, ValkeyCABundle string
	// These cap the Leases created in a second. Zero means the default.
	LeasesPerNamespace, LeasesOverall int

	Audit io.Writer
	Log   *slog.Logger
	// Metrics may be nil.
	Metrics prometheus.Registerer
}

func (o *Options) complete() error {
	o.Origin = strings.TrimSuffix(o.Origin, "/")
	origin, err := url.Parse(o.Origin)
	if err != nil || origin.Host == "" || origin.Scheme != "http" && origin.Scheme != "https" || o.Origin != origin.Scheme+"://"+origin.Host {
		return fmt.Errorf("the origin %q is not a scheme and a host, such as https://chokepoint.example.com", o.Origin)
	}
	if o.Namespace == "" || o.StateNamespace == "" {
		return errors.New("the namespace and the state namespace may not be empty")
	}
	if o.LeasesPerNamespace < 0 || o.LeasesOverall < 0 {
		return errors.New("a cap on Leases may not be negative")
	}
	o.Log = cmp.Or(o.Log, slog.Default())
	return nil
}

func (o *Options) replayStore() (replay.Store, error) {
	if o.ValkeyURL != "" {
		return replay.NewValkey(o.ValkeyURL, o.ValkeyPassword, o.ValkeyCABundle, o.Log)
	}
	rates := ratecap.New(cmp.Or(o.LeasesPerNamespace, replay.DefaultLeasesPerNamespace), cmp.Or(o.LeasesOverall, replay.DefaultLeasesOverall))
	return replay.NewLeases(o.Kube, o.StateNamespace, rates, o.Log)
}
