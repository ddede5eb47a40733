package integration_test

import (
	"net/http"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/chokepoint-operator/chokepoint/api/v1alpha1"
	"github.com/chokepoint-operator/chokepoint/internal/names"
)

func TestUsedAssertionIsRefusedByAnotherReplicaAndAfterARestart(t *testing.T) {
	t.Parallel()
	w := newWorking(t)
	first := w.StartTokenService()
	form := w.ExchangeForm("agent", w.person)
	require.NotEmpty(t, w.PostForm(first.URL+names.TokenPath, form).AccessToken)

	requireReused := func(base string) {
		response := w.PostForm(base+names.TokenPath, form)
		requireOAuthError(t, response, http.StatusUnauthorized, "invalid_client")
		require.Equal(t, v1alpha1.ReasonAssertionReused, w.Incident(response.Reference()).Spec.Reason)
	}
	requireReused(w.Origin)
	first.Stop()
	requireReused(w.StartTokenService().URL)
}

func TestOneOfFiftyConcurrentUsesSucceeds(t *testing.T) {
	t.Parallel()
	w := newWorking(t)
	replicas := []string{w.Origin, w.StartTokenService().URL}
	form := w.ExchangeForm("agent", w.person)

	statuses := make([]int, 50)
	var uses sync.WaitGroup
	for i := range statuses {
		uses.Go(func() { statuses[i] = w.PostForm(replicas[i%2]+names.TokenPath, form).Status })
	}
	uses.Wait()
	counts := map[int]int{}
	for _, status := range statuses {
		counts[status]++
	}
	require.Equal(t, map[int]int{http.StatusOK: 1, http.StatusUnauthorized: 49}, counts)
}
