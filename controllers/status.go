package controllers

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/chokepoint-operator/chokepoint/api/v1alpha1"
	"github.com/chokepoint-operator/chokepoint/internal/audit"
	"github.com/chokepoint-operator/chokepoint/internal/policy"
)

const (
	reasonInForce = "InForce"
	// maxMessage keeps a condition's message short enough for an event, which holds 1,024 bytes.
	maxMessage = 1000
	// maxListed is how many names or findings a message spells out.
	maxListed = 5
)

func condition(kind string, holds bool, reason, format string, args ...any) metav1.Condition {
	status := metav1.ConditionFalse
	if holds {
		status = metav1.ConditionTrue
	}
	return metav1.Condition{Type: kind, Status: status, Reason: reason, Message: fmt.Sprintf(format, args...)}
}

func effective(findings []policy.Finding) metav1.Condition {
	if len(findings) == 0 {
		return condition(v1alpha1.ConditionEffective, true, "AsWritten", "Every entry works as written")
	}
	messages := make([]string, len(findings))
	for i, finding := range findings {
		messages[i] = finding.Message + " (" + finding.Path + ")"
	}
	return condition(v1alpha1.ConditionEffective, false, findings[0].Reason, "%s", listed(messages, "; "))
}

func listed(items []string, separator string) string {
	if len(items) > maxListed {
		items = append(items[:maxListed:maxListed], fmt.Sprintf("and %d more", len(items)-maxListed))
	}
	return strings.Join(items, separator)
}

// setConditions replaces an object's conditions with these details, and Ready as notReady says. The
// message of Ready is what `kubectl get` shows, so it also carries the first detail that is false.
func setConditions(object client.Object, notReady *problem, details ...metav1.Condition) {
	ready := condition(v1alpha1.ConditionReady, true, reasonInForce, "In force")
	if i := slices.IndexFunc(details, func(c metav1.Condition) bool { return c.Status == metav1.ConditionFalse }); i >= 0 {
		ready.Message = audit.Printable(details[i].Message, 120)
	}
	if notReady != nil {
		ready = condition(v1alpha1.ConditionReady, false, notReady.reason, "%s", notReady.message)
		kind := v1alpha1.ConditionReconciling
		if notReady.stalled {
			kind = v1alpha1.ConditionStalled
		}
		details = append(details, condition(kind, true, notReady.reason, "%s", notReady.message))
	}

	status := statusOf(object)
	var conditions []metav1.Condition
	for _, next := range append([]metav1.Condition{ready}, details...) {
		if previous := meta.FindStatusCondition(status.Conditions, next.Type); previous != nil {
			conditions = append(conditions, *previous)
		}
		next.ObservedGeneration, next.Message = object.GetGeneration(), audit.Printable(next.Message, maxMessage)
		meta.SetStatusCondition(&conditions, next)
	}
	status.ObservedGeneration, status.Conditions = object.GetGeneration(), conditions
}

func statusOf(object client.Object) *v1alpha1.ObjectStatus {
	switch object := object.(type) {
	case *v1alpha1.Agent:
		return &object.Status.ObjectStatus
	case *v1alpha1.Delegation:
		return &object.Status.ObjectStatus
	case *v1alpha1.McpServer:
		return &object.Status.ObjectStatus
	case *v1alpha1.ToolReview:
		return &object.Status.ObjectStatus
	default:
		return &object.(*v1alpha1.IdentityProvider).Status.ObjectStatus
	}
}

// saveStatus writes the status of after, a copy of before, if it differs.
func (o *operator) saveStatus(ctx context.Context, before, after client.Object) error {
	if equality.Semantic.DeepEqual(before, after) {
		return nil
	}
	if _, bulk := after.(*v1alpha1.Delegation); bulk {
		if err := o.policyWrites.giveWay(ctx); err != nil {
			return err
		}
	}
	if err := o.client.Status().Update(ctx, after); err != nil {
		return client.IgnoreNotFound(err)
	}
	o.written.note(after, after.GetResourceVersion())
	o.recordEvents(before, after)
	return nil
}
