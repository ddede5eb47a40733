package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// ReviewDecision is a reviewer's verdict on a tool.
// +kubebuilder:validation:Enum=Approved;Rejected
type ReviewDecision string

// The decisions.
const (
	DecisionApproved ReviewDecision = "Approved"
	DecisionRejected ReviewDecision = "Rejected"
)

// Digest identifies a definition: "sha256:" and 64 lower-case hex digits.
// +kubebuilder:validation:MaxLength=71
// +kubebuilder:validation:XValidation:rule="self.matches('^sha256:[0-9a-f]{64}$')",message="a digest is sha256: and 64 lower-case hex digits: copy it from 'chokepoint review' or the McpServer's status"
type Digest = string

// ReviewedTool is a verdict on one tool.
// +kubebuilder:validation:XValidation:rule="self.decision != 'Approved' || has(self.digest)",message="an approval needs the digest of the definition that was read: 'chokepoint review' prints it"
type ReviewedTool struct {
	// Name is the tool's name. It may appear several times, to approve several definitions.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=256
	Name string `json:"name"`

	// Decision is Approved for the definition with this digest, or Rejected for every definition
	// of the tool, whatever other reviews say.
	Decision ReviewDecision `json:"decision"`

	// Digest identifies the definition that was reviewed.
	// +optional
	Digest Digest `json:"digest,omitempty"`

	// Note is free text for other reviewers.
	// +kubebuilder:validation:MaxLength=2048
	// +optional
	Note string `json:"note,omitempty"`

	// Definition is the tool as the server lists it, for readers of a pull request. If it does not
	// match the name and digest, the entry approves nothing.
	// +kubebuilder:pruning:PreserveUnknownFields
	// +optional
	Definition *runtime.RawExtension `json:"definition,omitempty"`
}

// ToolReviewSpec holds verdicts on the tools of one server.
type ToolReviewSpec struct {
	// Server is the name of an McpServer in this namespace.
	Server ObjectName `json:"server"`

	// Tools are the verdicts. A tool with none is hidden and refused.
	// +kubebuilder:validation:MaxItems=4096
	// +listType=atomic
	// +optional
	Tools []ReviewedTool `json:"tools,omitempty"`

	// InstructionsDigest approves the server's instructions, which are withheld otherwise.
	// +optional
	InstructionsDigest Digest `json:"instructionsDigest,omitempty"`
}

// ToolReviewStatus says whether a ToolReview is in force.
type ToolReviewStatus struct {
	ObjectStatus `json:",inline"`
}

// ToolReview approves or rejects the tools of an McpServer. Several for one server add up.
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:categories=chokepoint
// +kubebuilder:selectablefield:JSONPath=`.spec.server`
// +kubebuilder:printcolumn:name="Server",type=string,JSONPath=`.spec.server`
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Status",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].message`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
type ToolReview struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Spec is the verdicts.
	Spec ToolReviewSpec `json:"spec"`

	// Status is written by the operator.
	// +kubebuilder:default={"observedGeneration":-1}
	// +optional
	Status ToolReviewStatus `json:"status,omitzero"`
}

// ToolReviewList is a list of ToolReviews.
// +kubebuilder:object:root=true
type ToolReviewList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []ToolReview `json:"items"`
}
