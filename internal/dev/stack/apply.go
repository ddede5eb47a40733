package stack

import (
	"context"
	"fmt"
	"slices"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/chokepoint-operator/chokepoint/internal/manifest"
)

const appliesAtATime = 8

// Apply applies objects, to namespace if they name none. It creates the namespaces that they need.
// Of two objects with one name, the later counts.
func (s *Stack) Apply(ctx context.Context, namespace string, objects []*manifest.Object) error {
	if err := s.place(ctx, namespace, objects); err != nil {
		return err
	}
	latest := map[string]*manifest.Object{}
	for _, object := range objects {
		latest[identity(object)] = object
	}
	objects = slices.DeleteFunc(slices.Clone(objects), func(object *manifest.Object) bool { return latest[identity(object)] != object })
	if failures := s.applyAll(ctx, objects); len(failures) > 0 {
		return failures
	}
	return nil
}

// place settles each object's namespace, and creates it.
func (s *Stack) place(ctx context.Context, namespace string, objects []*manifest.Object) error {
	created := map[string]bool{"": true}
	for _, object := range objects {
		switch namespaced, err := s.Client.IsObjectNamespaced(&object.Unstructured); {
		case err != nil:
			return describe(object, err)
		case !namespaced:
			object.SetNamespace("")
		case object.GetNamespace() == "":
			object.SetNamespace(namespace)
		}
		if name := object.GetNamespace(); !created[name] {
			created[name] = true
			if err := s.createNamespace(ctx, name); err != nil {
				return describe(object, err)
			}
		}
	}
	return nil
}

func (s *Stack) applyAll(ctx context.Context, objects []*manifest.Object) (failures manifest.Errors) {
	results := make([]error, len(objects))
	var group errgroup.Group
	group.SetLimit(appliesAtATime)
	for i, object := range objects {
		group.Go(func() error {
			results[i] = s.apply(ctx, object.DeepCopy())
			return nil
		})
	}
	_ = group.Wait()
	for i, err := range results {
		if err != nil {
			failures = append(failures, describe(objects[i], err))
		}
	}
	return failures
}

func (s *Stack) apply(ctx context.Context, object *unstructured.Unstructured) error {
	// These are in an export, and mean nothing outside the cluster that it came from.
	for _, field := range []string{"uid", "resourceVersion", "managedFields", "creationTimestamp"} {
		unstructured.RemoveNestedField(object.Object, "metadata", field)
	}
	// For kubectl, the API server fills this annotation in. A later `kubectl apply` needs it to
	// remove what the file no longer holds. If metadata is malformed, the API server says so.
	_ = unstructured.SetNestedField(object.Object, "{}", "metadata", "annotations", corev1.LastAppliedConfigAnnotation)
	return s.Client.Apply(ctx, client.ApplyConfigurationFromUnstructured(object), client.FieldOwner("kubectl"), client.ForceOwnership)
}

func (s *Stack) createNamespace(ctx context.Context, name string) error {
	return client.IgnoreAlreadyExists(s.Client.Create(ctx, &corev1.Namespace{Name: name}))
}

func identity(object *manifest.Object) string {
	return object.GroupVersionKind().GroupKind().String() + "/" + object.GetNamespace() + "/" + object.GetName()
}

func describe(object *manifest.Object, err error) *manifest.Error {
	return &manifest.Error{Position: object.At(""), Message: fmt.Sprintf("%s %q: %v", object.GetKind(), object.GetName(), err)}
}
