package controllers

import (
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

func requestFor(name string) reconcile.Request {
	return reconcile.Request{Name: name}
}

// behindBy returns a crew with a backlog, and no workers.
func behindBy(t *testing.T, backlog time.Duration) *crew {
	c := &crew{usual: 2, perObject: 10 * time.Millisecond}
	queue := c.newQueue("", nil)
	t.Cleanup(queue.ShutDown)
	for i := range backlog / c.perObject {
		queue.Add(requestFor(fmt.Sprint(int(i))))
	}
	return c
}

func TestSpareWorkersJoinOnlyWhileFarBehind(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const each = time.Second
		var (
			workers    sync.WaitGroup
			busy       atomic.Int32
			urgentSeen atomic.Bool
		)
		t.Cleanup(workers.Wait) // After the queue has shut down.
		c := behindBy(t, farBehind/2)
		queue := c.queue.Load()
		for range wholeCrew {
			workers.Go(func() {
				for {
					request, _, shutdown := queue.GetWithPriority()
					if shutdown {
						return
					}
					urgentSeen.CompareAndSwap(false, request.Name == "urgent")
					busy.Add(1)
					time.Sleep(each)
					busy.Add(-1)
					queue.Done(request)
				}
			})
		}
		time.Sleep(10*each + each/2)
		require.EqualValues(t, c.usual, busy.Load())

		queue.AddWithOpts(urgently, requestFor("urgent"))
		time.Sleep(each)
		require.True(t, urgentSeen.Load())

		for i := range 500 {
			queue.Add(requestFor(fmt.Sprint("more-", i)))
		}
		time.Sleep(10 * each)
		require.EqualValues(t, wholeCrew, busy.Load())

		time.Sleep(30 * each)
		require.Positive(t, queue.Len())
		require.EqualValues(t, c.usual, busy.Load())
	})
}
