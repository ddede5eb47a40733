package broker

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/chokepoint-operator/chokepoint/api/v1alpha1"
	"github.com/chokepoint-operator/chokepoint/internal/refusal"
)

// secondsUntilReady moves the clock on until the attempt may be made.
func secondsUntilReady(a attempt, now *time.Time) (seconds int) {
	for ; a.ready() != nil; seconds++ {
		*now = now.Add(time.Second)
	}
	return seconds
}

func stoppedClock() (*failures, *time.Time) {
	f, now := newFailures(), time.Now()
	f.now = func() time.Time { return now }
	return f, &now
}

func TestOutagesBackOffForEveryoneOnThatServer(t *testing.T) {
	for _, reason := range []v1alpha1.Reason{v1alpha1.ReasonProviderUnavailable, v1alpha1.ReasonCredentialMisconfigured} {
		f, now := stoppedClock()
		alice, bob, down := f.attempt("issues", "alice", ""), f.attempt("issues", "bob", ""), refusal.New(reason, "Down.")
		for _, want := range []int{5, 10, 20, 40, 60, 60} {
			alice.ended(down)
			bob.ended(down)
			require.NoError(t, f.attempt("wiki", "alice", "").ready())
			require.Equal(t, want, secondsUntilReady(f.attempt("issues", "carol", ""), now))
		}
		alice.ended(nil)
		alice.ended(down)
		require.Equal(t, 5, secondsUntilReady(alice, now))
	}
}

func TestRetryAfterIsHonouredUpToAMinute(t *testing.T) {
	for asked, want := range map[time.Duration]int{time.Second: 5, 17 * time.Second: 17, time.Hour: 60} {
		f, now := stoppedClock()
		alice := f.attempt("issues", "alice", "")
		alice.ended(&refusal.Refusal{Reason: v1alpha1.ReasonProviderUnavailable, RetryAfter: asked})
		require.Equal(t, want, secondsUntilReady(f.attempt("issues", "bob", ""), now))
	}
}

func TestARefusalHoldsForOnePerson(t *testing.T) {
	f, now := stoppedClock()
	alice := f.attempt("issues", "alice", "")
	alice.ended(refusal.New(v1alpha1.ReasonExchangeRefused, "No."))
	require.NoError(t, f.attempt("issues", "bob", "").ready())
	require.Equal(t, 30, secondsUntilReady(alice, now))
}

func TestOnePersonsOutagePausesNobodyElse(t *testing.T) {
	f, now := stoppedClock()
	for _, want := range []int{5, 10, 20} {
		alice := f.attempt("issues", "alice", fmt.Sprint("token ", want))
		alice.ended(refusal.New(v1alpha1.ReasonProviderUnavailable, "It answered 500."))
		require.NoError(t, f.attempt("issues", "bob", "").ready())
		require.Equal(t, want, secondsUntilReady(alice, now))
	}
}
