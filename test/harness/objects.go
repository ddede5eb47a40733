package harness

import (
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/chokepoint-operator/chokepoint/api/v1alpha1"
	"github.com/chokepoint-operator/chokepoint/internal/dev/stack"
	"github.com/chokepoint-operator/chokepoint/internal/manifest"
	"github.com/chokepoint-operator/chokepoint/internal/names"
)

var (
	separator     = regexp.MustCompile(`(?m)^---\s*$`)
	kindLine      = regexp.MustCompile(`(?m)^kind: *(\w+)`)
	apiVersion    = regexp.MustCompile(`(?m)^apiVersion:`)
	coreKindNames = map[string]bool{"Secret": true, "ConfigMap": true, "ServiceAccount": true, "Namespace": true}
)

// Apply applies YAML and waits until it is Ready. With args the text is a format. "$NS" stands for
// the test's namespace, which is also the default. Chokepoint's kinds and core ones need no apiVersion.
func (e *Env) Apply(text string, args ...any) {
	e.t.Helper()
	objects, err := e.apply(text, args)
	require.NoError(e.t, err)
	for _, object := range objects {
		e.waitReady(&object.Unstructured)
	}
}

// TryApply is Apply without the wait, and returns the API server's error.
func (e *Env) TryApply(text string, args ...any) error {
	_, err := e.apply(text, args)
	return err
}

func (e *Env) apply(text string, args []any) ([]*manifest.Object, error) {
	if len(args) > 0 {
		text = fmt.Sprintf(text, args...)
	}
	documents := separator.Split(strings.ReplaceAll(text, "$NS", e.Namespace), -1)
	for i, document := range documents {
		if kind := kindLine.FindStringSubmatch(document); kind != nil && !apiVersion.MatchString(document) {
			version := v1alpha1.GroupVersion.String()
			if coreKindNames[kind[1]] {
				version = "v1"
			}
			documents[i] = "apiVersion: " + version + "\n" + document
		}
	}
	objects, err := manifest.Parse("the test's YAML", []byte(strings.Join(documents, "\n---\n")))
	if err != nil {
		return nil, err
	}
	return objects, shared.stack.Apply(e.ctx(), e.Namespace, objects)
}

// WaitReady waits until an object is Ready, and then reads it.
func (e *Env) WaitReady(name string, object client.Object) {
	e.t.Helper()
	kind, err := e.Client.GroupVersionKindFor(object)
	require.NoError(e.t, err)
	generic := &unstructured.Unstructured{}
	generic.SetGroupVersionKind(kind)
	e.waitReady(e.named(name, generic).(*unstructured.Unstructured))
	e.Get(name, object)
}

func (e *Env) waitReady(object *unstructured.Unstructured) {
	e.t.Helper()
	e.poll(func() error {
		if err := e.Client.Get(e.ctx(), client.ObjectKeyFromObject(object), object); err != nil {
			return err
		}
		if state := stack.ReadinessOf(object); !state.Ready {
			return fmt.Errorf("%s %s is not Ready: %s", object.GetKind(), object.GetName(), state.Message)
		}
		return nil
	})
}

// Get reads an object of the test's namespace, or of none.
func (e *Env) Get(name string, object client.Object) {
	e.t.Helper()
	require.NoError(e.t, e.Client.Get(e.ctx(), client.ObjectKey{Namespace: e.Namespace, Name: name}, object))
}

// Delete deletes an object.
func (e *Env) Delete(name string, object client.Object) {
	e.t.Helper()
	require.NoError(e.t, e.Client.Delete(e.ctx(), e.named(name, object)))
}

// Patch changes an object by a JSON merge patch.
func (e *Env) Patch(name string, object client.Object, patch string) {
	e.t.Helper()
	require.NoError(e.t, e.Client.Patch(e.ctx(), e.named(name, object), client.RawPatch(types.MergePatchType, []byte(patch))))
}

func (e *Env) named(name string, object client.Object) client.Object {
	object.SetNamespace(e.Namespace)
	object.SetName(name)
	return object
}

// Register applies an McpServer, with more of its spec as unindented YAML, and returns its MCP URL.
func (e *Env) Register(name, upstreamURL, moreSpec string) string {
	e.t.Helper()
	e.Apply("kind: McpServer\nmetadata: {name: %q}\nspec: %s", name, e.spec(moreSpec, map[string]any{"url": upstreamURL}))
	return e.URL(name)
}

// spec puts YAML over defaults, on one line.
func (e *Env) spec(more string, defaults map[string]any) []byte {
	e.t.Helper()
	var fields map[string]any
	require.NoError(e.t, yaml.Unmarshal([]byte(more), &fields))
	maps.Copy(defaults, fields)
	line, err := json.Marshal(defaults)
	require.NoError(e.t, err)
	return line
}

// Approve waits for a server's tools to be discovered, and approves them and its instructions.
func (e *Env) Approve(server string) {
	e.t.Helper()
	var object v1alpha1.McpServer
	e.Eventually("the tools of "+server+" are discovered", func() bool {
		e.Get(server, &object)
		return len(object.Status.Tools) > 0
	})
	review := map[string]any{}
	if object.Status.Instructions != nil {
		review["instructionsDigest"] = object.Status.Instructions.Digest
	}
	digests := map[string]string{}
	for _, tool := range object.Status.Tools {
		digests[tool.Name] = tool.Digest
	}
	e.approve(server, digests, review)
}

// ApproveOffered approves what s offers now, for a server that Chokepoint cannot list by itself.
func (e *Env) ApproveOffered(server string, s *Server) {
	e.t.Helper()
	e.approve(server, s.Digests(), map[string]any{})
}

func (e *Env) approve(server string, digests map[string]string, review map[string]any) {
	e.t.Helper()
	var tools []v1alpha1.ReviewedTool
	for _, name := range slices.Sorted(maps.Keys(digests)) {
		tools = append(tools, v1alpha1.ReviewedTool{Name: name, Decision: v1alpha1.DecisionApproved, Digest: digests[name]})
	}
	review["server"], review["tools"] = server, tools
	e.Apply("kind: ToolReview\nmetadata: {name: %q}\nspec: %s", server, e.spec("", review))
}

// Grant applies an Agent that may call every approved tool of the servers, and a Delegation of the
// same name for one person.
func (e *Env) Grant(agent, user string, servers ...string) {
	e.t.Helper()
	var access []string
	for _, server := range servers {
		access = append(access, fmt.Sprintf(`{server: %q, tools: [{name: "*"}]}`, server))
	}
	e.Apply(`
kind: Agent
metadata: {name: %[1]q}
spec: {access: [%[2]s]}
---
kind: Delegation
metadata: {name: %[1]q}
spec: {agent: %[1]q, subjects: [{kind: User, name: %[3]q}]}`, agent, strings.Join(access, ", "), user)
}

// URL returns the address that agents call a server at.
func (e *Env) URL(server string) string {
	e.t.Helper()
	var object v1alpha1.McpServer
	e.Get(server, &object)
	return names.Server{Namespace: e.Namespace, Environment: object.Spec.Environment, Name: server}.URL(e.Origin)
}

// ProxyURL returns the address of a server's proxy, which takes only narrowed tokens.
func (e *Env) ProxyURL(server string) string {
	e.t.Helper()
	var object v1alpha1.McpServer
	e.WaitReady(server, &object)
	return object.Status.ProxyURL
}
