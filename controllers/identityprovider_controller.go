package controllers

import (
	"cmp"
	"context"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/chokepoint-operator/chokepoint/api/v1alpha1"
	"github.com/chokepoint-operator/chokepoint/internal/identity"
	"github.com/chokepoint-operator/chokepoint/internal/names"
	"github.com/chokepoint-operator/chokepoint/internal/policy"
)

// How often a provider's discovery is tried.
const (
	discoveryFirstRetry   = time.Second
	discoveryLongestRetry = time.Minute
	discoveryRecheck      = 5 * time.Minute
)

type providerReconciler struct {
	*operator
	// discoveries holds the latest *discovery of each provider, by name.
	discoveries sync.Map
}

type discovery struct {
	of     *v1alpha1.IdentityProvider
	err    error
	pause  time.Duration
	repeat time.Time
}

func (o *operator) setupIdentityProviders(mgr manager.Manager) error {
	all := func(ctx context.Context, _ client.Object) ([]types.NamespacedName, error) {
		return keysOf(o.providers(ctx))
	}
	usingSecret := func(ctx context.Context, secret client.Object) ([]types.NamespacedName, error) {
		if secret.GetNamespace() != o.config.Namespace {
			return nil, nil
		}
		return all(ctx, secret)
	}
	return newController(mgr, "identityprovider", 8).
		For(&v1alpha1.IdentityProvider{}, unless(sameInput)).
		WatchesRawSource(o.ledger.wakes(&v1alpha1.IdentityProvider{})).
		Watches(&v1alpha1.IdentityProvider{}, enqueue(all), unless(sameInput)).
		Watches(&corev1.Secret{}, enqueue(only(o.systemKey(names.BrokerSecret), all))).
		WatchesRawSource(source.Kind[client.Object](o.credentials, &corev1.Secret{}, enqueue(usingSecret))).
		Complete(step((&providerReconciler{operator: o}).reconcile))
}

func (r *providerReconciler) reconcile(ctx context.Context, key types.NamespacedName) (time.Time, error) {
	provider, err := lookUp[v1alpha1.IdentityProvider](ctx, r.operator, key)
	if provider == nil {
		r.discoveries.Delete(key.Name)
		return time.Time{}, err
	}
	next, err := r.check(ctx, provider)
	notReady := problemIn(err)
	if err != nil && notReady == nil {
		return next, err
	}
	// Every policy holds the provider and whom it blocks. One that cannot be written is its own server's problem.
	servers, err := r.servers(ctx)
	if err != nil || notReady == nil && r.ledger.standingOf(provider, notBeingDeleted(servers)...).pending {
		return next, err
	}
	updated := provider.DeepCopy()
	setConditions(updated, notReady)
	return next, r.saveStatus(ctx, provider, updated)
}

// check returns why a provider cannot be used, and when to look again.
func (r *providerReconciler) check(ctx context.Context, provider *v1alpha1.IdentityProvider) (time.Time, error) {
	providers, err := r.providers(ctx)
	if err != nil {
		return time.Time{}, err
	}
	if _, clashes := policy.ProvidersInForce(providers); clashes[provider.Name] != "" {
		return time.Time{}, stalled(reasonClash, "%s", clashes[provider.Name])
	}
	if err := identity.CheckServiceWhen(provider.Spec.ServiceWhen); err != nil {
		return time.Time{}, stalled(reasonInvalidServiceWhen, "%v", err)
	}
	latest := r.discover(ctx, provider)
	if latest.err != nil {
		return latest.repeat, cmp.Or(ctx.Err(), error(waiting(reasonDiscoveryFailed, "%v", latest.err)))
	}
	secret, err := r.providerSecret(ctx, provider)
	return latest.repeat, cmp.Or(err, r.checkBrokerHas(ctx, names.ProviderClientKey(provider.Name), secret))
}

// discover asks the provider only when that is due, however often other events arrive.
func (r *providerReconciler) discover(ctx context.Context, provider *v1alpha1.IdentityProvider) *discovery {
	stored, _ := r.discoveries.Load(provider.Name)
	previous, _ := stored.(*discovery)
	if previous == nil || !sameInput(previous.of, provider) {
		previous = &discovery{}
	}
	if time.Now().Before(previous.repeat) {
		return previous
	}
	latest := &discovery{of: provider, err: identity.Check(ctx, provider), pause: discoveryRecheck}
	switch {
	case latest.err != nil && previous.err != nil:
		latest.pause = min(2*previous.pause, discoveryLongestRetry)
	case latest.err != nil:
		latest.pause = discoveryFirstRetry
	}
	latest.repeat = time.Now().Add(latest.pause)
	r.discoveries.Store(provider.Name, latest)
	return latest
}

func notBeingDeleted(servers []*v1alpha1.McpServer) (live []*v1alpha1.McpServer) {
	for _, server := range servers {
		if server.DeletionTimestamp == nil {
			live = append(live, server)
		}
	}
	return live
}
