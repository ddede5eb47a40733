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
// person. An outage holds for one server, so that a tenant's mistake cannot pause the others, and
// for all of its people only once two have met it: one account's trouble can look like an outage.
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
	// only is the one subject that an outage holds for so far. It is empty if that holds for all.
	only string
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
	subject          string
	everyone, person failureKey
}

// attempt keeps only a digest of subjectToken, which is empty for a refresh.
func (f *failures) attempt(target, subject, subjectToken string) attempt {
	return attempt{f, subject, failureKey{target: target}, failureKey{target, subject + brokerwire.Digest(subjectToken)}}
}

// ready returns the earlier failure that still holds, if any.
func (a attempt) ready() error {
	for _, key := range []failureKey{a.person, a.everyone} {
		earlier, found := a.remembered.GetIfPresent(key)
		if found && a.now().Before(earlier.until) && (earlier.only == "" || earlier.only == a.subject) {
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
	a.remembered.Compute(a.everyone, func(outage failure, found bool) (failure, otter.ComputeOp) {
		if !found {
			outage.only = a.subject
		}
		if outage.only != a.subject || cause.RetryAfter > 0 {
			outage.only = ""
		}
		if !now.Before(outage.until) { // Requests that fail together count once.
			outage.delay = min(max(2*outage.delay, firstBackOff, cause.RetryAfter), maxBackOff)
			outage.cause, outage.until = cause, now.Add(outage.delay)
		}
		return outage, otter.WriteOp
	})
}
