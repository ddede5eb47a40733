package incident_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/chokepoint-operator/chokepoint/api/v1alpha1"
	"github.com/chokepoint-operator/chokepoint/internal/incident"
	"github.com/chokepoint-operator/chokepoint/test/heap"
)

type store struct {
	mu     sync.Mutex
	counts map[string]int64
	writes int
	err    error
}

func (s *store) save(_ context.Context, saved *v1alpha1.Incident, _ bool) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.writes++; s.err == nil {
		s.counts[saved.Name] = saved.Spec.Count
	}
	return s.err
}

func (s *store) with(use func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	use()
}

// run gives a test a recorder under a clock that moves only when it sleeps.
func run(t *testing.T, test func(*testing.T, *incident.Recorder, *store)) {
	synctest.Test(t, func(t *testing.T) {
		s := &store{counts: map[string]int64{}}
		recorder := incident.NewRecorder(s.save, slog.New(slog.DiscardHandler), func() {})
		go recorder.Run(t.Context())
		test(t, recorder, s)
	})
}

func refusalOf(agent, subject, tool string) *v1alpha1.IncidentSpec {
	return &v1alpha1.IncidentSpec{Reason: v1alpha1.ReasonNotGranted, Agent: agent, Subject: subject, Tool: tool}
}

func TestRepeatsShareACodeForTenMinutes(t *testing.T) {
	run(t, func(t *testing.T, recorder *incident.Recorder, s *store) {
		code := recorder.Record("ns", true, refusalOf("a", "alice", "wipe"))
		require.Regexp(t, `^[a-z2-7]{12}$`, code)
		for range 999 {
			require.Equal(t, code, recorder.Record("ns", true, refusalOf("a", "alice", "wipe")))
		}
		require.NotEqual(t, code, recorder.Record("ns", true, refusalOf("a", "bob", "wipe")))
		time.Sleep(9 * time.Minute)
		require.Equal(t, code, recorder.Record("ns", true, refusalOf("a", "alice", "wipe")))
		time.Sleep(2 * time.Minute)
		s.with(func() {
			require.EqualValues(t, 1001, s.counts[code])
			require.LessOrEqual(t, s.writes, 4)
		})
		require.NotEqual(t, code, recorder.Record("ns", true, refusalOf("a", "alice", "wipe")))
	})
}

func TestAnIncidentOutlastsAnOutageOfTheAPIServer(t *testing.T) {
	run(t, func(t *testing.T, recorder *incident.Recorder, s *store) {
		s.with(func() { s.err = errors.New("connection refused") })
		code := recorder.Record("ns", true, refusalOf("a", "alice", "wipe"))
		time.Sleep(time.Minute)
		s.with(func() { s.err = nil })
		time.Sleep(2 * time.Second)
		s.with(func() { require.Contains(t, s.counts, code) })
	})
}

func TestAFloodStaysUnderTheCapAndSparesOthers(t *testing.T) {
	run(t, func(t *testing.T, recorder *incident.Recorder, s *store) {
		const seconds = 10
		var spared []string
		var early int64
		for i := range 50_000 {
			recorder.Record("state", false, &v1alpha1.IncidentSpec{Reason: v1alpha1.ReasonTokenInvalid, Message: fmt.Sprint(i)})
			if i%2 == 0 {
				recorder.Record("ns", true, refusalOf("shared", "mallory", fmt.Sprint(i)))
			} else {
				recorder.Record("ns", true, refusalOf("noisy", fmt.Sprint(i), "wipe"))
			}
			switch i {
			case 10_000:
				early = heap.Live()
			case 25_000:
				spared = append(spared, recorder.Record("ns", true, refusalOf("shared", "alice", "wipe")), recorder.Record("ns", true, refusalOf("quiet", "bob", "wipe")))
			}
			if i%500 == 0 {
				time.Sleep(seconds * time.Second / 100)
			}
		}
		require.Less(t, heap.Live(), early+2<<20)
		s.with(func() {
			require.LessOrEqual(t, s.writes, incident.KnownWriteBurst+incident.UnknownWriteBurst+seconds*(incident.KnownWritesPerSecond+incident.UnknownWritesPerSecond))
			for _, code := range spared {
				require.Contains(t, s.counts, code)
			}
		})
	})
}
