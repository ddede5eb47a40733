package policy

import (
	"cmp"
	"slices"

	"github.com/chokepoint-operator/chokepoint/api/v1alpha1"
	"github.com/chokepoint-operator/chokepoint/internal/names"
)

// Inputs are the resources that a policy is made of. Objects that do not bear on the server are
// ignored, order does not matter, and nothing is modified.
type Inputs struct {
	Server    *v1alpha1.McpServer
	Providers []*v1alpha1.IdentityProvider
	Members   []*Member
	Reviews   []*v1alpha1.ToolReview
	// NamespaceLabels holds, by name, the labels of the agents' namespaces. Only
	// sharedWith.namespaceSelector needs them.
	NamespaceLabels map[string]map[string]string
}

// Compile makes the server's policy.
func Compile(in Inputs) *Policy {
	p := &Policy{
		Server:        ServerOf(in.Server),
		RequirePerson: RequiresPerson(in.Server),
		Reviews:       CompileReviews(in.Server, in.Reviews),
		Shared:        map[string]v1alpha1.Grant{},
	}
	p.Providers, p.Blocked = compileProviders(in.Providers)
	if !isLive(in.Server) {
		return p
	}

	agents := make([]*Agent, 0, len(in.Members))
	for _, member := range in.Members {
		agent := member.on(p.Server)
		if agent == nil {
			continue
		}
		if !p.share(in, member.Agent.Namespace) {
			agent = &Agent{ID: agent.ID, NotShared: true}
		}
		agents = append(agents, agent)
	}
	slices.SortFunc(agents, func(a, b *Agent) int { return cmp.Compare(a.ID, b.ID) })
	p.Agents = slices.Grow(p.Agents, len(agents))
	for _, agent := range agents {
		p.Agents = append(p.Agents, *agent)
	}
	return p
}

// share reports whether agents of a namespace may use the server, and records their ceiling.
func (p *Policy) share(in Inputs, namespace string) bool {
	if _, known := p.Shared[namespace]; known || namespace == p.Server.Namespace {
		return true
	}
	grant, shared := SharedGrant(in.Server, namespace, in.NamespaceLabels[namespace])
	if shared {
		p.Shared[namespace] = grant
	}
	return shared
}

// compileProviders honours the blocks of every provider, also of one that is not in force.
func compileProviders(all []*v1alpha1.IdentityProvider) (inForce, blocked []string) {
	winners, _ := ProvidersInForce(all)
	for _, provider := range winners {
		inForce = append(inForce, provider.Name)
	}
	for _, provider := range all {
		blocked = append(blocked, provider.Spec.Blocked...)
	}
	return sortedSet(inForce), sortedSet(blocked)
}

// compileAgent keeps the Delegations that reach the server, or all of them if it is nil.
func compileAgent(agent *v1alpha1.Agent, delegations []*v1alpha1.Delegation, server *names.Server) Agent {
	compiled := Agent{
		ID:          names.Qualified(agent.Namespace, agent.Name),
		UID:         string(agent.UID),
		Environment: Environment(agent.Spec.Environment),
		Published:   IsPublished(agent),
		Suspended:   IsSuspended(agent),
		Clients:     agent.Spec.Clients,
	}
	if agent.Spec.RateLimit != nil {
		compiled.CallsPerMinute = agent.Spec.RateLimit.CallsPerMinute
	}
	for _, key := range AgentKeys(agent) {
		compiled.Keys = append(compiled.Keys, key.Key)
	}
	for _, delegation := range delegations {
		if !isLive(delegation) || delegation.Namespace != agent.Namespace || delegation.Spec.Agent != agent.Name {
			continue
		}
		entry := Delegation{
			Name:      delegation.Name,
			Subjects:  delegation.Spec.Subjects,
			ExpiresAt: timeOf(delegation.Spec.ExpiresAt),
			Unlimited: delegation.Spec.LimitTo == nil,
		}
		if server != nil && !entry.Unlimited {
			var reaches bool
			if entry.LimitTo, reaches = GrantOn(*server, delegation.Spec.LimitTo, delegation.Namespace); !reaches {
				continue
			}
		}
		compiled.Delegations = append(compiled.Delegations, entry)
	}
	slices.SortFunc(compiled.Delegations, func(a, b Delegation) int { return cmp.Compare(a.Name, b.Name) })
	return compiled
}

func sortedSet(values []string) []string {
	slices.Sort(values)
	return slices.Compact(values)
}
