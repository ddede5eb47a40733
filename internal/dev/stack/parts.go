package stack

import (
	"context"
	"errors"
	"net"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"k8s.io/apimachinery/pkg/types"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	ctrlconfig "sigs.k8s.io/controller-runtime/pkg/config"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"github.com/chokepoint-operator/chokepoint/api/v1alpha1"
	"github.com/chokepoint-operator/chokepoint/controllers"
	"github.com/chokepoint-operator/chokepoint/internal/dev/cluster"
	"github.com/chokepoint-operator/chokepoint/internal/names"
	"github.com/chokepoint-operator/chokepoint/internal/proxy"
	"github.com/chokepoint-operator/chokepoint/internal/tokenservice"
)

// grace is how long calls in progress may delay a stop. There is no load balancer to drain from.
const grace = 2 * time.Second

func (s *Stack) startParts(ctx context.Context) error {
	for _, namespace := range []string{names.DefaultSystemNamespace, names.DefaultStateNamespace} {
		if err := s.createNamespace(ctx, namespace); err != nil {
			return err
		}
	}
	var servers v1alpha1.McpServerList
	if err := s.Client.List(ctx, &servers); err != nil {
		return err
	}
	s.network = cluster.NewNetwork(servers.Items)
	s.onStop(s.network.Close)

	metrics := prometheus.NewRegistry()
	metrics.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	backend := s.origin.NewBackend()
	tokenService, err := s.NewTokenService(backend, metrics)
	if err != nil {
		return err
	}
	s.kubelet = &cluster.Kubelet{Network: s.network, NewProxy: s.NewProxy, TokenService: tokenService}
	s.Handle("GET /readyz", http.HandlerFunc(s.serveReadiness))
	s.Handle("GET /metrics", promhttp.HandlerFor(prometheus.Gatherers{metrics, s.kubelet}, promhttp.HandlerOpts{}))
	// Before anything runs, since the parts reach the demo's provider through the origin.
	backend.Activate()
	s.run("the token service", tokenService.Run)
	if err := errors.Join(s.startOperator(metrics), s.startClusterControllers(ctx)); err != nil {
		return err
	}
	return s.await(ctx, "the token service", tokenService.Ready)
}

func (s *Stack) startOperator(metrics prometheus.Registerer) error {
	config := controllers.DefaultConfig()
	config.Origin, config.TokenServiceURL, config.Locate = s.Origin, s.Origin, s.network.Locate
	config.Image, config.LeaderElection, config.TLS.Enabled, config.Metrics = "chokepoint:dev", false, false, metrics
	operator, err := controllers.NewManager(s.Kube, config)
	if err == nil {
		s.run("the operator", operator.Start)
	}
	return err
}

func (s *Stack) startClusterControllers(ctx context.Context) error {
	manager, err := ctrl.NewManager(s.Kube, ctrl.Options{
		Scheme:     s.Client.Scheme(),
		Cache:      cache.Options{DefaultTransform: cache.TransformStripManagedFields()},
		Metrics:    metricsserver.Options{BindAddress: "0"},
		Controller: ctrlconfig.Controller{SkipNameValidation: new(true)},
	})
	if err != nil {
		return err
	}
	if err := errors.Join(s.kubelet.Setup(manager), cluster.CollectGarbage(ctx, manager), cluster.FinishNamespaces(manager)); err != nil {
		return err
	}
	s.run("the cluster's controllers", func(ctx context.Context) error {
		defer s.kubelet.Wait()
		return manager.Start(ctx)
	})
	return nil
}

// NewTokenService returns a replica of the token service, for the caller to run. metrics may be nil.
func (s *Stack) NewTokenService(listener net.Listener, metrics prometheus.Registerer) (cluster.Workload, error) {
	return tokenservice.New(tokenservice.Options{
		Origin: s.Origin, Namespace: names.DefaultSystemNamespace, StateNamespace: names.DefaultStateNamespace,
		Kube: s.Kube, Listener: listener, Locate: s.network.Locate, Grace: grace,
		Routes: map[string]http.Handler{"/": s.routes},
		Audit:  s.audit, Log: s.Log.With("component", names.ComponentTokenService), Metrics: metrics,
	})
}

// NewProxy returns a replica of a server's proxy, for the caller to run. metrics may be nil.
func (s *Stack) NewProxy(server types.NamespacedName, listener net.Listener, metrics prometheus.Registerer) (cluster.Workload, error) {
	return proxy.New(proxy.Options{
		Namespace: server.Namespace, Name: server.Name, Kube: s.Kube, Listener: listener, Grace: grace,
		Audit: s.audit, Log: s.Log.With("component", names.ComponentProxy), Metrics: metrics,
	})
}
