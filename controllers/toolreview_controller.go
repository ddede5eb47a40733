package controllers

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/chokepoint-operator/chokepoint/api/v1alpha1"
	"github.com/chokepoint-operator/chokepoint/internal/policy"
)

func (o *operator) setupToolReviews(mgr manager.Manager) error {
	ofServer := func(ctx context.Context, server client.Object) ([]types.NamespacedName, error) {
		return keysOf(o.reviewsOf(ctx, server))
	}
	return newController(mgr, "toolreview", 1).
		For(&v1alpha1.ToolReview{}, unless(sameInput)).
		WatchesRawSource(o.ledger.wakes(&v1alpha1.ToolReview{})).
		Watches(&v1alpha1.McpServer{}, enqueue(ofServer), unless(sameInput)).
		Complete(step(o.reconcileToolReview))
}

func (o *operator) reconcileToolReview(ctx context.Context, key types.NamespacedName) (time.Time, error) {
	if err := o.awaitLedger(ctx); err != nil {
		return time.Time{}, err
	}
	review, err := lookUp[v1alpha1.ToolReview](ctx, o, key)
	if review == nil {
		return time.Time{}, err
	}
	serverKey := sibling(review, review.Spec.Server)
	server, err := lookUp[v1alpha1.McpServer](ctx, o, serverKey)
	if err != nil {
		return time.Time{}, err
	}
	state := standing{problem: waiting(reasonServerNotFound, "McpServer %s does not exist", serverKey)}
	if server != nil {
		state = o.ledger.standingOf(review, server)
	}
	if state.pending {
		return time.Time{}, nil
	}
	updated := review.DeepCopy()
	setConditions(updated, state.problem, effective(policy.ReviewFindings(review)))
	return time.Time{}, o.saveStatus(ctx, review, updated)
}
