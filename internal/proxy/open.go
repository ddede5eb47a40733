package proxy

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/chokepoint-operator/chokepoint/api/v1alpha1"
	"github.com/chokepoint-operator/chokepoint/internal/refusal"
)

const (
	// maxOpen bounds one replica's calls in progress and standing streams, and maxOpenPerCaller the
	// part of them that one agent may hold for one person.
	maxOpen          = 6_000
	maxOpenPerCaller = 5_000
	// sweepInterval is how soon an open call notices that a token, key or Delegation has expired.
	sweepInterval = 500 * time.Millisecond
)

var errStreamOutdated = errors.New("the stream's token has expired, or the server's settings have changed")

// openCalls are the calls that have been admitted and have not ended.
type openCalls struct {
	mu             sync.Mutex
	calls          map[*call]struct{}
	perCaller      map[callerKey]int
	news           chan struct{}
	toolsMayDiffer atomic.Bool
}

func newOpenCalls() *openCalls {
	return &openCalls{calls: map[*call]struct{}{}, perCaller: map[callerKey]int{}, news: make(chan struct{}, 1)}
}

func (o *openCalls) add(c *call) *refusal.Refusal {
	key := keyOf(c.caller())
	o.mu.Lock()
	defer o.mu.Unlock()
	if len(o.calls) >= maxOpen || o.perCaller[key] >= maxOpenPerCaller {
		return refusal.New(v1alpha1.ReasonOverloaded, "A replica holds at most %d open calls and streams, and %d of one caller.", maxOpen, maxOpenPerCaller).
			WithFix("Close sessions that are no longer used, or raise spec.proxy.replicas.")
	}
	o.calls[c] = struct{}{}
	o.perCaller[key]++
	return nil
}

func (o *openCalls) remove(c *call) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if _, open := o.calls[c]; !open {
		return
	}
	delete(o.calls, c)
	key := keyOf(c.caller())
	if o.perCaller[key]--; o.perCaller[key] == 0 {
		delete(o.perCaller, key)
	}
}

func (o *openCalls) count() int {
	o.mu.Lock()
	defer o.mu.Unlock()
	return len(o.calls)
}

func (o *openCalls) all() []*call {
	o.mu.Lock()
	defer o.mu.Unlock()
	return slices.Collect(maps.Keys(o.calls))
}

// changed says that the policy, or what the server offers, is new.
func (o *openCalls) changed() {
	o.toolsMayDiffer.Store(true)
	wake(o.news)
}

// wake signals a goroutine that waits on a channel with room for one, unless it was signalled already.
func wake(signal chan<- struct{}) {
	select {
	case signal <- struct{}{}:
	default:
	}
}

// endRevokedCalls ends the calls whose access has ended. A call in progress outlives its token and the
// server's settings; a standing stream does not.
func (p *Proxy) endRevokedCalls(ctx context.Context) {
	sweep := time.NewTicker(sweepInterval)
	defer sweep.Stop()
	for lastSweep := time.Now(); ; {
		select {
		case <-sweep.C:
		case <-p.open.news:
		case <-ctx.Done():
			return
		}
		// Read after the calls, the state is at least as new as the one that admitted any of them.
		calls, now := p.open.all(), time.Now()
		latest := p.state.Load()
		lapsed := len(calls) > 0 && latest.engine.LapsesBetween(lastSweep, now)
		for _, c := range calls {
			if lapsed || c.sweptUnder != latest {
				c.sweptUnder = latest
				if _, cause := c.judge(latest, now); cause != nil {
					c.Abort(cause)
				}
			}
			if c.standing && (c.holder.Claims.Expired(now) || c.link != latest.link) {
				c.Abort(errStreamOutdated)
			}
		}
		lastSweep = now
	}
}
