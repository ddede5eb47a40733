package controllers

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/chokepoint-operator/chokepoint/api/v1alpha1"
)

func TestANewRevisionWaitsForASyncWithoutHoldingUpANewKey(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		o, server := &operator{ledger: newLedger(), policyWrites: newRightOfWay()}, types.NamespacedName{Name: "issues"}
		o.ledger.record(server, &writtenPolicy{revision: "first"})
		queueOf := func(kind any) priorityQueue {
			queue := priorityqueue.New[reconcile.Request]("")
			t.Cleanup(queue.ShutDown)
			require.NoError(t, o.ledger.wakes(kind).Start(t.Context(), queue))
			return queue
		}
		servers, revisions := queueOf(&v1alpha1.McpServer{}), queueOf(newRevision{})

		o.ledger.record(server, &writtenPolicy{revision: "second"})
		request, _ := revisions.Get()
		require.Zero(t, servers.Len())

		o.policyWrites.take()
		require.NoError(t, o.policyWrites.giveWay(t.Context())) // Another status has the exception.
		start := time.Now()
		_, err := o.reconcileRevision(t.Context(), request.NamespacedName)
		require.NoError(t, err)
		require.Positive(t, time.Since(start))
		woken, _ := servers.Get()
		require.Equal(t, server, woken.NamespacedName)
		servers.Done(woken)

		o.ledger.record(server, &writtenPolicy{revision: "third", proxyKeys: []string{"new"}})
		require.Equal(t, 1, servers.Len())
	})
}
