package controllers

import (
	"context"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/chokepoint-operator/chokepoint/api/v1alpha1"
	"github.com/chokepoint-operator/chokepoint/internal/names"
	"github.com/chokepoint-operator/chokepoint/internal/policy"
)

type (
	workQueue     = workqueue.TypedRateLimitingInterface[reconcile.Request]
	priorityQueue = priorityqueue.PriorityQueue[reconcile.Request]
)

// urgently puts an item before all that was queued in the ordinary way.
var urgently = priorityqueue.AddOpts{Priority: new(100)}

// affected returns the objects to reconcile when another changes.
type affected func(ctx context.Context, changed client.Object) ([]types.NamespacedName, error)

func (a affected) requests(ctx context.Context, changed client.Object) []reconcile.Request {
	keys, err := a(ctx, changed)
	if err != nil && ctx.Err() == nil {
		log.FromContext(ctx).Error(err, "Finding what a change affects")
	}
	requests := make([]reconcile.Request, len(keys))
	for i, key := range keys {
		requests[i].NamespacedName = key
	}
	return requests
}

func enqueue(a affected) handler.EventHandler { return handler.EnqueueRequestsFromMapFunc(a.requests) }

// scheduler says how soon to reconcile key. before is nil for a creation, and after for a deletion.
type scheduler func(key types.NamespacedName, before, after client.Object) priorityqueue.AddOpts

func enqueueBy(schedule scheduler, a affected) handler.EventHandler {
	add := func(ctx context.Context, queue workQueue, before, after client.Object) {
		for _, object := range []client.Object{before, after} {
			if object == nil {
				continue
			}
			for _, request := range a.requests(ctx, object) {
				queue.(priorityQueue).AddWithOpts(schedule(request.NamespacedName, before, after), request)
			}
		}
	}
	return handler.Funcs{
		CreateFunc: func(ctx context.Context, e event.CreateEvent, queue workQueue) { add(ctx, queue, nil, e.Object) },
		UpdateFunc: func(ctx context.Context, e event.UpdateEvent, queue workQueue) {
			add(ctx, queue, e.ObjectOld, e.ObjectNew)
		},
		DeleteFunc: func(ctx context.Context, e event.DeleteEvent, queue workQueue) { add(ctx, queue, e.Object, nil) },
	}
}

// unless drops the updates that same accepts.
func unless(same func(before, after client.Object) bool) builder.Predicates {
	return builder.WithPredicates(predicate.Funcs{UpdateFunc: func(e event.UpdateEvent) bool { return !same(e.ObjectOld, e.ObjectNew) }})
}

// sameInput reports whether two versions of an object make the same policy.
func sameInput(before, after client.Object) bool {
	if before.GetUID() != after.GetUID() || before.GetGeneration() != after.GetGeneration() {
		return false
	}
	was, isAgent := before.(*v1alpha1.Agent)
	if !isAgent {
		return true
	}
	is := after.(*v1alpha1.Agent)
	return policy.IsSuspended(was) == policy.IsSuspended(is) && slices.EqualFunc(was.Status.Keys, is.Status.Keys, func(a, b v1alpha1.AcceptedKey) bool {
		return a.KID == b.KID && a.PublicKey == b.PublicKey && a.Generated == b.Generated && a.ExpiresAt.Equal(b.ExpiresAt)
	})
}

func sameLabels(before, after client.Object) bool {
	return equality.Semantic.DeepEqual(before.GetLabels(), after.GetLabels())
}

func itself(_ context.Context, changed client.Object) ([]types.NamespacedName, error) {
	return []types.NamespacedName{client.ObjectKeyFromObject(changed)}, nil
}

func always(key types.NamespacedName) affected {
	return func(context.Context, client.Object) ([]types.NamespacedName, error) {
		return []types.NamespacedName{key}, nil
	}
}

// atStart reconciles an object that may not exist yet, and so has no event.
func atStart(key types.NamespacedName) source.Source {
	return source.Func(func(_ context.Context, queue workQueue) error {
		queue.Add(reconcile.Request{NamespacedName: key})
		return nil
	})
}

// only applies a to the object with this key, and to no other.
func only(key types.NamespacedName, a affected) affected {
	return where(func(changed client.Object) bool { return client.ObjectKeyFromObject(changed) == key }, a)
}

func where(accept func(client.Object) bool, a affected) affected {
	return func(ctx context.Context, changed client.Object) ([]types.NamespacedName, error) {
		if !accept(changed) {
			return nil, nil
		}
		return a(ctx, changed)
	}
}

// ownerOf finds the resource that a child of this component was made for.
func (o *operator) ownerOf(component string) affected {
	return func(_ context.Context, child client.Object) ([]types.NamespacedName, error) {
		owner := child.GetAnnotations()[madeForAnnotation]
		if owner == "" || child.GetLabels()[names.ComponentLabel] != component {
			return nil, nil
		}
		if namespace, name, qualified := strings.Cut(owner, "/"); qualified && child.GetNamespace() == o.config.Namespace {
			return []types.NamespacedName{{Namespace: namespace, Name: name}}, nil
		}
		if !o.config.watches(child.GetNamespace()) {
			return nil, nil
		}
		return []types.NamespacedName{sibling(child, owner)}, nil
	}
}

func (o *operator) everyServer(ctx context.Context, _ client.Object) ([]types.NamespacedName, error) {
	return keysOf(o.servers(ctx))
}

func (o *operator) serversDepending(on string) affected {
	return func(ctx context.Context, _ client.Object) ([]types.NamespacedName, error) {
		return keysOf(o.servers(ctx, client.MatchingFields{byDependency: on}))
	}
}

func (o *operator) serversUsingSecret(ctx context.Context, secret client.Object) ([]types.NamespacedName, error) {
	if !o.config.watches(secret.GetNamespace()) {
		return nil, nil
	}
	return keysOf(o.servers(ctx, client.InNamespace(secret.GetNamespace()), client.MatchingFields{byDependency: secret.GetName()}))
}

func keysOf[P client.Object](objects []P, err error) ([]types.NamespacedName, error) {
	keys := make([]types.NamespacedName, len(objects))
	for i, object := range objects {
		keys[i] = client.ObjectKeyFromObject(object)
	}
	return keys, err
}
