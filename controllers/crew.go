package controllers

import (
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

const (
	// farBehind is the backlog from which the whole crew works.
	farBehind = 5 * time.Second
	wholeCrew = 12
)

// crew is the workers of a kind that comes in thousands. Few work as a rule, since each request in
// flight slows a revocation. The others join in a first sync or a restore, which would take minutes,
// and for a revocation that would otherwise wait for a worker.
type crew struct {
	usual int
	// perObject is about how long the usual workers take for each. With zero, they are never far behind.
	perObject time.Duration
	queue     atomic.Pointer[crewQueue]
}

// backlog is about how long the usual workers would take for what is waiting.
func (c *crew) backlog() time.Duration {
	if queue := c.queue.Load(); queue != nil {
		return time.Duration(queue.Len()) * c.perObject
	}
	return 0
}

func (c *crew) newController(mgr manager.Manager, name string) *builder.Builder {
	options := withWorkers(wholeCrew)
	options.NewQueue = c.newQueue
	return builder.ControllerManagedBy(mgr).Named(name).WithOptions(options)
}

func (c *crew) newQueue(name string, retries workqueue.TypedRateLimiter[reconcile.Request]) workQueue {
	queue := &crewQueue{
		priorityQueue: priorityqueue.New(name, func(o *priorityqueue.Opts[reconcile.Request]) { o.RateLimiter = retries }),
		crew:          c, vacancy: sync.NewCond(new(sync.Mutex)), urgent: sets.New[reconcile.Request](),
	}
	c.queue.Store(queue)
	return queue
}

// crewQueue holds spare workers back before they take an object, so that an urgent one still goes next.
// A controller takes objects only by GetWithPriority.
type crewQueue struct {
	priorityQueue
	crew    *crew
	vacancy *sync.Cond
	working int
	// urgent are the objects that wait as such, and called is how many spare workers may join for them.
	urgent sets.Set[reconcile.Request]
	called int
}

// AddWithOpts calls a spare worker for what is urgent, up to as many again as the usual ones.
func (q *crewQueue) AddWithOpts(options priorityqueue.AddOpts, requests ...reconcile.Request) {
	if options != urgently {
		q.priorityQueue.AddWithOpts(options, requests...)
		return
	}
	q.vacancy.L.Lock()
	defer q.vacancy.L.Unlock()
	q.priorityQueue.AddWithOpts(options, requests...)
	known := q.urgent.Len()
	added := q.urgent.Insert(requests...).Len() - known
	room := max(0, 2*q.crew.usual-q.working)
	q.called = min(q.called+added, room)
	q.vacancy.Broadcast()
}

func (q *crewQueue) GetWithPriority() (request reconcile.Request, priority int, shutdown bool) {
	q.vacancy.L.Lock()
	for q.working >= q.crew.usual && q.crew.backlog() <= farBehind && q.called == 0 {
		q.vacancy.Wait()
	}
	q.working, q.called = q.working+1, max(0, q.called-1)
	q.vacancy.L.Unlock()
	if request, priority, shutdown = q.priorityQueue.GetWithPriority(); shutdown {
		q.leave(request)
	}
	q.vacancy.L.Lock()
	defer q.vacancy.L.Unlock()
	q.urgent.Delete(request)
	return request, priority, shutdown
}

func (q *crewQueue) Done(request reconcile.Request) {
	q.priorityQueue.Done(request)
	q.leave(request)
}

// leave wakes one spare worker, so a crew that is far behind grows by one for each object done.
func (q *crewQueue) leave(done reconcile.Request) {
	q.vacancy.L.Lock()
	if q.working--; q.urgent.Has(done) {
		q.called++ // While it was being worked on, the worker who was called could not take it.
	}
	q.vacancy.L.Unlock()
	q.vacancy.Signal()
}
