package chart_test

import (
	"bytes"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/chokepoint-operator/chokepoint/internal/cli"
	"github.com/chokepoint-operator/chokepoint/test/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

func TestAPIServerTakesEveryOptionalPart(t *testing.T) {
	t.Parallel()
	e := harness.New(t)
	kubectl := func(args ...string) { output(t, "kubectl", append(args, "--kubeconfig", e.Kubeconfig)...) }
	for module, files := range map[string][]string{
		"sigs.k8s.io/gateway-api": {
			"config/crd/standard/gateway.networking.k8s.io_httproutes.yaml", "config/crd/standard/gateway.networking.k8s.io_backendtlspolicies.yaml",
		},
		"github.com/cert-manager/cert-manager": {"deploy/crds/cert-manager.io_issuers.yaml", "deploy/crds/cert-manager.io_certificates.yaml"},
	} {
		dir := strings.TrimSpace(string(output(t, "go", "list", "-m", "-f", "{{.Dir}}", module)))
		for _, file := range files {
			kubectl("create", "-f", filepath.Join(dir, file))
		}
	}
	kubectl("wait", "crd", "--all", "--for=condition=Established", "--timeout=60s")
	for _, namespace := range []string{"payments", "123", "support", "records"} {
		kubectl("create", "namespace", namespace)
	}
	for key, object := range render(t, append([]string{"--set", "monitoring.podMonitors=false,monitoring.rules=false"}, everything...)...) {
		if kind := object.GetKind(); kind == "Namespace" || kind == "CustomResourceDefinition" {
			continue
		}
		stored := object.DeepCopy()
		require.NoError(t, e.Client.Create(t.Context(), stored, client.DryRunAll, client.FieldValidation("Strict")), key)
		if object.GetKind() != "Deployment" { // GitOps tools know a Deployment's defaults.
			require.Equal(t, object.Object["spec"], stored.Object["spec"], "%s would show as drift", key)
		}
	}
}

func TestExampleRepository(t *testing.T) {
	t.Parallel()
	const example = root + "docs/examples/gitops/"
	for _, stage := range []string{"staging", "prod"} {
		require.Contains(t, render(t, "--values", example+"platform/"+stage+"/values.yaml"), "Ingress chokepoint-system/chokepoint")
		manifests := output(t, "kubectl", "kustomize", example+"clusters/"+stage)
		require.Equal(t, 2, bytes.Count(manifests, []byte("environment: "+stage)))
		var report bytes.Buffer
		require.Zero(t, cli.Run(t.Context(), []string{"check", "-f", "-"}, bytes.NewReader(manifests), &report, &report), report.String())
	}
}
