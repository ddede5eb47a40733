package proxy

import (
	"context"
	"errors"
	"hash/maphash"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/chokepoint-operator/chokepoint/api/v1alpha1"
	"github.com/chokepoint-operator/chokepoint/internal/policy"
	"github.com/chokepoint-operator/chokepoint/internal/refusal"
	"github.com/chokepoint-operator/chokepoint/internal/token"
)

const (
	// MaxOpen bounds one replica's calls in progress and standing streams, and MaxOpenPerCaller the
	// part of them that one agent may hold for one person.
	MaxOpen          = 8_000
	MaxOpenPerCaller = 6_000
	// sweepInterval is how soon an open call notices that a token, key or Delegation has expired.
	sweepInterval = 500 * time.Millisecond
	// fingerprintInterval is how soon it notices that an expiry has taken some of its tools away.
	fingerprintInterval = 10 * time.Second
)

var (
	errTokenExpired = errors.New("the stream's token has expired")
	fingerprintSeed = maphash.MakeSeed()
)

// openCalls are the calls that have been admitted and have not ended.
type openCalls struct {
	mu        sync.Mutex
	calls     map[*call]struct{}
	perCaller map[callerKey]int
	news      chan struct{}
}

func newOpenCalls() *openCalls {
	return &openCalls{calls: map[*call]struct{}{}, perCaller: map[callerKey]int{}, news: make(chan struct{}, 1)}
}

func (o *openCalls) add(c *call) *refusal.Refusal {
	key := keyOf(c.caller())
	o.mu.Lock()
	defer o.mu.Unlock()
	if len(o.calls) >= MaxOpen || o.perCaller[key] >= MaxOpenPerCaller {
		return refusal.New(v1alpha1.ReasonOverloaded, "A replica holds at most %d open calls and streams, and %d of one caller.", MaxOpen, MaxOpenPerCaller).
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
	select {
	case o.news <- struct{}{}:
	default:
	}
}

// reviewOpenCalls ends the calls whose access has ended, and tells streams when their tools change.
func (p *Proxy) reviewOpenCalls(ctx context.Context) {
	sweep := time.NewTicker(sweepInterval)
	defer sweep.Stop()
	for fingerprintedAt := time.Now(); ; {
		select {
		case <-sweep.C:
		case <-p.open.news:
			fingerprintedAt = time.Time{}
		case <-ctx.Done():
			return
		}
		// Read after the calls, the state is at least as new as the one that admitted any of them.
		calls, now := p.open.all(), time.Now()
		latest := p.state.Load()
		calls = slices.DeleteFunc(calls, func(c *call) bool { return c.endIfRevoked(latest, now) || !c.announces })
		if now.Sub(fingerprintedAt) >= fingerprintInterval {
			fingerprintedAt = now
			announceChanges(calls, latest, now)
		}
	}
}

// endIfRevoked lets a call in progress outlive its token, but not its access.
func (c *call) endIfRevoked(latest *state, now time.Time) bool {
	if _, cause := c.judge(latest, now); cause != nil {
		c.Abort(cause)
	} else if c.standing && c.holder.Claims.Expired(now) {
		c.Abort(errTokenExpired)
	}
	return c.Context().Err() != nil
}

func announceChanges(streams []*call, latest *state, now time.Time) {
	byToken := map[*token.Claims]uint64{}
	for _, c := range streams {
		visible, known := byToken[c.holder.Claims]
		if !known {
			visible = c.fingerprintTools(latest, now)
			byToken[c.holder.Claims] = visible
		}
		if visible != c.visibleTools {
			if c.visibleTools = visible; !c.toolsChanged.Swap(true) {
				go c.relay.Nudge() // A slow client must not hold up the others.
			}
		}
	}
}

// fingerprintTools sums up the tools that the caller may see, so that a change can be noticed.
func (c *call) fingerprintTools(s *state, now time.Time) (sum uint64) {
	for _, tool := range s.link.offers.viewOf(&c.holder).all() {
		request := policy.Request{Object: policy.Tool, Name: tool.Name, Offered: &tool, IgnoreConditions: true}
		if s.engine.Decide(c.caller(), &request, now).Allowed() {
			sum += maphash.String(fingerprintSeed, tool.Digest)
		}
	}
	return sum
}
