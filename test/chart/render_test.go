// Package chart_test checks the chart, the kustomize bases and what comes with them, with no node.
package chart_test

import (
	"bytes"
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/chokepoint-operator/chokepoint/internal/manifest"
	"github.com/chokepoint-operator/chokepoint/test/program"
)

const (
	root     = "../../"
	chartDir = root + "charts/chokepoint/"
)

// everything switches on each optional part.
var everything = []string{"--values", "testdata/everything.yaml"}

func run(t *testing.T, name string, args ...string) (stdout []byte, stderr string, err error) {
	t.Helper()
	var problems bytes.Buffer
	command := exec.Command(program.Find(t, name), args...)
	command.Stderr = &problems
	stdout, err = command.Output()
	return stdout, problems.String(), err
}

func output(t *testing.T, name string, args ...string) []byte {
	t.Helper()
	stdout, stderr, err := run(t, name, args...)
	require.NoError(t, err, "%s%s", stdout, stderr)
	return stdout
}

func templateArgs(args []string) []string {
	return append([]string{"template", "chokepoint", chartDir, "--namespace", "chokepoint-system"}, args...)
}

// objects are keyed by "Kind namespace/name".
type objects map[string]*manifest.Object

func parse(t *testing.T, data []byte) objects {
	t.Helper()
	list, err := manifest.Parse("rendered", data)
	require.NoError(t, err)
	all := objects{}
	for _, object := range list {
		key := object.GetKind() + " " + strings.TrimPrefix(object.GetNamespace()+"/"+object.GetName(), "/")
		require.NotContains(t, all, key)
		all[key] = object
	}
	return all
}

func render(t *testing.T, args ...string) objects {
	t.Helper()
	return parse(t, output(t, "helm", templateArgs(args)...))
}

func typed[T any](t *testing.T, all objects, key string) *T {
	t.Helper()
	require.NotNil(t, all[key], "no %s", key)
	var object T
	require.NoError(t, runtime.DefaultUnstructuredConverter.FromUnstructuredWithValidation(all[key].Object, &object, true))
	return &object
}
