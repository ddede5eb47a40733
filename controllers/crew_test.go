package controllers

import (
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"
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

// each is how long a worker takes for an object.
const each = time.Second

// atWork starts the workers of a crew that is not far behind, and returns half way through their objects.
func atWork(t *testing.T) (queue *crewQueue, busy *atomic.Int32, urgentSeen *atomic.Bool) {
	var workers sync.WaitGroup
	t.Cleanup(workers.Wait) // After the queue has shut down.
	queue, busy, urgentSeen = behindBy(t, farBehind/2).queue.Load(), new(atomic.Int32), new(atomic.Bool)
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
	require.EqualValues(t, queue.crew.usual, busy.Load())
	return queue, busy, urgentSeen
}

func TestTheWholeCrewWorksOnlyWhileFarBehind(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		queue, busy, _ := atWork(t)
		for i := range 500 {
			queue.Add(requestFor(fmt.Sprint("more-", i)))
		}
		time.Sleep(10 * each)
		require.EqualValues(t, wholeCrew, busy.Load())

		time.Sleep(30 * each)
		require.Positive(t, queue.Len())
		require.EqualValues(t, queue.crew.usual, busy.Load())
	})
}

func TestWhatIsUrgentGetsOneOfAFewSpareWorkersAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		queue, busy, urgentSeen := atWork(t)
		usual := queue.crew.usual
		queue.AddWithOpts(priorityqueue.AddOpts{Priority: new(*urgently.Priority / 2)}, requestFor("edit"))
		queue.AddWithOpts(urgently, requestFor("urgent"))
		synctest.Wait()
		require.True(t, urgentSeen.Load())
		require.EqualValues(t, usual+1, busy.Load())

		for i := range wholeCrew {
			queue.AddWithOpts(urgently, requestFor(fmt.Sprint("urgent-", i)))
		}
		synctest.Wait()
		require.EqualValues(t, 2*usual, busy.Load())

		time.Sleep(10*each + each/4)
		require.EqualValues(t, usual, busy.Load())
	})
}

func TestAnObjectThatTurnsUrgentWhileWorkedOnGoesAgainAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		queue, _, _ := atWork(t)
		// These two are being worked on, so the workers who are called for them take others.
		queue.AddWithOpts(urgently, requestFor("20"), requestFor("21"))
		synctest.Wait()
		require.Len(t, queue.urgent, 2)

		time.Sleep(each / 2)
		synctest.Wait()
		require.Empty(t, queue.urgent)
	})
}
