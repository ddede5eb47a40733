package controllers

import (
	"context"
	"errors"
	"reflect"
	"sync"

	certmanagerv1 "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/chokepoint-operator/chokepoint/api/v1alpha1"
	"github.com/chokepoint-operator/chokepoint/internal/names"
	"github.com/chokepoint-operator/chokepoint/internal/policy"
)

// Indexes of the cache. Whatever this file's functions return shares memory with the cache, and
// must be copied before it is changed.
const (
	// byServer finds Agents, by <namespace>/<name>, and ToolReviews, by name.
	byServer = "server"
	// byAgent finds Delegations.
	byAgent = "agent"
	// byDependency finds McpServers by the name of a Secret, or by one of the two below.
	byDependency      = "dependency"
	onNamespaceLabels = "(namespace labels)"
	onBroker          = "(broker)"
)

func addIndexes(ctx context.Context, indexer client.FieldIndexer) error {
	return errors.Join(
		indexer.IndexField(ctx, &v1alpha1.Agent{}, byServer, func(object client.Object) (servers []string) {
			for _, server := range serversNamedBy(object.(*v1alpha1.Agent)) {
				servers = append(servers, server.String())
			}
			return servers
		}),
		indexer.IndexField(ctx, &v1alpha1.ToolReview{}, byServer, func(object client.Object) []string {
			return []string{object.(*v1alpha1.ToolReview).Spec.Server}
		}),
		indexer.IndexField(ctx, &v1alpha1.Delegation{}, byAgent, func(object client.Object) []string {
			return []string{object.(*v1alpha1.Delegation).Spec.Agent}
		}),
		indexer.IndexField(ctx, &v1alpha1.McpServer{}, byDependency, func(object client.Object) []string {
			return dependenciesOf(object.(*v1alpha1.McpServer))
		}),
	)
}

func dependenciesOf(server *v1alpha1.McpServer) (dependencies []string) {
	references := []*v1alpha1.SecretKeyRef{server.Spec.Credential.SecretKeyRef, consentSecretRef(server)}
	for _, header := range server.Spec.Headers {
		references = append(references, header.SecretKeyRef)
	}
	for _, reference := range references {
		if reference != nil {
			dependencies = append(dependencies, reference.Name)
		}
	}
	if selectsNamespaces(server) {
		dependencies = append(dependencies, onNamespaceLabels)
	}
	if server.Spec.Credential.Type.IsBrokered() {
		dependencies = append(dependencies, onBroker)
	}
	return dependencies
}

func selectsNamespaces(server *v1alpha1.McpServer) bool {
	for i := range server.Spec.SharedWith {
		if server.Spec.SharedWith[i].NamespaceSelector != nil {
			return true
		}
	}
	return false
}

// serversNamedBy returns each server in an Agent's access once.
func serversNamedBy(agent *v1alpha1.Agent) (servers []types.NamespacedName) {
	seen := map[types.NamespacedName]bool{}
	for i := range agent.Spec.Access {
		var key types.NamespacedName
		if key.Namespace, key.Name = policy.Target(&agent.Spec.Access[i], agent.Namespace); !seen[key] {
			seen[key], servers = true, append(servers, key)
		}
	}
	return servers
}

// pointerTo is a pointer to a kind's struct.
type pointerTo[T any] interface {
	*T
	client.Object
}

// get returns nil if there is no such object.
func get[T any, P pointerTo[T]](ctx context.Context, reader client.Reader, key types.NamespacedName) (P, error) {
	object := P(new(T))
	if err := reader.Get(ctx, key, object, client.UnsafeDisableDeepCopy); err != nil {
		return nil, client.IgnoreNotFound(err)
	}
	return object, nil
}

// lookUp returns one of the users' objects, or nil if it is absent, being deleted, or in a
// namespace that is not watched.
func lookUp[T any, P pointerTo[T]](ctx context.Context, o *operator, key types.NamespacedName) (P, error) {
	if key.Namespace != "" && !o.config.watches(key.Namespace) {
		return nil, nil
	}
	object := P(new(T))
	err := o.getFresh(ctx, key, object)
	if err != nil || object.GetDeletionTimestamp() != nil {
		return nil, client.IgnoreNotFound(err)
	}
	return object, nil
}

// getFresh reads from the cache, unless that has yet to see the operator's own last write.
func (o *operator) getFresh(ctx context.Context, key types.NamespacedName, object client.Object) error {
	err := o.cacheOf(object).Get(ctx, key, object, client.UnsafeDisableDeepCopy)
	latest := o.written.newerThan(key, object)
	if latest == nil || err != nil {
		return err
	}
	if latest.secret != nil {
		*object.(*corev1.Secret) = *latest.secret
		return nil
	}
	reflect.ValueOf(object).Elem().SetZero() // Decoding must not write into the cache's maps.
	return o.live.Get(ctx, key, object)
}

func (o *operator) cacheOf(object client.Object) client.Reader {
	if _, is := object.(*certmanagerv1.Certificate); is {
		return o.certificates
	}
	return o.client
}

// writtenVersions holds the resource versions of writes that the cache may not have seen.
type writtenVersions struct{ versions sync.Map }

type writtenVersion struct {
	version string
	// secret is kept whole, which spares the next policy a request.
	secret *corev1.Secret
}

type kindAndName struct {
	kind reflect.Type
	types.NamespacedName
}

func identify(object client.Object) kindAndName {
	return kindAndName{reflect.TypeOf(object), client.ObjectKeyFromObject(object)}
}

func (w *writtenVersions) note(object client.Object, version string) {
	w.versions.Store(identify(object), &writtenVersion{version: version})
}

func (w *writtenVersions) keep(saved *corev1.Secret) {
	w.versions.Store(identify(saved), &writtenVersion{saved.ResourceVersion, saved})
}

func (w *writtenVersions) forget(object client.Object) { w.versions.Delete(identify(object)) }

// newerThan forgets a version once the cache has caught up with it, or has lost the object.
func (w *writtenVersions) newerThan(key types.NamespacedName, cached client.Object) *writtenVersion {
	id := kindAndName{reflect.TypeOf(cached), key}
	stored, known := w.versions.Load(id)
	if !known {
		return nil
	}
	latest := stored.(*writtenVersion)
	if order, err := resourceversion.CompareResourceVersion(latest.version, cached.GetResourceVersion()); err == nil && order > 0 {
		return latest
	}
	w.versions.CompareAndDelete(id, latest)
	return nil
}

func (o *operator) servers(ctx context.Context, options ...client.ListOption) ([]*v1alpha1.McpServer, error) {
	var list v1alpha1.McpServerList
	err := o.client.List(ctx, &list, append(options, client.UnsafeDisableDeepCopy)...)
	return pointers(list.Items), err
}

func (o *operator) agents(ctx context.Context, options ...client.ListOption) ([]*v1alpha1.Agent, error) {
	var list v1alpha1.AgentList
	err := o.client.List(ctx, &list, append(options, client.UnsafeDisableDeepCopy)...)
	return pointers(list.Items), err
}

func (o *operator) delegations(ctx context.Context, options ...client.ListOption) ([]*v1alpha1.Delegation, error) {
	var list v1alpha1.DelegationList
	err := o.client.List(ctx, &list, append(options, client.UnsafeDisableDeepCopy)...)
	return pointers(list.Items), err
}

func (o *operator) reviews(ctx context.Context, options ...client.ListOption) ([]*v1alpha1.ToolReview, error) {
	var list v1alpha1.ToolReviewList
	err := o.client.List(ctx, &list, append(options, client.UnsafeDisableDeepCopy)...)
	return pointers(list.Items), err
}

func (o *operator) providers(ctx context.Context) ([]*v1alpha1.IdentityProvider, error) {
	var list v1alpha1.IdentityProviderList
	err := o.client.List(ctx, &list, client.UnsafeDisableDeepCopy)
	return pointers(list.Items), err
}

func (o *operator) agentsOf(ctx context.Context, server client.Object) ([]*v1alpha1.Agent, error) {
	return o.agents(ctx, client.MatchingFields{byServer: names.Qualified(server.GetNamespace(), server.GetName())})
}

func (o *operator) delegationsOf(ctx context.Context, agent client.Object) ([]*v1alpha1.Delegation, error) {
	return o.delegations(ctx, client.InNamespace(agent.GetNamespace()), client.MatchingFields{byAgent: agent.GetName()})
}

func (o *operator) reviewsOf(ctx context.Context, server client.Object) ([]*v1alpha1.ToolReview, error) {
	return o.reviews(ctx, client.InNamespace(server.GetNamespace()), client.MatchingFields{byServer: server.GetName()})
}

// serversOf returns those servers in an Agent's access that exist.
func (o *operator) serversOf(ctx context.Context, agent *v1alpha1.Agent) (servers []*v1alpha1.McpServer, err error) {
	for _, key := range serversNamedBy(agent) {
		server, err := lookUp[v1alpha1.McpServer](ctx, o, key)
		if err != nil {
			return nil, err
		}
		if server != nil {
			servers = append(servers, server)
		}
	}
	return servers, nil
}

func namespaceMetadata() *metav1.PartialObjectMetadata {
	return &metav1.PartialObjectMetadata{APIVersion: "v1", Kind: "Namespace"}
}

func (o *operator) namespaceLabels(ctx context.Context, name string) (map[string]string, error) {
	namespace := namespaceMetadata()
	err := o.client.Get(ctx, types.NamespacedName{Name: name}, namespace, client.UnsafeDisableDeepCopy)
	return namespace.Labels, client.IgnoreNotFound(err)
}

func (o *operator) systemKey(name string) types.NamespacedName {
	return types.NamespacedName{Namespace: o.config.Namespace, Name: name}
}

func sibling(of client.Object, name string) types.NamespacedName {
	return types.NamespacedName{Namespace: of.GetNamespace(), Name: name}
}

func pointers[T any](items []T) []*T {
	all := make([]*T, len(items))
	for i := range items {
		all[i] = &items[i]
	}
	return all
}
