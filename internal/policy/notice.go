package policy

import (
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/chokepoint-operator/chokepoint/internal/token"
)

// Revoked says what a policy still allows, and should not.
type Revoked struct {
	// Agents are the client ids of those that were deleted or suspended, or lost a key.
	Agents []string `json:"agents,omitempty"`
	// Delegations are the deleted ones, as <namespace>/<name>.
	Delegations []string `json:"delegations,omitempty"`
}

// Notice brings revocations sooner than a whole policy can. It only ever refuses: what it alone
// would allow waits for that policy.
type Notice struct {
	// Revision identifies it in audit lines.
	Revision string
	excerpt  *Engine
	agents   sets.Set[string]
	// delegations are names, by namespace.
	delegations map[string]sets.Set[string]
}

// NewNotice takes an excerpt of the policy to come. That needs only the agents that have lost
// something, and of their Delegations only those that are new or changed.
func NewNotice(revoked Revoked, excerpt *Policy, revision string) *Notice {
	n := &Notice{revision, NewEngine(excerpt), sets.New(revoked.Agents...), map[string]sets.Set[string]{}}
	for _, delegation := range revoked.Delegations {
		namespace, name, _ := strings.Cut(delegation, "/")
		if n.delegations[namespace] == nil {
			n.delegations[namespace] = sets.New[string]()
		}
		n.delegations[namespace].Insert(name)
	}
	return n
}

// Heeding returns an engine of the same policy that also refuses what the notice does, in place of
// any that e heeds. It may be nil.
func (e *Engine) Heeding(notice *Notice) *Engine {
	if e.notice == notice {
		return e
	}
	heeding := *e
	heeding.notice = notice
	return &heeding
}

// decide judges a call again that a policy allows. held is the agent as that policy has it.
func (n *Notice) decide(held *agentIndex, caller *token.Caller, request *Request, now time.Time) Verdict {
	matched := held.checkDelegations(caller, request, now, n.delegations[namespaceOf(held.ID)])
	// A sync that renames a Delegation must not refuse its people for a moment.
	if newer := n.excerpt.agents[held.ID]; newer != nil && !matched.Allowed() {
		if successor := newer.indexed().checkDelegations(caller, request, now, nil); successor.Allowed() {
			matched, matched.Notice = successor, n
		}
	}
	verdicts := [len(Rules)]Verdict{RuleToken: n.excerpt.people.check(&caller.Identity), RuleReview: n.excerpt.checkReview(request)}
	if n.agents.Has(held.ID) {
		verdicts = n.excerpt.Explain(caller, request, now)
	}
	verdicts[RuleDelegation] = matched
	for rule, verdict := range verdicts {
		if !verdict.Allowed() {
			if verdict.Notice = n; rule > RuleDelegation {
				verdict.Delegation = matched.Delegation
			}
			return verdict
		}
	}
	return matched
}
