package controllers

import (
	"cmp"
	"context"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/chokepoint-operator/chokepoint/api/v1alpha1"
	"github.com/chokepoint-operator/chokepoint/internal/policy"
)

// roster keeps each Agent with its Delegations until one of them changes, so that a policy of
// thousands of agents is not read and compiled anew for one revocation.
type roster struct {
	// mutex is held from reading the cache to keeping what was read. The cache changes before its
	// event arrives, so whatever is outdated is dropped afterwards.
	mutex   sync.Mutex
	members map[types.NamespacedName]*policy.Member
	// agents are each server's, sorted, which spares every compile most of its own sorting.
	agents map[types.NamespacedName][]*v1alpha1.Agent
}

func newRoster() *roster {
	return &roster{members: map[types.NamespacedName]*policy.Member{}, agents: map[types.NamespacedName][]*v1alpha1.Agent{}}
}

// dropping makes the event of an Agent or a Delegation drop what it outdates, before a queues anything.
func (r *roster) dropping(a affected) affected {
	return func(ctx context.Context, changed client.Object) ([]types.NamespacedName, error) {
		// The servers go first, or one could bring the old Agent back as a member.
		if agent, is := changed.(*v1alpha1.Agent); is {
			r.dropServers(serversNamedBy(agent)...)
		}
		r.mutex.Lock()
		delete(r.members, agentOf(changed))
		r.mutex.Unlock()
		return a(ctx, changed)
	}
}

func (r *roster) dropServers(servers ...types.NamespacedName) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	for _, server := range servers {
		delete(r.agents, server)
	}
}

// agentOf names a Delegation's Agent, or else the object itself.
func agentOf(object client.Object) types.NamespacedName {
	if delegation, is := object.(*v1alpha1.Delegation); is {
		return sibling(delegation, delegation.Spec.Agent)
	}
	return client.ObjectKeyFromObject(object)
}

func (o *operator) membersOf(ctx context.Context, server *v1alpha1.McpServer) (_ []*policy.Member, err error) {
	o.roster.mutex.Lock()
	defer o.roster.mutex.Unlock()
	agents, kept := o.roster.agents[client.ObjectKeyFromObject(server)]
	if !kept {
		if agents, err = o.agentsOf(ctx, server); err != nil {
			return nil, err
		}
		slices.SortFunc(agents, func(a, b *v1alpha1.Agent) int {
			return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
		})
		o.roster.agents[client.ObjectKeyFromObject(server)] = agents
	}
	members := make([]*policy.Member, len(agents))
	for i, agent := range agents {
		if members[i], err = o.memberOf(ctx, agent); err != nil {
			return nil, err
		}
		agents[i] = members[i].Agent // That lets the cache's list be freed.
	}
	return members, nil
}

func (o *operator) memberOf(ctx context.Context, agent *v1alpha1.Agent) (*policy.Member, error) {
	key := client.ObjectKeyFromObject(agent)
	if member := o.roster.members[key]; member != nil && (member.Agent == agent || sameInput(member.Agent, agent)) {
		return member, nil
	}
	delegations, err := o.delegationsOf(ctx, agent)
	if err != nil {
		return nil, err
	}
	o.roster.members[key] = &policy.Member{Agent: new(*agent), Delegations: delegations}
	return o.roster.members[key], nil
}
