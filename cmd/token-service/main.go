// Command token-service issues access tokens, and routes MCP calls to their proxies. The operator runs it.
package main

import (
	"context"
	"flag"
	"log/slog"
	"net"
	"os"
	"os/signal"
	"strconv"
	"strings"
	"syscall"

	"github.com/prometheus/client_golang/prometheus"
	"golang.org/x/sync/errgroup"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/klog/v2"

	"github.com/chokepoint-operator/chokepoint/internal/admin"
	"github.com/chokepoint-operator/chokepoint/internal/names"
	"github.com/chokepoint-operator/chokepoint/internal/replay"
	"github.com/chokepoint-operator/chokepoint/internal/telemetry"
	"github.com/chokepoint-operator/chokepoint/internal/tokenservice"
	"github.com/chokepoint-operator/chokepoint/internal/wire"
)

func main() {
	log := slog.New(slog.NewJSONHandler(os.Stderr, nil))
	klog.SetSlogLogger(log)
	if err := run(log); err != nil {
		log.Error("The token service stopped", "error", err)
		os.Exit(1)
	}
}

func run(log *slog.Logger) error {
	options := tokenservice.Options{
		ValkeyPassword: os.Getenv("VALKEY_PASSWORD"), Grace: wire.DefaultGrace,
		Audit: os.Stdout, Log: log, Metrics: prometheus.DefaultRegisterer,
	}
	flag.StringVar(&options.Origin, "origin", "", "the scheme and host at which agents reach this service")
	flag.StringVar(&options.Namespace, "namespace", names.DefaultSystemNamespace, "the namespace of the signing keys")
	flag.StringVar(&options.StateNamespace, "state-namespace", names.DefaultStateNamespace, "the namespace for Leases, grants and unknown callers' Incidents")
	flag.Func("watch-namespaces", "the namespaces to serve, with commas between them (default all)", func(list string) error {
		options.WatchNamespaces = append(options.WatchNamespaces, strings.Fields(strings.ReplaceAll(list, ",", " "))...)
		return nil
	})
	flag.StringVar(&options.ValkeyURL, "valkey-url", "", "a Valkey primary to use as the replay store, in place of Leases; its password is $VALKEY_PASSWORD")
	flag.IntVar(&options.LeasesPerNamespace, "leases-per-namespace", replay.DefaultLeasesPerNamespace, "the most Leases a second for one namespace's exchanges")
	flag.IntVar(&options.LeasesOverall, "leases-overall", replay.DefaultLeasesOverall, "the most Leases a second for all exchanges")
	flag.DurationVar(&options.Drain, "drain", wire.DefaultDrain, "how long to go on serving after SIGTERM")
	kubeconfig := flag.String("kubeconfig", "", "a kubeconfig file, in place of the pod's ServiceAccount")
	listen := flag.String("listen", ":"+strconv.Itoa(names.ServePort), "the address for OAuth and MCP")
	adminListen := flag.String("admin-listen", ":"+strconv.Itoa(names.AdminPort), "the address for probes and metrics")
	tlsDir := flag.String("tls-dir", "", "a directory with tls.crt, tls.key and the proxies' ca.crt; without it, all traffic is plain HTTP")
	flag.Parse()

	var err error
	if options.Kube, err = clientcmd.NewNonInteractiveDeferredLoadingClientConfig(&clientcmd.ClientConfigLoadingRules{ExplicitPath: *kubeconfig}, &clientcmd.ConfigOverrides{}).ClientConfig(); err != nil {
		return err
	}
	options.Locate = names.ProxyService(*tlsDir != "")
	if *tlsDir != "" {
		options.ProxyCA = wire.TrustedCA(*tlsDir)
		if options.TLS, err = wire.ServerTLS(*tlsDir); err != nil {
			return err
		}
	}
	if options.Listener, err = net.Listen("tcp", *listen); err != nil {
		return err
	}
	service, err := tokenservice.New(options)
	if err != nil {
		return err
	}

	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM, os.Interrupt)
	defer stop()
	stopTracing, err := telemetry.StartTracing(ctx, "chokepoint-token-service")
	if err != nil {
		return err
	}
	defer stopTracing()

	// Probes are answered until the service has drained.
	group, ctx := errgroup.WithContext(ctx)
	adminCtx, stopAdmin := context.WithCancel(context.Background())
	group.Go(func() error {
		return admin.Serve(adminCtx, *adminListen, func() bool { return service.Ready() && ctx.Err() == nil }, prometheus.DefaultGatherer)
	})
	group.Go(func() error {
		defer stopAdmin()
		return service.Run(ctx)
	})
	return group.Wait()
}
