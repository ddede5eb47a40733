package stack

import (
	"context"
	"fmt"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/chokepoint-operator/chokepoint/api/v1alpha1"
)

// How long Settle waits for the next sign of progress.
const (
	// patienceWhileBusy applies while the operator or the kubelet has not caught up with an object.
	patienceWhileBusy = 30 * time.Second
	// patience applies when all that is left has been looked at, and may never be Ready.
	patience = 2 * time.Second
)

var reconciledKinds = []string{"IdentityProvider", "McpServer", "ToolReview", "Agent", "Delegation"}

// Readiness is what an object's status says.
type Readiness struct {
	// Current is true if the status describes the object's latest spec.
	Current, Ready bool
	Message        string
}

// ReadinessOf reads the status of one of Chokepoint's objects. Any other object is Ready.
func ReadinessOf(object *unstructured.Unstructured) Readiness {
	if object.GroupVersionKind().Group != v1alpha1.GroupVersion.Group || object.GetKind() == "Incident" {
		return Readiness{Current: true, Ready: true}
	}
	var status v1alpha1.ObjectStatus
	fields, _ := object.Object["status"].(map[string]any)
	_ = runtime.DefaultUnstructuredConverter.FromUnstructured(fields, &status) // The schema has checked it.
	ready := meta.FindStatusCondition(status.Conditions, v1alpha1.ConditionReady)
	if ready == nil || status.ObservedGeneration != object.GetGeneration() {
		return Readiness{Message: "the operator has not looked at it yet"}
	}
	return Readiness{Current: true, Ready: meta.IsStatusConditionTrue(status.Conditions, v1alpha1.ConditionReady), Message: ready.Message}
}

// Settle waits until every object is in force, or no more are getting there. It describes those that are not.
func (s *Stack) Settle(ctx context.Context) ([]string, error) {
	var before string
	for progressed := time.Now(); ; {
		began := time.Now()
		pending, busy, err := s.pending(ctx)
		if err != nil || len(pending) == 0 {
			return nil, err
		}
		if now := strings.Join(pending, "\n"); now != before {
			before, progressed = now, time.Now()
		}
		if waited := time.Since(progressed); waited > patienceWhileBusy || !busy && waited > patience {
			return pending, nil
		}
		// With many objects, leave the API server mostly to the operator.
		select {
		case <-time.After(max(20*time.Millisecond, 3*time.Since(began))):
		case <-ctx.Done():
		}
	}
}

func (s *Stack) pending(ctx context.Context) (pending []string, busy bool, err error) {
	for _, kind := range reconciledKinds {
		if busy {
			break // The later kinds are the numerous ones.
		}
		list := &unstructured.UnstructuredList{}
		list.SetGroupVersionKind(v1alpha1.GroupVersion.WithKind(kind + "List"))
		if err := s.Client.List(ctx, list); err != nil {
			return nil, false, err
		}
		for i := range list.Items {
			object := &list.Items[i]
			state := ReadinessOf(object)
			if state.Ready && s.isLeftOver(object) {
				state = Readiness{Message: "it is starting"}
			}
			if !state.Ready {
				busy = busy || !state.Current
				pending = append(pending, fmt.Sprintf("%s %s: %s", kind, strings.TrimPrefix(client.ObjectKeyFromObject(object).String(), "/"), state.Message))
			}
		}
	}
	return pending, busy, nil
}

// isLeftOver recognises a status from an earlier run, which had other proxies and perhaps another origin.
func (s *Stack) isLeftOver(object *unstructured.Unstructured) bool {
	status, _ := object.Object["status"].(map[string]any)
	if servers, _ := status["servers"].([]any); len(servers) > 0 {
		status, _ = servers[0].(map[string]any)
	}
	if url, _ := status["url"].(string); url != "" && !strings.HasPrefix(url, s.Origin+"/") {
		return true
	}
	return object.GetKind() == "McpServer" && !s.kubelet.Serves(client.ObjectKeyFromObject(object))
}
