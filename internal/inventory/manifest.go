package inventory

import (
	"maps"
	"reflect"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/chokepoint-operator/chokepoint/api/v1alpha1"
)

// Manifest is an object as it is kept in Git: without status or what the cluster adds.
type Manifest struct {
	APIVersion string            `json:"apiVersion"`
	Kind       string            `json:"kind"`
	Metadata   metav1.ObjectMeta `json:"metadata"`
	Spec       any               `json:"spec"`
}

// Kind returns the kind of one of Chokepoint's objects, whose TypeMeta clients leave empty.
func Kind(object metav1.Object) string { return reflect.TypeOf(object).Elem().Name() }

// ManifestOf returns the manifest of one of Chokepoint's objects.
func ManifestOf(object metav1.Object) Manifest {
	annotations := maps.Clone(object.GetAnnotations())
	// Once Git held what the CLI sets, a sync would undo a suspension or rotate the key again.
	for _, name := range []string{corev1.LastAppliedConfigAnnotation, v1alpha1.SuspendedAnnotation, v1alpha1.RotateKeyAnnotation} {
		delete(annotations, name)
	}
	return Manifest{
		APIVersion: v1alpha1.GroupVersion.String(),
		Kind:       Kind(object),
		Metadata:   metav1.ObjectMeta{Name: object.GetName(), Namespace: object.GetNamespace(), Labels: object.GetLabels(), Annotations: annotations},
		Spec:       reflect.ValueOf(object).Elem().FieldByName("Spec").Interface(),
	}
}

// Conditions returns those of an object that the operator reconciles.
func Conditions(object metav1.Object) []metav1.Condition {
	return reflect.ValueOf(object).Elem().FieldByName("Status").FieldByName("Conditions").Interface().([]metav1.Condition)
}

// Ready reports whether the current spec of such an object is in force, and what the operator says of it.
func Ready(object metav1.Object) (bool, string) {
	ready := meta.FindStatusCondition(Conditions(object), v1alpha1.ConditionReady)
	if ready == nil || ready.ObservedGeneration < object.GetGeneration() {
		return false, "The operator has not seen this version yet. If that lasts, it is down or does not watch this namespace."
	}
	return ready.Status == metav1.ConditionTrue, ready.Message
}
