package proxy

import (
	"time"

	"github.com/maypok86/otter/v2"
	"golang.org/x/time/rate"

	"github.com/chokepoint-operator/chokepoint/api/v1alpha1"
	"github.com/chokepoint-operator/chokepoint/internal/cache"
	"github.com/chokepoint-operator/chokepoint/internal/refusal"
	"github.com/chokepoint-operator/chokepoint/internal/token"
)

// callerKey is an agent that acts for one person, whichever token it holds.
type callerKey struct{ agent, subject string }

func keyOf(caller *token.Caller) callerKey { return callerKey{caller.Agent, caller.Subject} }

// rateLimits holds a bucket for each caller. One that goes unused for a minute is full again, and
// need not be kept.
type rateLimits struct {
	buckets *otter.Cache[callerKey, *rate.Limiter]
}

func newRateLimits() *rateLimits {
	const bucketBytes = 256
	return &rateLimits{cache.New(32<<20, time.Minute, func(callerKey, *rate.Limiter) int { return bucketBytes })}
}

func (l *rateLimits) take(caller *token.Caller, perMinute int32) *refusal.Refusal {
	if perMinute == 0 {
		return nil
	}
	burst, perSecond := int(perMinute), rate.Limit(perMinute)/60
	bucket, found := l.buckets.GetIfPresent(keyOf(caller))
	if !found {
		bucket, _ = l.buckets.SetIfAbsent(keyOf(caller), rate.NewLimiter(perSecond, burst))
	} else if bucket.Burst() != burst {
		bucket = rate.NewLimiter(perSecond, burst)
		l.buckets.Set(keyOf(caller), bucket)
	}
	// Not the time of arrival: a request that was held back would turn the bucket's clock back.
	now := time.Now()
	if bucket.AllowN(now, 1) {
		return nil
	}
	cause := refusal.New(v1alpha1.ReasonRateLimited, "Agent %s made more than %d calls a minute for %s.", caller.Agent, perMinute, caller.Subject).
		WithFix("Wait, or raise spec.rateLimit.callsPerMinute of Agent %s.", caller.Agent)
	cause.RetryAfter = time.Duration((1 - bucket.TokensAt(now)) / float64(perSecond) * float64(time.Second))
	return cause
}
