package controllers

import (
	"context"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/chokepoint-operator/chokepoint/api/v1alpha1"
	"github.com/chokepoint-operator/chokepoint/internal/policy"
)

func (o *operator) setupDelegations(mgr manager.Manager) error {
	ofAgent := func(ctx context.Context, agent client.Object) ([]types.NamespacedName, error) {
		return keysOf(o.delegationsOf(ctx, agent))
	}
	workers := &crew{usual: 2, perObject: 3 * time.Millisecond}
	return workers.newController(mgr, "delegation").
		For(&v1alpha1.Delegation{}, unless(sameInput)).
		WatchesRawSource(o.ledger.wakes(&v1alpha1.Delegation{})).
		Watches(&v1alpha1.Agent{}, enqueue(ofAgent), unless(sameInput)).
		Complete(step(o.reconcileDelegation))
}

func (o *operator) reconcileDelegation(ctx context.Context, key types.NamespacedName) (time.Time, error) {
	if err := o.awaitLedger(ctx); err != nil {
		return time.Time{}, err
	}
	delegation, err := lookUp[v1alpha1.Delegation](ctx, o, key)
	if delegation == nil {
		return time.Time{}, err
	}
	agent, err := lookUp[v1alpha1.Agent](ctx, o, agentOf(delegation))
	if err != nil {
		return time.Time{}, err
	}
	active, expiry := delegationActive(delegation, time.Now())
	updated := delegation.DeepCopy()
	if agent == nil {
		setConditions(updated, waiting(reasonAgentNotFound, "Agent %s does not exist", agentOf(delegation)), active)
		return expiry, o.saveStatus(ctx, delegation, updated)
	}
	servers, err := o.serversOf(ctx, agent)
	if err != nil {
		return expiry, err
	}
	if standing := o.ledger.standingOf(delegation, servers...); !standing.pending {
		setConditions(updated, standing.problem, active, effective(policy.DelegationFindings(delegation, agent)))
	}
	return expiry, o.saveStatus(ctx, delegation, updated)
}

// delegationActive also returns the expiry, if that is still to come.
func delegationActive(delegation *v1alpha1.Delegation, now time.Time) (metav1.Condition, time.Time) {
	expiry := delegation.Spec.ExpiresAt
	switch {
	case expiry == nil:
		return condition(v1alpha1.ConditionActive, true, "Lasting", "It does not expire"), time.Time{}
	case now.Before(expiry.Time):
		return condition(v1alpha1.ConditionActive, true, "Lasting", "It expires at %s", expiry.UTC().Format(time.RFC3339)), expiry.Time
	default:
		return condition(v1alpha1.ConditionActive, false, "Expired", "Expired at %s", expiry.UTC().Format(time.RFC3339)), time.Time{}
	}
}
