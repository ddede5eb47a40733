package controllers

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/manager"
)

// newRevision stands for a server whose status lacks only its policy's revision.
type newRevision struct{}

// setupRevisions has such statuses wait out a sync in a queue of their own. In the servers' queue,
// they would hold up a replaced key or a new proxy.
func (o *operator) setupRevisions(mgr manager.Manager) error {
	return newController(mgr, "revision", 1).WatchesRawSource(o.ledger.wakes(newRevision{})).Complete(step(o.reconcileRevision))
}

func (o *operator) reconcileRevision(ctx context.Context, server types.NamespacedName) (time.Time, error) {
	err := o.policyWrites.giveWay(ctx)
	o.ledger.wakeServer(server)
	return time.Time{}, err
}
