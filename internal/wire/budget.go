package wire

import (
	"context"
	"sync"

	"golang.org/x/sync/semaphore"
)

// budget bounds the request bodies in memory: in all, and of any one owner, so that a caller who
// stalls large uploads holds up only their own.
type budget struct {
	total *semaphore.Weighted

	mu     sync.Mutex
	shares map[Owner]*share
}

// Owner is an agent that acts for one person. The zero Owner stands for all strangers together.
type Owner struct{ Agent, Subject string }

type share struct {
	*semaphore.Weighted
	users int
}

// reservation is one body's part of a budget. The zero reservation holds nothing.
type reservation struct {
	budget *budget
	owner  Owner
	share  *share
	size   int64
}

func newBudget() *budget {
	return &budget{total: semaphore.NewWeighted(bodyBudgetBytes), shares: map[Owner]*share{}}
}

// reserve waits up to budgetWait for room.
func (b *budget) reserve(owner Owner, size int64) (reservation, error) {
	b.mu.Lock()
	s := b.shares[owner]
	if s == nil {
		s = &share{Weighted: semaphore.NewWeighted(ownerBudgetBytes)}
		b.shares[owner] = s
	}
	s.users++
	b.mu.Unlock()

	r := reservation{budget: b, owner: owner, share: s}
	if acquire(s.Weighted, size) {
		if acquire(b.total, size) {
			r.size = size
			return r, nil
		}
		s.Release(size)
	}
	r.release()
	return r, ErrNoRoom
}

func acquire(room *semaphore.Weighted, size int64) bool {
	if room.TryAcquire(size) {
		return true
	}
	ctx, cancel := context.WithTimeout(context.Background(), budgetWait)
	defer cancel()
	return room.Acquire(ctx, size) == nil
}

func (r *reservation) shrinkTo(size int64) {
	if freed := r.size - size; freed > 0 {
		r.share.Release(freed)
		r.budget.total.Release(freed)
		r.size = size
	}
}

func (r *reservation) release() {
	if r.share == nil {
		return
	}
	r.shrinkTo(0)
	r.budget.mu.Lock()
	if r.share.users--; r.share.users == 0 {
		delete(r.budget.shares, r.owner)
	}
	r.budget.mu.Unlock()
	*r = reservation{}
}
