package controllers_test

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/chokepoint-operator/chokepoint/api/v1alpha1"
	"github.com/chokepoint-operator/chokepoint/internal/names"
	"github.com/chokepoint-operator/chokepoint/internal/policy"
	"github.com/chokepoint-operator/chokepoint/internal/proxyconfig"
	"github.com/chokepoint-operator/chokepoint/internal/token"
)

const (
	digestA = "sha256:aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa"
	digestB = "sha256:bbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbb"

	issuesServer = `{kind: McpServer, metadata: {name: issues}, spec: {url: "http://issues:8000/mcp"}}`
	issuesReview = `{kind: ToolReview, metadata: {name: issues}, spec: {server: issues, tools: [{name: read, decision: Approved, digest: "` + digestA + `"}]}}`
	helperAgent  = `{kind: Agent, metadata: {name: helper}, spec: {access: [{server: issues, tools: [{name: read}]}]}}`
	toAlice      = `{kind: Delegation, metadata: {name: alice}, spec: {agent: helper, subjects: [{kind: User, name: alice}]}}`
)

// parse fills in apiVersion and the namespace. $HOME, $OTHER and $SYSTEM stand for namespaces.
func (in *install) parse(document string) *unstructured.Unstructured {
	objects, err := parseObjects(strings.NewReplacer("$HOME", in.home, "$OTHER", in.other, "$SYSTEM", in.system).Replace(document))
	require.NoError(in, err)
	object := objects[0]
	if object.GetAPIVersion() == "" {
		object.SetAPIVersion(v1alpha1.GroupVersion.String())
	}
	if object.GetNamespace() == "" && object.GetKind() != "IdentityProvider" {
		object.SetNamespace(in.home)
	}
	return object
}

func (in *install) apply(documents ...string) {
	in.Helper()
	for _, document := range documents {
		require.NoError(in, admin.Apply(in.ctx, client.ApplyConfigurationFromUnstructured(in.parse(document)), client.FieldOwner("gitops"), client.ForceOwnership))
	}
}

// applyReady applies the documents, starts the proxies, and waits until all are ready.
func (in *install) applyReady(documents ...string) {
	in.Helper()
	in.apply(documents...)
	for _, document := range documents {
		if object := in.parse(document); object.GetKind() == "McpServer" {
			in.serve(object.GetNamespace(), names.Proxy(object.GetName()))
		}
		in.await(document, "Ready", "InForce")
	}
}

func (in *install) create(object client.Object) {
	in.Helper()
	require.NoError(in, admin.Create(in.ctx, object))
}

func (in *install) delete(object client.Object) {
	in.Helper()
	require.NoError(in, admin.Delete(in.ctx, object))
}

func (in *install) patch(object client.Object, mergePatch string) {
	in.Helper()
	require.NoError(in, admin.Patch(in.ctx, object, client.RawPatch(types.MergePatchType, []byte(mergePatch))))
}

// serve stands in for the Deployment controller and the kubelet.
func (in *install) serve(namespace, deployment string) {
	in.Helper()
	available := client.RawPatch(types.MergePatchType, []byte(`{"status":{"replicas":1,"readyReplicas":1,"availableReplicas":1}}`))
	in.eventually("Deployment "+deployment, func() bool {
		return admin.Status().Patch(in.ctx, fetch[appsv1.Deployment](in, namespace, deployment), available) == nil
	})
}

// await waits for a condition of the current generation, as `kubectl wait` does.
func (in *install) await(document, kind, reason string) metav1.Condition {
	in.Helper()
	object := in.parse(document)
	var status v1alpha1.ObjectStatus
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(25 * time.Millisecond) {
		status = in.statusOf(object)
		if found := meta.FindStatusCondition(status.Conditions, kind); found != nil && found.Reason == reason && status.ObservedGeneration == object.GetGeneration() {
			return *found
		}
	}
	require.FailNow(in, fmt.Sprintf("%s %s never had %s=%s: %+v", object.GetKind(), object.GetName(), kind, reason, status))
	return metav1.Condition{}
}

func (in *install) statusOf(object *unstructured.Unstructured) (status v1alpha1.ObjectStatus) {
	require.NoError(in, admin.Get(in.ctx, client.ObjectKeyFromObject(object), object))
	require.NoError(in, runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object["status"].(map[string]any), &status))
	return status
}

type pointerTo[T any] interface {
	*T
	client.Object
}

// find returns nil if there is no such object.
func find[T any, P pointerTo[T]](in *install, namespace, name string) P {
	object := P(new(T))
	err := admin.Get(in.ctx, types.NamespacedName{Namespace: namespace, Name: name}, object)
	if apierrors.IsNotFound(err) {
		return nil
	}
	require.NoError(in, err)
	return object
}

// fetch waits until an object exists and passes the tests.
func fetch[T any, P pointerTo[T]](in *install, namespace, name string, tests ...func(P) bool) (object P) {
	in.Helper()
	in.eventually(fmt.Sprintf("%T %s", object, name), func() bool {
		object = find[T, P](in, namespace, name)
		return object != nil && !slices.ContainsFunc(tests, func(test func(P) bool) bool { return !test(object) })
	})
	return object
}

func awaitGone[T any, P pointerTo[T]](in *install, namespace, name string) {
	in.Helper()
	in.eventually("the end of "+name, func() bool { return find[T, P](in, namespace, name) == nil })
}

// proxyView is what a proxy reads.
type proxyView struct {
	*policy.Policy
	*proxyconfig.Settings
	revision string
}

// view waits until a server's policy Secret passes the tests.
func (in *install) view(server string, tests ...func(proxyView) bool) (view proxyView) {
	in.Helper()
	fetch(in, in.home, names.PolicySecret(server), func(secret *corev1.Secret) bool {
		var policyErr, settingsErr error
		view.Policy, view.revision, policyErr = new(policy.Decoder).Decode(secret.Data[proxyconfig.PolicyKey])
		view.Settings, settingsErr = proxyconfig.ParseSettings(secret.Data[proxyconfig.SettingsKey])
		return policyErr == nil && settingsErr == nil && !slices.ContainsFunc(tests, func(test func(proxyView) bool) bool { return !test(view) })
	})
	return view
}

func (v proxyView) delegations() (all []string) {
	for _, agent := range v.Agents {
		for _, delegation := range agent.Delegations {
			all = append(all, delegation.Name)
		}
	}
	return all
}

func (v proxyView) agentKeys() (all []string) {
	for _, agent := range v.Agents {
		for _, key := range agent.Keys {
			all = append(all, key.Thumbprint)
		}
	}
	return all
}

func hasNoDelegations(v proxyView) bool { return len(v.delegations()) == 0 }

func acceptsOnly(kids ...string) func(proxyView) bool {
	return func(v proxyView) bool { return slices.Equal(v.agentKeys(), kids) }
}

// keyFile waits for the key file of the Agent helper to hold none of these keys.
func (in *install) keyFile(former ...string) (file *token.KeyFile) {
	in.Helper()
	fetch(in, in.home, "helper-chokepoint", func(secret *corev1.Secret) bool {
		var err error
		file, err = token.ParseKeyFile(secret.Data["helper.chokepoint.json"])
		return err == nil && !slices.Contains(former, file.KID)
	})
	return file
}

func credentialSecret(namespace, name, value string) string {
	return fmt.Sprintf(`{apiVersion: v1, kind: Secret, metadata: {name: %s, namespace: %s, labels: {chokepoint.dev/credential: "true"}}, stringData: {value: %q}}`, name, namespace, value)
}
