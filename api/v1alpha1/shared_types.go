package v1alpha1

// Grant lists what may be used on one server. Whatever it does not list is refused.
type Grant struct {
	// Tools that may be called. [{name: "*"}], alone, stands for every approved tool.
	// +kubebuilder:validation:MaxItems=2000
	// +kubebuilder:validation:XValidation:rule="self.size() <= 1 || !self.exists(t, t.name == '*')",message="'*' already covers every approved tool: list it alone, or remove it and name each tool"
	// +listType=atomic
	// +optional
	Tools []ToolGrant `json:"tools,omitempty"`

	// Resources that may be listed, read and subscribed to.
	// +kubebuilder:validation:MaxItems=128
	// +listType=atomic
	// +optional
	Resources []ResourceGrant `json:"resources,omitempty"`

	// Prompts that may be listed and fetched.
	// +kubebuilder:validation:MaxItems=256
	// +listType=atomic
	// +optional
	Prompts []PromptGrant `json:"prompts,omitempty"`
}

// ToolGrant allows one tool.
type ToolGrant struct {
	// Name is the tool's exact name, or "*" for every approved tool.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=256
	Name string `json:"name"`

	// When is a CEL condition over the call's arguments (args) and the caller (person.name), such
	// as: args.repo == "payments". One that does not compile, or fails, does not cover the call.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=4096
	// +optional
	When string `json:"when,omitempty"`
}

// ResourceGrant allows one resource, or all under a prefix.
type ResourceGrant struct {
	// URI is a resource's exact URI, or a prefix followed by "*", such as "docs://payments/*".
	// URIs with dot segments or encoded separators match no prefix.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=1024
	// +kubebuilder:validation:XValidation:rule="self.indexOf('*') in [-1, self.size() - 1]",message="'*' may only end a URI: write a prefix such as docs://payments/*"
	URI string `json:"uri"`
}

// PromptGrant allows one prompt.
type PromptGrant struct {
	// Name is the prompt's exact name, or "*" for every prompt.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=256
	Name string `json:"name"`
}

// ServerAccess is a grant on a named server. Several entries for one server add up.
type ServerAccess struct {
	// Server is the name of an McpServer.
	Server ObjectName `json:"server"`

	// Namespace is the McpServer's namespace, if it is not this object's. That server must share
	// itself with this namespace in its sharedWith.
	// +optional
	Namespace NamespaceName `json:"namespace,omitempty"`

	Grant `json:",inline"`
}

// SecretKeyRef names one value of a Secret. The Secret must carry the label
// chokepoint.dev/credential: "true".
type SecretKeyRef struct {
	// Name is the Secret's name.
	Name ObjectName `json:"name"`

	// Key is the key in the Secret's data.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=253
	Key string `json:"key"`
}

// ObjectName is the name of a Kubernetes object.
// +kubebuilder:validation:MaxLength=253
// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$`
type ObjectName = string

// NamespaceName is the name of a namespace.
// +kubebuilder:validation:MaxLength=63
// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9]*[a-z0-9])?$`
type NamespaceName = string

// Name is a name that another system chose, such as a person's, a group's or a client's.
// +kubebuilder:validation:MinLength=1
// +kubebuilder:validation:MaxLength=512
type Name = string
