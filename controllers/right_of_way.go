package controllers

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"
	"k8s.io/apimachinery/pkg/util/wait"
)

const (
	// longestRightOfWay keeps a write that hangs, such as on a webhook, from holding up others.
	longestRightOfWay = 250 * time.Millisecond
	// syncPause is the gap between policy writes from which a sync counts as paused.
	syncPause = 100 * time.Millisecond
	// fewestStatusesPerSecond keeps statuses moving through a sync that never pauses.
	fewestStatusesPerSecond = 20
)

// rightOfWay holds back the statuses that a sync brings by the thousand, until the writing of policies
// pauses. Each request in flight slows the others, and a revocation may be among them.
type rightOfWay struct {
	holders    atomic.Int32
	exceptions *rate.Limiter
}

func newRightOfWay() *rightOfWay {
	return &rightOfWay{exceptions: rate.NewLimiter(fewestStatusesPerSecond, 1)}
}

func (r *rightOfWay) take() (release func()) {
	r.holders.Add(1)
	end := sync.OnceFunc(func() { r.holders.Add(-1) })
	expiry := time.AfterFunc(longestRightOfWay, end)
	return func() { expiry.Reset(syncPause) }
}

func (r *rightOfWay) giveWay(ctx context.Context) error {
	return wait.PollUntilContextCancel(ctx, 10*time.Millisecond, true, func(context.Context) (bool, error) {
		return r.holders.Load() == 0 || r.exceptions.Allow(), nil
	})
}
