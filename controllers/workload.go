package controllers

import (
	"cmp"
	"context"
	"slices"
	"strconv"

	appsv1 "k8s.io/api/apps/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/chokepoint-operator/chokepoint/internal/names"
)

const (
	adminPortName = "admin"
	tlsDirectory  = "/var/run/chokepoint/tls"
	// shutdownSeconds covers a server's drain, and the grace that it then gives calls in progress.
	shutdownSeconds         = 60
	defaultTargetCPUPercent = 80
)

// workload is a proxy or the token service. Its objects and its ServiceAccount share one name.
type workload struct {
	WorkloadConfig
	metadata metav1.ObjectMeta
	// component names the container, and the program in the image.
	component, portName, tlsSecret string
	args                           []string
}

func (w *workload) selector() map[string]string {
	return map[string]string{nameLabel: names.ManagedBy, names.ComponentLabel: w.component, instanceLabel: w.metadata.Name}
}

func (o *operator) applyWorkload(ctx context.Context, w *workload) error {
	deployment := o.deployment(w)
	autoscaler := &autoscalingv2.HorizontalPodAutoscaler{ObjectMeta: w.metadata}
	children := []client.Object{w.service(), deployment, w.disruptionBudget()}
	if w.Autoscaling == nil {
		if err := o.remove(ctx, autoscaler); err != nil {
			return err
		}
	} else {
		// An apply with no replicas would drop a running Deployment to one pod, so it keeps those it has.
		running, err := get[appsv1.Deployment](ctx, o.client, client.ObjectKeyFromObject(deployment))
		if err != nil {
			return err
		}
		if deployment.Spec.Replicas = &w.Autoscaling.MinReplicas; running != nil && *running.Spec.Replicas > 0 {
			deployment.Spec.Replicas = running.Spec.Replicas
		}
		autoscaler.Spec = w.autoscalerSpec()
		children = append(children, autoscaler)
	}
	return o.applyInOrder(ctx, children...)
}

// applyInOrder stops at the first failure, since later children refer to earlier ones by name.
func (o *operator) applyInOrder(ctx context.Context, children ...client.Object) error {
	for _, child := range children {
		if err := o.apply(ctx, child); err != nil {
			return err
		}
	}
	return nil
}

func (o *operator) deployment(w *workload) *appsv1.Deployment {
	selector := &metav1.LabelSelector{MatchLabels: w.selector()}
	pod := corev1.PodSpec{
		ServiceAccountName:            w.metadata.Name,
		AutomountServiceAccountToken:  new(true),
		EnableServiceLinks:            new(false),
		ImagePullSecrets:              o.config.ImagePullSecrets,
		TerminationGracePeriodSeconds: new(int64(shutdownSeconds)),
		SecurityContext: &corev1.PodSecurityContext{
			RunAsNonRoot:   new(true),
			SeccompProfile: &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault},
		},
		NodeSelector:      w.NodeSelector,
		Tolerations:       w.Tolerations,
		Affinity:          w.Affinity,
		PriorityClassName: w.PriorityClassName,
		Containers:        []corev1.Container{o.container(w)},
	}
	for _, domain := range []string{corev1.LabelHostname, corev1.LabelTopologyZone} {
		pod.TopologySpreadConstraints = append(pod.TopologySpreadConstraints, corev1.TopologySpreadConstraint{
			MaxSkew: 1, TopologyKey: domain, WhenUnsatisfiable: corev1.ScheduleAnyway, LabelSelector: selector,
		})
	}
	if o.config.TLS.Enabled {
		pod.Volumes = []corev1.Volume{{Name: "tls", Secret: &corev1.SecretVolumeSource{SecretName: w.tlsSecret}}}
		container := &pod.Containers[0]
		container.VolumeMounts = []corev1.VolumeMount{{Name: "tls", MountPath: tlsDirectory, ReadOnly: true}}
		container.Args = append(slices.Clone(container.Args), "--tls-dir="+tlsDirectory)
	}
	return &appsv1.Deployment{ObjectMeta: w.metadata, Spec: appsv1.DeploymentSpec{
		Replicas:             &w.Replicas,
		Selector:             selector,
		RevisionHistoryLimit: new(int32(2)),
		Strategy: appsv1.DeploymentStrategy{
			Type:          appsv1.RollingUpdateDeploymentStrategyType,
			RollingUpdate: &appsv1.RollingUpdateDeployment{MaxUnavailable: new(intstr.FromInt32(0)), MaxSurge: new(intstr.FromString("25%"))},
		},
		Template: corev1.PodTemplateSpec{
			ObjectMeta: metav1.ObjectMeta{
				Labels:      labels.Merge(w.PodLabels, labels.Merge(w.metadata.Labels, w.selector())),
				Annotations: w.PodAnnotations,
			},
			Spec: pod,
		},
	}}
}

func (o *operator) container(w *workload) corev1.Container {
	probe := func(path string, period, failures int32) *corev1.Probe {
		return &corev1.Probe{
			HTTPGet:       &corev1.HTTPGetAction{Path: path, Port: intstr.FromString(adminPortName)},
			PeriodSeconds: period, TimeoutSeconds: 5, FailureThreshold: failures,
		}
	}
	var env []corev1.EnvVar
	if limit := w.Resources.Limits.Memory(); !limit.IsZero() {
		env = append(env, corev1.EnvVar{Name: "GOMEMLIMIT", Value: strconv.FormatInt(limit.Value()/10*9, 10)})
	}
	for _, variable := range slices.Concat(o.config.Env, w.Env) {
		env = append(slices.DeleteFunc(env, func(earlier corev1.EnvVar) bool { return earlier.Name == variable.Name }), variable)
	}
	return corev1.Container{
		Name:            w.component,
		Image:           o.config.Image,
		ImagePullPolicy: o.config.ImagePullPolicy,
		Command:         []string{"/" + w.component},
		Args:            w.args,
		Env:             env,
		Ports: []corev1.ContainerPort{
			{Name: w.portName, ContainerPort: names.ServePort, Protocol: corev1.ProtocolTCP},
			{Name: adminPortName, ContainerPort: names.AdminPort, Protocol: corev1.ProtocolTCP},
		},
		Resources:                w.Resources,
		ReadinessProbe:           probe("/readyz", 2, 5),
		LivenessProbe:            probe("/healthz", 10, 6),
		TerminationMessagePolicy: corev1.TerminationMessageFallbackToLogsOnError,
		SecurityContext: &corev1.SecurityContext{
			AllowPrivilegeEscalation: new(false),
			ReadOnlyRootFilesystem:   new(true),
			Capabilities:             &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}},
		},
	}
}

func (w *workload) service() *corev1.Service {
	port := func(name string, number int32) corev1.ServicePort {
		return corev1.ServicePort{Name: name, Port: number, TargetPort: intstr.FromString(name), Protocol: corev1.ProtocolTCP}
	}
	return &corev1.Service{ObjectMeta: w.metadata, Spec: corev1.ServiceSpec{
		Type:     corev1.ServiceTypeClusterIP,
		Selector: w.selector(),
		Ports:    []corev1.ServicePort{port(w.portName, names.ServePort), port(adminPortName, names.AdminPort)},
	}}
}

func (w *workload) disruptionBudget() *policyv1.PodDisruptionBudget {
	return &policyv1.PodDisruptionBudget{ObjectMeta: w.metadata, Spec: policyv1.PodDisruptionBudgetSpec{
		MaxUnavailable:             new(intstr.FromInt32(1)),
		Selector:                   &metav1.LabelSelector{MatchLabels: w.selector()},
		UnhealthyPodEvictionPolicy: new(policyv1.AlwaysAllow),
	}}
}

func (w *workload) autoscalerSpec() autoscalingv2.HorizontalPodAutoscalerSpec {
	return autoscalingv2.HorizontalPodAutoscalerSpec{
		ScaleTargetRef: autoscalingv2.CrossVersionObjectReference{APIVersion: "apps/v1", Kind: "Deployment", Name: w.metadata.Name},
		MinReplicas:    &w.Autoscaling.MinReplicas,
		MaxReplicas:    w.Autoscaling.MaxReplicas,
		Metrics: []autoscalingv2.MetricSpec{{Type: autoscalingv2.ResourceMetricSourceType, Resource: &autoscalingv2.ResourceMetricSource{
			Name: corev1.ResourceCPU,
			Target: autoscalingv2.MetricTarget{
				Type:               autoscalingv2.UtilizationMetricType,
				AverageUtilization: cmp.Or(w.Autoscaling.TargetCPUPercent, new(int32(defaultTargetCPUPercent))),
			},
		}}},
	}
}

// checkServes fails unless a Deployment has a pod that takes traffic.
func checkServes(ctx context.Context, reader client.Reader, key types.NamespacedName) error {
	deployment, err := get[appsv1.Deployment](ctx, reader, key)
	if err != nil || deployment != nil && deployment.Status.AvailableReplicas > 0 {
		return err
	}
	if cause := rolloutFailure(deployment); cause != "" {
		return waiting(reasonProxyUnavailable, "Deployment %s has no pod that serves: %s", key, cause)
	}
	return waiting(reasonProgressing, "Waiting for a pod of Deployment %s", key)
}

// rolloutFailure is why a Deployment gets no new pods, or is empty.
func rolloutFailure(deployment *appsv1.Deployment) string {
	if deployment == nil {
		return ""
	}
	for _, c := range deployment.Status.Conditions {
		if c.Type == appsv1.DeploymentReplicaFailure && c.Status == corev1.ConditionTrue ||
			c.Type == appsv1.DeploymentProgressing && c.Status == corev1.ConditionFalse {
			return cmp.Or(c.Message, c.Reason)
		}
	}
	return ""
}
