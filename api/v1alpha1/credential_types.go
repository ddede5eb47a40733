package v1alpha1

// CredentialType is what an MCP server receives in place of the agent's token.
// +kubebuilder:validation:Enum=SignedToken;SharedSecret;Impersonation;TokenExchange;Consent;None
type CredentialType string

// The credential types.
const (
	CredentialSignedToken   CredentialType = "SignedToken"
	CredentialSharedSecret  CredentialType = "SharedSecret"
	CredentialImpersonation CredentialType = "Impersonation"
	CredentialTokenExchange CredentialType = "TokenExchange"
	CredentialConsent       CredentialType = "Consent"
	CredentialNone          CredentialType = "None"
)

// NeedsPerson reports whether the credential can only stand for a person.
func (t CredentialType) NeedsPerson() bool {
	return t == CredentialImpersonation || t.IsBrokered()
}

// IsBrokered reports whether the token service obtains the credential, for one person at a time.
func (t CredentialType) IsBrokered() bool {
	return t == CredentialTokenExchange || t == CredentialConsent
}

// Credential is a union: type selects which other fields apply.
// +kubebuilder:validation:XValidation:rule="has(self.secretKeyRef) == (self.type in ['SharedSecret', 'Impersonation'])",message="secretKeyRef is required for the types SharedSecret and Impersonation, and must be removed for the others"
// +kubebuilder:validation:XValidation:rule="!(has(self.header) || has(self.scheme)) || self.type != 'None'",message="type None sends nothing: remove header and scheme"
// +kubebuilder:validation:XValidation:rule="!has(self.groups) || self.type in ['SignedToken', 'Impersonation']",message="groups applies to the types SignedToken and Impersonation: remove it"
// +kubebuilder:validation:XValidation:rule="has(self.impersonation) == (self.type == 'Impersonation')",message="impersonation, such as {preset: Kubernetes}, is required for type Impersonation, and must be removed for the others"
// +kubebuilder:validation:XValidation:rule="has(self.tokenExchange) == (self.type == 'TokenExchange')",message="tokenExchange, such as {audience: issues}, is required for type TokenExchange, and must be removed for the others"
// +kubebuilder:validation:XValidation:rule="has(self.consent) == (self.type == 'Consent')",message="consent is required for type Consent, and must be removed for the others"
type Credential struct {
	// Type is SignedToken (a short-lived JWT that names the person and the agent), SharedSecret
	// (one secret for all callers), Impersonation (that secret, and the person's name in a header),
	// TokenExchange (the identity provider's token for the person), Consent (the person's own token
	// at a third party) or None.
	// +kubebuilder:default=SignedToken
	// +optional
	Type CredentialType `json:"type,omitempty"`

	// SecretKeyRef holds the secret of SharedSecret and Impersonation, in this namespace.
	// +optional
	SecretKeyRef *SecretKeyRef `json:"secretKeyRef,omitempty"`

	// Header carries the credential. The default is Authorization.
	// +optional
	Header HeaderName `json:"header,omitempty"`

	// Scheme goes before the credential, with a space. The default is Bearer in the Authorization
	// header, and nothing in any other. "" sends the bare value.
	// +kubebuilder:validation:MaxLength=64
	// +kubebuilder:validation:Pattern=`^[A-Za-z0-9_-]*$`
	// +optional
	Scheme *string `json:"scheme,omitempty"`

	// Groups are the only groups of a person that the server is told about. By default none are.
	// +kubebuilder:validation:MaxItems=256
	// +kubebuilder:validation:XValidation:rule="self.all(g, !g.startsWith('system:'))",message="system: groups are never passed on: remove them"
	// +listType=atomic
	// +optional
	Groups []Name `json:"groups,omitempty"`

	// Impersonation says which headers name the person.
	// +optional
	Impersonation *Impersonation `json:"impersonation,omitempty"`

	// TokenExchange says which token to ask the person's identity provider for.
	// +optional
	TokenExchange *TokenExchange `json:"tokenExchange,omitempty"`

	// Consent describes the third party where each person grants access.
	// +optional
	Consent *Consent `json:"consent,omitempty"`
}

// ImpersonationPreset selects the headers of a known system.
// +kubebuilder:validation:Enum=Kubernetes;Elasticsearch
type ImpersonationPreset string

// The presets.
const (
	ImpersonateKubernetes    ImpersonationPreset = "Kubernetes"
	ImpersonateElasticsearch ImpersonationPreset = "Elasticsearch"
)

// Impersonation names the "act as" headers.
// +kubebuilder:validation:XValidation:rule="has(self.preset) ? !has(self.userHeader) && !has(self.groupHeader) : has(self.userHeader)",message="set either preset, or userHeader with an optional groupHeader"
type Impersonation struct {
	// Preset is Kubernetes (Impersonate-User, Impersonate-Group) or Elasticsearch
	// (es-security-runas-user).
	// +optional
	Preset ImpersonationPreset `json:"preset,omitempty"`
	// UserHeader carries the person's name.
	// +optional
	UserHeader HeaderName `json:"userHeader,omitempty"`
	// GroupHeader is sent once for each of the person's groups that credential.groups lists.
	// +optional
	GroupHeader HeaderName `json:"groupHeader,omitempty"`
}

// TokenExchange describes the token that a server accepts.
// +kubebuilder:validation:XValidation:rule="has(self.audience) || has(self.scopes)",message="set audience, scopes or both, so that the token is good for this server only"
type TokenExchange struct {
	// Audience is the server's name at the identity provider.
	// +optional
	Audience Name `json:"audience,omitempty"`
	// Scopes to ask for.
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=64
	// +listType=atomic
	// +optional
	Scopes []Scope `json:"scopes,omitempty"`
}

// Consent describes an OAuth client at a third party. Its redirect URI is
// <origin>/api/v1/consent/callback.
type Consent struct {
	// AuthorizationURL is where the person grants access. Extra parameters go in its query, such as
	// ?access_type=offline.
	AuthorizationURL EndpointURL `json:"authorizationURL"`
	// TokenURL is where codes and refresh tokens are redeemed.
	TokenURL EndpointURL `json:"tokenURL"`
	// ClientID is the client's id at the third party.
	ClientID Name `json:"clientID"`
	// ClientSecretRef holds the client's secret, in this namespace. A public client has none.
	// +optional
	ClientSecretRef *SecretKeyRef `json:"clientSecretRef,omitempty"`
	// ClientSecretIn says where the third party expects the secret: Header (HTTP Basic, the default)
	// or Body.
	// +optional
	ClientSecretIn SecretPlacement `json:"clientSecretIn,omitempty"`
	// Scopes to ask for.
	// +kubebuilder:validation:MaxItems=64
	// +listType=atomic
	// +optional
	Scopes []Scope `json:"scopes,omitempty"`
}

// ProviderClient is a confidential OAuth client. Its Secrets are in the operator's namespace.
// +kubebuilder:validation:XValidation:rule="has(self.secretKeyRef) != has(self.privateKeyRef)",message="set one of secretKeyRef and privateKeyRef"
type ProviderClient struct {
	// ID is the client id.
	ID Name `json:"id"`
	// SecretKeyRef holds the client secret.
	// +optional
	SecretKeyRef *SecretKeyRef `json:"secretKeyRef,omitempty"`
	// SecretIn says where the provider expects the secret: Header (HTTP Basic) or Body. The default
	// is Body for Entra and Auth0, and Header for the others.
	// +optional
	SecretIn SecretPlacement `json:"secretIn,omitempty"`
	// PrivateKeyRef holds an RSA or P-256 key in PEM, to sign client assertions with. For Entra,
	// put its certificate in the same value.
	// +optional
	PrivateKeyRef *SecretKeyRef `json:"privateKeyRef,omitempty"`
	// KeyID is the kid header of those assertions.
	// +optional
	KeyID Name `json:"keyID,omitempty"`
	// SubjectTokenType replaces the access token type in exchanges. For Auth0 it selects a Custom
	// Token Exchange profile.
	// +optional
	SubjectTokenType Name `json:"subjectTokenType,omitempty"`
}

// SecretPlacement is where a client secret goes in a token request.
// +kubebuilder:validation:Enum=Header;Body
type SecretPlacement string

// The placements: client_secret_basic and client_secret_post.
const (
	SecretInHeader SecretPlacement = "Header"
	SecretInBody   SecretPlacement = "Body"
)

// UpstreamAllowance lets the servers of some namespaces get upstream tokens. One entry must cover
// all that a server asks for.
type UpstreamAllowance struct {
	// Namespaces whose McpServers this entry covers.
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=256
	// +listType=atomic
	Namespaces []NamespaceName `json:"namespaces"`
	// Audiences that TokenExchange servers may ask for.
	// +kubebuilder:validation:MaxItems=256
	// +listType=atomic
	// +optional
	Audiences []Name `json:"audiences,omitempty"`
	// Scopes that TokenExchange and Consent servers may ask for.
	// +kubebuilder:validation:MaxItems=256
	// +listType=atomic
	// +optional
	Scopes []Scope `json:"scopes,omitempty"`
	// ConsentEndpoints are the exact authorization and token URLs that Consent servers may use.
	// +kubebuilder:validation:MaxItems=32
	// +listType=atomic
	// +optional
	ConsentEndpoints []EndpointURL `json:"consentEndpoints,omitempty"`
}

// Scope is one OAuth scope, with no space in it.
// +kubebuilder:validation:MaxLength=512
// +kubebuilder:validation:Pattern=`^[!-~]+$`
type Scope = string

// EndpointURL is an https URL, or an http one on loopback.
// +kubebuilder:validation:MaxLength=1024
// +kubebuilder:validation:Pattern=`^(https://[^/?#@ ]+|http://(localhost|127([.][0-9]{1,3}){3}|\[::1\])(:[0-9]+)?)([/?][^# ]*)?$`
type EndpointURL = string

// HeaderName is the name of an HTTP header that neither HTTP nor MCP reserves.
// +kubebuilder:validation:MaxLength=128
// +kubebuilder:validation:XValidation:rule="self.matches('^[A-Za-z0-9][A-Za-z0-9_.-]*$')",message="write a header name in letters, digits, '-', '_' and '.'"
// +kubebuilder:validation:XValidation:rule="!self.matches('(?i)^(host|connection|keep-alive|upgrade|te|trailer|expect|transfer-encoding|content-.*|accept|accept-encoding|last-event-id|mcp-(session-id|protocol-version|method|name|param-.*))$')",message="the proxy sets this header itself: choose another"
type HeaderName = string

// Reasons why a consent page connected nothing.
const (
	ReasonConsentLinkInvalid Reason = "ConsentLinkInvalid"
	ReasonConsentDeclined    Reason = "ConsentDeclined"
	ReasonWrongPerson        Reason = "WrongPerson"
)
