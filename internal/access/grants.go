package access

import (
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/chokepoint-operator/chokepoint/api/v1alpha1"
	"github.com/chokepoint-operator/chokepoint/internal/policy"
	"github.com/chokepoint-operator/chokepoint/internal/terminal"
)

// renewal is how long a Delegation lasts that stands in for an expired one.
const renewal = 30 * 24 * time.Hour

// needed is the least grant that covers the request.
func (p *planner) needed(when string) (v1alpha1.Grant, error) {
	var grant v1alpha1.Grant
	if p.q.Name == v1alpha1.Wildcard || p.q.Object == policy.Resource && strings.Contains(p.q.Name, v1alpha1.Wildcard) {
		return grant, obstacle("In a grant * is a wildcard, so no grant can name this " + string(p.q.Object) + " alone.")
	}
	switch p.q.Object {
	case policy.TheServer:
		p.note("The refused request names no tool, so this grants none. To cover a call too, add --tool NAME.")
	case policy.Tool:
		grant.Tools = []v1alpha1.ToolGrant{{Name: p.q.Name, When: when}}
	case policy.Prompt:
		grant.Prompts = []v1alpha1.PromptGrant{{Name: p.q.Name}}
	case policy.Resource:
		grant.Resources = []v1alpha1.ResourceGrant{{URI: p.q.Name}}
	}
	return grant, nil
}

func (p *planner) entry(when string) (v1alpha1.ServerAccess, error) {
	grant, err := p.needed(when)
	entry := v1alpha1.ServerAccess{Server: p.server().Name, Grant: grant}
	if p.server().Namespace != p.agent().Namespace {
		entry.Namespace = p.server().Namespace
	}
	return entry, err
}

func (p *planner) what() string {
	if p.q.Name == "" {
		return "the server"
	}
	return fmt.Sprintf("the %s %q", p.q.Object, p.q.Name)
}

// delegate makes a new Delegation, since adding to one would widen it for others or for more tools.
func (p *planner) delegate(when string) (*Change, error) {
	if p.q.Server == "" {
		p.note("A token request names no tool, so this delegates all of the Agent's access. To narrow it, add --mcp-server NAME --tool NAME.")
		return p.newDelegation(v1alpha1.DelegationSpec{}, "Let the agent act for "+p.q.Identity.Subject+".")
	}
	entry, err := p.entry(when)
	if err != nil {
		return nil, err
	}
	return p.newDelegation(v1alpha1.DelegationSpec{LimitTo: []v1alpha1.ServerAccess{entry}}, "Let the agent use "+p.what()+" for "+p.q.Identity.Subject+".")
}

// renew keeps the limits that the expired Delegation set on the request.
func (p *planner) renew(name string) (*Change, error) {
	delegations := p.inv.DelegationsOf(p.q.Agent)
	expired := delegations[slices.IndexFunc(delegations, func(d *v1alpha1.Delegation) bool { return d.Name == name })]
	spec := v1alpha1.DelegationSpec{LimitTo: expired.Spec.LimitTo, ExpiresAt: new(metav1.NewTime(p.now.Add(renewal).UTC().Truncate(24 * time.Hour)))}
	if p.q.Server != "" {
		limit, _ := policy.GrantOn(policy.ServerOf(p.server()), expired.Spec.LimitTo, expired.Namespace)
		entry, err := p.entry(anyOf(conditionsOn(limit, p.q.Name)))
		if err != nil {
			return nil, err
		}
		spec.LimitTo = []v1alpha1.ServerAccess{entry}
	}
	p.note("To renew for everyone whom Delegation %s names, move its spec.expiresAt instead.", name)
	return p.newDelegation(spec, "Renew for "+p.q.Identity.Subject+" alone, for 30 days.")
}

func (p *planner) newDelegation(spec v1alpha1.DelegationSpec, summary string) (*Change, error) {
	agent := p.agent()
	subject, ok := policy.SubjectOf(&p.q.Identity, agent.Namespace)
	if !ok {
		return nil, obstacle("A Delegation can name only ServiceAccounts of its own namespace. Use one of " + agent.Namespace + ".")
	}
	spec.Agent, spec.Subjects = agent.Name, []v1alpha1.Subject{subject}
	delegation := &v1alpha1.Delegation{Spec: spec}
	delegation.Namespace, delegation.Name = agent.Namespace, objectName(spec, agent.Name, subject.Name, p.q.Name)
	return create(delegation, summary), nil
}

func (p *planner) grant(when string) (*Change, error) {
	agent := p.agent()
	entry, err := p.entry(when)
	if err != nil {
		return nil, err
	}
	if when == "" {
		p.note("What is added to the Agent's access also reaches everyone whose Delegation has no limitTo.")
	}
	summary := "Add " + p.what() + " to the agent's access."
	for i, existing := range agent.Spec.Access {
		// A wildcard must stand alone in its list.
		if existing.Server == entry.Server && existing.Namespace == entry.Namespace && len(entry.Tools) > 0 && len(existing.Tools) > 0 && existing.Tools[0].Name != v1alpha1.Wildcard {
			path := fmt.Sprintf("/spec/access/%d", i)
			return patch(agent, summary, Operation{"test", path + "/server", entry.Server}, appendTo(path+"/tools", len(existing.Tools), entry.Tools[0]))
		}
	}
	return patch(agent, summary, appendTo("/spec/access", len(agent.Spec.Access), entry))
}

func (p *planner) share(when string) (*Change, error) {
	grant, err := p.needed(when)
	if err != nil {
		return nil, err
	}
	server, namespace := p.server(), p.agent().Namespace
	return patch(server, "Share "+p.what()+" with the namespace "+namespace+".",
		appendTo("/spec/sharedWith", len(server.Spec.SharedWith), v1alpha1.Share{Namespaces: []string{namespace}, Grant: grant}))
}

// makeException leaves a condition as it is, and adds an entry beside it for this caller alone, with
// the values that the call gives to the arguments that the condition reads.
func (p *planner) makeException(field string, arguments []string) (*Change, error) {
	terms := []string{p.onlyCaller()}
	var values map[string]json.RawMessage
	_ = json.Unmarshal(p.q.Arguments, &values) // Without them, the exception names only the caller.
	for _, name := range arguments {
		if literal, ok := literalOf(values[name]); ok && !p.q.IgnoreConditions {
			terms = append(terms, fmt.Sprintf("args[%q] == %s", name, literal))
		}
	}
	mend := map[string]func(string) (*Change, error){"limitTo": p.delegate, "access": p.grant, "sharedWith": p.share}[field]
	change, err := mend(strings.Join(terms, " && "))
	if err == nil {
		change.Summary = fmt.Sprintf("Exempt %s from the condition in %s on %s.", p.q.Identity.Subject, field, p.what())
	}
	return change, err
}

func (p *planner) onlyCaller() string { return "person.name == " + strconv.Quote(p.q.Identity.Subject) }

// literalOf writes a short string, a whole number or a boolean in CEL.
func literalOf(value json.RawMessage) (string, bool) {
	var text string
	if len(value) > 0 && len(value) < 200 && value[0] == '"' && json.Unmarshal(value, &text) == nil {
		return terminal.Line(strconv.Quote(text)), true
	}
	_, err := strconv.ParseInt(string(value), 10, 64)
	return string(value), err == nil || string(value) == "true" || string(value) == "false"
}

func anyOf(conditions []string) string { return join(conditions, "||") }

func join(conditions []string, operator string) string {
	if len(conditions) < 2 {
		return strings.Join(conditions, "")
	}
	return "(" + strings.Join(conditions, ") "+operator+" (") + ")"
}
