package stack

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/chokepoint-operator/chokepoint/internal/manifest"
)

const (
	// fieldOwner is kubectl's, so that a later `kubectl apply` can remove what a file no longer holds.
	fieldOwner     = "kubectl"
	appliesAtATime = 8
)

// Apply applies objects, to namespace if they name none. It creates the namespaces that they need.
// Of two objects with one name, the later counts.
func (s *Stack) Apply(ctx context.Context, namespace string, objects []*manifest.Object) error {
	needed, latest := map[string]bool{}, map[string]*manifest.Object{}
	for _, object := range objects {
		switch namespaced, err := s.Client.IsObjectNamespaced(&object.Unstructured); {
		case err != nil:
			return describe(object, err)
		case !namespaced:
			object.SetNamespace("")
		case object.GetNamespace() == "":
			object.SetNamespace(namespace)
		}
		latest[identity(object)] = object
		if name := object.GetNamespace(); name != "" && !needed[name] {
			needed[name] = true
			if err := s.createNamespace(ctx, name); err != nil {
				return describe(object, err)
			}
		}
	}
	objects = slices.Collect(maps.Values(latest))
	failures := make([]error, len(objects))
	var group errgroup.Group
	group.SetLimit(appliesAtATime)
	for i, object := range objects {
		group.Go(func() error {
			failures[i] = s.apply(ctx, object)
			return nil
		})
	}
	_ = group.Wait()
	var errs manifest.Errors
	for i, err := range failures {
		if err != nil {
			errs = append(errs, describe(objects[i], err))
		}
	}
	if errs == nil {
		return nil
	}
	slices.SortFunc(errs, func(a, b *manifest.Error) int {
		return cmp.Or(cmp.Compare(a.File, b.File), cmp.Compare(a.Line, b.Line))
	})
	return errs
}

func (s *Stack) apply(ctx context.Context, object *manifest.Object) error {
	// An export from another cluster carries these, and the API server would refuse it.
	object.SetResourceVersion("")
	object.SetUID("")
	object.SetManagedFields(nil)
	return s.Client.Apply(ctx, client.ApplyConfigurationFromUnstructured(object.DeepCopy()), client.FieldOwner(fieldOwner), client.ForceOwnership)
}

func (s *Stack) createNamespace(ctx context.Context, name string) error {
	return client.IgnoreAlreadyExists(s.Client.Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}}))
}

func identity(object *manifest.Object) string {
	return object.GroupVersionKind().GroupKind().String() + "/" + object.GetNamespace() + "/" + object.GetName()
}

func describe(object *manifest.Object, err error) *manifest.Error {
	return &manifest.Error{Position: object.At(""), Message: fmt.Sprintf("%s %q: %v", object.GetKind(), object.GetName(), err)}
}
