package controllers

import (
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/chokepoint-operator/chokepoint/api/v1alpha1"
)

// recordEvents tells of the conditions that have changed.
func (o *operator) recordEvents(before, after client.Object) {
	_, isDelegation := after.(*v1alpha1.Delegation)
	bulk := isDelegation || o.agentCrew.backlog() > time.Second
	for _, is := range statusOf(after).Conditions {
		if isNews(meta.FindStatusCondition(statusOf(before).Conditions, is.Type), &is, bulk) {
			severity := corev1.EventTypeWarning
			if is.Status == metav1.ConditionTrue {
				severity = corev1.EventTypeNormal
			}
			o.recorder.Eventf(after, nil, severity, is.Reason, is.Type, "%s", is.Message)
		}
	}
}

// isNews picks the transitions that are worth an event. Delegations come in thousands, as does
// anything in a long sync, so one of those gets none for turning Ready, unless it had a fault.
func isNews(was, is *metav1.Condition, bulk bool) bool {
	switch {
	case is.Type == v1alpha1.ConditionReconciling || is.Type == v1alpha1.ConditionStalled:
		return false
	case is.Status == metav1.ConditionUnknown || is.Reason == reasonProgressing:
		return false
	case was == nil || was.Reason == reasonProgressing:
		return is.Status == metav1.ConditionFalse || is.Type == v1alpha1.ConditionReady && !bulk
	default:
		return was.Status != is.Status || was.Reason != is.Reason
	}
}
