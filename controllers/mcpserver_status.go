package controllers

import (
	"context"
	"errors"
	"fmt"
	"regexp"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/chokepoint-operator/chokepoint/api/v1alpha1"
	"github.com/chokepoint-operator/chokepoint/internal/allowlist"
	"github.com/chokepoint-operator/chokepoint/internal/audit"
	"github.com/chokepoint-operator/chokepoint/internal/catalog"
	"github.com/chokepoint-operator/chokepoint/internal/names"
	"github.com/chokepoint-operator/chokepoint/internal/policy"
	"github.com/chokepoint-operator/chokepoint/internal/refusal"
	"github.com/chokepoint-operator/chokepoint/internal/tooldef"
)

// maxToolStatusBytes keeps an McpServer within the API server's limit, whatever its catalog holds.
const maxToolStatusBytes = 600 << 10

var conditionReason = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9]{0,63}$`)

// describeServer fills in what a server offers, and returns the conditions that do not bear on Ready.
func (o *operator) describeServer(ctx context.Context, server *v1alpha1.McpServer, written *writtenPolicy) ([]metav1.Condition, error) {
	offered, err := o.catalogOf(ctx, server)
	if err != nil {
		return nil, err
	}
	deployment, err := get[appsv1.Deployment](ctx, o.client, sibling(server, names.Proxy(server.Name)))
	if err != nil {
		return nil, err
	}
	var details []metav1.Condition
	if cause := rolloutFailure(deployment); cause != "" {
		details = append(details, condition(v1alpha1.ConditionProxyRolledOut, false, "RolloutFailed", "%s gets no new pods: %s", describe(deployment), cause))
	}
	if len(written.dropped) > 0 {
		details = append(details, condition(v1alpha1.ConditionPolicyFits, false, reasonPolicyFull,
			"The policy is full, so these agents are refused: %s", listed(written.dropped, ", ")))
	}
	switch kind := server.Spec.Credential.Type; {
	case kind == v1alpha1.CredentialSharedSecret:
		details = append(details, condition(v1alpha1.ConditionCredentialShared, true, string(kind),
			"All callers share one credential, so the server cannot tell them apart"))
	case kind.IsBrokered():
		providers, err := o.providers(ctx)
		if err != nil {
			return nil, err
		}
		details = append(details, upstreamAllowed(server, providers))
	}
	if offered.Credential.Reason != "" {
		details = append(details, healthCondition(v1alpha1.ConditionCredentialWorks, offered.Credential))
	}
	details = append(details, healthCondition(v1alpha1.ConditionReachable, offered.Discovery), setOffered(&server.Status, offered, &written.reviews))
	if len(server.Spec.SharedWith) > 0 {
		details = append(details, effective(policy.ServerFindings(server)))
	}
	return details, nil
}

func (o *operator) catalogOf(ctx context.Context, server *v1alpha1.McpServer) (*catalog.Catalog, error) {
	stored, err := get[corev1.ConfigMap](ctx, o.client, sibling(server, names.Catalog(server.Name)))
	if stored == nil || !metav1.IsControlledBy(stored, server) {
		return &catalog.Catalog{}, err
	}
	offered, err := catalog.Decode(stored.BinaryData[catalog.Key])
	if err != nil {
		offered = &catalog.Catalog{Discovery: catalog.Health{Reason: "CatalogUnreadable", Message: describe(stored) + " cannot be read: delete it"}}
	}
	return offered, nil
}

// healthCondition does not trust the reason to be one that the API server takes: a tenant wrote it.
func healthCondition(kind string, health catalog.Health) metav1.Condition {
	if health == (catalog.Health{}) {
		return notListedYet(kind)
	}
	if !conditionReason.MatchString(health.Reason) {
		health.Reason = "Reported"
	}
	return condition(kind, health.OK, health.Reason, "%s", health.Message)
}

func notListedYet(kind string) metav1.Condition {
	return metav1.Condition{Type: kind, Status: metav1.ConditionUnknown, Reason: "NotListedYet", Message: "No proxy has listed the server's tools yet"}
}

// setOffered sets the tools and instructions, and says whether any await review.
func setOffered(status *v1alpha1.McpServerStatus, offered *catalog.Catalog, reviews *policy.Reviews) metav1.Condition {
	var awaiting []string
	reason := "ToolsPending"
	note := func(name string, state v1alpha1.ToolState) {
		if state == v1alpha1.ToolChanged {
			reason = "ToolsChanged"
		}
		if state == v1alpha1.ToolChanged || state == v1alpha1.ToolPending {
			awaiting = append(awaiting, fmt.Sprintf("%s (%s)", name, state))
		}
	}
	status.Tools, status.Instructions = nil, nil
	room := maxToolStatusBytes
	for _, tool := range offered.Tools {
		state := reviews.State(tool.Name, tool.Digest)
		note(tool.Name, state)
		// One control character would make `kubectl get -A -o yaml` fail, and a backup with it.
		name, digest := audit.Printable(tool.Name, room), audit.Printable(tool.Digest, room)
		if size := len(fmt.Sprintf("%+q", name+digest)); size <= room {
			room -= size
			status.Tools = append(status.Tools, v1alpha1.ToolStatus{Name: name, Digest: digest, State: state})
		}
	}
	if offered.Instructions != "" {
		digest := tooldef.InstructionsDigest(offered.Instructions)
		status.Instructions = &v1alpha1.InstructionsStatus{Digest: digest, State: reviews.InstructionsState(digest)}
		note("the instructions", status.Instructions.State)
	}
	switch {
	case len(awaiting) > 0:
		return condition(v1alpha1.ConditionToolsReviewed, false, reason, "Awaiting review: %s", listed(awaiting, ", "))
	case len(offered.Tools) == 0 && !offered.Discovery.OK:
		return notListedYet(v1alpha1.ConditionToolsReviewed)
	default:
		return condition(v1alpha1.ConditionToolsReviewed, true, "Reviewed", "Every tool is approved or rejected")
	}
}

func upstreamAllowed(server *v1alpha1.McpServer, providers []*v1alpha1.IdentityProvider) metav1.Condition {
	inForce, _ := policy.ProvidersInForce(providers)
	var allowing []string
	refused := condition(v1alpha1.ConditionUpstreamAllowed, false, string(v1alpha1.ReasonUpstreamNotAllowed), "There is no IdentityProvider")
	for _, provider := range inForce {
		cause, isRefused := errors.AsType[*refusal.Refusal](allowlist.Allowed(provider, server))
		if !isRefused {
			allowing = append(allowing, provider.Name)
		} else if provider == inForce[0] || cause.Reason != v1alpha1.ReasonUpstreamNotAllowed {
			refused.Reason, refused.Message = string(cause.Reason), cause.Message+" "+cause.Fix
		}
	}
	if len(allowing) == 0 {
		return refused
	}
	return condition(v1alpha1.ConditionUpstreamAllowed, true, "Allowed", "Allowed for the people of IdentityProvider %s", listed(allowing, ", "))
}
