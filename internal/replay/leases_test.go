package replay

import (
	"net"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/chokepoint-operator/chokepoint/api/v1alpha1"
	"github.com/chokepoint-operator/chokepoint/internal/ratecap"
)

func TestLeasesAreCappedAndRepeatsCostNothing(t *testing.T) {
	store, stolen := newLeases(t, kube, newNamespace(t), ratecap.New(1, 100)), fresh()
	require.Empty(t, use(store, stolen))
	for range 100 {
		require.Equal(t, v1alpha1.ReasonAssertionReused, use(store, stolen))
	}

	var reason v1alpha1.Reason
	for attempts := 0; reason == "" && attempts < 1000; attempts++ {
		reason = use(store, fresh())
	}
	require.Equal(t, v1alpha1.ReasonOverloaded, reason)
	require.True(t, store.Up())
	elsewhere := fresh()
	elsewhere.Namespace = "support"
	require.Empty(t, use(store, elsewhere))
}

func TestASlowSweepSparesALeaseThatWasMadeAgain(t *testing.T) {
	namespace, assertion := newNamespace(t), fresh()
	replica := func() *Leases { return newLeases(t, kube, namespace, ratecap.New(100, 100)) }
	require.Empty(t, use(replica(), assertion))
	listed, err := replica().leases.List(t.Context(), metav1.ListOptions{})
	require.NoError(t, err)

	require.NoError(t, replica().delete(t.Context(), &listed.Items[0]))
	require.Empty(t, use(replica(), assertion))
	require.NoError(t, replica().delete(t.Context(), &listed.Items[0]))
	require.Equal(t, v1alpha1.ReasonAssertionReused, use(replica(), assertion))
}

func TestASilentAPIServerIsAnOutage(t *testing.T) {
	silent, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer silent.Close()
	store, err := NewLeases(&rest.Config{Host: "http://" + silent.Addr().String()}, "state", ratecap.New(1, 1), quiet)
	require.NoError(t, err)
	require.Equal(t, v1alpha1.ReasonReplayStoreUnavailable, use(store, fresh()))
}

// BenchmarkLeases reports the rate that the API server sustains with no cap.
func BenchmarkLeases(b *testing.B) {
	store := newLeases(b, kube, newNamespace(b), ratecap.New(1e6, 1e6))
	var refused atomic.Int64
	b.SetParallelism(8)
	b.ResetTimer()
	b.RunParallel(func(pb *testing.PB) {
		for pb.Next() {
			if use(store, fresh()) != "" {
				refused.Add(1)
			}
		}
	})
	require.Zero(b, refused.Load())
	b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "leases/s")
}
