package tokenservice

import (
	"context"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// watched holds the objects of one kind as the API server last showed them, and keeps them while
// that is away. What it returns must not be modified.
type watched[T client.Object] struct {
	// informers has one for each watched namespace, or one for metav1.NamespaceAll.
	informers map[string]cache.SharedIndexInformer
	handlers  []cache.ResourceEventHandlerRegistration
}

// watch prepares to watch a resource in the given namespaces, or in all if none is given.
func watch[T client.Object](api cache.Getter, resource string, example T, selector fields.Selector, indexers cache.Indexers, namespaces ...string) *watched[T] {
	if len(namespaces) == 0 {
		namespaces = []string{metav1.NamespaceAll}
	}
	w := &watched[T]{informers: map[string]cache.SharedIndexInformer{}}
	for _, namespace := range namespaces {
		informer := cache.NewSharedIndexInformer(persistent(cache.NewListWatchFromClient(api, resource, namespace, selector)), example, 0, indexers)
		_ = informer.SetTransform(dropBookkeeping) // It fails only once the informer runs.
		w.informers[namespace] = informer
	}
	return w
}

// dropBookkeeping drops what often outweighs the rest of an object.
func dropBookkeeping(item any) (any, error) {
	if object, ok := item.(metav1.Object); ok {
		object.SetManagedFields(nil)
		delete(object.GetAnnotations(), "kubectl.kubernetes.io/last-applied-configuration")
	}
	return item, nil
}

// onChange calls changed after each change has become visible: with the object that was added or
// deleted, or with both its versions. It must be called before run.
func (w *watched[T]) onChange(changed func(T)) {
	notify := func(item any) {
		if missed, ok := item.(cache.DeletedFinalStateUnknown); ok {
			item = missed.Obj
		}
		if object, ok := item.(T); ok {
			changed(object)
		}
	}
	for _, informer := range w.informers {
		handler, _ := informer.AddEventHandler(cache.ResourceEventHandlerFuncs{ // It fails only once the informer has stopped.
			AddFunc: notify, DeleteFunc: notify,
			UpdateFunc: func(before, after any) { notify(before); notify(after) },
		})
		w.handlers = append(w.handlers, handler)
	}
}

// start watches until ctx ends. It returns the tests of whether the first lists have been handled.
func (w *watched[T]) start(ctx context.Context) (synced []cache.InformerSynced) {
	for _, informer := range w.informers {
		go informer.RunWithContext(ctx)
		synced = append(synced, informer.HasSynced)
	}
	for _, handler := range w.handlers {
		synced = append(synced, handler.HasSynced)
	}
	return synced
}

func (w *watched[T]) indexerOf(key string) cache.Indexer {
	informer := w.informers[metav1.NamespaceAll]
	if informer == nil {
		namespace, _, _ := strings.Cut(key, "/")
		if informer = w.informers[namespace]; informer == nil {
			return nil
		}
	}
	return informer.GetIndexer()
}

// get takes <namespace>/<name>, or the name of a cluster-scoped object. It returns nil if there is none.
func (w *watched[T]) get(key string) (object T) {
	if indexer := w.indexerOf(key); indexer != nil {
		item, _, _ := indexer.GetByKey(key)
		object, _ = item.(T)
	}
	return object
}

// byIndex takes a key that starts with <namespace>/.
func (w *watched[T]) byIndex(index, key string) []T {
	indexer := w.indexerOf(key)
	if indexer == nil {
		return nil
	}
	items, _ := indexer.ByIndex(index, key) // It fails only for an unknown index.
	return appendTyped[T](nil, items)
}

func (w *watched[T]) list() (objects []T) {
	for _, informer := range w.informers {
		objects = appendTyped(objects, informer.GetIndexer().List())
	}
	return objects
}

func appendTyped[T any](objects []T, items []any) []T {
	for _, item := range items {
		objects = append(objects, item.(T))
	}
	return objects
}
