package controllers

import (
	"cmp"
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/chokepoint-operator/chokepoint/api/v1alpha1"
	"github.com/chokepoint-operator/chokepoint/internal/names"
	"github.com/chokepoint-operator/chokepoint/internal/proxyconfig"
)

// Caps on what tenants put into the broker's Secret, so that none can crowd out the others.
const (
	maxConsentSecretBytes       = 2 << 10
	maxConsentBytesPerNamespace = 16 << 10
)

func (o *operator) setupBrokerSecret(mgr manager.Manager) error {
	key := o.systemKey(names.BrokerSecret)
	return newController(mgr, "broker-secret", 1).
		WatchesRawSource(atStart(key)).
		Watches(&corev1.Secret{}, enqueue(only(key, itself))).
		Watches(&v1alpha1.IdentityProvider{}, enqueue(always(key)), unless(sameInput)).
		Watches(&v1alpha1.McpServer{}, enqueue(always(key)), unless(sameInput)).
		WatchesRawSource(source.Kind[client.Object](o.credentials, &corev1.Secret{}, enqueue(always(key)))).
		Complete(step(o.reconcileBrokerSecret))
}

// reconcileBrokerSecret copies client secrets to where the token service may read them. One that is
// unusable is left out, and its owner's status says why.
func (o *operator) reconcileBrokerSecret(ctx context.Context, key types.NamespacedName) (time.Time, error) {
	providers, err := o.providers(ctx)
	if err != nil {
		return time.Time{}, err
	}
	servers, err := o.servers(ctx, client.MatchingFields{byDependency: onBroker})
	if err != nil {
		return time.Time{}, err
	}
	want := &corev1.Secret{ObjectMeta: tokenServiceMeta(key), Data: map[string][]byte{}}
	room := proxyconfig.MaxSecretBytes
	add := func(entry, value string) {
		if size := len(entry) + len(value); size <= room {
			want.Data[entry], room = []byte(value), room-size
		}
	}
	for _, provider := range oldestFirst(providers) {
		if value, _ := o.providerSecret(ctx, provider); value != "" {
			add(names.ProviderClientKey(provider.Name), value)
		}
	}
	used := map[string]int{}
	for _, server := range oldestFirst(servers) {
		if value, _ := o.consentSecret(ctx, server); value != "" {
			entry := names.ConsentClientKey(server.Namespace, server.Name)
			if used[server.Namespace] += len(entry) + len(value); used[server.Namespace] <= maxConsentBytesPerNamespace {
				add(entry, value)
			}
		}
	}
	return time.Time{}, o.applyDerivedSecret(ctx, want)
}

// providerSecret is empty for a provider with no client.
func (o *operator) providerSecret(ctx context.Context, provider *v1alpha1.IdentityProvider) (string, error) {
	switch registration := provider.Spec.Client; {
	case registration == nil:
		return "", nil
	case registration.PrivateKeyRef != nil:
		return o.secretText(ctx, o.config.Namespace, registration.PrivateKeyRef, maxCredentialBytes)
	default:
		return o.secretLine(ctx, o.config.Namespace, registration.SecretKeyRef, maxCredentialBytes)
	}
}

// consentSecret is empty for a server with no client secret.
func (o *operator) consentSecret(ctx context.Context, server *v1alpha1.McpServer) (string, error) {
	reference := consentSecretRef(server)
	if reference == nil || server.DeletionTimestamp != nil {
		return "", nil
	}
	return o.secretLine(ctx, server.Namespace, reference, maxConsentSecretBytes)
}

func consentSecretRef(server *v1alpha1.McpServer) *v1alpha1.SecretKeyRef {
	if consent := server.Spec.Credential.Consent; consent != nil {
		return consent.ClientSecretRef
	}
	return nil
}

// checkBrokerHas fails until the broker's Secret holds the value.
func (o *operator) checkBrokerHas(ctx context.Context, entry, value string) error {
	secret, err := get[corev1.Secret](ctx, o.client, o.systemKey(names.BrokerSecret))
	if err != nil || value == "" || secret != nil && string(secret.Data[entry]) == value {
		return err
	}
	return waiting(reasonProgressing, "The client secret has not reached the token service; it takes %d KiB of them from one namespace, and %d KiB in all",
		maxConsentBytesPerNamespace>>10, proxyconfig.MaxSecretBytes>>10)
}

func oldestFirst[P client.Object](objects []P) []P {
	slices.SortFunc(objects, func(a, b P) int {
		return cmp.Or(a.GetCreationTimestamp().Compare(b.GetCreationTimestamp().Time),
			cmp.Compare(a.GetNamespace(), b.GetNamespace()), cmp.Compare(a.GetName(), b.GetName()))
	})
	return objects
}
