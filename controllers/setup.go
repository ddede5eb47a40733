package controllers

import (
	"context"
	"errors"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/tools/events"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/chokepoint-operator/chokepoint/api/v1alpha1"
)

// longestRetry is short, since a failed write may be holding up a revocation.
const longestRetry = 5 * time.Second

// operator is what the controllers share.
type operator struct {
	config Config
	// client reads from the manager's cache, and live reads from the API server.
	client client.Client
	live   client.Reader
	// credentials holds the Secrets that users have labelled, and certificates cert-manager's kind.
	credentials, certificates cache.Cache

	written writtenVersions
	// sentPolicies holds the data last meant for each Secret that proxies watch.
	sentPolicies sync.Map
	roster       *roster
	policyWrites *rightOfWay
	agentCrew    *crew

	ledger   *ledger
	recorder events.EventRecorder
}

// Setup adds the operator's controllers to a manager that was made with ManagerOptions.
func Setup(mgr manager.Manager, config Config) error {
	if err := config.validate(); err != nil {
		return err
	}
	if config.Image == "" {
		return errors.New("image is required")
	}
	o := &operator{
		config:       config,
		client:       mgr.GetClient(),
		live:         mgr.GetAPIReader(),
		ledger:       newLedger(),
		policyWrites: newRightOfWay(),
		agentCrew:    &crew{usual: 3, perObject: 10 * time.Millisecond},
		recorder:     mgr.GetEventRecorder(operatorName),
		roster:       newRoster(),
	}
	var err error
	labelled := labels.SelectorFromSet(labels.Set{v1alpha1.CredentialLabel: "true"})
	if o.credentials, err = addCache(mgr, labelled, config.cachedNamespaces(config.Namespace)); err != nil {
		return err
	}
	if o.certificates, err = addCache(mgr, madeByOperator(), map[string]cache.Config{config.Namespace: {}}); err != nil {
		return err
	}
	return errors.Join(
		addIndexes(context.Background(), mgr.GetFieldIndexer()),
		o.setupSigningKeys(mgr),
		o.setupPolicies(mgr),
		o.setupNotices(mgr),
		o.setupServers(mgr),
		o.setupRevisions(mgr),
		o.setupAgents(mgr),
		o.setupDelegations(mgr),
		o.setupToolReviews(mgr),
		o.setupIdentityProviders(mgr),
		o.setupTokenService(mgr),
		o.setupBrokerSecret(mgr),
		o.setupMetrics(),
		mgr.Add(manager.RunnableFunc(o.sweepIncidents)),
	)
}

// addCache makes a second cache, since the manager's has only one selector for each kind.
func addCache(mgr manager.Manager, selector labels.Selector, namespaces map[string]cache.Config) (cache.Cache, error) {
	added, err := cache.New(mgr.GetConfig(), cache.Options{
		HTTPClient: mgr.GetHTTPClient(), Scheme: mgr.GetScheme(), Mapper: mgr.GetRESTMapper(),
		DefaultLabelSelector: selector, DefaultNamespaces: namespaces,
	})
	if err != nil {
		return nil, err
	}
	return added, mgr.Add(startedFirst{added})
}

// startedFirst has the manager start a cache before the controllers.
type startedFirst struct{ cache.Cache }

func (s startedFirst) GetCache() cache.Cache { return s.Cache }

func newController(mgr manager.Manager, name string, workers int) *builder.Builder {
	return builder.ControllerManagedBy(mgr).Named(name).WithOptions(withWorkers(workers))
}

func withWorkers(workers int) controller.Options {
	return controller.Options{
		MaxConcurrentReconciles: workers,
		RateLimiter:             workqueue.NewTypedItemExponentialFailureRateLimiter[reconcile.Request](10*time.Millisecond, longestRetry),
	}
}
