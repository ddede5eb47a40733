package exchange

import (
	"slices"
	"strings"

	"github.com/chokepoint-operator/chokepoint/api/v1alpha1"
	"github.com/chokepoint-operator/chokepoint/internal/names"
	"github.com/chokepoint-operator/chokepoint/internal/policy"
	"github.com/chokepoint-operator/chokepoint/internal/refusal"
)

// Resources is the cluster as the token service last saw it. Lookups return nil for what does not
// exist, and results must not be modified.
type Resources interface {
	Agent(clientID string) *Agent
	Server(namespace, name string) *v1alpha1.McpServer
	NamespaceLabels(namespace string) map[string]string
}

// Agent is an Agent and its Delegations, compiled once for each change to them.
type Agent struct {
	Object *v1alpha1.Agent
	Gate   *policy.Gate
	keys   []policy.AgentKey
}

// NewAgent compiles an Agent.
func NewAgent(agent *v1alpha1.Agent, delegations []*v1alpha1.Delegation) *Agent {
	return &Agent{Object: agent, Gate: policy.NewGate(agent, delegations), keys: policy.AgentKeys(agent)}
}

// ServerAt returns the McpServer that URLs name so, or nil.
func ServerAt(resources Resources, id names.Server) *v1alpha1.McpServer {
	if server := resources.Server(id.Namespace, id.Name); server != nil && policy.ServerOf(server) == id {
		return server
	}
	return nil
}

// servers are those of the agent's access that it can reach.
type servers []*v1alpha1.McpServer

func (a *Agent) servers(resources Resources) servers {
	agent := a.Object
	var reached servers
	for i := range agent.Spec.Access {
		namespace, name := policy.Target(&agent.Spec.Access[i], agent.Namespace)
		server := ServerAt(resources, names.Server{Namespace: namespace, Name: name, Environment: policy.Environment(agent.Spec.Environment)})
		if server == nil {
			continue
		}
		if namespace != agent.Namespace {
			if _, shared := policy.SharedGrant(server, agent.Namespace, resources.NamespaceLabels(agent.Namespace)); !shared {
				continue
			}
		}
		reached = append(reached, server)
	}
	return reached
}

func exchangesTokens(server *v1alpha1.McpServer) bool {
	return server.Spec.Credential.Type == v1alpha1.CredentialTokenExchange
}

// namedGroups keeps the groups that a Delegation names, or that a server may be told about.
func (s servers) namedGroups(gate *policy.Gate, groups []string) []string {
	var named []string
	for _, group := range groups {
		isTold := func(server *v1alpha1.McpServer) bool { return slices.Contains(server.Spec.Credential.Groups, group) }
		if gate.NamesGroup(group) || slices.ContainsFunc(s, isTold) {
			named = append(named, group)
		}
	}
	return named
}

// at returns the server whose MCP URL is resource.
func (s servers) at(resource, origin, clientID string) (*v1alpha1.McpServer, *refusal.Refusal) {
	path, isOurs := strings.CutPrefix(resource, origin+names.MCPPrefix)
	id, isServer := names.ParseServer(path)
	if !isOurs || !isServer {
		return nil, refusal.New(v1alpha1.ReasonUnknownServer, "The resource is not an MCP URL under %s.", origin+names.MCPPrefix).
			WithFix("Set resource to one of the key file's servers, also to call a proxy directly; or leave it out.")
	}
	for _, server := range s {
		if policy.ServerOf(server) == id {
			return server, nil
		}
	}
	return nil, refusal.New(v1alpha1.ReasonServerNotGranted, "The resource names McpServer %.128q in the environment %.63q, which Agent %s cannot reach.", id.String(), id.Environment, clientID).
		WithFix("Check that the server exists in the Agent's environment, that spec.access names it, and that it is shared with the Agent's namespace.")
}
