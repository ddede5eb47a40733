package policy

import (
	"sync"

	"github.com/chokepoint-operator/chokepoint/api/v1alpha1"
	"github.com/chokepoint-operator/chokepoint/internal/names"
)

// Member is an Agent and its Delegations, none of which may change. It remembers what it compiles
// to, so a caller that keeps the unchanged ones pays only for the others.
type Member struct {
	Agent       *v1alpha1.Agent
	Delegations []*v1alpha1.Delegation

	// compiled holds an *Agent for each names.Server.
	compiled sync.Map
}

// on returns nil unless the Agent's access names the server.
func (m *Member) on(server names.Server) *Agent {
	if known, found := m.compiled.Load(server); found {
		return known.(*Agent)
	}
	access, named := GrantOn(server, m.Agent.Spec.Access, m.Agent.Namespace)
	if !named || !isLive(m.Agent) {
		return nil
	}
	compiled := compileAgent(m.Agent, m.Delegations, &server)
	compiled.Access, compiled.line = access, new([]byte)
	m.compiled.Store(server, &compiled)
	return &compiled
}
