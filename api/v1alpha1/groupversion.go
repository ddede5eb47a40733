// Package v1alpha1 holds the six kinds of the chokepoint.dev API group.
//
// +kubebuilder:object:generate=true
// +groupName=chokepoint.dev
package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// GroupVersion is the group and version of every kind in this package.
var GroupVersion = schema.GroupVersion{Group: "chokepoint.dev", Version: "v1alpha1"}

// AddToScheme registers the kinds.
func AddToScheme(scheme *runtime.Scheme) error {
	scheme.AddKnownTypes(GroupVersion,
		&Agent{}, &AgentList{},
		&Delegation{}, &DelegationList{},
		&IdentityProvider{}, &IdentityProviderList{},
		&Incident{}, &IncidentList{},
		&McpServer{}, &McpServerList{},
		&ToolReview{}, &ToolReviewList{},
	)
	metav1.AddToGroupVersion(scheme, GroupVersion)
	return nil
}
