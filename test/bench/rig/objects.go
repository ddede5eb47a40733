package rig

import (
	"sync"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/chokepoint-operator/chokepoint/api/v1alpha1"
	"github.com/chokepoint-operator/chokepoint/internal/tooldef"
	"github.com/chokepoint-operator/chokepoint/test/bench/upstream"
)

// Key is an object's namespace and name.
type Key = types.NamespacedName

func meta(key Key) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: key.Namespace, Name: key.Name}
}

// Namespace describes one.
func Namespace(name string) *corev1.Namespace {
	return &corev1.Namespace{ObjectMeta: meta(Key{Name: name})}
}

// Credential describes a Secret that McpServers and IdentityProviders may refer to, and the reference.
func Credential(key Key) (*corev1.Secret, *v1alpha1.SecretKeyRef) {
	secret := &corev1.Secret{ObjectMeta: meta(key), StringData: map[string]string{"value": "made-up-for-the-benchmark"}}
	secret.Labels = map[string]string{v1alpha1.CredentialLabel: "true"}
	return secret, &v1alpha1.SecretKeyRef{Name: key.Name, Key: "value"}
}

// Server describes an McpServer for the upstream at a URL with no path.
func Server(key Key, upstreamURL string) *v1alpha1.McpServer {
	return &v1alpha1.McpServer{ObjectMeta: meta(key), Spec: v1alpha1.McpServerSpec{URL: upstreamURL + upstream.Path}}
}

var approvals = sync.OnceValue(func() (approved []v1alpha1.ReviewedTool) {
	for _, tool := range upstream.Tools {
		parsed, _ := tooldef.Parse(tool.Definition) // They are fixed, and valid.
		approved = append(approved, v1alpha1.ReviewedTool{Name: tool.Name, Decision: v1alpha1.DecisionApproved, Digest: parsed.Digest})
	}
	return approved
})

// Review approves all of a server's tools.
func Review(server Key) *v1alpha1.ToolReview {
	review := &v1alpha1.ToolReview{ObjectMeta: meta(server), Spec: v1alpha1.ToolReviewSpec{Server: server.Name, Tools: approvals()}}
	return review.DeepCopy()
}

// Agent describes one with the first count of the granted tools, on servers of its namespace.
func Agent(key Key, count int, servers ...string) *v1alpha1.Agent {
	var tools []v1alpha1.ToolGrant
	for _, tool := range upstream.Tools {
		grant := v1alpha1.ToolGrant{Name: tool.Name}
		if tool.Name == upstream.Conditional.Tool {
			grant.When = `args.repo == "payments" && args.number > 0 && args.labels.all(label, label in ["bug", "p1", "p2"])`
		}
		if tool.Granted && len(tools) < count {
			tools = append(tools, grant)
		}
	}
	agent := &v1alpha1.Agent{ObjectMeta: meta(key)}
	for _, server := range servers {
		agent.Spec.Access = append(agent.Spec.Access, v1alpha1.ServerAccess{Server: server, Tools: tools})
	}
	return agent.DeepCopy()
}

// Delegation describes one to a single subject.
func Delegation(key Key, agent string, kind v1alpha1.SubjectKind, subject string) *v1alpha1.Delegation {
	return &v1alpha1.Delegation{
		ObjectMeta: meta(key),
		Spec:       v1alpha1.DelegationSpec{Agent: agent, Subjects: []v1alpha1.Subject{{Kind: kind, Name: subject}}},
	}
}
