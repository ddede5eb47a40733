package cluster

import (
	"context"
	"net"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	dto "github.com/prometheus/client_model/go"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"

	"github.com/chokepoint-operator/chokepoint/internal/names"
)

const (
	probePeriod = 20 * time.Millisecond
	// workers is how many objects each controller here handles at once.
	workers = 8
)

// Workload is a server that would be a pod in a cluster.
type Workload interface {
	Run(context.Context) error
	Ready() bool
}

// Kubelet runs one proxy in this process for each proxy Deployment, and reports the Deployments,
// the token service's too, as available.
type Kubelet struct {
	Network      *Network
	NewProxy     func(server types.NamespacedName, listener net.Listener, metrics prometheus.Registerer) (Workload, error)
	TokenService Workload

	client  client.Client
	pods    sync.Map // By the Deployment's name.
	running sync.WaitGroup
}

type pod struct {
	Workload
	deployment *appsv1.Deployment
	backend    *Backend
	metrics    *prometheus.Registry
	// stop also stops the predecessor.
	stop        func()
	predecessor *pod
}

// Setup adds the Kubelet to a manager. Its proxies end with the manager's context.
func (k *Kubelet) Setup(manager ctrl.Manager) error {
	k.client = manager.GetClient()
	return ctrl.NewControllerManagedBy(manager).Named("kubelet").For(&appsv1.Deployment{}).
		WithOptions(controller.Options{MaxConcurrentReconciles: workers}).Complete(k)
}

// Wait returns once every proxy has ended.
func (k *Kubelet) Wait() { k.running.Wait() }

// Serves reports whether a server's proxy takes calls.
func (k *Kubelet) Serves(server types.NamespacedName) bool {
	p := k.pod(types.NamespacedName{Namespace: server.Namespace, Name: names.Proxy(server.Name)})
	return p != nil && p.backend.service.active.Load() == p.backend
}

// Gather returns the metrics of all the proxies.
func (k *Kubelet) Gather() ([]*dto.MetricFamily, error) {
	var all prometheus.Gatherers
	for _, p := range k.pods.Range {
		all = append(all, p.(*pod).metrics)
	}
	return all.Gather()
}

// Reconcile starts, replaces or stops a Deployment's proxy.
func (k *Kubelet) Reconcile(ctx context.Context, request ctrl.Request) (ctrl.Result, error) {
	deployment := &appsv1.Deployment{}
	err := k.client.Get(ctx, request.NamespacedName, deployment)
	if apierrors.IsNotFound(err) {
		k.stop(request.NamespacedName)
		return ctrl.Result{}, nil
	} else if err != nil {
		return ctrl.Result{}, err
	}
	var ready bool
	switch owner := metav1.GetControllerOf(deployment); {
	case *deployment.Spec.Replicas == 0:
		k.stop(request.NamespacedName)
		ready = true
	case owner != nil && owner.Kind == "McpServer":
		ready, err = k.runProxy(ctx, deployment, types.NamespacedName{Namespace: deployment.Namespace, Name: owner.Name})
	case deployment.Name == names.TokenService:
		ready = k.TokenService.Ready()
	default:
		return ctrl.Result{}, nil
	}
	if err != nil {
		return ctrl.Result{}, err
	}
	if !ready {
		return ctrl.Result{RequeueAfter: probePeriod}, nil
	}
	return ctrl.Result{}, client.IgnoreNotFound(k.reportAvailable(ctx, deployment))
}

// runProxy rolls a changed template out as a Deployment does: the old proxy serves until the new one can.
func (k *Kubelet) runProxy(ctx context.Context, deployment *appsv1.Deployment, server types.NamespacedName) (ready bool, err error) {
	p := k.pod(client.ObjectKeyFromObject(deployment))
	if p == nil || p.deployment.UID != deployment.UID || !equality.Semantic.DeepEqual(p.deployment.Spec.Template, deployment.Spec.Template) {
		if p, err = k.start(ctx, deployment, server, p); err != nil {
			return false, err
		}
	}
	if !p.Ready() {
		return false, nil
	}
	p.backend.Activate()
	if p.predecessor != nil {
		p.predecessor.stop()
		p.predecessor = nil
	}
	return true, nil
}

func (k *Kubelet) start(ctx context.Context, deployment *appsv1.Deployment, server types.NamespacedName, predecessor *pod) (*pod, error) {
	service, err := k.Network.service(server)
	if err != nil {
		return nil, err
	}
	p := &pod{deployment: deployment.DeepCopy(), backend: service.NewBackend(), metrics: prometheus.NewRegistry(), predecessor: predecessor}
	if p.Workload, err = k.NewProxy(server, p.backend, p.metrics); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(ctx)
	p.stop = func() {
		cancel()
		if p.predecessor != nil {
			p.predecessor.stop()
		}
	}
	k.pods.Store(client.ObjectKeyFromObject(deployment), p)
	k.running.Go(func() {
		defer p.backend.Close()
		if err := p.Run(ctx); err != nil && ctx.Err() == nil {
			ctrl.LoggerFrom(ctx).Error(err, "A proxy failed")
		}
	})
	return p, nil
}

func (k *Kubelet) pod(deployment types.NamespacedName) *pod {
	stored, _ := k.pods.Load(deployment)
	p, _ := stored.(*pod)
	return p
}

func (k *Kubelet) stop(deployment types.NamespacedName) {
	if p, found := k.pods.LoadAndDelete(deployment); found {
		p.(*pod).stop()
	}
}

func (k *Kubelet) reportAvailable(ctx context.Context, deployment *appsv1.Deployment) error {
	replicas := *deployment.Spec.Replicas
	if deployment.Status.ObservedGeneration == deployment.Generation && deployment.Status.AvailableReplicas == replicas {
		return nil
	}
	before, now := deployment.DeepCopy(), metav1.Now()
	deployment.Status = appsv1.DeploymentStatus{
		ObservedGeneration: deployment.Generation,
		Replicas:           replicas, UpdatedReplicas: replicas, ReadyReplicas: replicas, AvailableReplicas: replicas,
		Conditions: []appsv1.DeploymentCondition{
			{Type: appsv1.DeploymentAvailable, Status: corev1.ConditionTrue, Reason: "MinimumReplicasAvailable", LastUpdateTime: now, LastTransitionTime: now},
			{Type: appsv1.DeploymentProgressing, Status: corev1.ConditionTrue, Reason: "NewReplicaSetAvailable", LastUpdateTime: now, LastTransitionTime: now},
		},
	}
	return k.client.Status().Patch(ctx, deployment, client.MergeFrom(before))
}
