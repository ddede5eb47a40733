// Package proxy checks every request to one MCP server. It decides from memory: an allowed call
// costs no request to the API server or the identity provider.
package proxy

import (
	"context"
	"crypto/tls"
	"io"
	"log/slog"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"k8s.io/client-go/rest"

	"github.com/chokepoint-operator/chokepoint/internal/audit"
	"github.com/chokepoint-operator/chokepoint/internal/incident"
	"github.com/chokepoint-operator/chokepoint/internal/kube"
	"github.com/chokepoint-operator/chokepoint/internal/names"
	"github.com/chokepoint-operator/chokepoint/internal/policy"
	"github.com/chokepoint-operator/chokepoint/internal/wire"
)

// Options configure a Proxy.
type Options struct {
	// Namespace and Name are the McpServer's.
	Namespace, Name string
	Kube            *rest.Config

	Listener net.Listener
	// TLS is nil for plain HTTP.
	TLS *tls.Config
	// Drain and Grace are the steps of stopping: see wire.DefaultDrain and wire.DefaultGrace.
	Drain, Grace time.Duration

	Audit io.Writer
	Log   *slog.Logger
	// Metrics may be nil.
	Metrics prometheus.Registerer
}

// Proxy is one replica.
type Proxy struct {
	options Options
	name    string
	log     *slog.Logger
	core    *rest.RESTClient
	trail   *audit.Trail
	stale   prometheus.Gauge

	state   atomic.Pointer[state]
	decoder policy.Decoder
	// publishing guards notices, and each change of state.
	publishing     sync.Mutex
	notices        notices
	watchedNotices sync.Once

	open        *openCalls
	limits      *rateLimits
	definitions *definitions
	catalog     *catalogWriter
	// background holds what must end before Run returns.
	background sync.WaitGroup
}

// New makes a proxy, which does nothing until Run.
func New(options Options) (*Proxy, error) {
	core, err := kube.CoreClient(options.Kube)
	if err != nil {
		return nil, err
	}
	store, err := incident.NewStore(options.Kube)
	if err != nil {
		return nil, err
	}
	p := &Proxy{
		options: options, name: names.Qualified(options.Namespace, options.Name), core: core,
		open: newOpenCalls(), limits: newRateLimits(), definitions: newDefinitions(),
	}
	p.log = options.Log.With("server", p.name)
	p.catalog = newCatalogWriter(core, options.Namespace, names.Catalog(options.Name), p.log, p.reviews)

	metrics := prometheus.WrapRegistererWith(prometheus.Labels{"server": p.name}, options.Metrics)
	p.trail = audit.NewTrail(options.Audit, store, metrics, p.log)
	p.stale = promauto.With(metrics).NewGauge(prometheus.GaugeOpts{
		Name: "chokepoint_proxy_policy_stale",
		Help: "1 while the proxy cannot watch its policy, or that is deleted or unreadable.",
	})
	promauto.With(metrics).NewGaugeFunc(prometheus.GaugeOpts{
		Name: "chokepoint_proxy_open_requests",
		Help: "Calls in progress and standing streams.",
	}, func() float64 { return float64(p.open.count()) })
	return p, nil
}

// Ready reports whether the proxy has had a policy.
func (p *Proxy) Ready() bool { return p.state.Load() != nil }

// Run serves until ctx ends and the proxy has drained. Revocations apply to the very end.
func (p *Proxy) Run(ctx context.Context) error {
	running, stop := context.WithCancel(context.WithoutCancel(ctx))
	defer p.background.Wait()
	defer stop()
	for _, run := range []func(context.Context){p.trail.Run, p.watchPolicy, p.endRevokedCalls, p.announceChanges, p.catalog.run} {
		p.background.Go(func() { run(running) })
	}
	o := &p.options
	server := wire.Server{Listener: o.Listener, TLS: o.TLS, Handler: p.handle, Drain: o.Drain, Grace: o.Grace, Log: p.log}
	return server.Serve(ctx)
}
