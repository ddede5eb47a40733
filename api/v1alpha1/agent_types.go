package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// AgentSpec says what an agent may do at most, and how it proves who it is.
type AgentSpec struct {
	// Environment keeps stages apart: an agent reaches servers of its own environment only.
	// +kubebuilder:default=default
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:XValidation:rule="self.matches('^[a-z0-9]([-a-z0-9]*[a-z0-9])?$')",message="write the environment in lower-case letters, digits and '-', such as prod"
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="environment cannot change: create another Agent for the other environment"
	// +optional
	Environment string `json:"environment,omitempty"`

	// Published is false for a draft, which gets its key but no tokens.
	// +kubebuilder:default=true
	// +optional
	Published *bool `json:"published,omitempty"`

	// Access is the most that the agent may do, for anyone.
	// +kubebuilder:validation:MaxItems=128
	// +listType=atomic
	// +optional
	Access []ServerAccess `json:"access,omitempty"`

	// Clients, if set, accepts only people's tokens that one of these applications obtained.
	// +kubebuilder:validation:MaxItems=64
	// +kubebuilder:validation:XValidation:rule="self.size() > 0",message="clients may not be empty: name an application, or remove the field to accept all"
	// +listType=atomic
	// +optional
	Clients []Name `json:"clients,omitzero"`

	// RateLimit caps calls, for each person, server and proxy replica.
	// +optional
	RateLimit *RateLimit `json:"rateLimit,omitempty"`

	// Keys sets how the agent's key is rotated, and adds keys that were made elsewhere.
	// +optional
	Keys *AgentKeys `json:"keys,omitempty"`
}

// RateLimit caps how often an agent may call.
type RateLimit struct {
	// CallsPerMinute is the sustained rate, and the largest burst, of tool calls, resource reads
	// and prompt fetches.
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=2147483647
	CallsPerMinute int32 `json:"callsPerMinute"`
}

// AgentKeys are the keys that an agent signs its assertions with.
// +kubebuilder:validation:XValidation:rule="!has(self.generate) || self.generate || !has(self.rotateEvery)",message="rotateEvery rotates the generated key: remove it, or set generate to true"
type AgentKeys struct {
	// Generate is false to switch the generated key off, and delete its Secret. It is on by default.
	// +optional
	Generate *bool `json:"generate,omitempty"`

	// RotateEvery replaces the generated key on a schedule, such as "720h". By default the key
	// changes only on request.
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="self.matches('^([0-9]{1,5}(h|m|s))+$') && duration(self) >= duration('1m')",message="write rotateEvery in h, m or s, such as 720h, and make it at least 1m"
	// +optional
	RotateEvery *metav1.Duration `json:"rotateEvery,omitempty"`

	// Overlap is how long the previous key still works after a rotation. The default is 1h.
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="self.matches('^([0-9]{1,5}(h|m|s))+$') && duration(self) >= duration('0s')",message="write overlap in h, m or s, such as 1h"
	// +optional
	Overlap *metav1.Duration `json:"overlap,omitempty"`

	// Public lists keys whose private halves the agent holds itself.
	// +kubebuilder:validation:MaxItems=16
	// +listType=map
	// +listMapKey=kid
	// +optional
	Public []AgentPublicKey `json:"public,omitempty"`
}

// AgentPublicKey is a key that was made outside the cluster.
type AgentPublicKey struct {
	// KID is the kid header of assertions that this key signs.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=128
	KID string `json:"kid"`

	// PublicKey is a P-256 public key, as PEM or as a JWK in JSON.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=2048
	// +kubebuilder:validation:XValidation:rule="!self.contains('PRIVATE KEY') && !self.contains('\"d\"')",message="this is a private key: give only the public half"
	PublicKey string `json:"publicKey"`

	// ExpiresAt is when the key stops being accepted, such as "2027-06-30T00:00:00Z".
	// +kubebuilder:validation:XValidation:rule="self > timestamp('1970-01-01T00:00:00Z') && self < timestamp('9999-12-31T23:59:59.5Z')",message="write expiresAt like 2027-06-30T00:00:00Z"
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:Format=date-time
	// +kubebuilder:validation:Pattern=`^[0-9]{4}-[0-9]{2}-[0-9]{2}T[0-9]{2}:[0-9]{2}:[0-9]{2}([.][0-9]{1,9})?(Z|[+-]([01][0-9]|2[0-3]):[0-5][0-9])$`
	// +optional
	ExpiresAt *metav1.Time `json:"expiresAt,omitempty"`
}

// AgentStatus is what a developer needs to connect the agent.
type AgentStatus struct {
	ObjectStatus `json:",inline"`

	// ClientID is the agent's OAuth client id: <namespace>/<name>.
	// +optional
	ClientID string `json:"clientID,omitempty"`

	// KeySecret is the Secret that holds the key file, <name>.chokepoint.json, and ca.crt under a
	// private CA.
	// +optional
	KeySecret string `json:"keySecret,omitempty"`

	// Keys are the public keys now accepted.
	// +listType=atomic
	// +optional
	Keys []AcceptedKey `json:"keys,omitempty"`

	// Servers are the MCP URLs of the servers in access.
	// +listType=atomic
	// +optional
	Servers []AgentServer `json:"servers,omitempty"`
}

// AcceptedKey is a public key that may sign an agent's assertions.
type AcceptedKey struct {
	// KID is the key's id.
	KID string `json:"kid"`

	// Generated is true for a key that the operator made, and absent for one of spec.keys.public.
	// +optional
	Generated bool `json:"generated,omitempty"`

	// PublicKey is the key, as a JWK in JSON.
	PublicKey string `json:"publicKey"`

	// ExpiresAt is when the key stops being accepted.
	// +optional
	ExpiresAt *metav1.Time `json:"expiresAt,omitempty"`
}

// AgentServer is a server that an agent may reach.
type AgentServer struct {
	// Name is the McpServer's name.
	Name string `json:"name"`
	// Namespace is the McpServer's namespace.
	Namespace string `json:"namespace"`
	// URL is the address to give to the agent's MCP client.
	URL string `json:"url"`
}

// Agent is a program that calls MCP tools for people. It gets a key, and may do at most what its
// access lists, for those whom a Delegation names.
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:categories=chokepoint
// +kubebuilder:printcolumn:name="Environment",type=string,JSONPath=`.spec.environment`
// +kubebuilder:printcolumn:name="Key Secret",type=string,JSONPath=`.status.keySecret`,priority=1
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Status",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].message`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
type Agent struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Spec is what the agent may do.
	Spec AgentSpec `json:"spec"`

	// Status is written by the operator.
	// +kubebuilder:default={"observedGeneration":-1}
	// +optional
	Status AgentStatus `json:"status,omitzero"`
}

// AgentList is a list of Agents.
// +kubebuilder:object:root=true
type AgentList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []Agent `json:"items"`
}
