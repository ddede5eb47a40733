// Package access answers questions about who may do what, and works out the change that would
// allow a refused request. Every verdict comes from package policy.
package access

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/chokepoint-operator/chokepoint/api/v1alpha1"
	"github.com/chokepoint-operator/chokepoint/internal/inventory"
	"github.com/chokepoint-operator/chokepoint/internal/policy"
	"github.com/chokepoint-operator/chokepoint/internal/token"
	"github.com/chokepoint-operator/chokepoint/internal/tooldef"
)

// assumed stands for a key or provider that exists but is not in view.
const assumed = "(assumed)"

// Question is a request that an agent might make, with a fresh token from its current key.
type Question struct {
	// Identity may leave Provider and Client out, for the likeliest to be assumed.
	Identity token.Identity
	// Agent and Server are <namespace>/<name>. With no Server, the request is for a token.
	Agent, Server string
	Object        policy.Object
	Name          string
	Arguments     []byte
	// IgnoreConditions leaves `when` aside, for a call whose arguments are not known.
	IgnoreConditions bool
}

// Answer is the verdict of each rule.
type Answer struct {
	Allowed bool `json:"allowed"`
	// Reason is the one that the refusal's Incident would give.
	Reason v1alpha1.Reason `json:"reason,omitempty"`
	Rules  []Ruling        `json:"rules"`
	// Assumptions are what the question or the objects left open.
	Assumptions []string `json:"assumptions,omitempty"`
}

// Ruling is the verdict of one rule.
type Ruling struct {
	Rule string `json:"rule"`
	// Verdict is pass, fail or skipped.
	Verdict string          `json:"verdict"`
	Reason  v1alpha1.Reason `json:"reason,omitempty"`
	Message string          `json:"message"`

	verdict policy.Verdict
	fix     string
}

// Ask judges a question as the token service and the server's proxy would.
func Ask(inv *inventory.Inventory, q Question, now time.Time) (*Answer, error) {
	agent, server := inv.Agent(q.Agent), inv.Server(q.Server)
	if agent == nil {
		return nil, fmt.Errorf("there is no Agent %s", q.Agent)
	}
	if server == nil && q.Server != "" {
		return nil, fmt.Errorf("there is no McpServer %s", q.Server)
	}
	answer := &Answer{}
	caller := answer.caller(inv, agent, q.Identity, now)
	if server == nil {
		answer.judgeExchange(inv, agent, caller, now)
	} else {
		answer.judgeCall(inv, server, caller, q, now)
	}
	if failed := answer.failed(); len(failed) > 0 {
		answer.Reason = failed[0].Reason
	}
	answer.Allowed = answer.Reason == ""
	return answer, nil
}

func (a *Answer) failed() []Ruling {
	return slices.DeleteFunc(slices.Clone(a.Rules), func(r Ruling) bool { return r.Reason == "" })
}

func (a *Answer) assume(format string, args ...any) {
	a.Assumptions = append(a.Assumptions, fmt.Sprintf(format, args...))
}

func (a *Answer) caller(inv *inventory.Inventory, agent *v1alpha1.Agent, identity token.Identity, now time.Time) *token.Caller {
	caller := &token.Caller{Identity: identity, Agent: inventory.ID(agent), AgentUID: string(agent.UID), AgentKey: assumed}
	for _, key := range policy.AgentKeys(agent) {
		if !key.Expired(now) {
			caller.AgentKey = key.Thumbprint
		}
	}
	if inv.ProvidersUnknown {
		caller.Provider = assumed
	} else if caller.Provider == "" {
		caller.Provider = providerOf(inv, identity.Subject)
	}
	if clients := agent.Spec.Clients; len(clients) > 0 && caller.Kind == token.Person && caller.Client == "" {
		caller.Client = clients[0]
		a.assume("The person's token was obtained by the application %q, which the Agent lists in clients.", caller.Client)
	}
	return caller
}

// providerOf finds the provider whose prefix a subject bears.
func providerOf(inv *inventory.Inventory, subject string) string {
	inForce, _ := policy.ProvidersInForce(inv.Providers)
	name, longest := "", -1
	for _, provider := range inForce {
		if prefix := provider.Spec.Prefix; len(prefix) > longest && strings.HasPrefix(strings.TrimPrefix(subject, token.ServicePrefix), prefix) {
			name, longest = provider.Name, len(prefix)
		}
	}
	return name
}

func (a *Answer) judgeExchange(inv *inventory.Inventory, agent *v1alpha1.Agent, caller *token.Caller, now time.Time) {
	providers := inv.Providers
	if inv.ProvidersUnknown {
		providers = []*v1alpha1.IdentityProvider{{}}
		providers[0].Name = assumed
	}
	delegation, refused := policy.NewGate(agent, inv.DelegationsOf(caller.Agent)).Admit(policy.NewPeople(providers), caller, now)
	ruling := Ruling{Rule: "Exchange", Verdict: "pass", verdict: policy.Verdict{Delegation: delegation}}
	if refused != nil {
		ruling.Verdict, ruling.Reason, ruling.Message, ruling.fix = "fail", refused.Reason, refused.Message, refused.Fix
	}
	a.Rules = []Ruling{ruling}
}

func (a *Answer) judgeCall(inv *inventory.Inventory, server *v1alpha1.McpServer, caller *token.Caller, q Question, now time.Time) {
	compiled := inv.Compile(server)
	if inv.ProvidersUnknown {
		compiled.Providers = []string{assumed}
	}
	held := false
	for i := range compiled.Agents {
		if agent := &compiled.Agents[i]; agent.ID == q.Agent {
			held = !agent.NotShared
			if inv.FromFiles && policy.GeneratesKey(inv.Agent(q.Agent)) {
				agent.Keys = append(agent.Keys, policy.Key{Thumbprint: assumed})
			}
		}
	}
	request := &policy.Request{Object: q.Object, Name: q.Name, Arguments: q.Arguments, IgnoreConditions: q.IgnoreConditions}
	if q.Object == policy.Tool {
		offers, listed := inv.Offers(server)
		if request.Offered = offers[q.Name]; !listed {
			request.Offered = cmp.Or(request.Offered, &tooldef.Tool{Name: q.Name})
			a.assume("The server offers the definitions that were approved: no list of its tools is at hand.")
		}
	}
	engine := policy.NewEngine(compiled)
	for rule, verdict := range engine.Explain(caller, request, now) {
		ruling := Ruling{Rule: policy.Rules[rule], Verdict: "pass", Message: passed(rule, verdict, q), verdict: verdict}
		if refused := engine.Describe(verdict, caller, request); refused != nil {
			ruling.Verdict, ruling.Reason, ruling.Message, ruling.fix = "fail", refused.Reason, refused.Message, refused.Fix
			ruling.reword(caller)
		} else if !held && rule < policy.RuleAccess {
			ruling.Verdict, ruling.Message = "skipped", "The server's policy does not hold this agent."
		}
		a.Rules = append(a.Rules, ruling)
	}
}

// reword replaces what is said of a token where there could be none.
func (r *Ruling) reword(caller *token.Caller) {
	switch {
	case r.Reason == v1alpha1.ReasonKeyRevoked:
		r.Message, r.fix = "Agent "+caller.Agent+" has no key in force.", "Switch its generated key on, or add one with 'chokepoint key create'."
	case r.Reason == v1alpha1.ReasonProviderRemoved && caller.Provider == "":
		r.Message, r.fix = "No IdentityProvider can vouch for "+caller.Subject+". Does the name lack its provider's prefix?", "Add an IdentityProvider."
	case r.Reason == v1alpha1.ReasonServerNotGranted:
		r.Message = "The access of Agent " + caller.Agent + " does not name this server."
	}
}

func passed(rule int, verdict policy.Verdict, q Question) string {
	switch {
	case rule == policy.RuleToken:
		return q.Identity.Subject + " is not blocked, and the agent has a key."
	case rule == policy.RuleAgent:
		return "The agent is published, not suspended, and in the server's environment."
	case rule == policy.RuleDelegation:
		return "Delegation " + verdict.Delegation + " covers the request."
	case rule == policy.RuleAccess:
		return "The agent's access covers the request."
	case q.Object == policy.Tool:
		return "The tool's definition is approved."
	default:
		return "Only tools are reviewed."
	}
}

// conditionsOn returns the conditions of which a call must meet one, or nil if a grant sets none.
func conditionsOn(grant v1alpha1.Grant, tool string) []string {
	var conditions []string
	for _, entry := range grant.Tools {
		if entry.Name == tool || entry.Name == v1alpha1.Wildcard {
			if entry.When == "" {
				return nil
			}
			conditions = append(conditions, entry.When)
		}
	}
	slices.Sort(conditions)
	return slices.Compact(conditions)
}
