package replay

import (
	"context"
	"crypto/rand"
	"log/slog"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	core "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/envtest"

	"github.com/chokepoint-operator/chokepoint/api/v1alpha1"
	"github.com/chokepoint-operator/chokepoint/internal/ratecap"
	"github.com/chokepoint-operator/chokepoint/internal/replay/valkeytest"
	"github.com/chokepoint-operator/chokepoint/internal/token"
	"github.com/chokepoint-operator/chokepoint/test/apiserver"
)

var (
	kube  *rest.Config
	quiet = slog.New(slog.DiscardHandler)
)

func TestMain(m *testing.M) {
	apiserver.Main(m, func(env *envtest.Environment) error { kube = env.Config; return nil })
}

// backend is one store's data, which replicas share.
type backend struct {
	replica func() Store
	// sweepAt sweeps as a replica would at that time.
	sweepAt func(time.Time)
	records func() int
	// breakDown makes writes fail.
	breakDown func()
}

func newNamespace(t testing.TB) string {
	name := strings.ToLower(rand.Text())
	_, err := core.NewForConfigOrDie(kube).Namespaces().Create(t.Context(), &corev1.Namespace{Name: name}, metav1.CreateOptions{})
	require.NoError(t, err)
	return name
}

func newLeases(t testing.TB, config *rest.Config, namespace string, rates *ratecap.Cap) *Leases {
	store, err := NewLeases(config, namespace, rates, quiet)
	require.NoError(t, err)
	store.timeout = time.Minute // The machine may be busy.
	return store
}

func leaseBackend(t *testing.T) backend {
	namespace := newNamespace(t)
	replica := func() *Leases {
		return newLeases(t, kube, namespace, ratecap.New(DefaultLeasesPerNamespace, DefaultLeasesOverall))
	}
	return backend{
		replica: func() Store { return replica() },
		sweepAt: func(now time.Time) { require.NoError(t, replica().sweep(t.Context(), now)) },
		records: func() int {
			list, err := replica().leases.List(t.Context(), metav1.ListOptions{})
			require.NoError(t, err)
			return len(list.Items)
		},
		breakDown: func() {
			require.NoError(t, core.NewForConfigOrDie(kube).Namespaces().Delete(t.Context(), namespace, metav1.DeleteOptions{}))
		},
	}
}

func newValkey(t *testing.T, server *valkeytest.Server) *Valkey {
	store, err := NewValkey(server.URL, valkeytest.Password, "", quiet)
	require.NoError(t, err)
	t.Cleanup(store.client.Close)
	return store
}

func valkeyBackend(t *testing.T) backend {
	server := valkeytest.Start(t)
	return backend{
		replica: func() Store { return newValkey(t, server) },
		sweepAt: func(now time.Time) {
			_, err := newValkey(t, server).run(t.Context(), unix(now))
			require.NoError(t, err)
		},
		records:   func() int { return int(server.Do("ZCOUNT", valkeyKeys[0], "0", "+inf").(int64)) },
		breakDown: server.Kill,
	}
}

func onEachBackend(t *testing.T, test func(*testing.T, backend)) {
	for name, start := range map[string]func(*testing.T) backend{"Leases": leaseBackend, "Valkey": valkeyBackend} {
		t.Run(name, func(t *testing.T) { test(t, start(t)) })
	}
}

// usableIn makes an assertion that no replica could have accepted until so long from now.
func usableIn(delay time.Duration) *Assertion {
	from := time.Now().Add(delay)
	return &Assertion{Namespace: "payments", Agent: "agent", ID: rand.Text(), UsableFrom: from, UsableUntil: from.Add(2 * time.Minute)}
}

// fresh is newer than any loss of data in a test.
func fresh() *Assertion { return usableIn(time.Hour) }

// use returns no reason for a first use.
func use(store Store, assertion *Assertion) v1alpha1.Reason {
	if refused := store.Use(context.Background(), assertion); refused != nil {
		return refused.Reason
	}
	return ""
}

func TestAnAssertionWorksOnceAcrossReplicasAndRestarts(t *testing.T) {
	onEachBackend(t, func(t *testing.T, b backend) {
		first, second, assertion := b.replica(), b.replica(), fresh()
		require.Empty(t, use(first, assertion))
		restarted := b.replica()
		for _, replica := range []Store{first, second, restarted} {
			require.Equal(t, v1alpha1.ReasonAssertionReused, use(replica, assertion))
			require.True(t, replica.Up())
		}

		otherAgent, otherNamespace := *assertion, *assertion
		otherAgent.Agent, otherNamespace.Namespace = "other", "other"
		require.Empty(t, use(first, &otherAgent))
		require.Empty(t, use(first, &otherNamespace))
	})
}

func TestOneOfFiftyConcurrentUsesSucceeds(t *testing.T) {
	onEachBackend(t, func(t *testing.T, b backend) {
		replicas, assertion := []Store{b.replica(), b.replica()}, fresh()
		reasons := make([]v1alpha1.Reason, 50)
		var callers sync.WaitGroup
		for i := range reasons {
			callers.Go(func() { reasons[i] = use(replicas[i%2], assertion) })
		}
		callers.Wait()
		counts := map[v1alpha1.Reason]int{}
		for _, reason := range reasons {
			counts[reason]++
		}
		require.Equal(t, map[v1alpha1.Reason]int{"": 1, v1alpha1.ReasonAssertionReused: 49}, counts)
	})
}

func TestARecordIsSweptOnlyOnceNoReplicaAcceptsItsAssertion(t *testing.T) {
	onEachBackend(t, func(t *testing.T, b backend) {
		early, late := fresh(), usableIn(2*time.Hour)
		require.Empty(t, use(b.replica(), early))
		require.Empty(t, use(b.replica(), late))

		b.sweepAt(early.UsableUntil.Add(token.ClockSkew))
		require.Equal(t, 2, b.records())
		b.sweepAt(early.UsableUntil.Add(token.ClockSkew + time.Second))
		require.Equal(t, 1, b.records())
		require.Equal(t, v1alpha1.ReasonAssertionReused, use(b.replica(), late))
	})
}

func TestNothingPassesWhileTheStoreIsDown(t *testing.T) {
	onEachBackend(t, func(t *testing.T, b backend) {
		store := b.replica()
		require.Empty(t, use(store, fresh()))
		b.breakDown()
		require.Eventually(t, func() bool { return use(store, fresh()) == v1alpha1.ReasonReplayStoreUnavailable }, time.Minute, 20*time.Millisecond)
		require.False(t, store.Up())
	})
}
