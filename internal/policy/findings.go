package policy

import (
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/chokepoint-operator/chokepoint/api/v1alpha1"
	"github.com/chokepoint-operator/chokepoint/internal/names"
)

// Finding is a grant that does not work as written. Status and `chokepoint check` both report these.
type Finding struct {
	// Reason is one word, fit for a condition.
	Reason string
	// Path is the field, such as spec.access[0].tools[1].
	Path    string
	Message string
}

// Reasons of findings, besides those that refusals have too.
const (
	FindingServerNotFound     = "ServerNotFound"
	FindingInvalidCondition   = "InvalidCondition"
	FindingInvalidSelector    = "InvalidSelector"
	FindingDefinitionMismatch = "DefinitionMismatch"
)

type findings []Finding

func (f *findings) add(reason v1alpha1.Reason, path, format string, args ...any) {
	*f = append(*f, Finding{string(reason), path, fmt.Sprintf(format, args...)})
}

// ServerLookup returns a server and its reviews, or nil if there is no such server.
type ServerLookup func(namespace, name string) (*v1alpha1.McpServer, *Reviews)

// AgentFindings returns what in an Agent's access cannot work now.
func AgentFindings(agent *v1alpha1.Agent, namespaceLabels map[string]string, lookup ServerLookup) []Finding {
	var found findings
	for i := range agent.Spec.Access {
		entry, path := &agent.Spec.Access[i], fmt.Sprintf("spec.access[%d]", i)
		found.conditions(&entry.Grant, path)
		namespace, name := Target(entry, agent.Namespace)
		server, reviews := lookup(namespace, name)
		if server == nil {
			found.add(FindingServerNotFound, path, "McpServer %s does not exist", names.Qualified(namespace, name))
			continue
		}
		id := ServerOf(server)
		if namespace != agent.Namespace {
			ceiling, shared := SharedGrant(server, agent.Namespace, namespaceLabels)
			if !shared {
				found.add(v1alpha1.ReasonNotShared, path, "McpServer %s is not shared with the namespace %s", id, agent.Namespace)
				continue
			}
			found.beyond(&entry.Grant, &ceiling, v1alpha1.ReasonNotShared, path, "sharedWith of McpServer "+id.String())
		}
		if environment := Environment(agent.Spec.Environment); environment != id.Environment {
			found.add(v1alpha1.ReasonEnvironmentMismatch, path, "McpServer %s is in the environment %s, and this Agent in %s", id, id.Environment, environment)
			continue
		}
		found.unreviewed(entry.Tools, server, reviews, path)
	}
	return found
}

// DelegationFindings returns what in a Delegation's limitTo cannot work with its Agent.
func DelegationFindings(delegation *v1alpha1.Delegation, agent *v1alpha1.Agent) []Finding {
	var found findings
	for i := range delegation.Spec.LimitTo {
		entry, path := &delegation.Spec.LimitTo[i], fmt.Sprintf("spec.limitTo[%d]", i)
		found.conditions(&entry.Grant, path)
		var server names.Server
		server.Namespace, server.Name = Target(entry, delegation.Namespace)
		if access, named := GrantOn(server, agent.Spec.Access, agent.Namespace); named {
			found.beyond(&entry.Grant, &access, v1alpha1.ReasonNotGranted, path, "the access of Agent "+agent.Name)
		} else {
			found.add(v1alpha1.ReasonServerNotGranted, path, "the access of Agent %s does not name McpServer %s", agent.Name, server)
		}
	}
	return found
}

// ServerFindings returns what in a server's sharedWith cannot work.
func ServerFindings(server *v1alpha1.McpServer) []Finding {
	var found findings
	for i := range server.Spec.SharedWith {
		share, path := &server.Spec.SharedWith[i], fmt.Sprintf("spec.sharedWith[%d]", i)
		found.conditions(&share.Grant, path)
		if _, err := metav1.LabelSelectorAsSelector(share.NamespaceSelector); err != nil {
			found.add(FindingInvalidSelector, path+".namespaceSelector", "the selector matches nothing: %v", err)
		}
	}
	return found
}

// ReviewFindings returns the entries of a ToolReview whose definitions do not match.
func ReviewFindings(review *v1alpha1.ToolReview) []Finding {
	var found findings
	for i := range review.Spec.Tools {
		if err := CheckDefinition(&review.Spec.Tools[i]); err != nil {
			found.add(FindingDefinitionMismatch, fmt.Sprintf("spec.tools[%d]", i), "the entry for %q approves nothing: %v", review.Spec.Tools[i].Name, err)
		}
	}
	return found
}

func (f *findings) conditions(grant *v1alpha1.Grant, path string) {
	for i, tool := range grant.Tools {
		if tool.When == "" {
			continue
		}
		if err := CompileCondition(tool.When).Err; err != nil {
			f.add(FindingInvalidCondition, fmt.Sprintf("%s.tools[%d].when", path, i), "the condition on %q does not compile, and so covers nothing: %v", tool.Name, err)
		}
	}
}

// beyond finds the entries of a grant that have nothing in common with the ceiling above it.
func (f *findings) beyond(grant, ceiling *v1alpha1.Grant, reason v1alpha1.Reason, path, ceilingName string) {
	index := indexGrant(ceiling, "", reason)
	check := func(object Object, position int, name string, overlaps bool) {
		if !overlaps && !index.cover(&Request{Object: object, Name: name, IgnoreConditions: true}, "").Allowed() {
			f.add(reason, fmt.Sprintf("%s.%ss[%d]", path, object, position), "the %s %q is not in %s", object, name, ceilingName)
		}
	}
	for i, tool := range grant.Tools {
		check(Tool, i, tool.Name, tool.Name == v1alpha1.Wildcard && len(ceiling.Tools) > 0)
	}
	for i, prompt := range grant.Prompts {
		check(Prompt, i, prompt.Name, prompt.Name == v1alpha1.Wildcard && len(ceiling.Prompts) > 0)
	}
	for i, resource := range grant.Resources {
		check(Resource, i, resource.URI, slices.ContainsFunc(ceiling.Resources, func(allowed v1alpha1.ResourceGrant) bool {
			return matchURI(resource.URI, allowed.URI)
		}))
	}
}

// unreviewed judges by the definitions in the server's status where it has them, as in a cluster.
func (f *findings) unreviewed(tools []v1alpha1.ToolGrant, server *v1alpha1.McpServer, reviews *Reviews, path string) {
	offered := make(map[string]string, len(server.Status.Tools))
	for _, tool := range server.Status.Tools {
		offered[tool.Name] = tool.Digest
	}
	id := ServerOf(server)
	for i, tool := range tools {
		digest, isOffered := offered[tool.Name]
		at := fmt.Sprintf("%s.tools[%d]", path, i)
		switch state := reviews.State(tool.Name, digest); {
		case tool.Name == v1alpha1.Wildcard:
		case state == v1alpha1.ToolRejected:
			f.add(v1alpha1.ReasonToolRejected, at, "ToolReview %s rejects the tool %q of McpServer %s", reviews.Rejected[tool.Name], tool.Name, id)
		case !isOffered && len(offered) > 0:
			f.add(v1alpha1.ReasonToolNotOffered, at, "McpServer %s does not offer the tool %q", id, tool.Name)
		case state == v1alpha1.ToolPending:
			f.add(v1alpha1.ReasonToolPending, at, "no ToolReview approves the tool %q of McpServer %s", tool.Name, id)
		case state == v1alpha1.ToolChanged && isOffered:
			f.add(v1alpha1.ReasonToolChanged, at, "the tool %q of McpServer %s has changed since it was approved", tool.Name, id)
		}
	}
}
