package controllers

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/util/csaupgrade"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/chokepoint-operator/chokepoint/internal/names"
)

// Metadata of the objects that the operator makes. They inherit none from their owners, so that
// GitOps tools do not take them for their own.
const (
	nameLabel     = "app.kubernetes.io/name"
	instanceLabel = "app.kubernetes.io/instance"
	// madeForAnnotation names the owner, after its namespace if that is another.
	madeForAnnotation = "chokepoint.dev/made-for"
	// appliedAnnotation is a hash of what was applied, which shows when a field is no longer wanted.
	appliedAnnotation = "chokepoint.dev/applied"
)

func childMeta(key types.NamespacedName, component, madeFor string) metav1.ObjectMeta {
	return metav1.ObjectMeta{
		Namespace:   key.Namespace,
		Name:        key.Name,
		Labels:      map[string]string{nameLabel: names.ManagedBy, names.ManagedByLabel: names.ManagedBy, names.ComponentLabel: component},
		Annotations: map[string]string{madeForAnnotation: madeFor},
	}
}

// findChild reads what has want's kind and name, or returns nil. What the cache lacks may have lost
// its label, or be someone else's, so the API server has the last word.
func (o *operator) findChild(ctx context.Context, want client.Object) (client.Object, error) {
	key, have := client.ObjectKeyFromObject(want), blank(want)
	err := o.getFresh(ctx, key, have)
	if apierrors.IsNotFound(err) {
		err = o.live.Get(ctx, key, have)
	}
	if err != nil {
		return nil, client.IgnoreNotFound(err)
	}
	return have, nil
}

// checkOurs fails for an object that the operator did not make, or made for another owner. Any one
// mark will do, so that an edit cannot disown a child.
func checkOurs(have, want client.Object) error {
	ours := have.GetLabels()[names.ManagedByLabel] == names.ManagedBy ||
		slices.ContainsFunc(have.GetManagedFields(), func(entry metav1.ManagedFieldsEntry) bool { return entry.Manager == operatorName })
	owner, marked := have.GetAnnotations()[madeForAnnotation]
	if marked && owner == want.GetAnnotations()[madeForAnnotation] || !marked && ours {
		return nil
	}
	return stalled(reasonNameTaken, "%s exists, and Chokepoint did not make it for this object: delete or rename it", describe(have)).polled()
}

// hasFormerOwner is true for the child of an owner that was deleted and made again, or restored.
func hasFormerOwner(have, want client.Object) bool {
	was, is := metav1.GetControllerOfNoCopy(have), metav1.GetControllerOfNoCopy(want)
	return was != nil && is != nil && was.UID != is.UID
}

// apply makes a child as wanted. If it already is, no request is sent.
func (o *operator) apply(ctx context.Context, want client.Object) error {
	fields, err := o.fieldsToApply(want)
	if err != nil {
		return err
	}
	have, err := o.findChild(ctx, want)
	if err != nil {
		return err
	}
	if have != nil {
		if err := checkOurs(have, want); err != nil {
			return err
		}
		switch editors := editorsOf(have); {
		case hasFormerOwner(have, want):
			err = o.delete(ctx, have)
		case len(editors) > 0:
			err = o.takeOver(ctx, have, editors)
		case hasFields(have, fields):
			return nil
		}
		if err != nil {
			return err
		}
	}
	if err := o.client.Apply(ctx, client.ApplyConfigurationFromUnstructured(fields), client.ForceOwnership); err != nil {
		return fmt.Errorf("writing %s: %w", describe(want), err)
	}
	o.written.note(want, fields.GetResourceVersion())
	return nil
}

func (o *operator) fieldsToApply(want client.Object) (*unstructured.Unstructured, error) {
	kind, err := o.client.GroupVersionKindFor(want)
	if err != nil {
		return nil, err
	}
	content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(want)
	if err != nil {
		return nil, err
	}
	delete(content, "status")
	fields := &unstructured.Unstructured{Object: content}
	fields.SetGroupVersionKind(kind)

	hashed := fields.DeepCopy()
	unstructured.RemoveNestedField(hashed.Object, "spec", "replicas") // It may follow an autoscaler.
	document, err := json.Marshal(hashed.Object)
	if err != nil {
		return nil, err
	}
	hash := fmt.Sprintf("%.8x", sha256.Sum256(document))
	return fields, unstructured.SetNestedField(content, hash, "metadata", "annotations", appliedAnnotation)
}

func hasFields(have client.Object, fields *unstructured.Unstructured) bool {
	content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(have)
	if err != nil {
		return false
	}
	content["apiVersion"], content["kind"] = fields.GetAPIVersion(), fields.GetKind()
	return equality.Semantic.DeepDerivative(fields.Object, content)
}

// editorsOf names those who set more than metadata. An apply would leave what they added in place.
func editorsOf(have client.Object) sets.Set[string] {
	editors := sets.New[string]()
	switch have.(type) {
	case *corev1.ConfigMap, *corev1.ServiceAccount:
		return editors // Proxies write the catalog, and platforms add pull secrets.
	}
	for _, entry := range have.GetManagedFields() {
		// Taking back the annotation of `kubectl rollout restart` would undo the restart.
		if entry.Manager == operatorName || entry.Manager == "kubectl-rollout" || entry.Subresource != "" || entry.FieldsV1 == nil {
			continue
		}
		var owned map[string]json.RawMessage
		if document, err := entry.FieldsV1.MarshalJSON(); err == nil && json.Unmarshal(document, &owned) == nil {
			if delete(owned, "f:metadata"); len(owned) > 0 {
				editors.Insert(entry.Manager)
			}
		}
	}
	return editors
}

// takeOver makes the editors' fields the operator's, so that its next apply removes them.
func (o *operator) takeOver(ctx context.Context, have client.Object, editors sets.Set[string]) error {
	edited := have.DeepCopyObject().(client.Object)
	entries := edited.GetManagedFields()
	for i := range entries {
		if editors.Has(entries[i].Manager) {
			entries[i].Operation = metav1.ManagedFieldsOperationUpdate // csaupgrade takes no others.
		}
	}
	patch, err := csaupgrade.UpgradeManagedFieldsPatch(edited, editors, operatorName)
	if err != nil || patch == nil {
		return err
	}
	return client.IgnoreNotFound(o.client.Patch(ctx, edited, client.RawPatch(types.JSONPatchType, patch)))
}

// remove deletes the children with these kinds and names, if they are in the cache.
func (o *operator) remove(ctx context.Context, unwanted ...client.Object) error {
	for _, child := range unwanted {
		have := blank(child)
		err := o.cacheOf(have).Get(ctx, client.ObjectKeyFromObject(child), have, client.UnsafeDisableDeepCopy)
		if err == nil && checkOurs(have, child) == nil {
			err = o.delete(ctx, have)
		}
		if client.IgnoreNotFound(err) != nil {
			return err
		}
	}
	return nil
}

// delete removes this very version, and not what has replaced it or been restored over it since.
func (o *operator) delete(ctx context.Context, have client.Object) error {
	if have.GetDeletionTimestamp() != nil {
		return nil
	}
	o.written.forget(have)
	version := client.Preconditions{UID: new(have.GetUID()), ResourceVersion: new(have.GetResourceVersion())}
	return client.IgnoreNotFound(o.client.Delete(ctx, have.DeepCopyObject().(client.Object), version))
}

func blank(like client.Object) client.Object {
	return reflect.New(reflect.TypeOf(like).Elem()).Interface().(client.Object)
}

func kindOf(object client.Object) string { return reflect.TypeOf(object).Elem().Name() }

func describe(object client.Object) string {
	return kindOf(object) + " " + names.Qualified(object.GetNamespace(), object.GetName())
}
