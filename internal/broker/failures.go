package broker

import (
	"time"

	"github.com/maypok86/otter/v2"

	"github.com/chokepoint-operator/chokepoint/api/v1alpha1"
	"github.com/chokepoint-operator/chokepoint/internal/brokerwire"
	"github.com/chokepoint-operator/chokepoint/internal/refusal"
)

const (
	refusalMemory = 30 * time.Second
	firstBackOff  = 5 * time.Second
	maxBackOff    = time.Minute
	maxRemembered = 10_000
)

// failures spares token endpoints the requests whose answer is known. A refusal holds for one
// person. An outage holds for one server, so that a tenant's mistake cannot pause the others.
type failures struct {
	now        func() time.Time
	remembered *otter.Cache[failureKey, failure]
}

// failureKey has no person for an outage.
type failureKey struct{ target, person string }

type failure struct {
	cause *refusal.Refusal
	until time.Time
	delay time.Duration
}

func newFailures() *failures {
	return &failures{time.Now, otter.Must(&otter.Options[failureKey, failure]{
		MaximumSize:      maxRemembered,
		ExpiryCalculator: otter.ExpiryWriting[failureKey, failure](10 * maxBackOff),
	})}
}

// attempt is one request to a token endpoint.
type attempt struct {
	*failures
	everyone, person failureKey
}

// attempt keeps only a digest of person, which may be their token.
func (f *failures) attempt(target, person string) attempt {
	return attempt{f, failureKey{target: target}, failureKey{target, brokerwire.Digest(person)}}
}

// ready returns the earlier failure that still holds, if any.
func (a attempt) ready() error {
	for _, key := range []failureKey{a.person, a.everyone} {
		if earlier, found := a.remembered.GetIfPresent(key); found && a.now().Before(earlier.until) {
			return earlier.cause
		}
	}
	return nil
}

func (a attempt) ended(err error) {
	if err == nil {
		a.remembered.Invalidate(a.everyone)
		return
	}
	cause, now := refusal.From(err, v1alpha1.ReasonProviderUnavailable), a.now()
	if !cause.IsOutage() {
		a.remembered.Invalidate(a.everyone)
		a.remembered.Set(a.person, failure{cause: cause, until: now.Add(refusalMemory)})
		return
	}
	a.remembered.Compute(a.everyone, func(earlier failure, _ bool) (failure, otter.ComputeOp) {
		if now.Before(earlier.until) {
			return earlier, otter.CancelOp // Requests that fail together count once.
		}
		delay := min(max(2*earlier.delay, firstBackOff, cause.RetryAfter), maxBackOff)
		return failure{cause, now.Add(delay), delay}, otter.WriteOp
	})
}
