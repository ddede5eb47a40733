// Command proxy checks every call to one MCP server. The operator runs it.
package main

import (
	"context"
	"errors"
	"flag"
	"log/slog"
	"net"
	"os"
	"os/signal"
	"strconv"
	"syscall"

	"github.com/prometheus/client_golang/prometheus"
	"golang.org/x/sync/errgroup"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/klog/v2"

	"github.com/chokepoint-operator/chokepoint/internal/admin"
	"github.com/chokepoint-operator/chokepoint/internal/names"
	"github.com/chokepoint-operator/chokepoint/internal/proxy"
	"github.com/chokepoint-operator/chokepoint/internal/telemetry"
	"github.com/chokepoint-operator/chokepoint/internal/wire"
)

func main() {
	log := slog.New(slog.NewJSONHandler(os.Stderr, nil))
	klog.SetSlogLogger(log)
	if err := run(log); err != nil {
		log.Error("The proxy stopped", "error", err)
		os.Exit(1)
	}
}

func run(log *slog.Logger) error {
	options := proxy.Options{Audit: os.Stdout, Log: log, Metrics: prometheus.DefaultRegisterer, Grace: wire.DefaultGrace}
	flag.StringVar(&options.Namespace, "namespace", "", "the McpServer's namespace")
	flag.StringVar(&options.Name, "server", "", "the McpServer's name")
	flag.DurationVar(&options.Drain, "drain", wire.DefaultDrain, "how long to go on serving after SIGTERM")
	kubeconfig := flag.String("kubeconfig", "", "a kubeconfig file, in place of the pod's ServiceAccount")
	listen := flag.String("listen", ":"+strconv.Itoa(names.ServePort), "the address for MCP")
	adminListen := flag.String("admin-listen", ":"+strconv.Itoa(names.AdminPort), "the address for probes and metrics")
	tlsDir := flag.String("tls-dir", "", "a directory with tls.crt and tls.key; without it, MCP is served over plain HTTP")
	flag.Parse()
	if options.Namespace == "" || options.Name == "" {
		return errors.New("--namespace and --server are required")
	}

	var err error
	if options.Kube, err = clientcmd.NewNonInteractiveDeferredLoadingClientConfig(&clientcmd.ClientConfigLoadingRules{ExplicitPath: *kubeconfig}, &clientcmd.ConfigOverrides{}).ClientConfig(); err != nil {
		return err
	}
	if *tlsDir != "" {
		if options.TLS, err = wire.ServerTLS(*tlsDir); err != nil {
			return err
		}
	}
	if options.Listener, err = net.Listen("tcp", *listen); err != nil {
		return err
	}
	p, err := proxy.New(options)
	if err != nil {
		return err
	}

	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM, os.Interrupt)
	defer stop()
	stopTracing, err := telemetry.StartTracing(ctx, "chokepoint-proxy")
	if err != nil {
		return err
	}
	defer stopTracing()

	// Probes are answered until the proxy has drained.
	group, ctx := errgroup.WithContext(ctx)
	adminCtx, stopAdmin := context.WithCancel(context.Background())
	group.Go(func() error {
		return admin.Serve(adminCtx, *adminListen, func() bool { return p.Ready() && ctx.Err() == nil }, prometheus.DefaultGatherer)
	})
	group.Go(func() error {
		defer stopAdmin()
		return p.Run(ctx)
	})
	return group.Wait()
}
