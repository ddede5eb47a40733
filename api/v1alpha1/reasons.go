package v1alpha1

// Reason is the cause of a refusal in one word. Incidents, audit lines and metrics share it.
type Reason string

// The token and its holder.
const (
	ReasonTokenMissing     Reason = "TokenMissing"
	ReasonTokenInvalid     Reason = "TokenInvalid"
	ReasonTokenExpired     Reason = "TokenExpired"
	ReasonWrongAudience    Reason = "WrongAudience"
	ReasonAgentReplaced    Reason = "AgentReplaced"
	ReasonKeyRevoked       Reason = "KeyRevoked"
	ReasonSubjectBlocked   Reason = "SubjectBlocked"
	ReasonProviderRemoved  Reason = "ProviderRemoved"
	ReasonClientNotAllowed Reason = "ClientNotAllowed"
	ReasonPersonRequired   Reason = "PersonRequired"
)

// The Agent.
const (
	ReasonAgentUnpublished    Reason = "AgentUnpublished"
	ReasonAgentSuspended      Reason = "AgentSuspended"
	ReasonEnvironmentMismatch Reason = "EnvironmentMismatch"
)

// Delegations.
const (
	ReasonNoDelegation      Reason = "NoDelegation"
	ReasonDelegationExpired Reason = "DelegationExpired"
	ReasonOutsideDelegation Reason = "OutsideDelegation"
)

// Access.
const (
	ReasonServerNotGranted   Reason = "ServerNotGranted"
	ReasonNotGranted         Reason = "NotGranted"
	ReasonNotShared          Reason = "NotShared"
	ReasonConditionNotMet    Reason = "ConditionNotMet"
	ReasonAmbiguousArguments Reason = "AmbiguousArguments"
)

// Tool review.
const (
	ReasonToolPending    Reason = "ToolPending"
	ReasonToolChanged    Reason = "ToolChanged"
	ReasonToolRejected   Reason = "ToolRejected"
	ReasonToolNotOffered Reason = "ToolNotOffered"
)

// The policy itself.
const (
	ReasonPolicyUnavailable Reason = "PolicyUnavailable"
	ReasonPolicyFull        Reason = "PolicyFull"
)

// The MCP request.
const (
	ReasonUnknownServer    Reason = "UnknownServer"
	ReasonUnknownMethod    Reason = "UnknownMethod"
	ReasonMalformedRequest Reason = "MalformedRequest"
	ReasonHeaderMismatch   Reason = "HeaderMismatch"
	ReasonOriginRefused    Reason = "OriginRefused"
	ReasonForeignSession   Reason = "ForeignSession"
	ReasonForeignTask      Reason = "ForeignTask"
	ReasonTooLarge         Reason = "TooLarge"
	ReasonRateLimited      Reason = "RateLimited"
	ReasonOverloaded       Reason = "Overloaded"
)

// The way to the server.
const (
	ReasonProxyUnavailable  Reason = "ProxyUnavailable"
	ReasonServerUnavailable Reason = "ServerUnavailable"
	ReasonServerRefused     Reason = "ServerRefused"
	ReasonServerTimeout     Reason = "ServerTimeout"
	ReasonBadServerReply    Reason = "BadServerReply"
)

// Upstream credentials.
//
//nolint:gosec // Names of reasons.
const (
	ReasonCredentialRejected      Reason = "CredentialRejected"
	ReasonCredentialMisconfigured Reason = "CredentialMisconfigured"
	ReasonBrokerUnavailable       Reason = "BrokerUnavailable"
	ReasonUpstreamNotAllowed      Reason = "UpstreamNotAllowed"
	ReasonExchangeRefused         Reason = "ExchangeRefused"
	ReasonConsentRequired         Reason = "ConsentRequired"
	ReasonUnsafeName              Reason = "UnsafeName"
)

// The token exchange.
const (
	ReasonUnknownAgent           Reason = "UnknownAgent"
	ReasonAssertionInvalid       Reason = "AssertionInvalid"
	ReasonAssertionReused        Reason = "AssertionReused"
	ReasonSubjectTokenInvalid    Reason = "SubjectTokenInvalid"
	ReasonSubjectTokenExpired    Reason = "SubjectTokenExpired"
	ReasonUnknownProvider        Reason = "UnknownProvider"
	ReasonProviderUnavailable    Reason = "ProviderUnavailable"
	ReasonReplayStoreUnavailable Reason = "ReplayStoreUnavailable"
)
