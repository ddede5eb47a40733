package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// SubjectKind tells people from programs.
// +kubebuilder:validation:Enum=User;Group;Service;ServiceAccount
type SubjectKind string

// The kinds of subject.
const (
	SubjectUser           SubjectKind = "User"
	SubjectGroup          SubjectKind = "Group"
	SubjectService        SubjectKind = "Service"
	SubjectServiceAccount SubjectKind = "ServiceAccount"
)

// Subject is someone whom an agent may act for.
type Subject struct {
	// Kind is User or Group for people, Service for a client-credentials token, or ServiceAccount
	// for a ServiceAccount of this namespace.
	Kind SubjectKind `json:"kind"`

	// Name is the person's or group's name, or the service's client id, each after the prefix of
	// its IdentityProvider. For a ServiceAccount it is the plain name.
	Name Name `json:"name"`
}

// DelegationSpec says whom an agent may act for.
type DelegationSpec struct {
	// Agent is the name of an Agent in this namespace.
	Agent ObjectName `json:"agent"`

	// Subjects are those whom the agent may act for.
	// +kubebuilder:validation:MaxItems=4096
	// +kubebuilder:validation:XValidation:rule="self.size() > 0",message="subjects may not be empty: name a User, Group, Service or ServiceAccount, or delete the Delegation"
	// +listType=atomic
	Subjects []Subject `json:"subjects"`

	// ExpiresAt is when the delegation ends, such as "2027-06-30T00:00:00Z". By default it lasts.
	// +kubebuilder:validation:XValidation:rule="self > timestamp('1970-01-01T00:00:00Z') && self < timestamp('9999-12-31T23:59:59.5Z')",message="write expiresAt like 2027-06-30T00:00:00Z"
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:Format=date-time
	// +kubebuilder:validation:Pattern=`^[0-9]{4}-[0-9]{2}-[0-9]{2}T[0-9]{2}:[0-9]{2}:[0-9]{2}([.][0-9]{1,9})?(Z|[+-]([01][0-9]|2[0-3]):[0-5][0-9])$`
	// +optional
	ExpiresAt *metav1.Time `json:"expiresAt,omitempty"`

	// LimitTo narrows the Agent's access for these subjects, and is shaped like it. It never adds
	// to that access.
	// +kubebuilder:validation:MaxItems=128
	// +kubebuilder:validation:XValidation:rule="self.size() > 0",message="limitTo may not be empty: list what to allow, or remove the field to delegate all of the Agent's access"
	// +listType=atomic
	// +optional
	LimitTo []ServerAccess `json:"limitTo,omitzero"`
}

// DelegationStatus says whether a Delegation is in force.
type DelegationStatus struct {
	ObjectStatus `json:",inline"`
}

// Delegation lets an Agent act for the people, groups or services that it names.
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:categories=chokepoint
// +kubebuilder:selectablefield:JSONPath=`.spec.agent`
// +kubebuilder:printcolumn:name="Agent",type=string,JSONPath=`.spec.agent`
// +kubebuilder:printcolumn:name="Expires",type=string,JSONPath=`.spec.expiresAt`
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Status",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].message`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
type Delegation struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Spec is who delegates to which agent.
	Spec DelegationSpec `json:"spec"`

	// Status is written by the operator.
	// +kubebuilder:default={"observedGeneration":-1}
	// +optional
	Status DelegationStatus `json:"status,omitzero"`
}

// DelegationList is a list of Delegations.
// +kubebuilder:object:root=true
type DelegationList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []Delegation `json:"items"`
}
