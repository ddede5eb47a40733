package dev_test

import (
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/stretchr/testify/require"

	"github.com/chokepoint-operator/chokepoint/internal/dev/issues"
)

const anyPort = "127.0.0.1:0"

func TestDemoShowsThreeStepsAndWhatItSuggestsWorks(t *testing.T) {
	t.Parallel()
	p := start(t, filepath.Join(t.TempDir(), "it's a directory"), anyPort)
	tour, suggestions, _ := strings.Cut(p.printed(), "In another terminal:")
	require.Contains(t, tour, "(for demo:alice, through demo/issues-agent)")
	code := regexp.MustCompile(`Access denied\. Reference (\w+)\.`).FindStringSubmatch(tour)
	require.NotNil(t, code)
	require.Contains(t, tour, "$ chokepoint incident "+code[1])
	require.Contains(t, tour, "ConditionNotMet")

	var pasted []string
	for line := range strings.Lines(suggestions) {
		if strings.HasPrefix(line, "  ") {
			pasted = append(pasted, strings.TrimSpace(line))
		}
	}
	require.Greater(t, len(pasted), 5)
	var script strings.Builder
	revoked := false
	for _, command := range pasted {
		switch isCall := strings.HasPrefix(command, "chokepoint call"); {
		case isCall && revoked:
			command = "eventually '! " + command + "'"
		case isCall:
			command = "eventually '" + command + "'"
		}
		revoked = revoked || strings.Contains(command, "delete delegation")
		script.WriteString(command + "\n")
	}
	output := p.shell(eventually + script.String())
	for _, expected := range []string{"Closed payments#1", "Reopened payments#1", "(for demo:bob,", "Reference"} {
		require.Contains(t, output, expected)
	}

	p.shell("kubectl delete incidents --all -A")
	require.Contains(t, p.shell("chokepoint incident "+code[1]+` --logs "$(dirname "$KUBECONFIG")/audit.log"`), "ConditionNotMet")
	require.Contains(t, p.shell("curl -fs "+p.origin+"/metrics"), `server="demo/issues"`)
	require.NoError(t, p.end(os.Interrupt))

	// The demo's resources are put back, at the new origin.
	again := start(t, p.dir, anyPort)
	require.Contains(t, again.printed(), "ConditionNotMet")
	require.NoError(t, again.end(syscall.SIGHUP))
}

// eventually is a shell function that retries a command, for changes that take a moment to arrive.
const eventually = `eventually() { for _ in $(seq 300); do eval "$1" && return; sleep 0.2; done; return 1; }
`

// writeManifests writes the samples as Windows would save them, around a real server, with no
// provider and with another operator's object.
func writeManifests(t *testing.T) string {
	t.Helper()
	tracker := issues.NewServer()
	server := httptest.NewServer(mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return tracker }, &mcp.StreamableHTTPOptions{Stateless: true}))
	t.Cleanup(server.Close)
	dir := t.TempDir()
	for _, name := range []string{"agent.yaml", "delegation.yaml", "kustomization.yaml", "mcpserver.yaml", "toolreview.yaml"} {
		data, err := os.ReadFile("../../config/samples/" + name)
		require.NoError(t, err)
		text := strings.NewReplacer("http://issues.payments.svc:8000", server.URL, "\n", "\r\n").Replace(string(data))
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte("\ufeff"+text), 0o600))
	}
	const foreign = "apiVersion: cert-manager.io/v1\nkind: Certificate\nmetadata: {name: issues}\n"
	require.NoError(t, os.WriteFile(filepath.Join(dir, "certificate.yaml"), []byte(foreign), 0o600))
	return dir
}

func TestRestartKeepsObjectsAndKeys(t *testing.T) {
	t.Parallel()
	p := start(t, t.TempDir(), anyPort, "--empty", "-f", writeManifests(t))
	require.Equal(t, "No resources found\n", p.shell("kubectl get identityproviders"))
	require.Contains(t, refused(t, "--dir", p.dir, "--listen", anyPort), "another chokepoint dev is using "+p.dir)

	keep := t.TempDir()
	p.shell(`cd ` + keep + `
		kubectl create serviceaccount nightly -n payments
		kubectl create token nightly -n payments --audience chokepoint > subject
		chokepoint key get issues-agent -n payments`)
	const state = `kubectl get agents,mcpservers,secrets -A -o jsonpath='{range .items[*]}{.metadata.uid} {.data} {.status.proxyURL}{"\n"}{end}'`
	call := `cd ` + keep + `; chokepoint call issues list_issues repo=payments --key issues-agent.chokepoint.json --subject-token-file subject`
	require.Contains(t, p.shell(call), "Refunds time out")
	before := p.shell(state)

	require.NoError(t, p.end(syscall.SIGTERM))
	p = start(t, p.dir, strings.TrimPrefix(p.origin, "http://"), "--empty")
	require.Contains(t, p.shell(call), "Refunds time out")
	require.Equal(t, before, p.shell(state))

	p.shell("kubectl create configmap last-write")
	require.Error(t, p.end(syscall.SIGKILL))
	p = start(t, p.dir, strings.TrimPrefix(p.origin, "http://"), "--empty")
	require.Contains(t, p.shell("kubectl get configmap last-write; "+call), "Refunds time out")
}

func TestItBehavesAsAClusterDoes(t *testing.T) {
	t.Parallel()
	p := start(t, t.TempDir(), anyPort, "--empty", "-f", writeManifests(t))
	shell := func(commands string) string {
		return p.shell(eventually + "k() { kubectl -n payments \"$@\"; }\n" + commands)
	}
	require.Contains(t, p.printed(), "certificate.yaml:1: skipping each Certificate.cert-manager.io")
	require.Equal(t, "agent.chokepoint.dev/issues-agent configured\n", shell(`
		echo '{"apiVersion":"chokepoint.dev/v1alpha1","kind":"Agent","metadata":{"name":"issues-agent"},"spec":{"environment":"prod"}}' | k apply -f -
		k get agent issues-agent -o jsonpath='{.spec.access}'`), "kubectl apply removes what -f had applied")

	proxy := shell("k get mcpserver issues -o jsonpath='{.status.proxyURL}'")
	require.NotZero(t, status(proxy))

	shell("k rollout restart deployment issues-chokepoint-proxy; k rollout status deployment issues-chokepoint-proxy --timeout 60s")
	require.NotZero(t, status(proxy), "the new proxy has the same address")

	shell(`k create configmap owned; k create configmap unowned
		k patch configmap owned -p '{"metadata":{"ownerReferences":[{"apiVersion":"chokepoint.dev/v1alpha1","kind":"McpServer","name":"issues",
			"uid":"'$(k get mcpserver issues -o jsonpath='{.metadata.uid}')'"}]}}'
		k get configmap owned
		k delete mcpserver/issues agent/issues-agent --cascade=foreground --timeout 60s
		eventually '[ "$(k get deployments,services,secrets,configmaps,serviceaccounts,roles,rolebindings,pdb -o name)" = configmap/unowned ]'`)
	require.Eventually(t, func() bool { return status(proxy) == 0 }, patience, tick)

	shell("kubectl delete namespace payments --timeout 60s")
	require.Equal(t, "No resources found\n", shell("kubectl get delegations,toolreviews -A"))
}

func TestBadInputIsRefusedWithItsCause(t *testing.T) {
	t.Parallel()
	taken, err := net.Listen("tcp", anyPort)
	require.NoError(t, err)
	defer taken.Close()
	file := func(text string) string {
		path := filepath.Join(t.TempDir(), "bad.yaml")
		require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
		return path
	}
	const agent = "apiVersion: chokepoint.dev/v1alpha1\nkind: Agent\nmetadata: {name: a}\n"
	for expected, args := range map[string][]string{
		"not a loopback address":           {"--listen", "0.0.0.0:0"},
		"has no TLS: use 127.0.0.1:0":      {"--listen", ":0"},
		"not HOST:PORT":                    {"--listen", "8470"},
		"already in use":                   {"--listen", taken.Addr().String()},
		"cannot keep state in":             {"--dir", file("")},
		"absent.yaml":                      {"-f", "absent.yaml"},
		"bad.yaml:4":                       {"-f", file(agent + "spec: a: b\n")},
		`bad.yaml:2: Agent "a": .*publish`: {"-f", file("# A draft.\n" + agent + "spec: {publish: false}\n")},
	} {
		require.Regexp(t, expected, refused(t, append([]string{"--empty", "--dir", t.TempDir(), "--listen", anyPort}, args...)...))
	}
}

func TestItIsNotReadyWhileStartingAndCanBeStoppedThen(t *testing.T) {
	t.Parallel()
	// Programs that never come up hold it in that state.
	assets, reserved := t.TempDir(), httptest.NewServer(nil)
	for _, name := range []string{"etcd", "kube-apiserver"} {
		require.NoError(t, os.WriteFile(filepath.Join(assets, name), []byte("#!/bin/sh\n[ \"$1\" = --help ] || exec sleep 600\n"), 0o700))
	}
	reserved.Close()
	p := launch(t, []string{"KUBEBUILDER_ASSETS=" + assets}, t.TempDir(), reserved.Listener.Addr().String())
	require.Eventually(t, func() bool { return status(reserved.URL+"/readyz") == http.StatusServiceUnavailable }, patience, tick)
	require.NoError(t, p.Process.Signal(syscall.SIGTERM))
	require.NoError(t, p.Wait())
}
