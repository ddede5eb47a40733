//go:build e2e

package e2e_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/chokepoint-operator/chokepoint/internal/names"
)

func TestChokepoint(t *testing.T) {
	step(t, "a missing cert-manager is named", func(t *testing.T) {
		require.ErrorContains(t, helmInstall(system), "cert-manager is not installed")
	})
	step(t, "install for a mesh, in other namespaces, watching one", installNarrowly)
	step(t, "install with TLS", func(t *testing.T) {
		installCertManager(t)
		createNamespaces(t, system)
		require.NoError(t, helmInstall(system))
		require.NotEmpty(t, field(t, system, "deployment/"+names.TokenService, ".status.availableReplicas"), "--wait covers the token service")
		applySamples(t)
		checkCalls(t, state, true)
	})
	step(t, "GitOps sees no difference", checkNoDrift)
	step(t, "each pod serves its metrics", checkMetrics)
	step(t, "no call fails", checkSteadyCalls)
	step(t, "API server unreachable", checkAPIServerOutage)
	step(t, "identity provider down", checkProviderOutage)
	step(t, "a proxy reaches the broker", checkBroker)
	step(t, "components are confined", checkConfinement)
	step(t, "roles for people", checkUserRoles)
	step(t, "edits are put back", checkRepair)
	step(t, "a revocation goes ahead of a large policy", checkNotice)
	step(t, "deletion leaves nothing", checkDeletion)
	step(t, "nothing crashed or lacked a permission", func(t *testing.T) { checkQuiet(t, system) })
	step(t, "uninstall keeps data", checkReinstall)
	step(t, "restore into an empty cluster, installed by kustomize", checkRestore)
}

func installNarrowly(t *testing.T) {
	createNamespaces(t, otherSystem, tenant)
	require.NoError(t, helmInstall(otherSystem, "--set", "tls.enabled=false,watchNamespaces={payments},stateNamespace.name="+otherState,
		"--set", "operator.replicas=1,tokenService.replicas=1,proxy.replicas=1"))
	applySamples(t)
	checkCalls(t, otherState, false)
	requireForbidden(t, account(otherSystem, operator), "get secrets -n kube-system", "get secrets -n "+otherState)
	checkQuiet(t, otherSystem)
	wipe(t, otherSystem, otherState, tenant)
}

// checkNoDrift compares as Flux and Argo CD do, by a dry run on the server. A difference fails kubectl.
func checkNoDrift(t *testing.T) {
	kubectl(t, "diff --server-side --field-manager=gitops -k testdata/samples")
	rendered := pipe(t, "", "helm", "template", "chokepoint", chart, "-n", system, "-f", "testdata/values.yaml")
	pipe(t, rendered, "kubectl", "diff", "--server-side", "--field-manager=gitops", "-f", "-")
}

func pods(t *testing.T, namespace, component string) []string {
	t.Helper()
	selector := "app.kubernetes.io/name=chokepoint," + names.ComponentLabel + "=" + component
	found := strings.Fields(kubectl(t, "get pods -o jsonpath={.items[*].metadata.name}", "-n", namespace, "-l", selector))
	require.NotEmpty(t, found, component)
	return found
}

// metrics finds a component's pods and port as the PodMonitors do.
func metrics(t *testing.T, namespace, component string) (all string) {
	t.Helper()
	for _, pod := range pods(t, namespace, component) {
		port := field(t, namespace, "pod/"+pod, `.spec.containers[0].ports[?(@.name=="admin")].containerPort`)
		all += kubectl(t, "get --raw", "/api/v1/namespaces/"+namespace+"/pods/"+pod+":"+port+"/proxy/metrics") + "\n"
	}
	return all
}

func checkMetrics(t *testing.T) {
	require.Contains(t, metrics(t, system, "operator"), `chokepoint_resources{kind="Agent",ready="true"} 1`)
	require.Contains(t, metrics(t, system, names.ComponentTokenService), "chokepoint_replay_store_up 1")
	require.Contains(t, metrics(t, tenant, names.ComponentProxy), `chokepoint_proxy_policy_stale{server="payments/issues"} 0`)
}

// checkQuiet finds a missing permission even where nothing else shows it.
func checkQuiet(t *testing.T, systemNamespace string) {
	t.Helper()
	for _, namespace := range []string{systemNamespace, tenant} {
		require.Regexp(t, `^[0 ]+$`, field(t, namespace, "pods", ".items[*].status.containerStatuses[*].restartCount"), "restarts in "+namespace)
	}
	for line := range strings.Lines(kubectl(t, "logs -l app.kubernetes.io/name=chokepoint --tail=-1 -n", systemNamespace)) {
		require.NotRegexp(t, `is forbidden: [Uu]ser`, line)
	}
}
