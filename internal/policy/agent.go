package policy

import (
	"slices"
	"strings"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/chokepoint-operator/chokepoint/api/v1alpha1"
	"github.com/chokepoint-operator/chokepoint/internal/token"
)

// agentIndex finds a caller's Delegations in constant time, however many the agent has.
type agentIndex struct {
	*Agent
	once      sync.Once
	access    *grantIndex
	bySubject map[v1alpha1.Subject][]*delegationIndex
}

type delegationIndex struct {
	*Delegation
	limit *grantIndex
}

// indexed builds the index on first use, so that loading a policy costs little for idle agents.
func (a *agentIndex) indexed() *agentIndex {
	a.once.Do(func() {
		a.access = indexGrant(&a.Access, "access", v1alpha1.ReasonNotGranted)
		a.bySubject = map[v1alpha1.Subject][]*delegationIndex{}
		for i := range a.Delegations {
			delegation := &delegationIndex{Delegation: &a.Delegations[i]}
			if !delegation.Unlimited {
				delegation.limit = indexGrant(&delegation.LimitTo, "limitTo", v1alpha1.ReasonOutsideDelegation)
			}
			for _, subject := range delegation.Subjects {
				a.bySubject[subject] = append(a.bySubject[subject], delegation)
			}
		}
	})
	return a
}

// SubjectOf returns how a Delegation in namespace names the identity itself. A ServiceAccount of
// another namespace cannot be named.
func SubjectOf(identity *token.Identity, namespace string) (v1alpha1.Subject, bool) {
	switch identity.Kind {
	case token.Person:
		return v1alpha1.Subject{Kind: v1alpha1.SubjectUser, Name: identity.Subject}, true
	case token.Service:
		name, ok := strings.CutPrefix(identity.Subject, token.ServicePrefix)
		return v1alpha1.Subject{Kind: v1alpha1.SubjectService, Name: name}, ok
	case token.ServiceAccount:
		name, ok := strings.CutPrefix(identity.Subject, token.ServiceAccountPrefix+namespace+":")
		return v1alpha1.Subject{Kind: v1alpha1.SubjectServiceAccount, Name: name}, ok
	default:
		return v1alpha1.Subject{}, false
	}
}

// checkHolder is the agent's part of rule 1.
func (a *agentIndex) checkHolder(caller *token.Caller, now time.Time) Verdict {
	switch {
	case a.UID != caller.AgentUID:
		return refuse(v1alpha1.ReasonAgentReplaced)
	case !slices.ContainsFunc(a.Keys, func(key Key) bool { return key.Thumbprint == caller.AgentKey && !key.Expired(now) }):
		return refuse(v1alpha1.ReasonKeyRevoked)
	case a.Clients != nil && caller.Kind == token.Person && !slices.Contains(a.Clients, caller.Client):
		return refuse(v1alpha1.ReasonClientNotAllowed)
	}
	return Verdict{}
}

// checkState is rule 2.
func (a *agentIndex) checkState(environment string) Verdict {
	switch {
	case a.Suspended:
		return refuse(v1alpha1.ReasonAgentSuspended)
	case !a.Published:
		return refuse(v1alpha1.ReasonAgentUnpublished)
	case a.Environment != environment:
		return refuse(v1alpha1.ReasonEnvironmentMismatch)
	}
	return Verdict{}
}

// checkDelegations is rule 3. When it refuses, it names the Delegation that came nearest.
func (a *agentIndex) checkDelegations(caller *token.Caller, request *Request, now time.Time, deleted sets.Set[string]) Verdict {
	nearest := refuse(v1alpha1.ReasonNoDelegation)
	coveredAs := func(subject v1alpha1.Subject) bool {
		for _, delegation := range a.bySubject[subject] {
			if deleted.Has(delegation.Name) {
				continue
			}
			var verdict Verdict
			if expired(delegation.ExpiresAt, now) {
				verdict = refuse(v1alpha1.ReasonDelegationExpired)
			} else if !delegation.Unlimited {
				verdict = delegation.limit.cover(request, caller.Subject)
			}
			if verdict.Delegation = delegation.Name; nearness(verdict) > nearness(nearest) {
				nearest = verdict
			}
			if verdict.Allowed() {
				return true
			}
		}
		return false
	}
	if subject, ok := SubjectOf(&caller.Identity, namespaceOf(a.ID)); ok && coveredAs(subject) {
		return nearest
	}
	if caller.Kind == token.Person {
		for _, group := range caller.Groups {
			if coveredAs(v1alpha1.Subject{Kind: v1alpha1.SubjectGroup, Name: group}) {
				break
			}
		}
	}
	return nearest
}

func nearness(verdict Verdict) int {
	switch verdict.Reason {
	case v1alpha1.ReasonNoDelegation:
		return 0
	case v1alpha1.ReasonDelegationExpired:
		return 1
	case v1alpha1.ReasonOutsideDelegation:
		return 2
	case "":
		return 4
	default:
		return 3
	}
}
