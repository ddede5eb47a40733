//go:build e2e

package e2e_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/chokepoint-operator/chokepoint/internal/names"
	"github.com/chokepoint-operator/chokepoint/test/e2e/agent"
)

func checkRepair(t *testing.T) {
	for _, child := range []struct {
		object, path string
		edits        []string
	}{
		{"secret/" + names.PolicySecret("issues"), ".data", []string{`{"op": "replace", "path": "/data", "value": {"other": "e30="}}`}},
		{"role/" + proxy, ".rules", []string{`{"op": "add", "path": "/rules/-", "value": {"apiGroups": [""], "resources": ["secrets"], "verbs": ["list"]}}`}},
		{"deployment/" + proxy, ".spec.template.spec", []string{
			`{"op": "replace", "path": "/spec/template/spec/containers/0/image", "value": "other.test/other:1"}`,
			`{"op": "add", "path": "/spec/template/spec/containers/0/env/-", "value": {"name": "GODEBUG", "value": "http2debug=2"}}`,
		}},
	} {
		want := field(t, tenant, child.object, child.path)
		require.NotEmpty(t, want)
		awaitRepair := func(change string) {
			eventually(t, func() error {
				return unless(field(t, tenant, child.object, child.path) == want, "%s was not put back after %s", child.object, change)
			})
		}
		for _, edit := range child.edits {
			kubectl(t, "patch -n payments --type=json", child.object, "-p", "["+edit+"]")
			awaitRepair(edit)
		}
		kubectl(t, "delete -n payments --wait=false", child.object)
		awaitRepair("its deletion")
	}
	settle(t, tenant, proxy)
	awaitCalls(t, agent.Exchange{})
}

const childKinds = "deployments,pods,services,serviceaccounts,roles,rolebindings,poddisruptionbudgets,horizontalpodautoscalers," +
	"secrets,configmaps,certificates,certificaterequests"

func children(t *testing.T) string {
	return kubectl(t, "get -A --no-headers --show-labels", childKinds)
}

func checkDeletion(t *testing.T) {
	require.Contains(t, children(t), "wiki")
	require.Contains(t, children(t), "tickets")
	kubectl(t, "delete -n payments mcpserver/wiki", timeout)
	kubectl(t, "delete namespace", otherTenant, timeout)
	eventually(t, func() error {
		for line := range strings.Lines(children(t)) {
			if err := unless(!strings.Contains(line, "wiki") && !strings.Contains(line, "tickets"), "left behind: %s", line); err != nil {
				return err
			}
		}
		// This also counts those whose names do not say whose they are.
		left := strings.Fields(field(t, system, "secrets", `.items[?(@.type=="kubernetes.io/tls")].metadata.name`))
		return unless(len(left) == 3, "want the certificates of the CA, the token service and one proxy, but found %s", left)
	})
}

func checkReinstall(t *testing.T) {
	kept := func() []string {
		return []string{
			kubectl(t, "get -A -o jsonpath={.items[*].metadata.uid}", kinds),
			field(t, system, "namespace/"+state, ".metadata.uid"),
			field(t, system, "secret/"+names.SigningKeysSecret, ".metadata.uid"),
			field(t, system, "secret/chokepoint-ca", `.data.ca\.crt`),
			field(t, tenant, "secret/"+keySecret, ".data"),
		}
	}
	before := kept()
	require.NotContains(t, before, "")
	pipe(t, "", "helm", "uninstall", "chokepoint", "-n", system, "--wait", timeout)
	eventually(t, func() error {
		left := kubectl(t, "get deployments,pods -o name -n", system)
		return unless(left == "", "still running: %s", left)
	})
	require.Equal(t, before, kept())
	require.NoError(t, helmInstall(system))
	awaitCalls(t, agent.Exchange{})
	require.Equal(t, before, kept())
}

// checkRestore runs the commands of docs/backup.md.
func checkRestore(t *testing.T) {
	backup := []string{
		kubectl(t, "get secret -n chokepoint-system chokepoint-ca -o yaml"),
		kubectl(t, "get secrets -A -l app.kubernetes.io/managed-by=chokepoint -o yaml"),
		kubectl(t, "get secrets -A -l chokepoint.dev/credential=true -o yaml"),
	}
	objects := kubectl(t, "get -A -o yaml", kinds)
	held := field(t, tenant, "secret/"+keySecret, ".data")
	wipe(t, system, state, tenant)

	createNamespaces(t, system, state, tenant)
	for _, secrets := range backup {
		pipe(t, secrets, "kubectl", "create", "-f", "-")
	}
	kubectl(t, "apply --server-side -k testdata/kustomize")
	settle(t, system, operator)
	pipe(t, objects, "kubectl", "create", "-f", "-")

	// The agent gets the files that it had, not whatever the operator now writes.
	apply(t, `{"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "held", "namespace": "payments"}, "data": `+held+`}`)
	startServerAndAgent(t, "held")
	checkCalls(t, state, true)
	checkQuiet(t, system)
}
