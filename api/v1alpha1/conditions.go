package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// ConditionReady is true when an object is valid and in force. States that wait for a person
// leave it true, so that a GitOps sync never hangs on them.
const ConditionReady = "Ready"

// While Ready is false, one of these is true, as kstatus expects.
const (
	// ConditionReconciling means that the object becomes ready by itself, once what it names exists.
	ConditionReconciling = "Reconciling"
	// ConditionStalled means that someone has to change something.
	ConditionStalled = "Stalled"
)

// These conditions are true when all is well. None of them bears on Ready.
const (
	// ConditionActive is false for an Agent that is unpublished or suspended, and for an expired Delegation.
	ConditionActive = "Active"
	// ConditionEffective is false if some grant or approval in the spec does not work as written.
	ConditionEffective = "Effective"
	// ConditionPublicKeysUsable is false if one of an Agent's own keys is unreadable or has expired.
	ConditionPublicKeysUsable = "PublicKeysUsable"
	// ConditionReachable says how a proxy's latest listing of tools went.
	ConditionReachable = "Reachable"
	// ConditionToolsReviewed is false while tools or instructions await review.
	ConditionToolsReviewed = "ToolsReviewed"
	// ConditionCredentialWorks says how the latest use of the upstream credential went.
	ConditionCredentialWorks = "CredentialWorks" //nolint:gosec // A condition's name.
	// ConditionCredentialShared is present if every caller reaches the server with the same secret.
	ConditionCredentialShared = "CredentialShared"
	// ConditionUpstreamAllowed says whether some IdentityProvider allows a TokenExchange or Consent server.
	ConditionUpstreamAllowed = "UpstreamAllowed"
	// ConditionProxyRolledOut is present, and false, if new proxy pods fail while old ones serve.
	ConditionProxyRolledOut = "ProxyRolledOut"
	// ConditionPolicyFits is present, and false, if agents were left out of a server's policy.
	ConditionPolicyFits = "PolicyFits"
)

// ObjectStatus is the part of status that all reconciled kinds share.
type ObjectStatus struct {
	// ObservedGeneration is the generation of the spec that this status describes.
	// +optional
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`

	// Conditions say whether the object is in force (Ready), and what waits for a person.
	// +listType=map
	// +listMapKey=type
	// +optional
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}
