package cluster

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/metadata"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// FinishNamespaces empties each namespace that was deleted, and then lets it go.
func FinishNamespaces(manager ctrl.Manager) (err error) {
	f := &finisher{client: manager.GetClient()}
	if f.discovery, err = discovery.NewDiscoveryClientForConfig(manager.GetConfig()); err != nil {
		return err
	}
	if f.objects, err = metadata.NewForConfig(manager.GetConfig()); err != nil {
		return err
	}
	return ctrl.NewControllerManagedBy(manager).Named("namespace-deletion").For(&corev1.Namespace{}).Complete(f)
}

type finisher struct {
	client    client.Client
	discovery discovery.DiscoveryInterface
	objects   metadata.Interface
}

func (f *finisher) Reconcile(ctx context.Context, request ctrl.Request) (ctrl.Result, error) {
	namespace := &corev1.Namespace{}
	if err := f.client.Get(ctx, request.NamespacedName, namespace); err != nil || namespace.DeletionTimestamp == nil {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	switch found, err := f.deleteContents(ctx, namespace.Name); {
	case err != nil:
		return ctrl.Result{}, err
	case found:
		return ctrl.Result{RequeueAfter: 250 * time.Millisecond}, nil
	}
	namespace.Spec.Finalizers = nil
	return ctrl.Result{}, client.IgnoreNotFound(f.client.SubResource("finalize").Update(ctx, namespace))
}

func (f *finisher) deleteContents(ctx context.Context, namespace string) (found bool, err error) {
	lists, err := f.discovery.ServerPreferredNamespacedResources()
	if err != nil {
		return false, err
	}
	resources, err := discovery.GroupVersionResources(discovery.FilteredBy(discovery.SupportsAllVerbs{Verbs: []string{"list", "deletecollection"}}, lists))
	if err != nil {
		return false, err
	}
	for resource := range resources {
		objects := f.objects.Resource(resource).Namespace(namespace)
		list, err := objects.List(ctx, metav1.ListOptions{Limit: 1})
		if err == nil && len(list.Items) > 0 {
			found, err = true, objects.DeleteCollection(ctx, metav1.DeleteOptions{}, metav1.ListOptions{})
		}
		if err != nil {
			return found, err
		}
	}
	return found, nil
}
