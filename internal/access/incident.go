package access

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/chokepoint-operator/chokepoint/api/v1alpha1"
	"github.com/chokepoint-operator/chokepoint/internal/allowlist"
	"github.com/chokepoint-operator/chokepoint/internal/inventory"
	"github.com/chokepoint-operator/chokepoint/internal/policy"
	"github.com/chokepoint-operator/chokepoint/internal/refusal"
	"github.com/chokepoint-operator/chokepoint/internal/token"
)

// Details are what an Incident does not record, from someone who knows the request.
type Details struct {
	// Tool is what the agent was about to call, when an earlier request was refused.
	Tool string
	// Server is where, if the refused request was for a token.
	Server    string
	Arguments []byte
	URI       string
}

var byPolicy = []v1alpha1.Reason{
	v1alpha1.ReasonSubjectBlocked, v1alpha1.ReasonProviderRemoved, v1alpha1.ReasonClientNotAllowed, v1alpha1.ReasonPersonRequired,
	v1alpha1.ReasonAgentUnpublished, v1alpha1.ReasonAgentSuspended, v1alpha1.ReasonEnvironmentMismatch,
	v1alpha1.ReasonNoDelegation, v1alpha1.ReasonDelegationExpired, v1alpha1.ReasonOutsideDelegation,
	v1alpha1.ReasonServerNotGranted, v1alpha1.ReasonNotGranted, v1alpha1.ReasonNotShared, v1alpha1.ReasonConditionNotMet,
	v1alpha1.ReasonToolPending, v1alpha1.ReasonToolChanged, v1alpha1.ReasonToolRejected, v1alpha1.ReasonToolNotOffered,
	v1alpha1.ReasonRateLimited, v1alpha1.ReasonUpstreamNotAllowed,
}

// IsByPolicy reports whether a refusal follows from Chokepoint's objects, so that Reconsider can
// judge it again. The others come from the request, its token, or something that is down.
func IsByPolicy(incident *v1alpha1.IncidentSpec) bool {
	return slices.Contains(byPolicy, incident.Reason) && incident.Agent != "" && incident.Subject != ""
}

// altered finds the marks of a name that was escaped or cut short for its Incident.
var altered = regexp.MustCompile(`\\(x[0-9a-f]{2}|u[0-9a-f]{4}|U[0-9a-f]{8})|…$`)

// Reconsider judges a refused request by the objects as they are now.
func Reconsider(inv *inventory.Inventory, incident *v1alpha1.IncidentSpec, details Details, now time.Time) *Remedy {
	p := &planner{inv: inv, q: questionOf(incident, details), now: now}
	return p.result(p.reconsider(incident))
}

func (p *planner) reconsider(incident *v1alpha1.IncidentSpec) error {
	switch {
	case slices.ContainsFunc([]string{incident.Subject, incident.Tool, incident.Client}, altered.MatchString):
		return obstacle("A name in the request is very long or has hidden characters, so the Incident does not hold it exactly.")
	case incident.Reason == v1alpha1.ReasonClientNotAllowed && incident.Client == "":
		return obstacle("The person's token names no application, so spec.clients cannot list it. Use a token that has azp or client_id.")
	case p.q.Object == policy.Resource && p.q.Name == "":
		return obstacle("An Incident does not record a resource's URI. Give it with --uri.")
	}
	if err := p.satisfyRules(); err != nil {
		return err
	}
	if p.q.Object == policy.Tool && p.q.IgnoreConditions {
		if err := p.weighConditions(incident); err != nil {
			return err
		}
	}
	switch incident.Reason {
	case v1alpha1.ReasonRateLimited:
		return p.raiseRateLimit(incident)
	case v1alpha1.ReasonUpstreamNotAllowed:
		return p.allowUpstream(incident)
	}
	return nil
}

func questionOf(incident *v1alpha1.IncidentSpec, details Details) Question {
	q := Question{
		Identity: token.Identity{Subject: incident.Subject, Kind: token.Person, Groups: incident.Groups, Provider: incident.Provider, Client: incident.Client},
		Agent:    incident.Agent, Server: cmp.Or(incident.Server, details.Server), Object: policy.TheServer,
		Arguments: details.Arguments, IgnoreConditions: details.Arguments == nil,
	}
	if strings.HasPrefix(incident.Subject, token.ServicePrefix) {
		q.Identity.Kind = token.Service
	} else if strings.HasPrefix(incident.Subject, token.ServiceAccountPrefix) {
		q.Identity.Kind = token.ServiceAccount
	}
	notCovered := incident.Reason == v1alpha1.ReasonNotGranted || incident.Reason == v1alpha1.ReasonOutsideDelegation
	switch {
	case q.Server == "":
	case incident.Tool != "" && incident.Method != "prompts/get" && incident.Method != "completion/complete":
		q.Object, q.Name = policy.Tool, incident.Tool
	case incident.Tool != "":
		q.Object, q.Name = policy.Prompt, incident.Tool
	case details.Tool != "":
		q.Object, q.Name = policy.Tool, details.Tool
	case details.URI != "" || notCovered || incident.Method == "resources/read" || incident.Method == "resources/subscribe":
		q.Object, q.Name = policy.Resource, details.URI
	}
	return q
}

// weighConditions deals with conditions when the arguments are unknown: it lifts the one that is
// known to have failed, and points out the others.
func (p *planner) weighConditions(incident *v1alpha1.IncidentSpec) error {
	agent, server := p.agent(), p.server()
	grants := map[string]v1alpha1.Grant{"limitTo": p.limits()}
	grants["access"], _ = policy.GrantOn(policy.ServerOf(server), agent.Spec.Access, agent.Namespace)
	if agent.Namespace != server.Namespace {
		grants["sharedWith"], _ = policy.SharedGrant(server, agent.Namespace, p.inv.Labels(agent.Namespace))
	}
	for _, field := range []string{"limitTo", "access", "sharedWith"} {
		conditions := conditionsOn(grants[field], p.q.Name)
		switch {
		case conditions == nil || slices.Contains(conditions, p.onlyCaller()):
		case incident.Reason == v1alpha1.ReasonConditionNotMet && strings.Contains(incident.Message, "in spec."+field+" of "):
			p.note("An Incident holds no argument values, so this exemption covers any. To narrow it to this call's, add --args JSON.")
			if err := p.make(p.makeException(field, nil)); err != nil {
				return err
			}
		default:
			p.note("The call must also meet the condition in %s: %s. To have that checked, add --args JSON.", field, anyOf(conditions))
		}
	}
	return nil
}

// limits adds up the limitTo of every Delegation that covers the call with conditions left aside.
// It is empty if one of them has no limitTo.
func (p *planner) limits() (sum v1alpha1.Grant) {
	objects := p.inv.Objects
	objects.Delegations = slices.Clone(p.inv.DelegationsOf(p.q.Agent))
	for {
		answer, err := Ask(inventory.New(objects), p.q, p.now)
		if err != nil || !answer.Allowed {
			return sum
		}
		matched := answer.Rules[policy.RuleDelegation].verdict.Delegation
		at := slices.IndexFunc(objects.Delegations, func(d *v1alpha1.Delegation) bool { return d.Name == matched })
		limit, limited := policy.GrantOn(policy.ServerOf(p.server()), objects.Delegations[at].Spec.LimitTo, p.agent().Namespace)
		if !limited {
			return v1alpha1.Grant{}
		}
		sum.Tools, objects.Delegations = append(sum.Tools, limit.Tools...), slices.Delete(objects.Delegations, at, at+1)
	}
}

func (p *planner) raiseRateLimit(incident *v1alpha1.IncidentSpec) error {
	limit := p.agent().Spec.RateLimit
	if limit == nil || p.q.Server == "" {
		return obstacle(incident.Fix)
	}
	p.note("Waiting also works: the allowance fills again within a minute.")
	doubled := min(2*int64(limit.CallsPerMinute), 1<<31-1)
	return p.make(patch(p.agent(), fmt.Sprintf("Double the agent's rate limit, to %d calls a minute.", doubled), Operation{"add", "/spec/rateLimit/callsPerMinute", doubled}))
}

func (p *planner) allowUpstream(incident *v1alpha1.IncidentSpec) error {
	at := slices.IndexFunc(p.inv.Providers, func(provider *v1alpha1.IdentityProvider) bool { return provider.Name == incident.Provider })
	if at < 0 || p.server() == nil {
		return obstacle(cmp.Or(incident.Fix, incident.Message))
	}
	provider, server := p.inv.Providers[at], p.server()
	var refused *refusal.Refusal
	if !errors.As(allowlist.Allowed(provider, server), &refused) {
		return nil
	}
	if refused.Reason != v1alpha1.ReasonUpstreamNotAllowed {
		return obstacle(refused.Message + " " + refused.Fix)
	}
	if provider.Spec.Client == nil {
		p.note("IdentityProvider %s also needs spec.client, a client that is registered at the provider.", provider.Name)
	}
	allowance, _ := allowlist.NeededBy(server)
	return p.make(patch(provider, "Let the servers of "+server.Namespace+" ask for the token that this one needs.", appendTo("/spec/allow", len(provider.Spec.Allow), allowance)))
}
