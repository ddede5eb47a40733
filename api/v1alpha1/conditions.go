package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// ConditionReady is true when an object is valid and in force. States that wait for a person
// leave it true, so that a GitOps sync never hangs on them.
const ConditionReady = "Ready"

// ObjectStatus is the part of status that all reconciled kinds share.
type ObjectStatus struct {
	// ObservedGeneration is the generation of the spec that this status describes.
	// +optional
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`

	// Conditions say whether the object is in force (Ready), and what waits for a person.
	// +listType=map
	// +listMapKey=type
	// +optional
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}
