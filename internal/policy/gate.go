package policy

import (
	"time"

	"github.com/chokepoint-operator/chokepoint/api/v1alpha1"
	"github.com/chokepoint-operator/chokepoint/internal/names"
	"github.com/chokepoint-operator/chokepoint/internal/refusal"
	"github.com/chokepoint-operator/chokepoint/internal/token"
)

// Gate decides whether an agent may act for someone at all: the first three rules, with no server
// in view. It is safe for concurrent use.
type Gate struct{ agent *agentIndex }

// NewGate compiles an Agent and its Delegations.
func NewGate(agent *v1alpha1.Agent, delegations []*v1alpha1.Delegation) *Gate {
	compiled := compileAgent(agent, delegations, nil)
	if !isLive(agent) {
		compiled.Keys = nil
	}
	return &Gate{(&agentIndex{Agent: &compiled}).indexed()}
}

// Admit returns the Delegation that names the caller, or the reason why none does.
func (g *Gate) Admit(people People, caller *token.Caller, now time.Time) (string, *refusal.Refusal) {
	request := &Request{Object: TheServer}
	verdict := people.check(&caller.Identity)
	if verdict.Allowed() {
		verdict = g.agent.checkHolder(caller, now)
	}
	if verdict.Allowed() {
		verdict = g.agent.checkState(g.agent.Environment)
	}
	if verdict.Allowed() {
		verdict = g.agent.checkDelegations(caller, request, now, nil)
	}
	return verdict.Delegation, describe(verdict, caller, request, names.Server{}, nil)
}

// NamesGroup reports whether one of the agent's Delegations names a group.
func (g *Gate) NamesGroup(group string) bool {
	return len(g.agent.bySubject[v1alpha1.Subject{Kind: v1alpha1.SubjectGroup, Name: group}]) > 0
}
