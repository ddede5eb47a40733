package tokenservice

import (
	"context"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/client-go/tools/cache"

	"github.com/chokepoint-operator/chokepoint/api/v1alpha1"
	"github.com/chokepoint-operator/chokepoint/internal/exchange"
	"github.com/chokepoint-operator/chokepoint/internal/names"
)

const byAgent = "agent"

// resources is all that the token service reads of the cluster. It implements exchange.Resources.
type resources struct {
	agents      *watched[*v1alpha1.Agent]
	delegations *watched[*v1alpha1.Delegation]
	servers     *watched[*v1alpha1.McpServer]
	providers   *watched[*v1alpha1.IdentityProvider]
	namespaces  *watched[*corev1.Namespace]
	// Each of these is one Secret, so that RBAC can name it.
	signingKeys, brokerSecret *watched[*corev1.Secret]

	// compiled maps a client id to a func() *exchange.Agent, which compiles on its first call.
	compiled sync.Map
}

func newResources(api *clients, ownNamespace string, namespaces []string) *resources {
	all := fields.Everything()
	secret := func(name string) *watched[*corev1.Secret] {
		return watch(api.core, "secrets", &corev1.Secret{}, fields.OneTermEqualSelector("metadata.name", name), nil, ownNamespace)
	}
	agentIndex := cache.Indexers{byAgent: func(item any) ([]string, error) { return []string{agentOf(item.(*v1alpha1.Delegation))}, nil }}
	r := &resources{
		agents:      watch(api.chokepoint, "agents", &v1alpha1.Agent{}, all, nil, namespaces...),
		delegations: watch(api.chokepoint, "delegations", &v1alpha1.Delegation{}, all, agentIndex, namespaces...),
		servers:     watch(api.chokepoint, "mcpservers", &v1alpha1.McpServer{}, all, nil, namespaces...),
		providers:   watch(api.chokepoint, "identityproviders", &v1alpha1.IdentityProvider{}, all, nil),
		namespaces:  watch(api.core, "namespaces", &corev1.Namespace{}, all, nil),
		signingKeys: secret(names.SigningKeysSecret), brokerSecret: secret(names.BrokerSecret),
	}
	r.agents.onChange(func(agent *v1alpha1.Agent) { r.compiled.Delete(names.Qualified(agent.Namespace, agent.Name)) })
	r.delegations.onChange(func(delegation *v1alpha1.Delegation) { r.compiled.Delete(agentOf(delegation)) })
	return r
}

func agentOf(delegation *v1alpha1.Delegation) string {
	return names.Qualified(delegation.Namespace, delegation.Spec.Agent)
}

// sync starts the watches, which last until ctx ends, and reports whether all caught up before that.
func (r *resources) sync(ctx context.Context) bool {
	return cache.WaitForCacheSync(ctx.Done(), slices.Concat(
		r.agents.start(ctx), r.delegations.start(ctx), r.servers.start(ctx), r.providers.start(ctx),
		r.namespaces.start(ctx), r.signingKeys.start(ctx), r.brokerSecret.start(ctx),
	)...)
}

func (r *resources) Agent(clientID string) *exchange.Agent {
	compile, known := r.compiled.Load(clientID)
	if !known {
		if r.agents.get(clientID) == nil {
			return nil
		}
		// The entry exists before it reads anything, so a change that it misses also drops it.
		compile, _ = r.compiled.LoadOrStore(clientID, sync.OnceValue(func() *exchange.Agent {
			agent := r.agents.get(clientID)
			if agent == nil {
				return nil
			}
			return exchange.NewAgent(agent, r.delegations.byIndex(byAgent, clientID))
		}))
	}
	return compile.(func() *exchange.Agent)()
}

func (r *resources) Server(namespace, name string) *v1alpha1.McpServer {
	return r.servers.get(names.Qualified(namespace, name))
}

func (r *resources) NamespaceLabels(name string) map[string]string {
	if namespace := r.namespaces.get(name); namespace != nil {
		return namespace.Labels
	}
	return nil
}
