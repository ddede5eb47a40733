package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// ProviderPreset selects the claims and dialect of a known identity provider.
// +kubebuilder:validation:Enum=Generic;Keycloak;Entra;Okta;Auth0
type ProviderPreset string

// The presets.
const (
	PresetGeneric  ProviderPreset = "Generic"
	PresetKeycloak ProviderPreset = "Keycloak"
	PresetEntra    ProviderPreset = "Entra"
	PresetOkta     ProviderPreset = "Okta"
	PresetAuth0    ProviderPreset = "Auth0"
)

// IdentityProviderSpec says whose tokens to trust, and how to read them.
// +kubebuilder:validation:XValidation:rule="self.issuer.startsWith('https://') || (has(self.insecure) && self.insecure) || self.issuer.matches('^http://(localhost|127([.][0-9]{1,3}){3}|\\\\[::1\\\\])(:[0-9]+)?(/.*)?$')",message="use an https issuer; http works only on loopback, or with insecure: true"
// +kubebuilder:validation:XValidation:rule="(has(self.prefix) ? self.prefix : \"\") == (has(oldSelf.prefix) ? oldSelf.prefix : \"\")",message="prefix cannot change, since Delegations name people by it: create another IdentityProvider"
type IdentityProviderSpec struct {
	// Issuer is the iss claim of the provider's tokens, exactly. Its keys are found by OIDC
	// discovery. No two providers may share an issuer: the older one stays in force.
	// +kubebuilder:validation:MaxLength=1024
	// +kubebuilder:validation:XValidation:rule="self.matches('^https?://[^/?#@ ]+(/[^?# ]*)?$')",message="write the issuer as a URL with no user, query or fragment, such as https://login.example.com/realms/ops"
	Issuer string `json:"issuer"`

	// Insecure allows an http issuer that is not on loopback. Whoever can alter that traffic can
	// then pose as anyone.
	// +optional
	Insecure bool `json:"insecure,omitempty"`

	// TLS sets how the provider's certificate is verified.
	// +optional
	TLS *TLSConfig `json:"tls,omitempty"`

	// Audiences are whom people's tokens are issued to. A token must name one of them in aud.
	// +kubebuilder:validation:MaxItems=64
	// +kubebuilder:validation:XValidation:rule="self.size() > 0",message="audiences may not be empty: name the aud claim of people's tokens, such as chokepoint"
	// +listType=atomic
	Audiences []Name `json:"audiences"`

	// Preset sets claims, serviceWhen and the dialect of token exchange for a known provider.
	// +kubebuilder:default=Generic
	// +optional
	Preset ProviderPreset `json:"preset,omitempty"`

	// Claims overrides where the preset looks for a person's name and groups.
	// +optional
	Claims *ClaimNames `json:"claims,omitempty"`

	// ServiceWhen overrides the preset's test for a service's token. It is CEL over claims, such
	// as: has(claims.client_id) && claims.sub == claims.client_id. If it fails, the token is refused.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=4096
	// +optional
	ServiceWhen string `json:"serviceWhen,omitempty"`

	// Prefix goes before the names of this provider's people, groups and services, such as
	// "partner:". No two providers may share one, the empty one included.
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:XValidation:rule="!self.startsWith('system:') && !self.startsWith('service:')",message="system: and service: are reserved: choose another prefix, such as partner:"
	// +optional
	Prefix string `json:"prefix,omitempty"`

	// Blocked are names, with their prefix, that are refused at once and everywhere, whatever
	// their token says.
	// +kubebuilder:validation:MaxItems=10000
	// +listType=atomic
	// +optional
	Blocked []Name `json:"blocked,omitempty"`

	// Client is Chokepoint's own registration at the provider. TokenExchange servers need it to
	// exchange tokens, and Consent servers to sign people in.
	// +optional
	Client *ProviderClient `json:"client,omitempty"`

	// Allow lists which namespaces may get which upstream tokens for this provider's people. With
	// no entry, none may.
	// +kubebuilder:validation:MaxItems=256
	// +listType=atomic
	// +optional
	Allow []UpstreamAllowance `json:"allow,omitempty"`
}

// ClaimNames says where a token holds each fact. Nested paths work, such as realm_access.roles.
type ClaimNames struct {
	// Subject is the claim that names a person. "email" needs email_verified to be true.
	// +optional
	Subject Name `json:"subject,omitempty"`
	// Groups is the claim that lists a person's groups.
	// +optional
	Groups Name `json:"groups,omitempty"`
	// DisplayName is the claim that Incidents show beside the subject.
	// +optional
	DisplayName Name `json:"displayName,omitempty"`
}

// IdentityProviderStatus says whether a provider can be used.
type IdentityProviderStatus struct {
	ObjectStatus `json:",inline"`
}

// IdentityProvider is an OIDC provider whose tokens say which person an agent works for.
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:scope=Cluster,categories=chokepoint,shortName=idp
// +kubebuilder:printcolumn:name="Issuer",type=string,JSONPath=`.spec.issuer`
// +kubebuilder:printcolumn:name="Preset",type=string,JSONPath=`.spec.preset`,priority=1
// +kubebuilder:printcolumn:name="Prefix",type=string,JSONPath=`.spec.prefix`,priority=1
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Status",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].message`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
type IdentityProvider struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Spec is the provider's settings.
	Spec IdentityProviderSpec `json:"spec"`

	// Status is written by the operator.
	// +kubebuilder:default={"observedGeneration":-1}
	// +optional
	Status IdentityProviderStatus `json:"status,omitzero"`
}

// IdentityProviderList is a list of IdentityProviders.
// +kubebuilder:object:root=true
type IdentityProviderList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []IdentityProvider `json:"items"`
}
