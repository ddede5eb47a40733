// Package incident turns refusals into reference codes and Incident objects, at a pace that cannot
// hurt the API server.
package incident

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/maypok86/otter/v2"
	"golang.org/x/time/rate"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/chokepoint-operator/chokepoint/api/v1alpha1"
)

// Caps on the writes of one replica. Callers who proved who they are have a budget apart from
// those who did not.
const (
	KnownWritesPerSecond   = 10
	KnownWriteBurst        = 100
	UnknownWritesPerSecond = 1
	UnknownWriteBurst      = 50
)

const (
	repeatWindow = 10 * time.Minute
	// recountDelay gathers repeats into one write.
	recountDelay  = time.Second
	maxQueued     = 256
	maxRemembered = 4096
	writeTimeout  = 10 * time.Second
)

// Recorder gives refusals their codes, and saves them in the background.
type Recorder struct {
	store          Store
	log            *slog.Logger
	onDrop         func()
	known, unknown *budget

	mu     sync.Mutex
	recent *otter.Cache[identity, *entry]
}

type budget struct {
	limiter *rate.Limiter
	queue   fairQueue
	wake    chan struct{}
}

// identity is what makes two refusals the same.
type identity struct {
	namespace, message, subject, agent, server, method, tool, digest string
	reason                                                           v1alpha1.Reason
}

type entry struct {
	incident v1alpha1.Incident
	budget   *budget
	// pending is true while a write is due, so that repeats add none.
	pending, saved bool
}

// NewRecorder returns a recorder that writes once Run is called. It calls onDrop for each Incident
// that it gives up on.
func NewRecorder(store Store, log *slog.Logger, onDrop func()) *Recorder {
	return &Recorder{
		store: store, log: log, onDrop: onDrop,
		known:   &budget{limiter: rate.NewLimiter(KnownWritesPerSecond, KnownWriteBurst), wake: make(chan struct{}, 1)},
		unknown: &budget{limiter: rate.NewLimiter(UnknownWritesPerSecond, UnknownWriteBurst), wake: make(chan struct{}, 1)},
		recent: otter.Must(&otter.Options[identity, *entry]{
			MaximumSize:      maxRemembered,
			ExpiryCalculator: otter.ExpiryCreating[identity, *entry](repeatWindow),
		}),
	}
}

// Record returns the refusal's reference code at once.
func (r *Recorder) Record(namespace string, authenticated bool, spec *v1alpha1.IncidentSpec) string {
	key := identity{namespace, spec.Message, spec.Subject, spec.Agent, spec.Server, spec.Method, spec.Tool, spec.Digest, spec.Reason}
	now := metav1.Now()
	r.mu.Lock()
	defer r.mu.Unlock()
	e, repeated := r.recent.GetIfPresent(key)
	if !repeated {
		e = &entry{budget: r.unknown}
		if authenticated {
			e.budget = r.known
		}
		e.incident.Name, e.incident.Namespace, e.incident.Spec = newCode(), namespace, *spec
		e.incident.Spec.FirstSeen = now
		r.recent.Set(key, e)
	}
	e.incident.Spec.Count++
	e.incident.Spec.LastSeen = now
	if repeated {
		r.enqueueLater(e)
	} else {
		r.enqueue(e)
	}
	return e.incident.Name
}

func (r *Recorder) enqueueLater(e *entry) {
	if e.pending {
		return
	}
	e.pending = true
	time.AfterFunc(recountDelay, func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.enqueue(e)
	})
}

func (r *Recorder) enqueue(e *entry) {
	spec, queue := &e.incident.Spec, &e.budget.queue
	e.pending = true
	if e.budget == r.known {
		queue.push([]string{spec.Agent, spec.Subject}, e)
	} else {
		queue.push([]string{string(spec.Reason)}, e)
	}
	if queue.size > maxQueued {
		queue.evict().pending = false
		r.onDrop()
	}
	select {
	case e.budget.wake <- struct{}{}:
	default:
	}
}

// Run writes Incidents until ctx ends.
func (r *Recorder) Run(ctx context.Context) {
	defer r.recent.StopAllGoroutines()
	var writers sync.WaitGroup
	for _, b := range []*budget{r.known, r.unknown} {
		writers.Go(func() {
			for ctx.Err() == nil {
				select {
				case <-b.wake:
					for r.waiting(b) && b.limiter.Wait(ctx) == nil {
						r.writeNext(ctx, b)
					}
				case <-ctx.Done():
				}
			}
		})
	}
	writers.Wait()
}

func (r *Recorder) waiting(b *budget) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return b.queue.size > 0
}

func (r *Recorder) writeNext(ctx context.Context, b *budget) {
	r.mu.Lock()
	e := b.queue.pop()
	incident, saved := e.incident, e.saved
	e.pending = false
	r.mu.Unlock()

	ctx, cancel := context.WithTimeout(ctx, writeTimeout)
	defer cancel()
	err := r.store(ctx, &incident, saved)

	r.mu.Lock()
	defer r.mu.Unlock()
	switch {
	case err == nil:
		e.saved = true
	case apierrors.IsForbidden(err) || apierrors.IsNotFound(err) || apierrors.IsInvalid(err) || time.Since(incident.Spec.FirstSeen.Time) > repeatWindow:
		r.log.Warn("An Incident was not saved; its audit line remains", "reference", incident.Name, "error", err)
		r.onDrop()
	default:
		r.enqueueLater(e)
	}
}
