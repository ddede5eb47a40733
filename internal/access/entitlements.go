package access

import (
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/chokepoint-operator/chokepoint/api/v1alpha1"
	"github.com/chokepoint-operator/chokepoint/internal/inventory"
	"github.com/chokepoint-operator/chokepoint/internal/policy"
	"github.com/chokepoint-operator/chokepoint/internal/token"
)

// Entitlement is one thing that an agent may use for one subject.
type Entitlement struct {
	Subject    v1alpha1.Subject `json:"subject"`
	Agent      string           `json:"agent"`
	Server     string           `json:"server"`
	Object     policy.Object    `json:"object"`
	Name       string           `json:"name"`
	Delegation string           `json:"delegation"`
	// When is all the conditions that a call must meet.
	When      string    `json:"when,omitempty"`
	ExpiresAt time.Time `json:"expiresAt,omitzero"`
}

// WhoCan returns everyone for whom an agent may call a tool of the server.
func WhoCan(inv *inventory.Inventory, server *v1alpha1.McpServer, tool string, now time.Time) []Entitlement {
	compiled := inv.Compile(server)
	offers, _ := inv.Offers(server)
	people := policy.NewPeople(inv.Providers)
	var found []Entitlement
	for _, agent := range compiled.Agents {
		found = append(found, entitlements(compiled, people, agent, now, []policy.Request{{Object: policy.Tool, Name: tool, Offered: offers[tool]}})...)
	}
	return found
}

// everything returns a request for each tool, prompt and resource that an agent might be allowed.
// A prefix stands for itself: it is covered by a grant that covers all under it.
func everything(inv *inventory.Inventory, compiled *policy.Policy, agent policy.Agent) []policy.Request {
	var requests []policy.Request
	offers, _ := inv.Offers(inv.Server(compiled.Server.String()))
	for _, name := range slices.Sorted(maps.Keys(offers)) {
		requests = append(requests, policy.Request{Object: policy.Tool, Name: name, Offered: offers[name]})
	}
	grants := []v1alpha1.Grant{agent.Access, compiled.Shared[namespaceOf(agent.ID)]}
	for _, delegation := range agent.Delegations {
		grants = append(grants, delegation.LimitTo)
	}
	seen := map[[2]string]bool{}
	add := func(object policy.Object, name string) {
		if key := [2]string{string(object), name}; !seen[key] {
			seen[key], requests = true, append(requests, policy.Request{Object: object, Name: name})
		}
	}
	for _, grant := range grants {
		for _, prompt := range grant.Prompts {
			add(policy.Prompt, prompt.Name)
		}
		for _, resource := range grant.Resources {
			add(policy.Resource, resource.URI)
		}
	}
	return requests
}

func namespaceOf(id string) string {
	namespace, _, _ := strings.Cut(id, "/")
	return namespace
}

// entitlements judges each Delegation alone, so that every way to a tool shows. It takes the
// agent's key and the subject's provider for granted, so as never to show less than there is.
func entitlements(compiled *policy.Policy, people policy.People, agent policy.Agent, now time.Time, requests []policy.Request) []Entitlement {
	namespace := namespaceOf(agent.ID)
	ceiling := compiled.Shared[namespace]
	agent.Keys, agent.Clients = []policy.Key{{Thumbprint: assumed}}, nil
	var found []Entitlement
	for _, delegation := range agent.Delegations {
		alone := agent
		alone.Delegations = []policy.Delegation{delegation}
		engine := policy.NewEngine(&policy.Policy{
			Server: compiled.Server, RequirePerson: compiled.RequirePerson, Reviews: compiled.Reviews,
			Providers: []string{assumed}, Shared: map[string]v1alpha1.Grant{namespace: ceiling}, Agents: []policy.Agent{alone},
		})
		for _, subject := range delegation.Subjects {
			caller := &token.Caller{Identity: IdentityOf(subject, namespace), Agent: agent.ID, AgentUID: agent.UID, AgentKey: assumed}
			if caller.Provider = assumed; people.Blocks(caller.Subject) {
				continue
			}
			for _, request := range requests {
				if request.IgnoreConditions = true; !engine.Decide(caller, &request, now).Allowed() {
					continue
				}
				found = append(found, Entitlement{
					Subject: subject, Agent: agent.ID, Server: compiled.Server.String(), Object: request.Object, Name: request.Name,
					Delegation: delegation.Name, ExpiresAt: delegation.ExpiresAt, When: allConditions(&request, delegation.LimitTo, agent.Access, ceiling),
				})
			}
		}
	}
	return found
}

func allConditions(request *policy.Request, grants ...v1alpha1.Grant) string {
	var all []string
	for _, grant := range grants {
		if when := anyOf(conditionsOn(grant, request.Name)); when != "" && request.Object == policy.Tool && !slices.Contains(all, when) {
			all = append(all, when)
		}
	}
	return join(all, "&&")
}

// IdentityOf returns whom a Delegation in namespace means. For a group it is a nameless member.
func IdentityOf(subject v1alpha1.Subject, namespace string) token.Identity {
	switch subject.Kind {
	case v1alpha1.SubjectGroup:
		return token.Identity{Kind: token.Person, Groups: []string{subject.Name}}
	case v1alpha1.SubjectService:
		return token.Identity{Kind: token.Service, Subject: token.ServicePrefix + subject.Name}
	case v1alpha1.SubjectServiceAccount:
		return token.Identity{Kind: token.ServiceAccount, Subject: token.ServiceAccountPrefix + namespace + ":" + subject.Name}
	default:
		return token.Identity{Kind: token.Person, Subject: subject.Name}
	}
}
