package ratecap_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/chokepoint-operator/chokepoint/internal/ratecap"
)

func TestAFloodSpendsOnlyItsOwnShare(t *testing.T) {
	rates, now := ratecap.New(2, 3), time.Now()
	flood := func(namespace string) (allowed int) {
		for range 1000 {
			if rates.Allow(namespace, now) {
				allowed++
			}
		}
		return allowed
	}
	require.Equal(t, 2*ratecap.BurstSeconds, flood("a"))
	require.Equal(t, 1*ratecap.BurstSeconds, flood("b"), "what the overall cap has left")
	now = now.Add(time.Second)
	require.Equal(t, 2, flood("a"))
	require.Equal(t, 1, flood("b"))
}
