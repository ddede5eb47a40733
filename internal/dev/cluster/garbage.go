package cluster

import (
	"context"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/util/workqueue"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"

	"github.com/chokepoint-operator/chokepoint/api/v1alpha1"
)

const byOwner = "ownerUID"

var (
	ownerKinds = map[string]bool{"Agent": true, "McpServer": true}
	ownedKinds = []schema.GroupVersionKind{
		{Version: "v1", Kind: "Secret"},
		{Version: "v1", Kind: "ConfigMap"},
		{Version: "v1", Kind: "Service"},
		{Version: "v1", Kind: "ServiceAccount"},
		{Group: "apps", Version: "v1", Kind: "Deployment"},
		{Group: "autoscaling", Version: "v2", Kind: "HorizontalPodAutoscaler"},
		{Group: "networking.k8s.io", Version: "v1", Kind: "NetworkPolicy"},
		{Group: "policy", Version: "v1", Kind: "PodDisruptionBudget"},
		{Group: "rbac.authorization.k8s.io", Version: "v1", Kind: "Role"},
		{Group: "rbac.authorization.k8s.io", Version: "v1", Kind: "RoleBinding"},
	}
)

// CollectGarbage deletes what Agents and McpServers own, once they are gone.
func CollectGarbage(ctx context.Context, manager ctrl.Manager) error {
	for _, kind := range ownedKinds {
		if err := manager.GetFieldIndexer().IndexField(ctx, metadataOf(kind), byOwner, ownerUIDs); err != nil {
			return err
		}
		c := &collector{kind: kind, client: manager.GetClient(), live: manager.GetAPIReader()}
		builder := ctrl.NewControllerManagedBy(manager).Named("garbage-" + strings.ToLower(kind.Kind)).For(metadataOf(kind)).
			WithOptions(controller.Options{MaxConcurrentReconciles: workers})
		for owner := range ownerKinds {
			builder.Watches(metadataOf(v1alpha1.GroupVersion.WithKind(owner)), handler.Funcs{DeleteFunc: c.enqueueOwned})
		}
		if err := builder.Complete(c); err != nil {
			return err
		}
	}
	return nil
}

// collector collects one kind.
type collector struct {
	kind   schema.GroupVersionKind
	client client.Client
	live   client.Reader
}

func (c *collector) enqueueOwned(ctx context.Context, deleted event.DeleteEvent, queue workqueue.TypedRateLimitingInterface[ctrl.Request]) {
	owned := &metav1.PartialObjectMetadataList{}
	owned.SetGroupVersionKind(c.kind)
	if err := c.client.List(ctx, owned, client.MatchingFields{byOwner: string(deleted.Object.GetUID())}); err != nil {
		ctrl.LoggerFrom(ctx).Error(err, "Garbage was not collected")
	}
	for i := range owned.Items {
		queue.Add(ctrl.Request{NamespacedName: client.ObjectKeyFromObject(&owned.Items[i])})
	}
}

func (c *collector) Reconcile(ctx context.Context, request ctrl.Request) (ctrl.Result, error) {
	object := metadataOf(c.kind)
	if err := c.client.Get(ctx, request.NamespacedName, object); err != nil || len(object.OwnerReferences) == 0 {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	// The cache may not have heard of a new owner yet, so the API server has the last word.
	for _, reader := range []client.Reader{c.client, c.live} {
		if owned, err := hasOwner(ctx, reader, object); owned || err != nil {
			return ctrl.Result{}, err
		}
	}
	err := c.client.Delete(ctx, object, client.Preconditions{UID: &object.UID, ResourceVersion: &object.ResourceVersion})
	if apierrors.IsNotFound(err) || apierrors.IsConflict(err) { // The change brings it here again.
		err = nil
	}
	return ctrl.Result{}, err
}

func hasOwner(ctx context.Context, reader client.Reader, object client.Object) (bool, error) {
	for _, reference := range object.GetOwnerReferences() {
		if reference.APIVersion != v1alpha1.GroupVersion.String() || !ownerKinds[reference.Kind] {
			return true, nil
		}
		owner := metadataOf(v1alpha1.GroupVersion.WithKind(reference.Kind))
		err := reader.Get(ctx, client.ObjectKey{Namespace: object.GetNamespace(), Name: reference.Name}, owner)
		if client.IgnoreNotFound(err) != nil || owner.UID == reference.UID {
			return true, err
		}
	}
	return false, nil
}

func ownerUIDs(object client.Object) (uids []string) {
	for _, reference := range object.GetOwnerReferences() {
		uids = append(uids, string(reference.UID))
	}
	return uids
}

func metadataOf(kind schema.GroupVersionKind) *metav1.PartialObjectMetadata {
	object := &metav1.PartialObjectMetadata{}
	object.SetGroupVersionKind(kind)
	return object
}
