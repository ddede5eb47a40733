package replay

import (
	"context"
	"fmt"
	"log/slog"
	"strconv"
	"time"

	"github.com/maypok86/otter/v2"
	"golang.org/x/sync/errgroup"
	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	coordination "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"k8s.io/client-go/rest"

	"github.com/chokepoint-operator/chokepoint/api/v1alpha1"
	"github.com/chokepoint-operator/chokepoint/internal/names"
	"github.com/chokepoint-operator/chokepoint/internal/ratecap"
	"github.com/chokepoint-operator/chokepoint/internal/refusal"
)

// Default caps on the Leases that one replica creates in a second.
const (
	DefaultLeasesPerNamespace = 100
	DefaultLeasesOverall      = 200
)

const (
	// keepUntilLabel holds Unix seconds, so that a selector finds the Leases that are due.
	keepUntilLabel = "chokepoint.dev/keep-until"
	sweepInterval  = 10 * time.Second
	sweepPage      = 500
	sweepWorkers   = 4
	maxRemembered  = 50_000
)

// Leases records each assertion as a Lease: the API server lets only one creation of a name succeed.
type Leases struct {
	health
	leases  coordination.LeaseInterface
	rates   *ratecap.Cap
	timeout time.Duration
	// used keeps the copies of one stolen assertion from spending its namespace's rate.
	used *otter.Cache[string, time.Time]
}

// NewLeases keeps its records in namespace, where it needs to create, list and delete Leases.
func NewLeases(config *rest.Config, namespace string, rates *ratecap.Cap, log *slog.Logger) (*Leases, error) {
	config = rest.CopyConfig(config)
	config.QPS = -1 // rates refuses where the client would queue.
	client, err := coordination.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	used := otter.Must(&otter.Options[string, time.Time]{MaximumSize: maxRemembered})
	return &Leases{log: log, leases: client.Leases(namespace), rates: rates, timeout: timeout, used: used}, nil
}

// Use implements Store.
func (l *Leases) Use(ctx context.Context, assertion *Assertion) *refusal.Refusal {
	key, now := assertion.key(), time.Now()
	if until, known := l.used.GetIfPresent(key); known && now.Before(until) {
		return reused()
	}
	if !l.rates.Allow(assertion.Namespace, now) {
		return refusal.New(v1alpha1.ReasonOverloaded, "Exchanges, of the namespace %s or of all together, are over the cap on Leases.", assertion.Namespace).
			WithFix("Reuse each access token until it nears its expiry; or raise the cap, or use Valkey as the replay store.")
	}

	bounded, cancel := context.WithTimeout(ctx, l.timeout)
	defer cancel()
	_, err := l.leases.Create(bounded, &coordinationv1.Lease{
		Name:   "jti-" + key,
		Labels: map[string]string{names.ManagedByLabel: names.ManagedBy, keepUntilLabel: strconv.FormatInt(assertion.keepUntil(), 10)},
	}, metav1.CreateOptions{})
	if err != nil && !apierrors.IsAlreadyExists(err) {
		if ctx.Err() == nil {
			l.observe(err)
		}
		return refusal.New(v1alpha1.ReasonReplayStoreUnavailable, "The assertion cannot be recorded: the API server did not create its Lease.").
			WithFix("Check that the token service can reach the API server, and may create Leases in the state namespace. Its log has the error.")
	}
	l.observe(nil)
	l.used.Set(key, assertion.UsableUntil)
	if err != nil {
		return reused()
	}
	return nil
}

// Run implements Store. Every replica sweeps, at times of its own.
func (l *Leases) Run(ctx context.Context) {
	defer l.used.StopAllGoroutines()
	wait.JitterUntilWithContext(ctx, func(ctx context.Context) {
		if err := l.sweep(ctx, time.Now()); ctx.Err() == nil {
			l.observe(err)
		}
	}, sweepInterval, 1, true)
}

func (l *Leases) sweep(ctx context.Context, now time.Time) error {
	due := metav1.ListOptions{LabelSelector: fmt.Sprintf("%s<%d", keepUntilLabel, now.Unix()), Limit: sweepPage}
	for {
		bounded, cancel := context.WithTimeout(ctx, sweepInterval)
		page, err := l.leases.List(bounded, due)
		cancel()
		if err != nil {
			return err
		}
		var deletions errgroup.Group
		deletions.SetLimit(sweepWorkers)
		for i := range page.Items {
			deletions.Go(func() error { return l.delete(ctx, &page.Items[i]) })
		}
		if err := deletions.Wait(); err != nil || page.Continue == "" {
			return err
		}
		due.Continue = page.Continue
	}
}

// delete goes by UID: since the list, another replica may have swept the Lease, and a new assertion
// with the same jti made it again.
func (l *Leases) delete(ctx context.Context, lease *coordinationv1.Lease) error {
	ctx, cancel := context.WithTimeout(ctx, l.timeout)
	defer cancel()
	err := l.leases.Delete(ctx, lease.Name, *metav1.NewPreconditionDeleteOptions(string(lease.UID)))
	if apierrors.IsNotFound(err) || apierrors.IsConflict(err) {
		return nil
	}
	return err
}
