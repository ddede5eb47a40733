// Package inventory indexes a set of Chokepoint's objects, read from a cluster or from files, so
// that questions about them stay quick however many there are.
package inventory

import (
	"cmp"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/chokepoint-operator/chokepoint/api/v1alpha1"
	"github.com/chokepoint-operator/chokepoint/internal/catalog"
	"github.com/chokepoint-operator/chokepoint/internal/names"
	"github.com/chokepoint-operator/chokepoint/internal/policy"
	"github.com/chokepoint-operator/chokepoint/internal/tooldef"
)

// Objects are what an Inventory is made of.
type Objects struct {
	Providers   []*v1alpha1.IdentityProvider
	Servers     []*v1alpha1.McpServer
	Reviews     []*v1alpha1.ToolReview
	Agents      []*v1alpha1.Agent
	Delegations []*v1alpha1.Delegation
	// NamespaceLabels holds the labels of the namespaces that are known, by name.
	NamespaceLabels map[string]map[string]string
	// Catalogs holds what the servers offer, by ID, where that is known.
	Catalogs map[string]*catalog.Catalog
	// FromFiles is true for manifests, which have no status and so no generated keys.
	FromFiles bool
	// ProvidersUnknown is true if there may be IdentityProviders that could not be read.
	ProvidersUnknown bool
}

// ID is <namespace>/<name>.
func ID(object metav1.Object) string { return names.Qualified(object.GetNamespace(), object.GetName()) }

// Put adds an object, in place of any of the same name. It ignores other kinds.
func (o *Objects) Put(object metav1.Object) {
	switch object := object.(type) {
	case *v1alpha1.IdentityProvider:
		o.Providers = append(o.Providers, object)
	case *v1alpha1.McpServer:
		o.Servers = append(o.Servers, object)
	case *v1alpha1.ToolReview:
		o.Reviews = append(o.Reviews, object)
	case *v1alpha1.Agent:
		o.Agents = append(o.Agents, object)
	case *v1alpha1.Delegation:
		o.Delegations = append(o.Delegations, object)
	}
}

// Inventory is Objects, sorted and indexed. It is not safe for concurrent use.
type Inventory struct {
	Objects
	servers     map[string]*v1alpha1.McpServer
	agents      map[string]*v1alpha1.Agent
	agentsOn    map[string][]*v1alpha1.Agent
	delegations map[string][]*v1alpha1.Delegation
	reviews     map[string][]*v1alpha1.ToolReview
	verdicts    map[string]*policy.Reviews
	offers      map[string]map[string]*tooldef.Tool
}

// New indexes objects. Of two with one name, the later counts.
func New(objects Objects) *Inventory {
	inv := &Inventory{
		Objects:     objects,
		agentsOn:    map[string][]*v1alpha1.Agent{},
		delegations: map[string][]*v1alpha1.Delegation{},
		reviews:     map[string][]*v1alpha1.ToolReview{},
		verdicts:    map[string]*policy.Reviews{},
		offers:      map[string]map[string]*tooldef.Tool{},
	}
	inv.Providers, _ = index(objects.Providers)
	inv.Servers, inv.servers = index(objects.Servers)
	inv.Reviews, _ = index(objects.Reviews)
	inv.Agents, inv.agents = index(objects.Agents)
	inv.Delegations, _ = index(objects.Delegations)
	for _, review := range inv.Reviews {
		server := names.Qualified(review.Namespace, review.Spec.Server)
		inv.reviews[server] = append(inv.reviews[server], review)
	}
	for _, delegation := range inv.Delegations {
		agent := names.Qualified(delegation.Namespace, delegation.Spec.Agent)
		inv.delegations[agent] = append(inv.delegations[agent], delegation)
	}
	for _, agent := range inv.Agents {
		for i := range agent.Spec.Access {
			server := names.Qualified(policy.Target(&agent.Spec.Access[i], agent.Namespace))
			if known := inv.agentsOn[server]; len(known) == 0 || known[len(known)-1] != agent {
				inv.agentsOn[server] = append(known, agent)
			}
		}
	}
	return inv
}

func index[T metav1.Object](objects []T) ([]T, map[string]T) {
	byID := make(map[string]T, len(objects))
	for _, object := range objects {
		byID[ID(object)] = object
	}
	sorted := slices.SortedFunc(maps.Values(byID), func(a, b T) int {
		return cmp.Or(cmp.Compare(a.GetNamespace(), b.GetNamespace()), cmp.Compare(a.GetName(), b.GetName()))
	})
	return slices.Clip(sorted), byID // Clipped, so that a Put on a copy leaves these alone.
}

// Server returns the McpServer with an ID, or nil.
func (inv *Inventory) Server(id string) *v1alpha1.McpServer { return inv.servers[id] }

// Agent returns the Agent with an ID, or nil.
func (inv *Inventory) Agent(id string) *v1alpha1.Agent { return inv.agents[id] }

// DelegationsOf returns the Delegations of the Agent with an ID.
func (inv *Inventory) DelegationsOf(id string) []*v1alpha1.Delegation { return inv.delegations[id] }

// ReviewsOf returns the ToolReviews of the McpServer with an ID.
func (inv *Inventory) ReviewsOf(id string) []*v1alpha1.ToolReview { return inv.reviews[id] }

// Verdicts returns the sum of a server's reviews.
func (inv *Inventory) Verdicts(server *v1alpha1.McpServer) *policy.Reviews {
	id := ID(server)
	if inv.verdicts[id] == nil {
		inv.verdicts[id] = new(policy.CompileReviews(server, inv.reviews[id]))
	}
	return inv.verdicts[id]
}

// Labels returns a namespace's labels. One that is not known has the label that all of them have.
func (inv *Inventory) Labels(namespace string) map[string]string {
	labels := map[string]string{corev1.LabelMetadataName: namespace}
	maps.Copy(labels, inv.NamespaceLabels[namespace])
	return labels
}

// Compile makes a server's policy, as the operator does.
func (inv *Inventory) Compile(server *v1alpha1.McpServer) *policy.Policy {
	in := policy.Inputs{
		Server: server, Providers: inv.Providers, Reviews: inv.reviews[ID(server)],
		NamespaceLabels: map[string]map[string]string{},
	}
	for _, agent := range inv.agentsOn[ID(server)] {
		in.Members = append(in.Members, &policy.Member{Agent: agent, Delegations: inv.delegations[ID(agent)]})
		if in.NamespaceLabels[agent.Namespace] == nil {
			in.NamespaceLabels[agent.Namespace] = inv.Labels(agent.Namespace)
		}
	}
	return policy.Compile(in)
}

// Offers returns a server's tools by name. If no proxy has listed them, as with files, the server
// is taken to offer what was approved, and listed is false.
func (inv *Inventory) Offers(server *v1alpha1.McpServer) (tools map[string]*tooldef.Tool, listed bool) {
	id := ID(server)
	seen := cmp.Or(inv.Catalogs[id], &catalog.Catalog{})
	listed = len(seen.Tools) > 0 || seen.Discovery.OK || len(server.Status.Tools) > 0
	if tools = inv.offers[id]; tools != nil {
		return tools, listed
	}
	tools = map[string]*tooldef.Tool{}
	inv.offers[id] = tools
	switch {
	case len(seen.Tools) > 0 || seen.Discovery.OK:
		for i := range seen.Tools {
			tools[seen.Tools[i].Name] = &seen.Tools[i]
		}
	case listed:
		for _, tool := range server.Status.Tools {
			tools[tool.Name] = &tooldef.Tool{Name: tool.Name, Digest: tool.Digest}
		}
	default:
		for _, tool := range inv.Approved(server) {
			if tools[tool.Name] == nil || tool.Definition != nil {
				tools[tool.Name] = &tool
			}
		}
	}
	return tools, listed
}

// Approved returns the approvals in force for a server, with the definitions that they carry.
func (inv *Inventory) Approved(server *v1alpha1.McpServer) []tooldef.Tool {
	var approved []tooldef.Tool
	for _, review := range inv.reviews[ID(server)] {
		for _, entry := range review.Spec.Tools {
			if inv.Verdicts(server).State(entry.Name, entry.Digest) != v1alpha1.ToolApproved {
				continue
			}
			tool := tooldef.Tool{Name: entry.Name, Digest: entry.Digest}
			if entry.Definition != nil {
				if parsed, err := tooldef.Parse(entry.Definition.Raw); err == nil && parsed.Digest == entry.Digest {
					tool.Definition = parsed.Definition
				}
			}
			approved = append(approved, tool)
		}
	}
	return approved
}
