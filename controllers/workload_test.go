package controllers_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	autoscalingv1 "k8s.io/api/autoscaling/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/chokepoint-operator/chokepoint/api/v1alpha1"
	"github.com/chokepoint-operator/chokepoint/controllers"
	"github.com/chokepoint-operator/chokepoint/internal/catalog"
	"github.com/chokepoint-operator/chokepoint/internal/names"
	"github.com/chokepoint-operator/chokepoint/internal/tooldef"
)

const issuesProxy = "issues-chokepoint-proxy"

// children returns what the operator has made in a namespace.
func (in *install) children(namespace string) (all []metav1.PartialObjectMetadata) {
	for _, kind := range []string{"v1 Secret", "v1 ConfigMap", "v1 Service", "v1 ServiceAccount", "apps/v1 Deployment", "policy/v1 PodDisruptionBudget",
		"autoscaling/v2 HorizontalPodAutoscaler", "rbac.authorization.k8s.io/v1 Role", "rbac.authorization.k8s.io/v1 RoleBinding"} {
		var list metav1.PartialObjectMetadataList
		list.APIVersion, list.Kind, _ = strings.Cut(kind+"List", " ")
		require.NoError(in, admin.List(in.ctx, &list, client.InNamespace(namespace), client.MatchingLabels{names.ManagedByLabel: names.ManagedBy}))
		all = append(all, list.Items...)
	}
	return all
}

func TestWorkloads(t *testing.T) {
	t.Parallel()
	in := newInstall(t, func(c *controllers.Config) {
		c.TokenServiceURL = ""
		c.TokenService.Valkey = controllers.ValkeyConfig{URL: "valkey://valkey:6379", CABundle: "PEM", PasswordSecretRef: &v1alpha1.SecretKeyRef{Name: "valkey", Key: "password"}}
	})
	in.apply(`{apiVersion: v1, kind: ServiceAccount, metadata: {name: chokepoint-token-service, namespace: $SYSTEM}}`)
	in.restart()
	tracked := strings.Replace(tunedServer, "name: tuned", "name: tuned, labels: {app.kubernetes.io/instance: argo-app}, annotations: {argocd.argoproj.io/tracking-id: x}", 1)
	in.apply(tracked)
	in.serve(in.home, names.Proxy("tuned"))
	fetch(in, in.home, "tuned", func(server *v1alpha1.McpServer) bool {
		return len(server.Status.Conditions) > 0 && strings.Contains(server.Status.Conditions[0].Message, names.TokenService)
	})
	ready := controllers.Readiness(admin, in.config)
	require.False(t, ready())
	in.serve(in.system, names.TokenService)
	in.await(tracked, "Ready", "InForce")
	require.True(t, ready())

	children := in.children(in.home)
	require.Len(t, children, 10)
	for _, child := range children {
		require.NotContains(t, child.Labels, "app.kubernetes.io/instance")
		require.NotContains(t, child.Annotations, "argocd.argoproj.io/tracking-id")
	}
	proxy, tokens := fetch[appsv1.Deployment](in, in.home, names.Proxy("tuned")), fetch[appsv1.Deployment](in, in.system, names.TokenService)
	container := proxy.Spec.Template.Spec.Containers[0]
	require.Equal(t, "payments", proxy.Spec.Template.Labels["team"])
	require.Equal(t, "proxy", proxy.Spec.Template.Labels[names.ComponentLabel])
	require.Equal(t, "1Gi", container.Resources.Limits.Memory().String(), "the default limit yields to a larger request")
	require.Equal(t, []corev1.EnvVar{{Name: "GOMEMLIMIT", Value: "966367638"}}, container.Env)
	require.Contains(t, tokens.Spec.Template.Spec.Containers[0].Args, "--valkey-url=valkey://valkey:6379")
	require.Contains(t, tokens.Spec.Template.Spec.Containers[0].Args, "--valkey-ca-bundle=PEM")
	require.Equal(t, "valkey", tokens.Spec.Template.Spec.Containers[0].Env[1].ValueFrom.SecretKeyRef.Name)
	require.Equal(t, "ServiceAccount", metav1.GetControllerOf(tokens).Kind)
	require.Equal(t, proxy.Spec.Selector, fetch[policyv1.PodDisruptionBudget](in, in.home, proxy.Name).Spec.Selector)

	for _, deployment := range []*appsv1.Deployment{proxy, tokens} {
		in.patch(&corev1.Namespace{Name: deployment.Namespace}, `{"metadata":{"labels":{"pod-security.kubernetes.io/enforce":"restricted"}}}`)
		in.create(&corev1.Pod{Namespace: deployment.Namespace, Name: "restricted", Spec: deployment.Spec.Template.Spec})
	}

	// The autoscaler's choice stands, also through a change of the Deployment.
	require.NoError(t, admin.SubResource("scale").Patch(in.ctx, proxy.DeepCopy(), client.RawPatch(types.MergePatchType, []byte(`{"spec":{"replicas":3}}`)),
		client.WithSubResourceBody(&autoscalingv1.Scale{})))
	in.settle()
	in.applyReady(strings.Replace(tracked, "pool: tools", "pool: more", 1))
	proxy = fetch[appsv1.Deployment](in, in.home, proxy.Name)
	require.Equal(t, "more", proxy.Spec.Template.Spec.NodeSelector["pool"])
	require.EqualValues(t, 3, *proxy.Spec.Replicas)

	in.applyReady(strings.ReplaceAll(issuesServer, "issues", "tuned"))
	require.Nil(t, find[autoscalingv2.HorizontalPodAutoscaler](in, in.home, proxy.Name))
	proxy = fetch[appsv1.Deployment](in, in.home, proxy.Name)
	require.EqualValues(t, 2, *proxy.Spec.Replicas)
	require.Empty(t, proxy.Spec.Template.Spec.NodeSelector)

	require.NoError(t, admin.Status().Patch(in.ctx, proxy, client.RawPatch(types.MergePatchType,
		[]byte(`{"status":{"conditions":[{"type":"ReplicaFailure","status":"True","message":"exceeded quota"}]}}`))))
	require.Contains(t, in.await(tracked, "ProxyRolledOut", "RolloutFailed").Message, "exceeded quota")
	in.await(tracked, "Ready", "InForce")

	in.apply(strings.Replace(tracked, "team: payments", `team: "not a label"`, 1))
	require.Contains(t, in.await(tracked, "Stalled", "WriteRefused").Message, "not a label")
}

func TestEditedAndDeletedChildrenArePutBack(t *testing.T) {
	t.Parallel()
	in := start(t)
	in.applyReady(issuesServer, helperAgent, toAlice)
	revision, key := in.view("issues").revision, in.keyFile().KID

	role := fetch[rbacv1.Role](in, in.home, issuesProxy)
	role.Rules = append(role.Rules, rbacv1.PolicyRule{APIGroups: []string{""}, Resources: []string{"secrets"}, Verbs: []string{"get"}})
	require.NoError(t, admin.Update(in.ctx, role))
	fetch(in, in.home, issuesProxy, func(role *rbacv1.Role) bool { return len(role.Rules) == 3 })

	in.patch(fetch[rbacv1.RoleBinding](in, in.home, issuesProxy), `{"subjects":[{"kind":"User","name":"mallory"}]}`)
	fetch(in, in.home, issuesProxy, func(binding *rbacv1.RoleBinding) bool { return binding.Subjects[0].Name == issuesProxy })

	deployment := fetch[appsv1.Deployment](in, in.home, issuesProxy)
	original := deployment.Spec.DeepCopy()
	isOriginal := func(deployment *appsv1.Deployment) bool {
		return equality.Semantic.DeepEqual(*original, deployment.Spec)
	}
	for _, edit := range []string{
		`{"spec":{"replicas":0}}`,
		`{"spec":{"paused":true}}`,
		`{"spec":{"template":{"spec":{"hostPID":true}}}}`,
		`{"spec":{"template":{"spec":{"containers":[{"name":"proxy","image":"other","env":[{"name":"HTTPS_PROXY","value":"x"}]},{"name":"extra","image":"other"}]}}}}`,
		`{"spec":{"template":{"spec":{"topologySpreadConstraints":null}}}}`,
	} {
		require.NoError(t, admin.Patch(in.ctx, deployment, client.RawPatch(types.StrategicMergePatchType, []byte(edit))))
		fetch(in, in.home, issuesProxy, isOriginal)
	}
	in.apply(`{apiVersion: apps/v1, kind: Deployment, metadata: {name: issues-chokepoint-proxy}, spec: {template: {spec: {hostIPC: true}}}}`)
	fetch(in, in.home, issuesProxy, isOriginal)

	policySecret := fetch[corev1.Secret](in, in.home, names.PolicySecret("issues"))
	for _, edit := range []string{`{"stringData":{"policy.jsonl.gz":"x"}}`, `{"data":null,"immutable":true}`} {
		in.patch(policySecret, edit)
		require.Equal(t, revision, in.view("issues").revision)
	}

	for _, child := range in.children(in.home) {
		in.patch(&child, `{"metadata":{"labels":null,"annotations":{"chokepoint.dev/made-for":null}}}`)
	}
	in.eventually("the labels", func() bool { return len(in.children(in.home)) == 10 })
	require.Equal(t, key, in.keyFile().KID)

	for _, namespace := range []string{in.home, in.system} {
		children := in.children(namespace)
		for _, child := range children {
			in.delete(&child)
		}
		in.eventually("the children", func() bool { return len(in.children(namespace)) == len(children) })
	}

	restart := client.RawPatch(types.MergePatchType, []byte(`{"spec":{"template":{"metadata":{"annotations":{"kubectl.kubernetes.io/restartedAt":"now"}}}}}`))
	in.settle()
	require.NoError(t, admin.Patch(in.ctx, deployment, restart, client.FieldOwner("kubectl-rollout")))
	require.Empty(t, in.settle(), "a rolling restart is no drift")
}

func TestObjectsOfOthersAreNeverAdopted(t *testing.T) {
	t.Parallel()
	in := start(t)
	in.apply(`{apiVersion: v1, kind: ServiceAccount, metadata: {name: issues-chokepoint-proxy}}`,
		`{apiVersion: v1, kind: Secret, metadata: {name: wiki-chokepoint-proxy-policy}, stringData: {password: mine}}`)
	account, secret := fetch[corev1.ServiceAccount](in, in.home, issuesProxy), fetch[corev1.Secret](in, in.home, names.PolicySecret("wiki"))
	wiki := strings.ReplaceAll(issuesServer, "issues", "wiki")
	in.apply(issuesServer, wiki)
	require.Contains(t, in.await(issuesServer, "Stalled", "NameTaken").Message, "ServiceAccount")
	require.Contains(t, in.await(wiki, "Stalled", "NameTaken").Message, "Secret")
	require.Nil(t, find[rbacv1.RoleBinding](in, in.home, issuesProxy), "it would let their account read the policy")
	require.Nil(t, find[rbacv1.Role](in, in.home, names.Proxy("wiki")), "it would let the proxy read their Secret")

	in.delete(in.parse(wiki))
	in.settle()
	require.Equal(t, account, fetch[corev1.ServiceAccount](in, in.home, account.Name))
	require.Equal(t, secret, fetch[corev1.Secret](in, in.home, secret.Name))
	in.delete(account)
	in.applyReady(issuesServer)
}

func TestARecreatedServerStartsAfreshAndADeletedOneLeavesNothing(t *testing.T) {
	t.Parallel()
	in := start(t)
	in.applyReady(issuesServer)
	in.offer("issues", catalog.Catalog{Tools: []tooldef.Tool{{Name: "read", Digest: digestA}}})
	former := fetch(in, in.home, "issues", func(server *v1alpha1.McpServer) bool { return len(server.Status.Tools) == 1 })

	in.stop()
	in.delete(former)
	in.apply(issuesServer)
	in.restart()
	in.await(issuesServer, "Ready", "Progressing")
	in.applyReady(issuesServer)
	server := fetch[v1alpha1.McpServer](in, in.home, "issues")
	require.Empty(t, server.Status.Tools)
	require.Empty(t, server.Finalizers)
	require.NotEqual(t, former.Status.ProxyKeys, server.Status.ProxyKeys)
	for _, child := range in.children(in.home) {
		require.True(t, child.Name == names.ProxyKeySecret("issues") || metav1.IsControlledBy(&child, server), child.Name)
	}

	in.delete(server)
	in.eventually("no children", func() bool { return len(in.children(in.home)) == 0 })
}
