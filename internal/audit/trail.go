package audit

import (
	"context"
	"io"
	"log/slog"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/chokepoint-operator/chokepoint/api/v1alpha1"
	"github.com/chokepoint-operator/chokepoint/internal/incident"
	"github.com/chokepoint-operator/chokepoint/internal/refusal"
)

// Trail records the decisions of one replica.
type Trail struct {
	lines     *lineWriter
	incidents *incident.Recorder
	decisions *prometheus.CounterVec
	durations *prometheus.HistogramVec
	// series spares each request the lookup by label values.
	seriesMu sync.RWMutex
	series   map[labels]series
}

type labels struct {
	event    Event
	method   string
	decision Decision
	reason   v1alpha1.Reason
	outcome  Outcome
}

type series struct {
	count    prometheus.Counter
	duration prometheus.Observer
}

// NewTrail writes lines to out and Incidents to store. metrics may be nil.
func NewTrail(out io.Writer, store incident.Store, metrics prometheus.Registerer, log *slog.Logger) *Trail {
	factory := promauto.With(metrics)
	dropped := factory.NewCounter(prometheus.CounterOpts{
		Name: "chokepoint_incidents_dropped_total",
		Help: "Incident writes that were given up, past the cap or refused by the API server. Their audit lines remain.",
	})
	return &Trail{
		lines:     newLineWriter(out, func(err error) { log.Error("Audit lines were lost", "error", err) }),
		incidents: incident.NewRecorder(store, log, dropped.Inc),
		series:    map[labels]series{},
		decisions: factory.NewCounterVec(prometheus.CounterOpts{
			Name: "chokepoint_decisions_total",
			Help: "Decisions, with the fields of their audit lines.",
		}, []string{"event", "method", "decision", "reason", "outcome"}),
		durations: factory.NewHistogramVec(prometheus.HistogramOpts{
			Name:    "chokepoint_request_duration_seconds",
			Help:    "Time from a request's arrival to the end of its reply, the MCP server's time included.",
			Buckets: prometheus.ExponentialBuckets(0.00025, 4, 11),
		}, []string{"event", "method"}),
	}
}

// Run saves Incidents until ctx ends, and then writes the last lines.
func (t *Trail) Run(ctx context.Context) {
	t.incidents.Run(ctx)
	t.lines.flush()
}

// Allow records a request that was allowed.
func (t *Trail) Allow(line *Line) {
	line.Decision, line.Groups, line.Provider, line.Client = Allowed, nil, "", ""
	t.record(line)
}

// Refuse records a refusal and returns its reference code. The Incident goes to namespace.
// authenticated says whether the caller proved who they are, which picks the write budget.
func (t *Trail) Refuse(line *Line, cause *refusal.Refusal, namespace string, authenticated bool) string {
	line.setCause(cause)
	line.Reference = t.incidents.Record(namespace, authenticated, line.Incident())
	t.record(line)
	return line.Reference
}

// Note records a refusal whose Incident another part of Chokepoint writes.
func (t *Trail) Note(line *Line, cause *refusal.Refusal) {
	line.setCause(cause)
	t.record(line)
}

func (t *Trail) record(line *Line) {
	elapsed := time.Since(line.Time)
	line.Time, line.DurationMS = line.Time.UTC(), float64(elapsed.Microseconds())/1000
	t.lines.write(line)

	key := labels{line.Event, line.Method, line.Decision, line.Reason, line.Outcome}
	t.seriesMu.RLock()
	s, known := t.series[key]
	t.seriesMu.RUnlock()
	if !known {
		s = series{
			count:    t.decisions.WithLabelValues(string(key.event), key.method, string(key.decision), string(key.reason), string(key.outcome)),
			duration: t.durations.WithLabelValues(string(key.event), key.method),
		}
		t.seriesMu.Lock()
		t.series[key] = s
		t.seriesMu.Unlock()
	}
	s.count.Inc()
	s.duration.Observe(elapsed.Seconds())
}
