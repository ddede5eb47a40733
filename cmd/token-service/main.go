// Command token-service issues access tokens, and routes MCP calls to their proxies. The operator runs it.
package main

import (
	"flag"
	"os"
	"strings"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/chokepoint-operator/chokepoint/internal/names"
	"github.com/chokepoint-operator/chokepoint/internal/process"
	"github.com/chokepoint-operator/chokepoint/internal/replay"
	"github.com/chokepoint-operator/chokepoint/internal/tokenservice"
	"github.com/chokepoint-operator/chokepoint/internal/wire"
)

func main() {
	options := tokenservice.Options{
		ValkeyPassword: os.Getenv("VALKEY_PASSWORD"), Grace: wire.DefaultGrace,
		Audit: os.Stdout, Metrics: prometheus.DefaultRegisterer,
	}
	flag.StringVar(&options.Origin, "origin", "", "the scheme and host at which agents reach this service")
	flag.StringVar(&options.Namespace, "namespace", names.DefaultSystemNamespace, "the namespace of the signing keys")
	flag.StringVar(&options.StateNamespace, "state-namespace", names.DefaultStateNamespace, "the namespace for Leases, grants and unknown callers' Incidents")
	flag.Func("watch-namespaces", "the namespaces to serve, with commas between them (default all)", func(list string) error {
		options.WatchNamespaces = append(options.WatchNamespaces, strings.Fields(strings.ReplaceAll(list, ",", " "))...)
		return nil
	})
	flag.StringVar(&options.ValkeyCABundle, "valkey-ca-bundle", "", "PEM certificates that verify Valkey, in place of the system's roots")
	flag.StringVar(&options.ValkeyURL, "valkey-url", "", "a Valkey primary to use as the replay store, in place of Leases; its password is $VALKEY_PASSWORD")
	flag.IntVar(&options.LeasesPerNamespace, "leases-per-namespace", replay.DefaultLeasesPerNamespace, "the most Leases a second for one namespace's exchanges")
	flag.IntVar(&options.LeasesOverall, "leases-overall", replay.DefaultLeasesOverall, "the most Leases a second for all exchanges")
	process.Main("chokepoint-token-service", func(env process.Environment) (process.Server, error) {
		options.Kube, options.Listener, options.TLS, options.Drain, options.Log = env.Kube, env.Listener, env.TLS, env.Drain, env.Log
		if options.Locate = names.ProxyService(env.TLS != nil); env.TLS != nil {
			options.ProxyCA = wire.TrustedCA(env.TLSDir)
		}
		return tokenservice.New(options)
	})
}
