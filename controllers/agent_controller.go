package controllers

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/chokepoint-operator/chokepoint/api/v1alpha1"
	"github.com/chokepoint-operator/chokepoint/internal/names"
	"github.com/chokepoint-operator/chokepoint/internal/policy"
	"github.com/chokepoint-operator/chokepoint/internal/token"
)

func (o *operator) setupAgents(mgr manager.Manager) error {
	sameAgent := func(before, after client.Object) bool {
		return sameInput(before, after) && rotationRequest(before.(*v1alpha1.Agent)) == rotationRequest(after.(*v1alpha1.Agent))
	}
	sameOffer := func(before, after client.Object) bool {
		return sameInput(before, after) && slices.Equal(before.(*v1alpha1.McpServer).Status.Tools, after.(*v1alpha1.McpServer).Status.Tools)
	}
	revocationsFirst := func(_ types.NamespacedName, _, after client.Object) priorityqueue.AddOpts {
		if after == nil {
			return urgently
		}
		return priorityqueue.AddOpts{}
	}
	ofServer := func(ctx context.Context, server client.Object) ([]types.NamespacedName, error) {
		return keysOf(o.agentsOf(ctx, server))
	}
	inNamespace := func(ctx context.Context, namespace client.Object) ([]types.NamespacedName, error) {
		if !o.config.watches(namespace.GetName()) {
			return nil, nil
		}
		return keysOf(o.agents(ctx, client.InNamespace(namespace.GetName())))
	}
	all := func(ctx context.Context, _ client.Object) ([]types.NamespacedName, error) {
		return keysOf(o.agents(ctx))
	}
	return o.agentCrew.newController(mgr, "agent").
		For(&v1alpha1.Agent{}, unless(sameAgent)).
		WatchesRawSource(o.ledger.wakes(&v1alpha1.Agent{})).
		Watches(&corev1.Secret{}, enqueueBy(revocationsFirst, o.ownerOf(componentAgentKey))).
		Watches(&corev1.Secret{}, enqueue(only(o.systemKey(tokenServiceTLSSecret), all))).
		Watches(&v1alpha1.McpServer{}, enqueue(ofServer), unless(sameOffer)).
		Watches(namespaceMetadata(), enqueue(inNamespace), unless(sameLabels)).
		Complete(step(o.reconcileAgent))
}

func (o *operator) reconcileAgent(ctx context.Context, key types.NamespacedName) (time.Time, error) {
	agent, err := lookUp[v1alpha1.Agent](ctx, o, key)
	if err != nil {
		return time.Time{}, err
	}
	if agent == nil {
		return time.Time{}, o.dropKeySecret(ctx, agentKeySecret(key), key, &v1alpha1.Agent{})
	}
	if err := o.awaitLedger(ctx); err != nil {
		return time.Time{}, err
	}
	servers, err := o.serversOf(ctx, agent)
	if err != nil {
		return time.Time{}, err
	}
	findings, err := o.agentFindings(ctx, agent, servers)
	if err != nil {
		return time.Time{}, err
	}

	generated, rotation, keyErr := o.keepAgentKey(ctx, agent, !o.ledger.standingOf(agent, servers...).pending)
	own := ownKeysOf(agent, time.Now())
	updated := agent.DeepCopy()
	updated.Status.ClientID, updated.Status.Servers = key.String(), o.agentServers(agent)
	updated.Status.Keys, updated.Status.KeySecret = append(generated, own.accepted...), ""
	if policy.GeneratesKey(agent) {
		updated.Status.KeySecret = names.AgentKeySecret(agent.Name)
	}

	details := append([]metav1.Condition{agentActive(agent), effective(findings)}, own.conditions...)
	switch standing := o.ledger.standingOf(updated, servers...); {
	case problemIn(keyErr) != nil:
		setConditions(updated, problemIn(keyErr), details...)
	case keyErr != nil: // It is retried, and says nothing of the Agent.
	case len(generated) == 0 && len(policy.AgentKeys(updated)) == 0:
		setConditions(updated, stalled(reasonNoKey, "The Agent has no key: add a readable one to spec.keys.public, or set spec.keys.generate to true"), details...)
	case !standing.pending:
		setConditions(updated, standing.problem, details...)
	case len(generated) > 0 && !hasKey(agent.Status.Keys, generated[0].KID):
		setConditions(updated, waiting(reasonProgressing, "Waiting for the policies to hold the new key"), details...)
	}
	return earliest(rotation, own.nextExpiry), cmp.Or(o.saveStatus(ctx, agent, updated), keyErr)
}

func (o *operator) agentFindings(ctx context.Context, agent *v1alpha1.Agent, servers []*v1alpha1.McpServer) ([]policy.Finding, error) {
	namespaceLabels, err := o.namespaceLabels(ctx, agent.Namespace)
	return policy.AgentFindings(agent, namespaceLabels, func(namespace, name string) (*v1alpha1.McpServer, *policy.Reviews) {
		for _, server := range servers {
			if server.Namespace == namespace && server.Name == name {
				return server, &o.ledger.policyOf(client.ObjectKeyFromObject(server)).reviews
			}
		}
		return nil, nil
	}), err
}

func agentActive(agent *v1alpha1.Agent) metav1.Condition {
	switch {
	case policy.IsSuspended(agent):
		return condition(v1alpha1.ConditionActive, false, "Suspended", "Suspended by the annotation %s", v1alpha1.SuspendedAnnotation)
	case !policy.IsPublished(agent):
		return condition(v1alpha1.ConditionActive, false, "Unpublished", "Unpublished: a draft gets no tokens")
	default:
		return condition(v1alpha1.ConditionActive, true, "Published", "The Agent can get tokens")
	}
}

// ownKeys is how the keys in spec.keys.public stand.
type ownKeys struct {
	accepted   []v1alpha1.AcceptedKey
	nextExpiry time.Time
	// conditions is empty if there are no such keys.
	conditions []metav1.Condition
}

func ownKeysOf(agent *v1alpha1.Agent, now time.Time) (own ownKeys) {
	if agent.Spec.Keys == nil || len(agent.Spec.Keys.Public) == 0 {
		return own
	}
	var faults []string
	reason := "KeyExpired"
	for _, entry := range agent.Spec.Keys.Public {
		switch key, err := token.ParsePublicKey(entry.PublicKey); {
		case err != nil:
			reason, faults = "KeyUnreadable", append(faults, fmt.Sprintf("The key %q is %v", entry.KID, err))
		case entry.ExpiresAt != nil && !now.Before(entry.ExpiresAt.Time):
			faults = append(faults, fmt.Sprintf("The key %q has expired", entry.KID))
		default:
			own.accepted = append(own.accepted, v1alpha1.AcceptedKey{KID: entry.KID, PublicKey: token.FormatPublicKey(key), ExpiresAt: entry.ExpiresAt.DeepCopy()})
			if entry.ExpiresAt != nil {
				own.nextExpiry = earliest(own.nextExpiry, entry.ExpiresAt.Time)
			}
		}
	}
	usable := condition(v1alpha1.ConditionPublicKeysUsable, true, "Accepted", "Every key in spec.keys.public is accepted")
	if len(faults) > 0 {
		usable = condition(v1alpha1.ConditionPublicKeysUsable, false, reason, "%s", listed(faults, "; "))
	}
	own.conditions = []metav1.Condition{usable}
	return own
}
