// Package process is what the proxy and the token service have in common as programs: their flags,
// logs, probes, traces and shutdown.
package process

import (
	"context"
	"crypto/tls"
	"flag"
	"log/slog"
	"net"
	"os"
	"os/signal"
	"strconv"
	"syscall"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"golang.org/x/sync/errgroup"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/klog/v2"

	"github.com/chokepoint-operator/chokepoint/internal/admin"
	"github.com/chokepoint-operator/chokepoint/internal/names"
	"github.com/chokepoint-operator/chokepoint/internal/telemetry"
	"github.com/chokepoint-operator/chokepoint/internal/wire"
)

// Environment is what the common flags give a server.
type Environment struct {
	Kube     *rest.Config
	Listener net.Listener
	// TLS is nil, and TLSDir empty, for plain HTTP.
	TLS    *tls.Config
	TLSDir string
	Drain  time.Duration
	Log    *slog.Logger
}

// Server runs until its context ends and it has drained.
type Server interface {
	Run(context.Context) error
	Ready() bool
}

// Main parses the command line, which may have flags of the caller's, and runs what build makes
// until SIGTERM.
func Main(name string, build func(Environment) (Server, error)) {
	log := slog.New(slog.NewJSONHandler(os.Stderr, nil))
	klog.SetSlogLogger(log)
	if err := run(name, Environment{Log: log}, build); err != nil {
		log.Error("Stopped", "error", err)
		os.Exit(1)
	}
}

func run(name string, env Environment, build func(Environment) (Server, error)) (err error) {
	var kubeconfig clientcmd.ClientConfigLoadingRules
	flag.StringVar(&kubeconfig.ExplicitPath, "kubeconfig", "", "a kubeconfig file, in place of the pod's ServiceAccount")
	flag.DurationVar(&env.Drain, "drain", wire.DefaultDrain, "how long to go on serving after SIGTERM")
	flag.StringVar(&env.TLSDir, "tls-dir", "", "a directory with tls.crt, tls.key and, for the token service, the proxies' ca.crt; without it, all traffic is plain HTTP")
	listen := flag.String("listen", ":"+strconv.Itoa(names.ServePort), "the address for callers")
	adminListen := flag.String("admin-listen", ":"+strconv.Itoa(names.AdminPort), "the address for probes and metrics")
	flag.Parse()

	if env.Kube, err = clientcmd.NewNonInteractiveDeferredLoadingClientConfig(&kubeconfig, &clientcmd.ConfigOverrides{}).ClientConfig(); err != nil {
		return err
	}
	if env.TLSDir != "" {
		if env.TLS, err = wire.ServerTLS(env.TLSDir); err != nil {
			return err
		}
	}
	if env.Listener, err = net.Listen("tcp", *listen); err != nil {
		return err
	}
	server, err := build(env)
	if err != nil {
		return err
	}
	return serve(name, server, *adminListen)
}

func serve(name string, server Server, adminAddress string) error {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM, os.Interrupt)
	defer stop()
	stopTracing, err := telemetry.StartTracing(ctx, name)
	if err != nil {
		return err
	}
	defer stopTracing()

	// Probes are answered until the server has drained.
	group, ctx := errgroup.WithContext(ctx)
	adminCtx, stopAdmin := context.WithCancel(context.Background())
	group.Go(func() error {
		return admin.Serve(adminCtx, adminAddress, func() bool { return server.Ready() && ctx.Err() == nil }, prometheus.DefaultGatherer)
	})
	group.Go(func() error {
		defer stopAdmin()
		return server.Run(ctx)
	})
	return group.Wait()
}
