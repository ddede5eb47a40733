// Command proxy checks every call to one MCP server. The operator runs it.
package main

import (
	"errors"
	"flag"
	"os"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/chokepoint-operator/chokepoint/internal/process"
	"github.com/chokepoint-operator/chokepoint/internal/proxy"
	"github.com/chokepoint-operator/chokepoint/internal/wire"
)

func main() {
	options := proxy.Options{Audit: os.Stdout, Metrics: prometheus.DefaultRegisterer, Grace: wire.DefaultGrace}
	flag.StringVar(&options.Namespace, "namespace", "", "the McpServer's namespace")
	flag.StringVar(&options.Name, "server", "", "the McpServer's name")
	process.Main("chokepoint-proxy", func(env process.Environment) (process.Server, error) {
		if options.Namespace == "" || options.Name == "" {
			return nil, errors.New("--namespace and --server are required")
		}
		options.Kube, options.Listener, options.TLS, options.Drain, options.Log = env.Kube, env.Listener, env.TLS, env.Drain, env.Log
		return proxy.New(options)
	})
}
