// Package controllers is the operator: it turns the resources into keys, policies and workloads,
// and says in their status whether they are in force.
package controllers

import (
	certmanagerv1 "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	appsv1 "k8s.io/api/apps/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	ctrlconfig "sigs.k8s.io/controller-runtime/pkg/config"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"github.com/chokepoint-operator/chokepoint/api/v1alpha1"
	"github.com/chokepoint-operator/chokepoint/internal/names"
)

const (
	// operatorName is the field manager, the source of events and the name of the leader's Lease.
	operatorName = "chokepoint-operator"
	// componentAgentKey is the value of names.ComponentLabel on an Agent's key Secret.
	componentAgentKey = "agent-key"
)

// NewManager returns the whole operator, ready to Start.
func NewManager(kube *rest.Config, config Config) (manager.Manager, error) {
	kube = rest.CopyConfig(kube)
	kube.QPS = -1 // A revocation must not queue behind other requests. Statuses give way to policies.
	mgr, err := manager.New(kube, ManagerOptions(config))
	if err != nil {
		return nil, err
	}
	return mgr, Setup(mgr, config)
}

// ManagerOptions are the options that Setup needs its manager to have. Of Kubernetes' own kinds, the
// cache holds only the objects that the operator made. The manager opens no port.
func ManagerOptions(config Config) manager.Options {
	scheme := runtime.NewScheme()
	utilruntime.Must(clientgoscheme.AddToScheme(scheme))
	utilruntime.Must(certmanagerv1.AddToScheme(scheme))
	utilruntime.Must(v1alpha1.AddToScheme(scheme))

	byObject := map[client.Object]cache.ByObject{}
	for _, kind := range []client.Object{&v1alpha1.McpServer{}, &v1alpha1.Agent{}, &v1alpha1.Delegation{}, &v1alpha1.ToolReview{}} {
		byObject[kind] = cache.ByObject{Namespaces: config.cachedNamespaces(), Transform: cache.TransformStripManagedFields()}
	}
	for _, kind := range append(workloadKinds(), &corev1.Secret{}) {
		byObject[kind] = cache.ByObject{Namespaces: config.cachedNamespaces(config.Namespace), Label: madeByOperator()}
	}
	return manager.Options{
		Scheme:                        scheme,
		Cache:                         cache.Options{ByObject: byObject},
		Client:                        client.Options{FieldOwner: operatorName},
		Controller:                    ctrlconfig.Controller{SkipNameValidation: new(true), UsePriorityQueue: new(true)},
		Metrics:                       metricsserver.Options{BindAddress: "0"},
		LeaderElection:                config.LeaderElection,
		LeaderElectionID:              operatorName,
		LeaderElectionNamespace:       config.Namespace,
		LeaderElectionReleaseOnCancel: true,
	}
}

// workloadKinds are the kinds, besides Secrets and Certificates, that the operator makes.
func workloadKinds() []client.Object {
	return []client.Object{
		&appsv1.Deployment{}, &corev1.Service{}, &corev1.ServiceAccount{}, &corev1.ConfigMap{}, &rbacv1.Role{},
		&rbacv1.RoleBinding{}, &policyv1.PodDisruptionBudget{}, &autoscalingv2.HorizontalPodAutoscaler{},
	}
}

// madeByOperator leaves out what the token service makes, such as grants.
func madeByOperator() labels.Selector {
	selector, err := labels.Parse(names.ManagedByLabel + "=" + names.ManagedBy + "," +
		names.ComponentLabel + " in (" + names.ComponentProxy + "," + names.ComponentTokenService + "," + componentAgentKey + ")")
	utilruntime.Must(err)
	return selector
}

// cachedNamespaces is nil for all namespaces.
func (c *Config) cachedNamespaces(extra ...string) map[string]cache.Config {
	if len(c.WatchNamespaces) == 0 {
		return nil
	}
	namespaces := map[string]cache.Config{}
	for _, namespace := range append(extra, c.WatchNamespaces...) {
		namespaces[namespace] = cache.Config{}
	}
	return namespaces
}
