package cli_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/chokepoint-operator/chokepoint/internal/cli"
	"github.com/chokepoint-operator/chokepoint/internal/manifest"
)

const validManifests = `apiVersion: chokepoint.dev/v1alpha1
kind: IdentityProvider
metadata: {name: corp, labels: {team: ops}}
spec: {issuer: "https://login.example.com", audiences: [chokepoint], preset: Okta, prefix: "corp:", blocked: [mallory], claims: {groups: roles}}
---
apiVersion: chokepoint.dev/v1alpha1
kind: McpServer
metadata: {name: issues, annotations: {note: text}}
spec:
  environment: prod
  url: http://issues.example.com/mcp
  timeout: 30s
  credential: {type: SharedSecret, secretKeyRef: {name: token, key: value}}
  headers: [{name: X-Toolsets, value: issues}]
  sharedWith: [{namespaceSelector: {matchLabels: {team: support}}, tools: [{name: read}]}]
  proxy: {replicas: 2, resources: {limits: {memory: 64Mi}}}
---
apiVersion: chokepoint.dev/v1alpha1
kind: ToolReview
metadata: {name: issues}
spec:
  server: issues
  tools:
    - {name: read, decision: Approved, digest: "sha256:0000000000000000000000000000000000000000000000000000000000000000"}
    - {name: wipe, decision: Rejected, definition: {name: wipe}}
---
apiVersion: chokepoint.dev/v1alpha1
kind: Agent
metadata: {name: bot}
spec:
  environment: prod
  published: true
  clients: [portal]
  rateLimit: {callsPerMinute: 600}
  keys: {rotateEvery: 720h}
  access: [{server: issues, tools: [{name: read, when: "true"}], resources: [{uri: "docs://a/*"}]}]
---
apiVersion: chokepoint.dev/v1alpha1
kind: Delegation
metadata: {name: bot}
spec:
  agent: bot
  subjects: [{kind: User, name: alice}]
  expiresAt: "2100-01-01T00:00:00Z"
  limitTo: [{server: issues, tools: [{name: read}]}]
`

// mutate makes one slip somewhere in a value.
func mutate(random *rand.Rand, value any) any {
	switch value := value.(type) {
	case map[string]any:
		if len(value) == 0 {
			break
		}
		switch key := pick(random, slices.Sorted(maps.Keys(value))...); random.IntN(12) {
		case 0:
			delete(value, key)
		case 1:
			value[pick(random, "extra", "namespaces", "value", "status", strings.ToUpper(key))] = value[key]
		default:
			value[key] = mutate(random, value[key])
		}
		return value
	case []any:
		if at := random.IntN(len(value) + 1); at < len(value) {
			value[at] = mutate(random, value[at])
			return value
		} else if random.IntN(2) == 0 {
			return append(value, value...)
		}
	}
	return pick[any](random, nil, nil, "", "*", "Text", "text", "a b", "1h", "2100-01-01", strings.Repeat("x", 300), true, 0, 3, -1, 1.5, 1<<40, []any{}, map[string]any{})
}

func TestCheckAcceptsAndRejectsWhatTheAPIServerDoes(t *testing.T) {
	s := newShell(t)
	random := rand.New(rand.NewPCG(6, 4))
	verdicts := map[bool]int{}
	for i := range 600 {
		objects, err := manifest.Parse("valid.yaml", []byte(validManifests))
		require.NoError(t, err)
		object := &objects[i%len(objects)].Unstructured
		part := pick(random, "spec", "spec", "spec", "spec", "metadata")
		object.Object[part] = mutate(random, object.Object[part])
		text, err := json.Marshal(object.Object)
		require.NoError(t, err)

		r := s.piping(string(text)).try("check", "-f", "-")
		if object.GetKind() != "IdentityProvider" {
			object.SetNamespace(s.Namespace)
		}
		err = s.Client.Create(t.Context(), object, client.DryRunAll, client.FieldValidation("Strict"))
		require.Equal(t, err == nil, r.code == cli.ExitOK, "%s\nthe API server: %v\ncheck: %s%s", text, err, r.stdout, r.stderr)
		verdicts[err == nil]++
	}
	require.Greater(t, min(verdicts[true], verdicts[false]), 100, verdicts)
}

func TestCheckReadsFilesAsKubectlDoes(t *testing.T) {
	s := newShell(t)
	agent := "apiVersion: chokepoint.dev/v1alpha1\nkind: Agent\nmetadata: {name: bot}\nspec:\n  published: %s\n"
	for text, line := range map[string]int{
		"\ufeff# Payments\r\n---\r\n---\r\n" + strings.ReplaceAll(validManifests, "\n", "\r\n") + "---\r\n":      0,
		"apiVersion: v1\nkind: ConfigMap\nmetadata: {name: other}\n---\n" + fmt.Sprintf(agent, "yes"):            0,
		"apiVersion: v1\nkind: List\nitems:\n- " + strings.ReplaceAll(fmt.Sprintf(agent, "off"), "\n", "\n  "):   0,
		"apiVersion: v1\nkind: List\nitems:\n- " + strings.ReplaceAll(fmt.Sprintf(agent, "maybe"), "\n", "\n  "): 8,
		strings.ReplaceAll("# one\n---\n"+fmt.Sprintf(agent, "true\n  clients: [no]"), "\n", "\r\n"):             8,
		fmt.Sprintf(agent, "true\n  acess: []"):                                      6,
		fmt.Sprintf(agent, "true\n\taccess: []"):                                     6,
		strings.Replace(fmt.Sprintf(agent, "true"), "v1alpha1", "v1", 1):             1,
		strings.Replace(fmt.Sprintf(agent, "true"), "kind: Agent", "kind: agent", 1): 2,
	} {
		path := s.file("manifest.yaml", text)
		output, err := s.tryProgram("", "kubectl", "apply", "--dry-run=server", "-n", s.Namespace, "-f", path)
		require.Equal(t, line == 0, err == nil, "%s\n%s", text, output)
		if line == 0 {
			s.run("check", "-f", path)
		} else {
			require.Contains(t, s.exits(cli.ExitNo, "check", "-f", path).stdout, fmt.Sprintf("%s:%d: error", path, line))
		}
	}
}
