// Package policy compiles the resources into one policy for each server, and decides calls by it.
// The proxy, the token service, status and the CLI all use it. It does no I/O.
package policy

import (
	"time"

	"github.com/chokepoint-operator/chokepoint/api/v1alpha1"
	"github.com/chokepoint-operator/chokepoint/internal/names"
)

// Policy is all that a proxy needs to decide calls to its server. The zero Policy refuses everything.
type Policy struct {
	Server        names.Server `json:"server"`
	RequirePerson bool         `json:"requirePerson,omitzero"`
	// Providers are the IdentityProviders in force.
	Providers []string `json:"providers,omitempty"`
	Blocked   []string `json:"blocked,omitempty"`
	Reviews   Reviews  `json:"reviews"`
	// Shared is the most that each other namespace with an agent here may grant.
	Shared map[string]v1alpha1.Grant `json:"shared,omitempty"`
	// Agents are those whose access names the server. Each is stored on a line of its own.
	Agents []Agent `json:"-"`
	// Full is true if agents were left out for want of room.
	Full bool `json:"full,omitzero"`
}

// Agent is an Agent and its Delegations, as they bear on one server.
type Agent struct {
	ID  string `json:"id"`
	UID string `json:"uid,omitempty"`
	// NotShared marks an agent of a namespace that the server is not shared with. Nothing else of
	// it is kept, so strangers cannot fill a policy.
	NotShared      bool           `json:"notShared,omitzero"`
	Environment    string         `json:"environment,omitempty"`
	Published      bool           `json:"published,omitzero"`
	Suspended      bool           `json:"suspended,omitzero"`
	Keys           []Key          `json:"keys,omitempty"`
	Clients        []string       `json:"clients,omitzero"`
	CallsPerMinute int32          `json:"callsPerMinute,omitzero"`
	Access         v1alpha1.Grant `json:"access,omitzero"`
	Delegations    []Delegation   `json:"delegations,omitempty"`

	// line is where Encode keeps the stored form, for all policies that have the same Member.
	line *[]byte
}

// Key is an agent key that may have obtained a token.
type Key struct {
	Thumbprint string    `json:"thumbprint"`
	ExpiresAt  time.Time `json:"expiresAt,omitzero"`
}

// Delegation is a Delegation, as it bears on one server.
type Delegation struct {
	Name      string             `json:"name"`
	Subjects  []v1alpha1.Subject `json:"subjects"`
	ExpiresAt time.Time          `json:"expiresAt,omitzero"`
	// Unlimited is true if the Delegation has no limitTo. It is spelled out so that a dropped
	// value narrows access.
	Unlimited bool           `json:"unlimited,omitzero"`
	LimitTo   v1alpha1.Grant `json:"limitTo,omitzero"`
}

func expired(expiresAt, now time.Time) bool { return !expiresAt.IsZero() && !now.Before(expiresAt) }
