package identity

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/go-jose/go-jose/v4"
	"golang.org/x/time/rate"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/chokepoint-operator/chokepoint/api/v1alpha1"
	"github.com/chokepoint-operator/chokepoint/internal/egress"
)

const (
	// refreshInterval bounds how long a key works after its provider has withdrawn it.
	refreshInterval = time.Minute
	fetchTimeout    = 5 * time.Second
	refetchInterval = 3 * time.Second
	refetchBurst    = 4
)

// connection is all that decides where keys come from.
type connection struct {
	issuer, caBundle string
	insecure         bool
}

func connectionOf(provider *v1alpha1.IdentityProvider) connection {
	way := connection{issuer: provider.Spec.Issuer, insecure: provider.Spec.Insecure}
	if provider.Spec.TLS != nil {
		way.caBundle = provider.Spec.TLS.CABundle
	}
	return way
}

// keySource holds a provider's endpoints and keys, and fetches them again when they may have changed.
type keySource struct {
	connection
	client    *http.Client
	clientErr error
	log       *slog.Logger
	interval  time.Duration
	stop      context.CancelFunc

	current atomic.Pointer[keyState]
	// fetching is a lock that a waiter can give up on.
	fetching chan struct{}
	// Each cause of a fetch has its own budget, so that forged tokens do not delay a new key.
	afterUnknownKey, afterBadSignature, afterFailure *rate.Limiter
}

// keyState is the outcome of the last fetch. After a failure it still holds the earlier keys.
type keyState struct {
	endpoints      *Endpoints
	keys           []jose.JSONWebKey
	err            error
	started, ended time.Time
}

func newKeySource(way connection, log *slog.Logger) *keySource {
	s := &keySource{
		connection: way, log: log, interval: refreshInterval, fetching: make(chan struct{}, 1),
		afterUnknownKey:   rate.NewLimiter(rate.Every(refetchInterval), refetchBurst),
		afterBadSignature: rate.NewLimiter(rate.Every(refetchInterval), 1),
		afterFailure:      rate.NewLimiter(rate.Every(time.Second), 2),
	}
	s.client, s.clientErr = egress.HTTPClient(way.caBundle)
	s.current.Store(&keyState{err: errors.New("the first fetch has not ended")})
	return s
}

// start fetches at once, so that the keys are known before the provider's next outage.
func (s *keySource) start(ctx context.Context) {
	ctx, s.stop = context.WithCancel(ctx)
	go func() {
		defer s.closeConnections()
		unlimited := rate.NewLimiter(rate.Inf, 0)
		wait.UntilWithContext(ctx, func(ctx context.Context) { s.refetch(ctx, unlimited) }, s.interval)
	}()
}

func (s *keySource) closeConnections() {
	if s.client != nil {
		s.client.CloseIdleConnections()
	}
}

func (s *keySource) budgetFor(state *keyState, keyIsKnown bool) *rate.Limiter {
	switch {
	case keyIsKnown:
		return s.afterBadSignature
	case state.err != nil:
		return s.afterFailure
	default:
		return s.afterUnknownKey
	}
}

// refetch returns a state that is no older than the call, if the budget allows. Callers that
// arrive together share a fetch.
func (s *keySource) refetch(ctx context.Context, budget *rate.Limiter) *keyState {
	arrived := time.Now()
	select {
	case s.fetching <- struct{}{}:
		defer func() { <-s.fetching }()
	case <-ctx.Done():
		return s.current.Load()
	}
	last := s.current.Load()
	if last.started.After(arrived) || last.err != nil && last.ended.After(arrived) || !budget.Allow() {
		return last
	}
	// One caller's hanging up must not count as the provider's failure.
	state := s.fetch(context.WithoutCancel(ctx))
	if state.err != nil && (last.err == nil || last.err.Error() != state.err.Error()) {
		s.log.Warn("An identity provider's keys cannot be fetched", "issuer", s.issuer, "knownKeys", len(state.keys), "error", state.err)
	}
	s.current.Store(state)
	return state
}

func (s *keySource) fetch(ctx context.Context) *keyState {
	ctx, cancel := context.WithTimeout(ctx, fetchTimeout)
	defer cancel()
	state := *s.current.Load()
	state.started = time.Now()
	state.err = s.fetchInto(ctx, &state)
	state.ended = time.Now()
	return &state
}

func (s *keySource) fetchInto(ctx context.Context, state *keyState) error {
	if s.clientErr != nil {
		return fmt.Errorf("tls.caBundle is unusable: %w", s.clientErr)
	}
	endpoints, err := s.discover(ctx)
	if err != nil {
		return err
	}
	state.endpoints = endpoints
	keys, err := s.fetchKeys(ctx, endpoints.JWKS)
	if err != nil {
		return err
	}
	if state.keys = keys; len(keys) == 0 {
		return fmt.Errorf("%.256q holds no public signing key of type RSA (%d bits or more), EC or Ed25519", endpoints.JWKS, minRSABits)
	}
	return nil
}
