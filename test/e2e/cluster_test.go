//go:build e2e

// Package e2e_test runs the chart and the image on real pods, by kubectl and helm as a user would.
// Start it with run.sh.
package e2e_test

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"text/template"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/chokepoint-operator/chokepoint/internal/names"
)

// Namespaces.
const (
	system      = names.DefaultSystemNamespace
	state       = names.DefaultStateNamespace
	tenant      = "payments"
	otherSystem = "platform"
	otherState  = "platform-records"
	otherTenant = "support"
	// fixtures holds the tests' own identity provider and forwarder.
	fixtures = "e2e"
)

// A kubelet can take two minutes to refresh a mounted Secret.
const (
	patience = 3 * time.Minute
	timeout  = "--timeout=3m"
)

// TestMain refuses a cluster that may be in use, since the tests delete CRDs and namespaces.
func TestMain(m *testing.M) {
	found, err := try("", "kubectl", "get", "--ignore-not-found", "-o", "name", "crd/agents.chokepoint.dev", "crd/issuers.cert-manager.io",
		"ns/"+system, "ns/"+state, "ns/"+tenant, "ns/"+fixtures, "ns/"+otherTenant, "ns/"+otherSystem, "ns/"+otherState, "ns/cert-manager")
	if err != nil || found != "" {
		fmt.Fprintf(os.Stderr, "These tests need a new, throwaway cluster. Found: %s %v\n", found, err)
		os.Exit(1)
	}
	os.Exit(m.Run())
}

func try(stdin, name string, args ...string) (string, error) {
	var stdout, stderr bytes.Buffer
	command := exec.Command(name, args...)
	command.Stdin, command.Stdout, command.Stderr = strings.NewReader(stdin), &stdout, &stderr
	err := command.Run()
	if err != nil {
		err = fmt.Errorf("%s %s: %w\n%s%s", name, strings.Join(args, " "), err, &stdout, &stderr)
	}
	return strings.TrimSpace(stdout.String()), err
}

func pipe(t *testing.T, stdin, name string, args ...string) string {
	t.Helper()
	stdout, err := try(stdin, name, args...)
	require.NoError(t, err)
	return stdout
}

// kubectl splits its command line at spaces. Further arguments are passed as they are.
func kubectl(t *testing.T, line string, args ...string) string {
	t.Helper()
	return pipe(t, "", "kubectl", append(strings.Fields(line), args...)...)
}

func apply(t *testing.T, manifests string) {
	t.Helper()
	pipe(t, manifests, "kubectl", "apply", "--server-side", "-f", "-")
}

// field is empty while the object is missing.
func field(t *testing.T, namespace, object, path string) string {
	t.Helper()
	return kubectl(t, "get --ignore-not-found", "-n", namespace, object, "-o", "jsonpath={"+path+"}")
}

// eventually waits until check finds nothing wrong.
func eventually(t *testing.T, check func() error) {
	t.Helper()
	deadline := time.Now().Add(patience)
	for err := check(); err != nil; err = check() {
		if time.Now().After(deadline) {
			require.NoError(t, err)
		}
		time.Sleep(500 * time.Millisecond)
	}
}

func unless(ok bool, format string, args ...any) error {
	if ok {
		return nil
	}
	return fmt.Errorf(format, args...)
}

func createNamespaces(t *testing.T, namespaces ...string) {
	t.Helper()
	for _, name := range namespaces {
		apply(t, `{"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "`+name+`", "labels": {"pod-security.kubernetes.io/enforce": "restricted"}}}`)
	}
}

// settle waits until a Deployment has all its pods ready, and none left that is still ending.
func settle(t *testing.T, namespace, name string) {
	t.Helper()
	kubectl(t, "rollout status", timeout, "-n", namespace, "deployment/"+name)
	eventually(t, func() error {
		ending := field(t, namespace, "pods", ".items[?(@.metadata.deletionTimestamp)].metadata.name")
		return unless(!strings.Contains(ending, name), "still ending: %s", ending)
	})
}

func scale(t *testing.T, namespace, name string, replicas int) {
	t.Helper()
	kubectl(t, "scale", "-n", namespace, "deployment/"+name, fmt.Sprint("--replicas=", replicas))
	settle(t, namespace, name)
}

// A workload is a Deployment and Service of the tests' own.
type workload struct {
	Namespace, Name, Image, Account, KeySecret string
	Args                                       []string
}

func deploy(t *testing.T, workloads ...workload) {
	t.Helper()
	for _, w := range workloads {
		var manifests strings.Builder
		require.NoError(t, template.Must(template.ParseFiles("testdata/fixture.yaml.tmpl")).Execute(&manifests, w))
		apply(t, manifests.String())
	}
	for _, w := range workloads {
		settle(t, w.Namespace, w.Name)
	}
}

func installCertManager(t *testing.T) {
	t.Helper()
	createNamespaces(t, "cert-manager")
	kubectl(t, "apply --server-side -f", filepath.Join(os.Getenv("E2E_CERT_MANAGER"), "deploy/crds"))
	kubectl(t, "wait crd --all --for=condition=Established", timeout)
	kubectl(t, "create clusterrolebinding cert-manager --clusterrole=cluster-admin --serviceaccount=cert-manager:default")
	deploy(t, workload{Namespace: "cert-manager", Name: "cert-manager", Image: "chokepoint.test/cert-manager:e2e"})
}

// wipe leaves the cluster with nothing of Chokepoint's.
func wipe(t *testing.T, namespaces ...string) {
	t.Helper()
	kubectl(t, "delete namespace "+timeout, namespaces...)
	kubectl(t, "delete crd,clusterrole,clusterrolebinding -l app.kubernetes.io/name=chokepoint", timeout)
}

// step runs one part of a story. Later parts build on it, so a failure ends the story.
func step(t *testing.T, name string, run func(*testing.T)) {
	t.Helper()
	if t.Run(name, run) {
		return
	}
	for _, line := range []string{"get pods -A", "get chokepoint -A", "get events -A --field-selector type=Warning,reason!=Unhealthy"} {
		out, err := try("", "kubectl", strings.Fields(line)...)
		t.Logf("kubectl %s\n%s %v", line, out, err)
	}
	for _, namespace := range []string{system, otherSystem, tenant} {
		out, _ := try("", "kubectl", "logs", "-n", namespace, "-l", "app.kubernetes.io/name=chokepoint", "--prefix", "--tail=100")
		t.Log(regexp.MustCompile(`(?m)^.*("decision":"allowed"|"msg":"Starting ).*\n?`).ReplaceAllString(out, ""))
	}
	t.FailNow()
}
