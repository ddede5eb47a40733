package controllers

import (
	"cmp"
	"context"
	"reflect"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/chokepoint-operator/chokepoint/api/v1alpha1"
	"github.com/chokepoint-operator/chokepoint/internal/policy"
)

// revisionLag lets a burst of policy changes cost one write of status.policyRevision.
const revisionLag = 250 * time.Millisecond

// ledger records which version of each object the written policies hold. Status is made from it, so
// that Ready means in force. It wakes only the objects that wait for a policy, not all that are in it.
type ledger struct {
	mutex    sync.RWMutex
	policies map[types.NamespacedName]*writtenPolicy
	// held has the version of an object that each of the policies holds.
	held map[types.UID][]holding

	waitersMutex sync.Mutex
	waiters      map[types.NamespacedName]sets.Set[kindAndName]

	// noticeFailures holds a problem for each server whose notice is outdated and cannot be written.
	noticeFailures sync.Map

	// queues holds the work queue of each kind.
	queues sync.Map
	// complete is true once every server has had an entry since the operator started.
	complete atomic.Bool
}

type holding struct {
	server types.NamespacedName
	object client.Object
}

// writtenPolicy describes a server's policy Secret. It does not change once it is in the ledger.
type writtenPolicy struct {
	revision string
	inputs   policy.Inputs
	// version is the Secret's resourceVersion, and size the policy's bytes in it.
	version string
	size    int
	// replaced is false if the Secret already held this policy.
	replaced bool
	// at is when it was made, and took how long that took.
	at   time.Time
	took time.Duration
	policyFacts
}

// policyFacts are the parts of a policy that seldom change, and that status shows at once.
type policyFacts struct {
	reviews policy.Reviews
	// dropped are the sorted client ids of the agents that did not fit.
	dropped []string
	// trustedKeys are the ids of the token service's keys, and proxyKeys the server's own public keys.
	trustedKeys, proxyKeys []string
	// flaw is why the server does not work, although its policy was written.
	flaw *problem
	// failure is why the latest write failed. All else then describes the one before.
	failure *problem
}

// drops reports whether an Agent, or the Agent of a Delegation, was left out.
func (p *writtenPolicy) drops(object client.Object) bool {
	if len(p.dropped) == 0 {
		return false
	}
	switch object.(type) {
	case *v1alpha1.Agent, *v1alpha1.Delegation:
		_, found := slices.BinarySearch(p.dropped, agentOf(object).String())
		return found
	}
	return false
}

func newLedger() *ledger {
	return &ledger{
		policies: map[types.NamespacedName]*writtenPolicy{},
		held:     map[types.UID][]holding{},
		waiters:  map[types.NamespacedName]sets.Set[kindAndName]{},
	}
}

// wakes is the source through which the ledger queues objects of a kind.
func (l *ledger) wakes(kind any) source.Source {
	return source.Func(func(_ context.Context, queue workQueue) error {
		l.queues.Store(reflect.TypeOf(kind), queue)
		return nil
	})
}

func (l *ledger) wake(object kindAndName, after time.Duration) {
	if queue, started := l.queues.Load(object.kind); started {
		queue.(workQueue).AddAfter(reconcile.Request{NamespacedName: object.NamespacedName}, after)
	}
}

func (l *ledger) wakeServer(server types.NamespacedName) {
	l.wake(kindAndName{reflect.TypeFor[*v1alpha1.McpServer](), server}, 0)
}

// wakeNotice says that what a server's policy has yet to hold may have changed.
func (l *ledger) wakeNotice(server types.NamespacedName) {
	l.wake(kindAndName{reflect.TypeFor[*corev1.Secret](), server}, 0)
}

// policyOf returns an empty entry for a server that has none.
func (l *ledger) policyOf(server types.NamespacedName) *writtenPolicy {
	l.mutex.RLock()
	defer l.mutex.RUnlock()
	if written := l.policies[server]; written != nil {
		return written
	}
	return &writtenPolicy{}
}

// record sets a server's entry or, given nil, removes it.
func (l *ledger) record(server types.NamespacedName, entry *writtenPolicy) inputChanges {
	was, is := l.policyOf(server), cmp.Or(entry, &writtenPolicy{})
	changes := changesBetween(was.inputs, is.inputs)
	l.mutex.Lock()
	if l.policies[server] = entry; entry == nil {
		delete(l.policies, server)
	}
	l.hold(server, changes)
	l.mutex.Unlock()
	l.announce(server, was, is)
	return changes
}

// announce wakes the objects whose status a server's new entry may change.
func (l *ledger) announce(server types.NamespacedName, was, is *writtenPolicy) {
	l.wakeNotice(server)
	l.waitersMutex.Lock()
	waiters := l.waiters[server]
	delete(l.waiters, server)
	l.waitersMutex.Unlock()
	for waiter := range waiters {
		l.wake(waiter, 0)
	}

	if reflect.DeepEqual(was.policyFacts, is.policyFacts) {
		if was.revision != is.revision {
			l.wake(kindAndName{reflect.TypeFor[newRevision](), server}, revisionLag)
		}
		return
	}
	l.wakeServer(server)
	reviewed := !reflect.DeepEqual(was.reviews, is.reviews)
	for _, input := range objectsOf(is.inputs, policy.Inputs{}) {
		if _, isAgent := input.(*v1alpha1.Agent); isAgent && reviewed || was.drops(input) != is.drops(input) {
			l.wake(identify(input), 0)
		}
	}
}

func (l *ledger) hold(server types.NamespacedName, changes inputChanges) {
	byOthers := func(uid types.UID) []holding {
		return slices.DeleteFunc(l.held[uid], func(held holding) bool { return held.server == server })
	}
	for uid, object := range changes.read {
		l.held[uid] = append(byOthers(uid), holding{server, object})
	}
	for _, object := range changes.removed {
		uid := object.GetUID()
		if l.held[uid] = byOthers(uid); len(l.held[uid]) == 0 {
			delete(l.held, uid)
		}
	}
}

func (l *ledger) recordFailure(server types.NamespacedName, failure *problem) {
	if failed := *l.policyOf(server); failed.failure == nil || *failed.failure != *failure {
		failed.failure = failure
		l.record(server, &failed)
	}
}

// recordNoticeFailure sets a server's failure or, given nil, clears it.
func (l *ledger) recordNoticeFailure(server types.NamespacedName, failure *problem) {
	if failure != nil {
		l.noticeFailures.Store(server, failure)
	} else if _, failed := l.noticeFailures.LoadAndDelete(server); !failed {
		return
	}
	l.wakeServer(server)
}

func (l *ledger) noticeFailure(server types.NamespacedName) *problem {
	stored, _ := l.noticeFailures.Load(server)
	failure, _ := stored.(*problem)
	return failure
}

// standing is whether an object is in force. While it is pending, its status is left as it is: the
// stale observedGeneration says so.
type standing struct {
	pending bool
	problem *problem
}

// standingOf asks that the policies of these servers hold the object as it is, and that no other
// policy still holds an earlier version. Unless they do, the object is woken when one of them changes.
func (l *ledger) standingOf(object client.Object, servers ...*v1alpha1.McpServer) (result standing) {
	l.mutex.RLock()
	defer l.mutex.RUnlock()
	var touched []types.NamespacedName
	for _, server := range servers {
		touched = append(touched, client.ObjectKeyFromObject(server))
	}
	current := sets.New[types.NamespacedName]()
	for _, held := range l.held[object.GetUID()] {
		if sameInput(held.object, object) {
			current.Insert(held.server)
		} else {
			touched = append(touched, held.server)
		}
	}
	for _, server := range touched {
		switch written := l.policies[server]; {
		case written == nil || !current.Has(server) && written.failure == nil:
			result.pending = true
		case !current.Has(server):
			result.problem = waiting(reasonPolicyNotWritten, "The policy of McpServer %s cannot be written: see its status", server)
		case written.drops(object):
			result.problem = stalled(reasonPolicyFull, "The policy of McpServer %s is full, so the agent is left out and refused there: "+
				"name groups in place of long lists of people, or register the server a second time", server)
		default:
			continue
		}
		l.waitersMutex.Lock()
		if l.waiters[server] == nil {
			l.waiters[server] = sets.New[kindAndName]()
		}
		l.waiters[server].Insert(identify(object))
		l.waitersMutex.Unlock()
	}
	return result
}

// allPolicies reports whether every server has an entry, and each passes the test.
func (o *operator) allPolicies(ctx context.Context, test func(*writtenPolicy) bool) (bool, error) {
	servers, err := o.servers(ctx)
	o.ledger.mutex.RLock()
	defer o.ledger.mutex.RUnlock()
	return err == nil && !slices.ContainsFunc(servers, func(server *v1alpha1.McpServer) bool {
		written := o.ledger.policies[client.ObjectKeyFromObject(server)]
		return server.DeletionTimestamp == nil && (written == nil || !test(written))
	}), err
}

// awaitLedger blocks until the policies that an earlier operator wrote are accounted for.
func (o *operator) awaitLedger(ctx context.Context) error {
	if o.ledger.complete.Load() {
		return nil
	}
	err := wait.PollUntilContextCancel(ctx, 20*time.Millisecond, true, func(ctx context.Context) (bool, error) {
		return o.allPolicies(ctx, func(*writtenPolicy) bool { return true })
	})
	if err == nil {
		o.ledger.complete.Store(true)
	}
	return err
}
