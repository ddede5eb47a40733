package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// IncidentSpec records a refusal. It holds no token and no argument value.
type IncidentSpec struct {
	// Reason is the cause in one word, such as NoDelegation.
	Reason Reason `json:"reason"`
	// Message is the cause in a sentence.
	Message string `json:"message"`
	// Fix is the change that would allow the request.
	// +optional
	Fix string `json:"fix,omitempty"`

	// Subject is whom the agent acted for, if that is known.
	// +optional
	Subject string `json:"subject,omitempty"`
	// DisplayName is the subject's readable name.
	// +optional
	DisplayName string `json:"displayName,omitempty"`
	// Groups are the subject's groups, as seen. An access token carries only those that the
	// agent's policy names.
	// +listType=atomic
	// +optional
	Groups []string `json:"groups,omitempty"`
	// Provider is the IdentityProvider that vouched for the subject.
	// +optional
	Provider string `json:"provider,omitempty"`
	// Client is the application that obtained the subject's token.
	// +optional
	Client string `json:"client,omitempty"`
	// Agent is the agent's client id: <namespace>/<name>.
	// +optional
	Agent string `json:"agent,omitempty"`

	// Server is the McpServer: <namespace>/<name>.
	// +optional
	Server string `json:"server,omitempty"`
	// Method is the MCP method, or "exchange" for a token request.
	// +optional
	Method string `json:"method,omitempty"`
	// Tool is the tool or prompt that was asked for. A resource's URI is an argument, and is left out.
	// +optional
	Tool string `json:"tool,omitempty"`
	// Digest identifies the definition that the server offered.
	// +optional
	Digest string `json:"digest,omitempty"`
	// PolicyRevision identifies the policy that refused.
	// +optional
	PolicyRevision string `json:"policyRevision,omitempty"`

	// Count is how often one replica gave this refusal under this code.
	Count int64 `json:"count"`
	// FirstSeen is the time of the first refusal.
	FirstSeen metav1.Time `json:"firstSeen"`
	// LastSeen is the time of the latest one.
	LastSeen metav1.Time `json:"lastSeen"`
}

// Incident explains a refusal. Its name is the reference code that the caller got. Chokepoint
// writes Incidents, and deletes them after 72 hours.
// +kubebuilder:object:root=true
// +kubebuilder:resource:categories=chokepoint
// +kubebuilder:printcolumn:name="Reason",type=string,JSONPath=`.spec.reason`
// +kubebuilder:printcolumn:name="Subject",type=string,JSONPath=`.spec.subject`
// +kubebuilder:printcolumn:name="Agent",type=string,JSONPath=`.spec.agent`
// +kubebuilder:printcolumn:name="Server",type=string,JSONPath=`.spec.server`
// +kubebuilder:printcolumn:name="Tool",type=string,JSONPath=`.spec.tool`
// +kubebuilder:printcolumn:name="Count",type=integer,JSONPath=`.spec.count`
// +kubebuilder:printcolumn:name="Message",type=string,JSONPath=`.spec.message`,priority=1
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
type Incident struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Spec is who was refused, what, and why.
	Spec IncidentSpec `json:"spec"`
}

// IncidentList is a list of Incidents.
// +kubebuilder:object:root=true
type IncidentList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []Incident `json:"items"`
}
