package v1alpha1_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	apiextensionsv1 "k8s.io/apiextensions-api/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/envtest"
	"sigs.k8s.io/yaml"

	"github.com/chokepoint-operator/chokepoint/api/v1alpha1"
	"github.com/chokepoint-operator/chokepoint/config/crd"
	"github.com/chokepoint-operator/chokepoint/test/apiserver"
)

var (
	kube    client.Client
	scheme  = runtime.NewScheme()
	created int
)

func TestMain(m *testing.M) {
	apiserver.Main(m, func(env *envtest.Environment) (err error) {
		if err = v1alpha1.AddToScheme(scheme); err == nil {
			kube, err = client.New(env.Config, client.Options{Scheme: scheme, FieldValidation: "Strict"})
		}
		return err
	})
}

// object returns the least that a kind needs, with these fields of spec laid over it.
func object(t *testing.T, kind, fields string) *unstructured.Unstructured {
	least := map[string]string{
		"Agent":            ``,
		"Delegation":       `agent: helper, subjects: [{kind: User, name: alice}]`,
		"IdentityProvider": `issuer: "https://login.example.com", audiences: [chokepoint]`,
		"McpServer":        `url: "http://issues/mcp"`,
		"ToolReview":       `server: issues`,
	}
	spec := map[string]any{}
	for _, document := range []string{least[kind], fields} {
		require.NoError(t, yaml.Unmarshal([]byte("{"+document+"}"), &spec))
	}
	created++
	return &unstructured.Unstructured{Object: map[string]any{
		"apiVersion": v1alpha1.GroupVersion.String(), "kind": kind, "spec": spec,
		"metadata": map[string]any{"namespace": "default", "name": fmt.Sprint("object-", created)},
	}}
}

func TestInvalidObjectsAreToldTheFix(t *testing.T) {
	for _, test := range []struct{ kind, fields, message string }{
		{"Agent", `environment: Prod`, "lower-case letters"},
		{"Agent", `clients: []`, "clients may not be empty"},
		{"Agent", `access: [{server: issues, tools: [{name: "*"}, {name: read}]}]`, "list it alone"},
		{"Agent", `access: [{server: issues, tools: [{name: read, when: ""}]}]`, "at least 1 chars"},
		{"Agent", `access: [{server: issues, resources: [{uri: "docs://*/plans"}]}]`, "may only end a URI"},
		{"Agent", `rateLimit: {callsPerMinute: 0}`, "greater than or equal to 1"},
		{"Agent", `keys: {generate: false, rotateEvery: 1h}`, "rotates the generated key"},
		{"Agent", `keys: {rotateEvery: 30d}`, "write rotateEvery in h, m or s"},
		{"Agent", `keys: {rotateEvery: 59s}`, "at least 1m"},
		{"Agent", `keys: {overlap: -1h}`, "write overlap in h, m or s"},
		{"Agent", `keys: {public: [{kid: a, publicKey: '{"d": "x"}'}]}`, "this is a private key"},
		{"Delegation", `subjects: []`, "subjects may not be empty"},
		{"Delegation", `subjects: [{kind: Team, name: a}]`, `supported values: "User"`},
		{"Delegation", `limitTo: []`, "limitTo may not be empty"},
		{"Delegation", `expiresAt: "0001-01-01T00:00:00Z"`, "write expiresAt like"},
		{"IdentityProvider", `issuer: "http://login.example.com"`, "use an https issuer"},
		{"IdentityProvider", `issuer: "http://localhost.example.com"`, "use an https issuer"},
		{"IdentityProvider", `issuer: "https://login.example.com?realm=ops"`, "no user, query or fragment"},
		{"IdentityProvider", `audiences: []`, "audiences may not be empty"},
		{"IdentityProvider", `prefix: "system:"`, "are reserved"},
		{"IdentityProvider", `client: {id: a}`, "set one of secretKeyRef and privateKeyRef"},
		{"McpServer", `url: "https://user:secret@issues/mcp"`, "put secrets in credential"},
		{"McpServer", `timeout: 0s`, "more than zero"},
		{"McpServer", `headers: [{name: X-Key}]`, "set one of value and secretKeyRef"},
		{"McpServer", `headers: [{name: authorization, value: a}]`, "the credential already uses this header"},
		{"McpServer", `headers: [{name: Mcp-Session-Id, value: a}]`, "the proxy sets this header itself"},
		{"McpServer", `headers: [{name: X-Key, value: "a\r\nb"}]`, "should match"},
		{"McpServer", `tls: {caBundle: LS0tLS1CRUdJTg==}`, "not in base64"},
		{"McpServer", `sharedWith: [{tools: [{name: read}]}]`, "set one of namespaces and namespaceSelector"},
		{"McpServer", `sharedWith: [{namespaceSelector: {}}]`, "would share with everyone"},
		{"McpServer", `credential: {type: SharedSecret}`, "secretKeyRef is required"},
		{"McpServer", `credential: {tokenExchange: {audience: a}}`, "must be removed for the others"},
		{"McpServer", `proxy: {replicas: 2, autoscaling: {minReplicas: 1, maxReplicas: 2}}`, "set one of replicas and autoscaling"},
		{"McpServer", `proxy: {autoscaling: {minReplicas: 3, maxReplicas: 2}}`, "at least minReplicas"},
		{"McpServer", `proxy: {image: other}`, `unknown field "spec.proxy.image"`},
		{"ToolReview", `tools: [{name: read, decision: Approved}]`, "an approval needs the digest"},
		{"ToolReview", `instructionsDigest: "sha256:ABC"`, "64 lower-case hex digits"},
	} {
		require.ErrorContains(t, kube.Create(t.Context(), object(t, test.kind, test.fields), client.DryRunAll), test.message, test.fields)
	}
}

func TestFieldsThatCannotChange(t *testing.T) {
	for kind, field := range map[string]string{"Agent": "environment", "McpServer": "environment", "IdentityProvider": "prefix"} {
		stored := object(t, kind, field+": first")
		require.NoError(t, kube.Create(t.Context(), stored))
		spec := stored.Object["spec"].(map[string]any)
		spec[field] = "second"
		require.ErrorContains(t, kube.Update(t.Context(), stored), field+" cannot change")
		delete(spec, field)
		require.ErrorContains(t, kube.Update(t.Context(), stored), field+" cannot change")
	}
}

// One object that the Go types cannot decode would stop every watch of its kind, for all tenants.
func TestWhateverIsAcceptedCanBeDecoded(t *testing.T) {
	times := []string{
		`2027-06-30T00:00:00Z`, `2027-06-30T00:00:00.5+02:00`, `9999-12-31T23:59:59Z`, `9999-12-31T23:59:59-01:00`, `2027-06-30t00:00:00z`, `2027-06-30`,
		`2027-06-30T00:00:00`, `2027-06-30T00:00:00ZTx`, `2027-06-30T00:00:00+99:99`, `2027-06-30T00:00:00x5Z`, `2027-02-30T00:00:00Z`, `2027-06-30T23:59:60Z`, ``,
	}
	durations := []string{`90s`, `1h30m`, `1.5h`, `1d`, `5`, `99999999999h`, `99999h99999h99999h99999h99999h`, "1h\n", `1 h`, ``}
	quantities := []string{`500m`, `0.5`, `256Mi`, `1e3`, `1e1.5`, `1e999999999`, `1e-999999999`, `1Ki5`, `.`, "1\n", ``}
	numbers := []string{`2`, `2147483648`, `1.5`, `1e30`}
	for _, test := range []struct {
		kind, fields string
		values       []string
	}{
		{"Delegation", `expiresAt: %q`, times},
		{"Agent", `keys: {public: [{kid: a, publicKey: a, expiresAt: %q}]}`, times},
		{"Agent", `keys: {rotateEvery: %q}`, durations},
		{"Agent", `keys: {overlap: %q}`, durations},
		{"McpServer", `timeout: %q`, durations},
		{"McpServer", `proxy: {resources: {requests: {cpu: %q}}}`, quantities},
		{"McpServer", `proxy: {resources: {limits: {memory: %q}}}`, quantities},
		{"McpServer", `proxy: {resources: {limits: {memory: %s}}}`, numbers},
		{"McpServer", `proxy: {autoscaling: {minReplicas: 1, maxReplicas: 2, targetCPUPercent: %s}}`, numbers},
		{"McpServer", `proxy: {tolerations: [{tolerationSeconds: %s}]}`, numbers},
		{"Agent", `rateLimit: {callsPerMinute: %s}`, numbers},
	} {
		for i, value := range test.values {
			fields := fmt.Sprintf(test.fields, value)
			stored := object(t, test.kind, fields)
			if err := kube.Create(t.Context(), stored); err != nil {
				require.NotZero(t, i, "%s: %v", fields, err)
				continue
			}
			typed, err := scheme.New(stored.GroupVersionKind())
			require.NoError(t, err)
			require.NoError(t, kube.Get(t.Context(), client.ObjectKeyFromObject(stored), typed.(client.Object)), fields)
			require.NoError(t, kube.Status().Update(t.Context(), typed.(client.Object)), fields)
		}
	}
}

// Flux finds drift by a dry run, and Argo CD by comparing the fields that a manifest has.
func TestSamplesShowNoLastingDiff(t *testing.T) {
	paths, err := filepath.Glob("../../config/samples/*.yaml")
	require.NoError(t, err)
	kinds := map[string]bool{}
	for _, path := range paths {
		data, err := os.ReadFile(path)
		require.NoError(t, err)
		sample := &unstructured.Unstructured{}
		require.NoError(t, yaml.Unmarshal(data, &sample.Object))
		if sample.GroupVersionKind().GroupVersion() != v1alpha1.GroupVersion {
			continue
		}
		kinds[sample.GetKind()] = true
		sample.SetNamespace("default")
		for _, manifest := range []*unstructured.Unstructured{sample, object(t, sample.GetKind(), "")} {
			stored, again := manifest.DeepCopy(), manifest.DeepCopy()
			require.NoError(t, kube.Apply(t.Context(), client.ApplyConfigurationFromUnstructured(stored), client.FieldOwner("flux")))
			require.NoError(t, kube.Apply(t.Context(), client.ApplyConfigurationFromUnstructured(again), client.FieldOwner("flux"), client.DryRunAll))
			require.Equal(t, stored.Object["spec"], again.Object["spec"], path)
			require.EqualValues(t, 1, again.GetGeneration(), path)
			require.Equal(t, map[string]any{"observedGeneration": int64(-1)}, stored.Object["status"], path)
		}
	}
	require.Len(t, kinds, 5)
}

// Only a spec is compared with Git. Kubernetes gives the conditions in a status a default.
func TestNoListItemHasADefault(t *testing.T) {
	var walk func(schema apiextensionsv1.JSONSchemaProps, path ...string)
	walk = func(schema apiextensionsv1.JSONSchemaProps, path ...string) {
		name := strings.Join(path, ".")
		ofKubernetes := strings.HasSuffix(name, ".status.conditions.[].message")
		require.False(t, schema.Default != nil && slices.Contains(path, "[]") && !ofKubernetes, name)
		for field, property := range schema.Properties {
			walk(property, append(path, field)...)
		}
		if schema.Items != nil {
			walk(*schema.Items.Schema, append(path, "[]")...)
		}
	}
	definitions, err := crd.All()
	require.NoError(t, err)
	require.Len(t, definitions, 6)
	for _, definition := range definitions {
		walk(*definition.Spec.Versions[0].Schema.OpenAPIV3Schema, definition.Name)
	}
}
