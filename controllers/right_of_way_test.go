package controllers

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
)

func TestStatusesGiveWayToPoliciesButNotForEver(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		way := newRightOfWay()
		statusesTake := func(count int, beforeEach func()) time.Duration {
			start := time.Now()
			for range count {
				beforeEach()
				require.NoError(t, way.giveWay(t.Context()))
			}
			return time.Since(start)
		}
		require.Zero(t, statusesTake(1000, func() {}), "with no write")

		way.take()()
		require.InDelta(t, syncPause, statusesTake(1000, func() {}), float64(20*time.Millisecond), "after a write that is done")

		release := way.take()
		time.Sleep(longestRightOfWay - time.Millisecond)
		release()
		require.InDelta(t, syncPause, statusesTake(1000, func() {}), float64(20*time.Millisecond), "after a slow one")

		way.take()
		require.InDelta(t, longestRightOfWay, statusesTake(1000, func() {}), float64(20*time.Millisecond), "beside a write that hangs")

		require.InEpsilon(t, 10*time.Second, statusesTake(10*fewestStatusesPerSecond, func() { way.take() }), 0.25, "beside writes that never pause")
	})
}
