package v1alpha1

import "k8s.io/apimachinery/pkg/api/resource"

// ProxySpec tunes a proxy's Deployment. Its image, command and volumes cannot be set.
// +kubebuilder:validation:XValidation:rule="!has(self.replicas) || !has(self.autoscaling)",message="set one of replicas and autoscaling"
type ProxySpec struct {
	// Replicas is the number of proxy pods. The installation sets the default.
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=100
	// +optional
	Replicas *int32 `json:"replicas,omitempty"`

	// Autoscaling lets a HorizontalPodAutoscaler set the number of pods, by CPU.
	// +optional
	Autoscaling *Autoscaling `json:"autoscaling,omitempty"`

	// Resources are the proxy container's requests and limits.
	// +optional
	Resources *Resources `json:"resources,omitempty"`

	// Labels are added to the pods. They cannot replace Chokepoint's own.
	// +kubebuilder:validation:MaxProperties=32
	// +optional
	Labels map[string]string `json:"labels,omitempty"`

	// NodeSelector limits the nodes that the pods run on.
	// +kubebuilder:validation:MaxProperties=32
	// +optional
	NodeSelector map[string]string `json:"nodeSelector,omitempty"`

	// Tolerations let the pods run on tainted nodes.
	// +kubebuilder:validation:MaxItems=32
	// +listType=atomic
	// +optional
	Tolerations []Toleration `json:"tolerations,omitempty"`

	// PriorityClassName is the pods' priority class.
	// +optional
	PriorityClassName ObjectName `json:"priorityClassName,omitempty"`
}

// Autoscaling bounds a HorizontalPodAutoscaler.
// +kubebuilder:validation:XValidation:rule="self.minReplicas <= self.maxReplicas",message="maxReplicas must be at least minReplicas"
type Autoscaling struct {
	// MinReplicas is the fewest pods.
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=100
	MinReplicas int32 `json:"minReplicas"`
	// MaxReplicas is the most pods.
	// +kubebuilder:validation:Maximum=100
	MaxReplicas int32 `json:"maxReplicas"`
	// TargetCPUPercent is the average CPU use to keep, as a share of the request. The default is 80.
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=100000
	// +optional
	TargetCPUPercent *int32 `json:"targetCPUPercent,omitempty"`
}

// Resources are a container's requests and limits.
type Resources struct {
	// Requests are what the scheduler reserves.
	// +optional
	Requests Amounts `json:"requests,omitzero"`
	// Limits are the most that the container may use.
	// +optional
	Limits Amounts `json:"limits,omitzero"`
}

// Amounts are quantities of each resource. Their pattern is narrower than Kubernetes' own, which lets
// through exponents that no client can decode: one such object would stop every watch of its kind.
type Amounts struct {
	// CPU is such as 500m.
	// +kubebuilder:validation:XIntOrString
	// +kubebuilder:validation:Pattern=`^[0-9]{1,15}([.][0-9]{1,9})?([KMGTP]i|[mkMGTP]|[eE][0-9])?$`
	// +optional
	CPU *resource.Quantity `json:"cpu,omitempty"`
	// Memory is such as 256Mi.
	// +kubebuilder:validation:XIntOrString
	// +kubebuilder:validation:Pattern=`^[0-9]{1,15}([.][0-9]{1,9})?([KMGTP]i|[mkMGTP]|[eE][0-9])?$`
	// +optional
	Memory *resource.Quantity `json:"memory,omitempty"`
	// EphemeralStorage is such as 1Gi.
	// +kubebuilder:validation:XIntOrString
	// +kubebuilder:validation:Pattern=`^[0-9]{1,15}([.][0-9]{1,9})?([KMGTP]i|[mkMGTP]|[eE][0-9])?$`
	// +optional
	EphemeralStorage *resource.Quantity `json:"ephemeral-storage,omitempty"`
}

// Toleration is a pod's toleration of a taint.
type Toleration struct {
	// Key is the taint's key.
	// +optional
	Key string `json:"key,omitempty"`
	// Operator is Equal, the default, or Exists.
	// +kubebuilder:validation:Enum=Equal;Exists
	// +optional
	Operator string `json:"operator,omitempty"`
	// Value is the taint's value.
	// +optional
	Value string `json:"value,omitempty"`
	// Effect is the taint's effect. By default all are tolerated.
	// +kubebuilder:validation:Enum=NoSchedule;PreferNoSchedule;NoExecute
	// +optional
	Effect string `json:"effect,omitempty"`
	// TolerationSeconds is how long a NoExecute taint is tolerated.
	// +optional
	TolerationSeconds *int64 `json:"tolerationSeconds,omitempty"`
}
