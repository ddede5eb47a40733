package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// McpServerSpec says where an MCP server is, and how to call it.
// +kubebuilder:validation:XValidation:rule="!has(self.headers) || !has(self.credential) || self.credential.type == 'None' || self.headers.all(h, h.name.lowerAscii() != (has(self.credential.header) ? self.credential.header.lowerAscii() : 'authorization'))",message="the credential already uses this header: remove it from headers, or set credential.type to None"
type McpServerSpec struct {
	// Environment keeps stages apart: only agents of the same environment reach this server.
	// +kubebuilder:default=default
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:XValidation:rule="self.matches('^[a-z0-9]([-a-z0-9]*[a-z0-9])?$')",message="write the environment in lower-case letters, digits and '-', such as prod"
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="environment cannot change, since it is part of the MCP URL: create another McpServer"
	// +optional
	Environment string `json:"environment,omitempty"`

	// URL is the server's Streamable HTTP endpoint, such as http://issues.payments.svc:8000/mcp.
	// +kubebuilder:validation:MaxLength=2048
	// +kubebuilder:validation:XValidation:rule="self.matches('^https?://[^/?#@ ]+([/?][^# ]*)?$') && isURL(self)",message="write an http or https URL with no user or fragment, such as http://issues.payments.svc:8000/mcp; put secrets in credential"
	URL string `json:"url"`

	// Credential is what the server receives. It never receives the person's token or the agent's.
	// +kubebuilder:default={type: SignedToken}
	// +optional
	Credential Credential `json:"credential,omitzero"`

	// Headers are added to every request to the server.
	// +kubebuilder:validation:MaxItems=32
	// +listType=map
	// +listMapKey=name
	// +optional
	Headers []Header `json:"headers,omitempty"`

	// TLS sets how the server's certificate is verified.
	// +optional
	TLS *TLSConfig `json:"tls,omitempty"`

	// Timeout is the longest that a call may take, such as "30s". The default is 2h. Standing
	// streams are not bound by it.
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="self.matches('^([0-9]{1,5}([.][0-9]{1,3})?(h|m|s|ms))+$') && duration(self) > duration('0s')",message="write timeout in h, m, s or ms, such as 30s, and make it more than zero"
	// +optional
	Timeout *metav1.Duration `json:"timeout,omitempty"`

	// RequirePerson refuses services and ServiceAccounts. Impersonation, TokenExchange and Consent
	// always do.
	// +optional
	RequirePerson bool `json:"requirePerson,omitempty"`

	// SharedWith lets Agents of other namespaces use this server, and sets the most that they may
	// be granted. Entries add up.
	// +kubebuilder:validation:MaxItems=64
	// +listType=atomic
	// +optional
	SharedWith []Share `json:"sharedWith,omitempty"`

	// Proxy tunes the Deployment that checks calls to this server.
	// +optional
	Proxy *ProxySpec `json:"proxy,omitempty"`
}

// Header is a fixed request header.
// +kubebuilder:validation:XValidation:rule="has(self.value) != has(self.secretKeyRef)",message="set one of value and secretKeyRef"
type Header struct {
	// Name is the header's name.
	Name HeaderName `json:"name"`

	// Value is the header's value.
	// +kubebuilder:validation:MaxLength=4096
	// +kubebuilder:validation:Pattern=`^[^\x00-\x1f\x7f]*$`
	// +optional
	Value string `json:"value,omitempty"`

	// SecretKeyRef takes the value from a Secret in this namespace.
	// +optional
	SecretKeyRef *SecretKeyRef `json:"secretKeyRef,omitempty"`
}

// TLSConfig sets whom to trust.
type TLSConfig struct {
	// CABundle holds the PEM certificates to trust, in place of the system's.
	// +kubebuilder:validation:MaxLength=262144
	// +kubebuilder:validation:XValidation:rule="self.contains('-----BEGIN CERTIFICATE-----')",message="give caBundle as PEM text, not in base64"
	// +optional
	CABundle string `json:"caBundle,omitempty"`
}

// Share opens a server to other namespaces.
// +kubebuilder:validation:XValidation:rule="has(self.namespaces) != has(self.namespaceSelector)",message="set one of namespaces and namespaceSelector"
type Share struct {
	// Namespaces are the names of the namespaces.
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=256
	// +listType=atomic
	// +optional
	Namespaces []NamespaceName `json:"namespaces,omitempty"`

	// NamespaceSelector picks namespaces by label. It may not be empty.
	// +kubebuilder:validation:XValidation:rule="(has(self.matchLabels) && self.matchLabels.size() > 0) || (has(self.matchExpressions) && self.matchExpressions.size() > 0)",message="an empty selector would share with everyone: name a label, or to mean that, match on kubernetes.io/metadata.name with operator Exists"
	// +optional
	NamespaceSelector *metav1.LabelSelector `json:"namespaceSelector,omitempty"`

	Grant `json:",inline"`
}

// ToolState is where a tool stands in review.
// +kubebuilder:validation:Enum=Approved;Pending;Changed;Rejected
type ToolState string

// The states.
const (
	ToolApproved ToolState = "Approved"
	ToolPending  ToolState = "Pending"
	ToolChanged  ToolState = "Changed"
	ToolRejected ToolState = "Rejected"
)

// McpServerStatus says how to reach the server, and what it offers.
type McpServerStatus struct {
	ObjectStatus `json:",inline"`

	// URL is the address to give to MCP clients.
	// +optional
	URL string `json:"url,omitempty"`

	// ProxyURL is the proxy's address inside the cluster. It saves a hop, and takes only tokens
	// that were asked for with resource set to url.
	// +optional
	ProxyURL string `json:"proxyURL,omitempty"`

	// ProxyKeys are the proxy's public keys, each a JWK in JSON. The token service publishes them.
	// +listType=atomic
	// +optional
	ProxyKeys []string `json:"proxyKeys,omitempty"`

	// UpstreamToken is what the server should verify, for the credential type SignedToken.
	// +optional
	UpstreamToken *UpstreamToken `json:"upstreamToken,omitempty"`

	// PolicyRevision identifies the policy now written. Audit lines carry it.
	// +optional
	PolicyRevision string `json:"policyRevision,omitempty"`

	// Tools are the tools that the server now offers.
	// +listType=atomic
	// +optional
	Tools []ToolStatus `json:"tools,omitempty"`

	// Instructions describes the server's instructions, if it has any.
	// +optional
	Instructions *InstructionsStatus `json:"instructions,omitempty"`
}

// UpstreamToken describes the ES256 tokens that a server receives.
type UpstreamToken struct {
	// Issuer is their iss claim.
	Issuer string `json:"issuer"`
	// JWKSURL serves the keys that sign them.
	JWKSURL string `json:"jwksURL"`
	// Audience is their aud claim.
	Audience string `json:"audience"`
}

// ToolStatus is one tool that a server offers.
type ToolStatus struct {
	// Name is the tool's name.
	Name string `json:"name"`
	// Digest identifies the definition now offered.
	Digest string `json:"digest"`
	// State is Approved, Pending (never reviewed), Changed (approved with another definition) or
	// Rejected. Only approved tools can be seen and called.
	State ToolState `json:"state"`
}

// InstructionsStatus describes the text that a server offers to models.
type InstructionsStatus struct {
	// Digest identifies the text now offered.
	Digest string `json:"digest"`
	// State is Approved, Pending or Changed. Only approved instructions are passed on.
	State ToolState `json:"state"`
}

// McpServer is an MCP server that agents reach through a proxy, which checks every call.
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:categories=chokepoint
// +kubebuilder:printcolumn:name="Environment",type=string,JSONPath=`.spec.environment`
// +kubebuilder:printcolumn:name="Credential",type=string,JSONPath=`.spec.credential.type`
// +kubebuilder:printcolumn:name="URL",type=string,JSONPath=`.status.url`,priority=1
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Status",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].message`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
type McpServer struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Spec is where the server is and how to call it.
	Spec McpServerSpec `json:"spec"`

	// Status is written by the operator.
	// +kubebuilder:default={"observedGeneration":-1}
	// +optional
	Status McpServerStatus `json:"status,omitzero"`
}

// McpServerList is a list of McpServers.
// +kubebuilder:object:root=true
type McpServerList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []McpServer `json:"items"`
}
