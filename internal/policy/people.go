package policy

import (
	"slices"
	"strings"

	"github.com/chokepoint-operator/chokepoint/api/v1alpha1"
	"github.com/chokepoint-operator/chokepoint/internal/token"
)

// People is what the IdentityProviders say about who may call at all.
type People struct {
	// Both are sorted.
	providers, blocked []string
}

// NewPeople reads the providers.
func NewPeople(providers []*v1alpha1.IdentityProvider) People {
	inForce, blocked := compileProviders(providers)
	return People{inForce, blocked}
}

// Blocks reports whether a subject is blocked. A service may be listed as Delegations name it, or
// by its whole subject.
func (p People) Blocks(subject string) bool {
	return contains(p.blocked, subject) || contains(p.blocked, strings.TrimPrefix(subject, token.ServicePrefix))
}

// check is the person's part of rule 1.
func (p People) check(identity *token.Identity) Verdict {
	switch {
	case p.Blocks(identity.Subject):
		return refuse(v1alpha1.ReasonSubjectBlocked)
	case identity.Kind != token.ServiceAccount && !contains(p.providers, identity.Provider):
		return refuse(v1alpha1.ReasonProviderRemoved)
	}
	return Verdict{}
}

func contains(sorted []string, value string) bool {
	_, found := slices.BinarySearch(sorted, value)
	return found
}
