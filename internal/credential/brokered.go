package credential

import (
	"context"
	"sync"
	"time"

	"github.com/maypok86/otter/v2"
	"golang.org/x/time/rate"

	"github.com/chokepoint-operator/chokepoint/api/v1alpha1"
	"github.com/chokepoint-operator/chokepoint/internal/brokerwire"
	"github.com/chokepoint-operator/chokepoint/internal/refusal"
)

const (
	// Recheck is the longest that a cached token is used without the broker's word. It bounds how
	// long a revoked grant or a withdrawn allow entry goes on working. A recheck costs no exchange.
	Recheck = 5 * time.Second
	// failureMemory is short because the broker remembers what providers answered.
	failureMemory = time.Second
	// replacementBurst keeps a server that rejects every token from costing an exchange per call.
	// After it, one token is replaced in each Recheck.
	replacementBurst = 10
	idleHolder       = time.Hour
	maxHolders       = 50_000
)

// askBroker makes one request to the broker. held and rejected are digests, or empty.
type askBroker func(holder *Holder, held, rejected string) (*brokerwire.Reply, error)

// brokered gets each person's own token from the broker. A Source serves one server with one set
// of scopes, so its cache is per person, agent, server and scope.
type brokered struct {
	spec  *v1alpha1.Credential
	ask   askBroker
	slots *otter.Cache[slotKey, *slot]
}

type slotKey struct{ provider, subject, agent string }

// slot is all that is known for one person and agent.
type slot struct {
	mu                    sync.Mutex
	credential            *Credential
	digest                string
	reuseUntil, checkedAt time.Time
	// rejected is the digest of a dropped token, until the broker has replaced it.
	rejected     string
	replacements *rate.Limiter
	// flight is the request under way, and failed the last one if it failed.
	flight, failed *flight
}

// flight is one request to the broker, which concurrent calls share.
type flight struct {
	done chan struct{}
	// With neither a credential nor an error, those who waited must ask again.
	credential *Credential
	err        error
	endedAt    time.Time
	// accessToken is the only token that err holds for, or empty if it holds for all. A person who
	// signs in again is not refused for their earlier token.
	accessToken string
}

func (f *flight) refuses(holder *Holder) bool {
	return f.err != nil && (f.accessToken == "" || f.accessToken == holder.Claims.ID)
}

func newBrokered(spec *v1alpha1.Credential, ask askBroker) *brokered {
	return &brokered{spec, ask, otter.Must(&otter.Options[slotKey, *slot]{
		MaximumSize:      maxHolders,
		ExpiryCalculator: otter.ExpiryAccessing[slotKey, *slot](idleHolder),
	})}
}

func (b *brokered) slot(holder *Holder) *slot {
	key := slotKey{holder.Claims.Provider, holder.Claims.Subject, holder.Claims.Agent}
	s, known := b.slots.GetIfPresent(key)
	if !known {
		s, _ = b.slots.SetIfAbsent(key, &slot{replacements: rate.NewLimiter(rate.Every(Recheck), replacementBurst)})
	}
	return s
}

func (b *brokered) Get(ctx context.Context, holder *Holder) (*Credential, error) {
	if err := requirePerson(holder); err != nil {
		return nil, err
	}
	s := b.slot(holder)
	for {
		credential, f := b.cachedOrFlight(s, holder)
		if credential != nil {
			return credential, nil
		}
		select {
		case <-ctx.Done():
			return nil, refusal.New(v1alpha1.ReasonBrokerUnavailable, "The request ended before the token service gave an upstream token.")
		case <-f.done:
		}
		if f.credential != nil || f.refuses(holder) {
			return f.credential, f.err
		}
	}
}

func (b *brokered) cachedOrFlight(s *slot, holder *Holder) (*Credential, *flight) {
	now := time.Now()
	s.mu.Lock()
	defer s.mu.Unlock()
	reusable := s.credential != nil && now.Before(s.reuseUntil)
	switch {
	case reusable && now.Sub(s.checkedAt) < Recheck:
		return s.credential, nil
	case s.failed != nil && s.failed.refuses(holder) && now.Sub(s.failed.endedAt) < failureMemory:
		return nil, s.failed
	case s.flight == nil:
		var held string
		if reusable {
			held = s.digest
		}
		s.flight = &flight{done: make(chan struct{})}
		// It outlives the call that began it, since others wait for it too.
		go b.fly(s, *holder, held, s.rejected)
	}
	return nil, s.flight
}

func (b *brokered) fly(s *slot, holder Holder, held, rejected string) {
	askedAt := time.Now()
	reply, err := b.ask(&holder, held, rejected)

	s.mu.Lock()
	defer s.mu.Unlock()
	f := s.flight
	defer close(f.done)
	s.flight, s.failed, f.endedAt = nil, nil, time.Now()
	switch {
	case err != nil:
		f.err, s.failed = err, f
	case reply.Refusal != nil:
		f.err, f.accessToken, s.failed = reply.Refusal, holder.Claims.ID, f
	case reply.ConsentURL != "":
		// Not remembered: the next call may come the moment that the person has connected.
		f.err, s.credential = &ConsentRequired{URL: reply.ConsentURL}, nil
	case s.rejected != rejected && (reply.Keep || brokerwire.Digest(reply.Token) == s.rejected):
		// The server rejected this very token while the broker was vouching for it.
	case reply.Keep:
		s.checkedAt, f.credential = askedAt, s.credential
	default:
		if digest := brokerwire.Digest(reply.Token); s.credential == nil || digest != s.digest {
			s.credential, s.digest = present(b.spec, reply.Token), digest
		}
		s.reuseUntil = askedAt.Add(time.Duration(reply.ReuseMillis) * time.Millisecond)
		s.checkedAt, s.rejected, f.credential = askedAt, "", s.credential
	}
}

// Reject drops only the very credential that was rejected, so that many 401s for one token cost one
// exchange.
func (b *brokered) Reject(holder *Holder, rejected *Credential) bool {
	s := b.slot(holder)
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.credential != rejected {
		return true
	}
	if !s.replacements.Allow() {
		return false
	}
	s.credential, s.rejected = nil, s.digest
	return true
}
