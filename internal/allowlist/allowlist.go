// Package allowlist says whether an IdentityProvider lets an McpServer get upstream tokens for its
// people. The broker, status and the CLI all use it. It does no I/O.
package allowlist

import (
	"encoding/json"
	"slices"

	"github.com/chokepoint-operator/chokepoint/api/v1alpha1"
	"github.com/chokepoint-operator/chokepoint/internal/names"
	"github.com/chokepoint-operator/chokepoint/internal/refusal"
)

// Allowed returns nil, or a *refusal.Refusal whose Fix spells out what to add. Servers whose
// credential is not brokered need no entry.
func Allowed(provider *v1alpha1.IdentityProvider, server *v1alpha1.McpServer) error {
	if !server.Spec.Credential.Type.IsBrokered() {
		return nil
	}
	needed, complete := NeededBy(server)
	name := names.Qualified(server.Namespace, server.Name)
	if !complete {
		return refusal.New(v1alpha1.ReasonCredentialMisconfigured, "McpServer %s does not say which token it needs.", name).
			WithFix("Fill in spec.credential.tokenExchange or spec.credential.consent, as its type requires.")
	}
	if !slices.ContainsFunc(provider.Spec.Allow, func(entry v1alpha1.UpstreamAllowance) bool { return covers(&entry, &needed) }) {
		entry, _ := json.Marshal(needed) // It holds only strings.
		return refusal.New(v1alpha1.ReasonUpstreamNotAllowed,
			"No entry in spec.allow of IdentityProvider %s covers all that McpServer %s asks for.", provider.Name, name).
			WithFix("Add to spec.allow of IdentityProvider %s: %s", provider.Name, entry)
	}
	if provider.Spec.Client == nil {
		return refusal.New(v1alpha1.ReasonCredentialMisconfigured,
			"IdentityProvider %s has no client, which the credential type %s needs.", provider.Name, server.Spec.Credential.Type).
			WithFix("Register a confidential client at the provider, and name it in spec.client of IdentityProvider %s.", provider.Name)
	}
	return nil
}

// NeededBy returns the narrowest entry that covers the server.
func NeededBy(server *v1alpha1.McpServer) (needed v1alpha1.UpstreamAllowance, complete bool) {
	needed.Namespaces = []string{server.Namespace}
	switch spec := &server.Spec.Credential; {
	case spec.Type == v1alpha1.CredentialTokenExchange && spec.TokenExchange != nil:
		needed.Scopes = spec.TokenExchange.Scopes
		if spec.TokenExchange.Audience != "" {
			needed.Audiences = []string{spec.TokenExchange.Audience}
		}
		return needed, len(needed.Audiences)+len(needed.Scopes) > 0
	case spec.Type == v1alpha1.CredentialConsent && spec.Consent != nil:
		needed.Scopes = spec.Consent.Scopes
		needed.ConsentEndpoints = []string{spec.Consent.AuthorizationURL, spec.Consent.TokenURL}
		return needed, true
	default:
		return needed, false
	}
}

// covers takes a missing audience, or missing scopes, as asking for the other side's default, which
// is often everything. Only an entry that leaves them out too allows that.
func covers(entry, needed *v1alpha1.UpstreamAllowance) bool {
	return containsAll(entry.Namespaces, needed.Namespaces) && containsAll(entry.Audiences, needed.Audiences) &&
		containsAll(entry.Scopes, needed.Scopes) && containsAll(entry.ConsentEndpoints, needed.ConsentEndpoints) &&
		(len(needed.Scopes) > 0 || len(entry.Scopes) == 0) && (namesTarget(needed) || !namesTarget(entry))
}

func namesTarget(allowance *v1alpha1.UpstreamAllowance) bool {
	return len(allowance.Audiences)+len(allowance.ConsentEndpoints) > 0
}

func containsAll(listed, wanted []string) bool {
	return !slices.ContainsFunc(wanted, func(value string) bool { return !slices.Contains(listed, value) })
}
