package check

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/chokepoint-operator/chokepoint/api/v1alpha1"
	"github.com/chokepoint-operator/chokepoint/internal/allowlist"
	"github.com/chokepoint-operator/chokepoint/internal/identity"
	"github.com/chokepoint-operator/chokepoint/internal/inventory"
	"github.com/chokepoint-operator/chokepoint/internal/names"
	"github.com/chokepoint-operator/chokepoint/internal/policy"
	"github.com/chokepoint-operator/chokepoint/internal/refusal"
	"github.com/chokepoint-operator/chokepoint/internal/token"
)

// Finding is something in an object that does not work as written, or soon will not.
type Finding struct {
	Object metav1.Object
	policy.Finding
}

type findings []Finding

func (f *findings) add(object metav1.Object, reason, path, format string, args ...any) {
	f.adopt(object, []policy.Finding{{Reason: reason, Path: path, Message: fmt.Sprintf(format, args...)}})
}

func (f *findings) adopt(object metav1.Object, others []policy.Finding) {
	for _, finding := range others {
		*f = append(*f, Finding{object, finding})
	}
}

// Findings judges objects together. Delegations that end within notice are among them.
func Findings(inv *inventory.Inventory, now time.Time, notice time.Duration) []Finding {
	l := &linter{inv: inv, now: now, notice: notice, declared: map[[2]string][]string{}}
	_, clashes := policy.ProvidersInForce(inv.Providers)
	for _, provider := range inv.Providers {
		if clash := clashes[provider.Name]; clash != "" {
			l.add(provider, ReasonProviderClash, "spec", "%s", clash)
		}
		if test := provider.Spec.ServiceWhen; test != "" {
			if err := identity.CheckServiceWhen(test); err != nil {
				l.add(provider, policy.FindingInvalidCondition, "spec.serviceWhen", "%v", err)
			}
		}
	}
	for _, server := range inv.Servers {
		l.server(server)
	}
	for _, review := range inv.Reviews {
		l.adopt(review, policy.ReviewFindings(review))
		if id := names.Qualified(review.Namespace, review.Spec.Server); inv.Server(id) == nil {
			l.add(review, policy.FindingServerNotFound, "spec.server", "McpServer %s does not exist", id)
		}
	}
	for _, agent := range inv.Agents {
		l.agent(agent)
	}
	for _, delegation := range inv.Delegations {
		l.delegation(delegation)
	}
	return l.findings
}

type linter struct {
	findings
	inv    *inventory.Inventory
	now    time.Time
	notice time.Duration
	// declared holds the argument names of each server and tool, or nil where they are not known.
	declared map[[2]string][]string
}

func (l *linter) server(server *v1alpha1.McpServer) {
	l.adopt(server, policy.ServerFindings(server))
	for i, share := range server.Spec.SharedWith {
		l.arguments(server, server, share.Tools, fmt.Sprintf("spec.sharedWith[%d]", i))
	}
	var refused *refusal.Refusal
	allowedByOne := slices.ContainsFunc(l.inv.Providers, func(provider *v1alpha1.IdentityProvider) bool {
		return !errors.As(allowlist.Allowed(provider, server), &refused)
	})
	if !allowedByOne && refused != nil {
		l.add(server, string(refused.Reason), "spec.credential", "%s %s", refused.Message, refused.Fix)
	}
}

func (l *linter) lookup(namespace, name string) (*v1alpha1.McpServer, *policy.Reviews) {
	server := l.inv.Server(names.Qualified(namespace, name))
	if server == nil {
		return nil, nil
	}
	return server, l.inv.Verdicts(server)
}

func (l *linter) agent(agent *v1alpha1.Agent) {
	l.adopt(agent, policy.AgentFindings(agent, l.inv.Labels(agent.Namespace), l.lookup))
	l.argumentsIn(agent, agent.Spec.Access, "spec.access")
	if _, set := agent.Annotations[v1alpha1.SuspendedAnnotation]; set && !policy.IsSuspended(agent) {
		l.add(agent, ReasonUndoesSuspension, "metadata.annotations", "with %s in the manifest, a sync undoes a suspension: remove it", v1alpha1.SuspendedAnnotation)
	}
	if agent.Spec.Keys == nil {
		return
	}
	for i, key := range agent.Spec.Keys.Public {
		if _, err := token.ParsePublicKey(key.PublicKey); err != nil {
			l.add(agent, ReasonInvalidKey, fmt.Sprintf("spec.keys.public[%d].publicKey", i), "%v", err)
		}
	}
}

func (l *linter) delegation(delegation *v1alpha1.Delegation) {
	switch end := delegation.Spec.ExpiresAt; {
	case end == nil:
	case !end.After(l.now):
		l.add(delegation, string(v1alpha1.ReasonDelegationExpired), "spec.expiresAt", "it expired on %s", end.UTC().Format(time.RFC3339))
	case end.Sub(l.now) <= l.notice:
		l.add(delegation, ReasonLapsing, "spec.expiresAt", "it lapses in %s, on %s", duration.HumanDuration(end.Sub(l.now)), end.UTC().Format(time.RFC3339))
	}
	id := names.Qualified(delegation.Namespace, delegation.Spec.Agent)
	agent := l.inv.Agent(id)
	if agent == nil {
		l.add(delegation, ReasonAgentNotFound, "spec.agent", "Agent %s does not exist", id)
		return
	}
	l.adopt(delegation, policy.DelegationFindings(delegation, agent))
	l.argumentsIn(delegation, delegation.Spec.LimitTo, "spec.limitTo")

	reached := delegation.Spec.LimitTo
	if reached == nil {
		reached = agent.Spec.Access
	}
	servesPrograms := func(entry v1alpha1.ServerAccess) bool {
		server, _ := l.lookup(policy.Target(&entry, agent.Namespace))
		return server == nil || !policy.RequiresPerson(server)
	}
	for i, subject := range delegation.Spec.Subjects {
		isProgram := subject.Kind == v1alpha1.SubjectService || subject.Kind == v1alpha1.SubjectServiceAccount
		if isProgram && len(reached) > 0 && !slices.ContainsFunc(reached, servesPrograms) {
			l.add(delegation, string(v1alpha1.ReasonPersonRequired), fmt.Sprintf("spec.subjects[%d]", i), "%s %s is not a person, and every server that this reaches needs one", subject.Kind, subject.Name)
		}
	}
}

func (l *linter) argumentsIn(object metav1.Object, entries []v1alpha1.ServerAccess, path string) {
	for i := range entries {
		if server, _ := l.lookup(policy.Target(&entries[i], object.GetNamespace())); server != nil {
			l.arguments(object, server, entries[i].Tools, fmt.Sprintf("%s[%d]", path, i))
		}
	}
}

// arguments finds conditions that read an argument which no known definition of the tool has.
func (l *linter) arguments(object metav1.Object, server *v1alpha1.McpServer, tools []v1alpha1.ToolGrant, path string) {
	for i, tool := range tools {
		if tool.When == "" {
			continue
		}
		declared := l.declaredBy(server, tool.Name)
		for _, name := range policy.CompileCondition(tool.When).Arguments {
			if declared == nil || slices.Contains(declared, name) {
				continue
			}
			has := "none"
			if len(declared) > 0 {
				has = strings.Join(declared, ", ")
			}
			l.add(object, ReasonUnknownArgument, fmt.Sprintf("%s.tools[%d].when", path, i), "the condition reads args.%s, but the tool %q has no such argument (it has %s)", name, tool.Name, has)
		}
	}
}

func (l *linter) declaredBy(server *v1alpha1.McpServer, name string) []string {
	key := [2]string{inventory.ID(server), name}
	declared, known := l.declared[key]
	if known {
		return declared
	}
	for _, tool := range l.inv.Approved(server) {
		if tool.Name != name && name != v1alpha1.Wildcard {
			continue
		}
		properties, listed := tool.InputSchema()["properties"].(map[string]any)
		if !listed {
			declared = nil // This definition is not at hand, or leaves its arguments open.
			break
		}
		declared = slices.AppendSeq(append([]string{}, declared...), maps.Keys(properties))
	}
	slices.Sort(declared)
	l.declared[key] = slices.Compact(declared)
	return l.declared[key]
}
