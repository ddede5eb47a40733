package policy

import (
	"slices"
	"time"

	"github.com/chokepoint-operator/chokepoint/api/v1alpha1"
	"github.com/chokepoint-operator/chokepoint/internal/token"
)

// Engine decides by one policy. It is safe for concurrent use. That a token is ours, unexpired and
// for this server is for package token to say.
type Engine struct {
	*Policy
	people People
	agents map[string]*agentIndex
	shared map[string]*grantIndex
	// lapses are the times at which Delegations and keys expire.
	lapses []time.Time
	notice *Notice
}

// NewEngine indexes a policy, which must not change afterwards.
func NewEngine(p *Policy) *Engine {
	e := &Engine{
		Policy: p,
		people: People{slices.Sorted(slices.Values(p.Providers)), slices.Sorted(slices.Values(p.Blocked))},
		agents: make(map[string]*agentIndex, len(p.Agents)),
		shared: make(map[string]*grantIndex, len(p.Shared)),
	}
	for i := range p.Agents {
		e.agents[p.Agents[i].ID] = &agentIndex{Agent: &p.Agents[i]}
		for _, delegation := range p.Agents[i].Delegations {
			e.noteLapse(delegation.ExpiresAt)
		}
		for _, key := range p.Agents[i].Keys {
			e.noteLapse(key.ExpiresAt)
		}
	}
	for namespace, grant := range p.Shared {
		e.shared[namespace] = indexGrant(&grant, "sharedWith", v1alpha1.ReasonNotShared)
	}
	return e
}

func (e *Engine) noteLapse(at time.Time) {
	if !at.IsZero() {
		e.lapses = append(e.lapses, at)
	}
}

// Rules names the five rules, in the order of Explain's verdicts.
var Rules = [...]string{"Token", "Agent", "Delegation", "Access", "Review"}

// The rules, as indexes of Rules.
const (
	RuleToken = iota
	RuleAgent
	RuleDelegation
	RuleAccess
	RuleReview
)

// Decide returns the verdict of the first rule that refuses, or else the Delegation that matched.
func (e *Engine) Decide(caller *token.Caller, request *Request, now time.Time) Verdict {
	agent, absent := e.agent(caller.Agent)
	if agent == nil {
		return absent
	}
	defer request.dropArguments()
	var matched Verdict
	for rule := range Rules {
		verdict := e.check(rule, agent, caller, request, now)
		if rule == RuleDelegation {
			matched = verdict
		} else {
			verdict.Delegation = matched.Delegation
		}
		if !verdict.Allowed() {
			return verdict
		}
	}
	if e.notice != nil {
		return e.notice.decide(agent, caller, request, now)
	}
	return matched
}

// Explain returns the verdict of each rule. For an agent that the policy does not hold, only
// RuleAccess and RuleReview are judged.
func (e *Engine) Explain(caller *token.Caller, request *Request, now time.Time) [len(Rules)]Verdict {
	defer request.dropArguments()
	var verdicts [len(Rules)]Verdict
	agent, absent := e.agent(caller.Agent)
	if agent == nil {
		verdicts[RuleAccess], verdicts[RuleReview] = absent, e.checkReview(request)
		return verdicts
	}
	for rule := range Rules {
		verdicts[rule] = e.check(rule, agent, caller, request, now)
	}
	return verdicts
}

// LapsesBetween reports whether a Delegation or a key expires after from, and no later than to.
func (e *Engine) LapsesBetween(from, to time.Time) bool {
	return slices.ContainsFunc(e.lapses, func(at time.Time) bool { return at.After(from) && !at.After(to) }) ||
		e.notice != nil && e.notice.excerpt.LapsesBetween(from, to)
}

// CallsPerMinute returns an agent's rate limit, or zero if it has none.
func (e *Engine) CallsPerMinute(clientID string) int32 {
	if agent := e.agents[clientID]; agent != nil {
		return agent.CallsPerMinute
	}
	return 0
}

func (e *Engine) agent(clientID string) (*agentIndex, Verdict) {
	switch agent := e.agents[clientID]; {
	case agent == nil && e.Full:
		return nil, refuse(v1alpha1.ReasonPolicyFull)
	case agent == nil:
		return nil, refuse(v1alpha1.ReasonServerNotGranted)
	case agent.NotShared:
		return nil, refuse(v1alpha1.ReasonNotShared)
	default:
		return agent.indexed(), Verdict{}
	}
}

func (e *Engine) check(rule int, agent *agentIndex, caller *token.Caller, request *Request, now time.Time) Verdict {
	switch rule {
	case RuleToken:
		if verdict := e.people.check(&caller.Identity); !verdict.Allowed() {
			return verdict
		}
		return agent.checkHolder(caller, now)
	case RuleAgent:
		return agent.checkState(e.Server.Environment)
	case RuleDelegation:
		return agent.checkDelegations(caller, request, now, nil)
	case RuleAccess:
		return e.checkAccess(agent, caller, request)
	default:
		return e.checkReview(request)
	}
}

func (e *Engine) checkAccess(agent *agentIndex, caller *token.Caller, request *Request) Verdict {
	if e.RequirePerson && caller.Kind != token.Person {
		return refuse(v1alpha1.ReasonPersonRequired)
	}
	verdict := agent.access.cover(request, caller.Subject)
	namespace := namespaceOf(agent.ID)
	if !verdict.Allowed() || namespace == e.Server.Namespace {
		return verdict
	}
	if ceiling := e.shared[namespace]; ceiling != nil {
		return ceiling.cover(request, caller.Subject)
	}
	return refuse(v1alpha1.ReasonNotShared)
}

func (e *Engine) checkReview(request *Request) Verdict {
	if request.Object != Tool {
		return Verdict{}
	}
	var digest string
	if request.Offered != nil {
		digest = request.Offered.Digest
	}
	switch state := e.Reviews.State(request.Name, digest); {
	case state == v1alpha1.ToolRejected:
		return refuse(v1alpha1.ReasonToolRejected)
	case request.Offered == nil:
		return refuse(v1alpha1.ReasonToolNotOffered)
	case state == v1alpha1.ToolChanged:
		return refuse(v1alpha1.ReasonToolChanged)
	case state == v1alpha1.ToolPending:
		return refuse(v1alpha1.ReasonToolPending)
	}
	return Verdict{}
}
