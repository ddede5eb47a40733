package controllers

import (
	"cmp"
	"context"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/chokepoint-operator/chokepoint/api/v1alpha1"
	"github.com/chokepoint-operator/chokepoint/internal/names"
)

func proxyMeta(server types.NamespacedName, name string) metav1.ObjectMeta {
	return childMeta(types.NamespacedName{Namespace: server.Namespace, Name: name}, names.ComponentProxy, server.Name)
}

func ownedProxyMeta(server *v1alpha1.McpServer, name string) metav1.ObjectMeta {
	metadata := proxyMeta(client.ObjectKeyFromObject(server), name)
	metadata.OwnerReferences = []metav1.OwnerReference{{
		APIVersion: v1alpha1.GroupVersion.String(), Kind: "McpServer", Name: server.Name, UID: server.UID, Controller: new(true),
	}}
	return metadata
}

func (o *operator) applyProxy(ctx context.Context, server *v1alpha1.McpServer) error {
	metadata := ownedProxyMeta(server, names.Proxy(server.Name))
	secrets, err := o.secretsOfProxy(ctx, server)
	if err != nil {
		return err
	}
	err = o.applyInOrder(ctx,
		&corev1.ServiceAccount{ObjectMeta: metadata},
		&corev1.ConfigMap{ObjectMeta: ownedProxyMeta(server, names.Catalog(server.Name))},
		&rbacv1.Role{ObjectMeta: metadata, Rules: []rbacv1.PolicyRule{
			{APIGroups: []string{""}, Resources: []string{"secrets"}, ResourceNames: secrets, Verbs: []string{"get", "list", "watch"}},
			{APIGroups: []string{""}, Resources: []string{"configmaps"}, ResourceNames: []string{names.Catalog(server.Name)}, Verbs: []string{"get", "update"}},
			{APIGroups: []string{v1alpha1.GroupVersion.Group}, Resources: []string{"incidents"}, Verbs: []string{"create", "patch"}},
		}},
		&rbacv1.RoleBinding{
			ObjectMeta: metadata,
			RoleRef:    rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "Role", Name: metadata.Name},
			Subjects:   []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Namespace: server.Namespace, Name: metadata.Name}},
		},
	)
	if err != nil {
		return err
	}
	return o.applyWorkload(ctx, &workload{
		WorkloadConfig: tunedBy(server.Spec.Proxy, o.config.Proxy),
		metadata:       metadata,
		component:      names.ComponentProxy,
		portName:       "mcp",
		tlsSecret:      names.ProxyTLSSecret(server.Name),
		args:           []string{"--namespace=" + server.Namespace, "--server=" + server.Name},
	})
}

// secretsOfProxy names those that a proxy's Role may read, which must never be someone else's.
func (o *operator) secretsOfProxy(ctx context.Context, server *v1alpha1.McpServer) ([]string, error) {
	policySecret := &corev1.Secret{ObjectMeta: ownedProxyMeta(server, names.PolicySecret(server.Name))}
	have, err := o.findSecret(ctx, policySecret)
	if have != nil {
		err = checkOurs(have, policySecret)
	}
	if err != nil {
		return nil, err
	}
	if notice, err := o.storedNotice(ctx, client.ObjectKeyFromObject(server)); notice == nil {
		return []string{policySecret.Name}, err
	}
	return []string{policySecret.Name, names.NoticeSecret(server.Name)}, nil
}

// removeProxy does not leave the children to the garbage collector, which misses those in the
// operator's namespace, and those that were orphaned.
func (o *operator) removeProxy(ctx context.Context, server types.NamespacedName) error {
	if err := o.removeProxyCertificate(ctx, server); err != nil || !o.config.watches(server.Namespace) {
		return err
	}
	children := append(workloadKinds(), &corev1.Secret{})
	for _, child := range children {
		name := names.Proxy(server.Name)
		switch child.(type) {
		case *corev1.ConfigMap:
			name = names.Catalog(server.Name)
		case *corev1.Secret:
			name = names.ProxyTLSSecret(server.Name)
		}
		child.SetNamespace(server.Namespace)
		child.SetName(name)
		child.SetAnnotations(proxyMeta(server, name).Annotations)
	}
	return o.remove(ctx, children...)
}

// tunedBy lays a server's spec.proxy over the installation's defaults.
func tunedBy(spec *v1alpha1.ProxySpec, tuned WorkloadConfig) WorkloadConfig {
	if spec == nil {
		return tuned
	}
	if spec.Replicas != nil {
		tuned.Replicas, tuned.Autoscaling = *spec.Replicas, nil
	}
	tuned.Autoscaling = cmp.Or(spec.Autoscaling, tuned.Autoscaling)
	tuned.PodLabels = labels.Merge(spec.Labels, tuned.PodLabels)
	tuned.NodeSelector = labels.Merge(tuned.NodeSelector, spec.NodeSelector)
	tuned.PriorityClassName = cmp.Or(spec.PriorityClassName, tuned.PriorityClassName)
	for _, t := range spec.Tolerations {
		tuned.Tolerations = append(slices.Clip(tuned.Tolerations), corev1.Toleration{
			Key: t.Key, Operator: corev1.TolerationOperator(t.Operator), Value: t.Value,
			Effect: corev1.TaintEffect(t.Effect), TolerationSeconds: t.TolerationSeconds,
		})
	}
	if spec.Resources != nil {
		tuned.Resources = mergeResources(tuned.Resources, spec.Resources.DeepCopy())
	}
	return tuned
}

// mergeResources moves a default out of the way where a request would exceed its limit.
func mergeResources(defaults corev1.ResourceRequirements, own *v1alpha1.Resources) corev1.ResourceRequirements {
	merged := corev1.ResourceRequirements{Requests: corev1.ResourceList{}, Limits: corev1.ResourceList{}}
	maps.Copy(merged.Requests, defaults.Requests)
	maps.Copy(merged.Limits, defaults.Limits)
	merge := func(name corev1.ResourceName, request, limit *resource.Quantity) {
		if usual, set := defaults.Requests[name]; set && limit != nil && limit.Cmp(usual) < 0 {
			merged.Requests[name] = *limit
		}
		if usual, set := defaults.Limits[name]; set && request != nil && request.Cmp(usual) > 0 {
			merged.Limits[name] = *request
		}
		if request != nil {
			merged.Requests[name] = *request
		}
		if limit != nil {
			merged.Limits[name] = *limit
		}
	}
	merge(corev1.ResourceCPU, own.Requests.CPU, own.Limits.CPU)
	merge(corev1.ResourceMemory, own.Requests.Memory, own.Limits.Memory)
	merge(corev1.ResourceEphemeralStorage, own.Requests.EphemeralStorage, own.Limits.EphemeralStorage)
	return merged
}
