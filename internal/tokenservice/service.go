// Package tokenservice assembles the token service: it watches the cluster, and serves the
// exchange, the broker and the router from what it has seen.
package tokenservice

import (
	"context"
	"net/http"
	"sync"
	"sync/atomic"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/chokepoint-operator/chokepoint/api/v1alpha1"
	"github.com/chokepoint-operator/chokepoint/internal/audit"
	"github.com/chokepoint-operator/chokepoint/internal/brokerage"
	"github.com/chokepoint-operator/chokepoint/internal/exchange"
	"github.com/chokepoint-operator/chokepoint/internal/identity"
	"github.com/chokepoint-operator/chokepoint/internal/incident"
	"github.com/chokepoint-operator/chokepoint/internal/names"
	"github.com/chokepoint-operator/chokepoint/internal/replay"
	"github.com/chokepoint-operator/chokepoint/internal/router"
)

// Service is one replica of the token service.
type Service struct {
	options    Options
	resources  *resources
	identities *identity.Verifier
	replay     replay.Store
	trail      *audit.Trail
	brokerage  *brokerage.Service
	mux        *http.ServeMux

	keys   atomic.Pointer[keys]
	synced atomic.Bool
}

// New prepares a replica. It does not need the API server to be up.
func New(options Options) (*Service, error) {
	if err := options.complete(); err != nil {
		return nil, err
	}
	api, err := newClients(options.Kube)
	if err != nil {
		return nil, err
	}
	incidents, err := incident.NewStore(options.Kube)
	if err != nil {
		return nil, err
	}
	store, err := options.replayStore()
	if err != nil {
		return nil, err
	}
	s := &Service{
		options: options, replay: store, mux: http.NewServeMux(),
		resources:  newResources(api, options.Namespace, options.WatchNamespaces),
		identities: identity.NewVerifier(options.Origin, api.reviewToken, options.Log),
		trail:      audit.NewTrail(options.Audit, incidents, options.Metrics, options.Log),
	}
	s.resources.signingKeys.onChange(s.loadKeys)

	endpoint := &exchange.Endpoint{
		Origin: options.Origin, Resources: s.resources, Keys: func() *exchange.Keys { return s.currentKeys().exchange },
		Identities: s.identities, Replay: store, Trail: s.trail, StateNamespace: options.StateNamespace,
	}
	endpoint.Mount(s.mux)
	if err := s.mountBrokerage(); err != nil {
		return nil, err
	}
	for pattern, handler := range options.Routes {
		s.mux.Handle(pattern, handler)
	}
	promauto.With(options.Metrics).NewGaugeFunc(prometheus.GaugeOpts{
		Name: "chokepoint_replay_store_up",
		Help: "1 if the last request to the replay store succeeded. At 0, no tokens are issued.",
	}, func() float64 {
		if store.Up() {
			return 1
		}
		return 0
	})
	return s, nil
}

// Ready reports whether the resources and the signing keys are loaded. An outage of the API server
// or the replay store leaves it true, since calls under issued tokens need neither.
func (s *Service) Ready() bool { return s.currentKeys() != noKeys }

// Run serves until ctx ends and the calls in progress have drained.
func (s *Service) Run(ctx context.Context) error {
	// Revocations and Incidents must keep flowing for as long as requests are served.
	serving, stop := context.WithCancel(context.WithoutCancel(ctx))
	var background sync.WaitGroup
	defer background.Wait()
	defer stop()

	s.resources.providers.onChange(func(*v1alpha1.IdentityProvider) {
		s.identities.SetProviders(serving, s.resources.providers.list())
		s.brokerage.Grants.Changed()
	})
	background.Go(func() { s.trail.Run(serving) })
	background.Go(func() { s.replay.Run(serving) })
	background.Go(func() {
		s.synced.Store(s.resources.sync(serving))
		if s.synced.Load() && !s.Ready() {
			s.options.Log.Info("Waiting for the operator to make the signing keys", "secret", names.Qualified(s.options.Namespace, names.SigningKeysSecret))
		}
		if s.synced.Load() {
			s.brokerage.Grants.Run(serving, s.brokerage)
		}
	})

	o := &s.options
	return router.Serve(ctx, router.Options{
		Keys: func() *router.Keys { return s.currentKeys().router }, Server: s.credentialOf, Locate: o.Locate, ProxyCA: o.ProxyCA,
		Trail: s.trail, StateNamespace: o.StateNamespace, Other: s.mux,
		Listener: o.Listener, TLS: o.TLS, Drain: o.Drain, Grace: o.Grace, Log: o.Log,
	})
}

func (s *Service) credentialOf(id names.Server) (v1alpha1.CredentialType, bool) {
	if server := exchange.ServerAt(s.resources, id); server != nil {
		return server.Spec.Credential.Type, true
	}
	return "", false
}
