package chart_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"sigs.k8s.io/yaml"

	"github.com/chokepoint-operator/chokepoint/controllers"
)

func TestRendersTheSameBytesAndNoSecret(t *testing.T) {
	t.Parallel()
	first := output(t, "helm", templateArgs(everything)...)
	require.Equal(t, string(first), string(output(t, "helm", templateArgs(everything)...)))
	for key, object := range parse(t, first) {
		require.NotEqual(t, "Secret", object.GetKind(), key)
	}
	output(t, "helm", append([]string{"lint", "--strict", chartDir}, everything...)...)
}

func TestBadValuesAreRefusedByName(t *testing.T) {
	t.Parallel()
	for values, cause := range map[string]string{
		"address=https://a.example":                                       "address",
		"origin=a.example":                                                "/origin",
		"origin=https://a.example/path":                                   "/origin",
		"proxy.replicas=0":                                                "/proxy/replicas",
		"proxy.resources.limits.memory=1GB":                               "/proxy/resources/limits/memory",
		"watchNamespaces={Payments}":                                      "/watchNamespaces",
		"watchNamespaces=payments":                                        "/watchNamespaces",
		"tls.enabled=no":                                                  "/tls/enabled",
		"tls.issuerRef.kind=ClusterIssuer":                                "/tls/issuerRef",
		"signingKeys.rotateEvery=30d":                                     "/signingKeys/rotateEvery",
		"tokenService.valkey.url=redis://:secret@db:6379":                 "/tokenService/valkey/url",
		"proxy.autoscaling.minReplicas=3,proxy.autoscaling.maxReplicas=2": "maxReplicas must be at least",
		"ingress.enabled=true":                                            "Set origin",
		"httpRoute.enabled=true,origin=https://a.example":                 "Set httpRoute.parentRefs",
		"stateNamespace.name=chokepoint-system":                           "must differ",
	} {
		_, stderr, err := run(t, "helm", templateArgs([]string{"--set", values})...)
		require.Error(t, err, values)
		require.Contains(t, stderr, cause, values)
	}
}

// operatorConfig reads the rendered settings as the operator does.
func operatorConfig(t *testing.T, all objects, namespace string) controllers.Config {
	t.Helper()
	container := typed[appsv1.Deployment](t, all, "Deployment "+namespace+"/chokepoint-operator").Spec.Template.Spec.Containers[0]
	require.Contains(t, container.Env, corev1.EnvVar{Name: "CHOKEPOINT_IMAGE", Value: container.Image})
	file := typed[corev1.ConfigMap](t, all, "ConfigMap "+namespace+"/chokepoint-operator").Data["config.yaml"]
	config, err := controllers.ParseConfig([]byte(file + "image: " + container.Image))
	require.NoError(t, err)
	return config
}

func TestDefaultsAreTheOperators(t *testing.T) {
	t.Parallel()
	want := controllers.DefaultConfig()
	got := operatorConfig(t, render(t), "chokepoint-system")
	want.Image, want.ImagePullPolicy = got.Image, corev1.PullIfNotPresent
	wantYAML, _ := yaml.Marshal(want)
	gotYAML, _ := yaml.Marshal(got)
	require.Equal(t, string(wantYAML), string(gotYAML))
}

func TestValuesReachTheOperatorInAnyNamespace(t *testing.T) {
	t.Parallel()
	rendered := output(t, "helm", templateArgs(append([]string{"--namespace", "platform"}, everything...))...)
	require.NotContains(t, string(rendered), "chokepoint-system")
	require.NotContains(t, string(rendered), "chokepoint-state")

	config := operatorConfig(t, parse(t, rendered), "platform")
	require.Equal(t, "platform", config.Namespace)
	require.Equal(t, "records", config.StateNamespace)
	require.Equal(t, "https://chokepoint.example.com", config.Origin)
	require.Equal(t, "registry.example.com:5000/chokepoint:1.0", config.Image)
	require.Equal(t, []string{"payments", "123"}, config.WatchNamespaces)
	require.Equal(t, "rediss://valkey:6379", config.TokenService.Valkey.URL)
	require.EqualValues(t, 6, config.TokenService.Autoscaling.MaxReplicas)
	require.EqualValues(t, 4, config.Proxy.Autoscaling.MaxReplicas)
	require.Equal(t, 2000000, config.Incidents.Max)
	require.Equal(t, []corev1.EnvVar{{Name: "OTEL_EXPORTER_OTLP_ENDPOINT", Value: "http://collector:4318"}}, config.Env)
}

func TestPrivateCAIsMadeOnlyWhenNeeded(t *testing.T) {
	t.Parallel()
	require.Contains(t, render(t), "Issuer chokepoint-system/"+controllers.DefaultConfig().TLS.IssuerRef.Name)
	own := render(t, "--set", "tls.issuerRef.name=corp,tls.issuerRef.kind=ClusterIssuer")
	require.Equal(t, controllers.IssuerRef{Name: "corp", Kind: "ClusterIssuer", Group: "cert-manager.io"},
		operatorConfig(t, own, "chokepoint-system").TLS.IssuerRef)
	for _, all := range []objects{own, render(t, "--set", "tls.enabled=false")} {
		for key, object := range all {
			require.NotEqual(t, "cert-manager.io/v1", object.GetAPIVersion(), key)
		}
	}
}

func TestWatchNamespacesLeavesNoClusterWideAccessToTenants(t *testing.T) {
	t.Parallel()
	all := render(t, everything...)
	var clusterWide, secretsIn []string
	for key, object := range all {
		switch object.GetKind() {
		case "ClusterRoleBinding":
			name := typed[rbacv1.ClusterRoleBinding](t, all, key).RoleRef.Name
			for _, rule := range typed[rbacv1.ClusterRole](t, all, "ClusterRole "+name).Rules {
				clusterWide = append(clusterWide, rule.Resources...)
			}
		case "Role":
			for _, rule := range typed[rbacv1.Role](t, all, key).Rules {
				if slices.Contains(rule.Resources, "secrets") && rule.ResourceNames == nil {
					secretsIn = append(secretsIn, strings.TrimPrefix(key, "Role "))
				}
			}
		}
	}
	require.Subset(t, []string{"namespaces", "identityproviders", "identityproviders/status", "events", "tokenreviews"}, clusterWide)
	require.ElementsMatch(t, []string{
		"payments/chokepoint-operator", "123/chokepoint-operator", "chokepoint-system/chokepoint-operator",
		"records/chokepoint-token-service-state",
	}, secretsIn)
}

func TestIngressStreamsAndVerifiesItsBackend(t *testing.T) {
	t.Parallel()
	ingress := typed[networkingv1.Ingress](t, render(t, everything...), "Ingress chokepoint-system/chokepoint")
	require.Equal(t, "chokepoint.example.com", ingress.Spec.Rules[0].Host)
	require.Equal(t, "public", ingress.Spec.TLS[0].SecretName)
	for name, want := range map[string]string{"proxy-buffering": "off", "proxy-ssl-verify": "on", "proxy-read-timeout": "600"} {
		require.Equal(t, want, ingress.Annotations["nginx.ingress.kubernetes.io/"+name], name)
	}
}

func TestNetworkPoliciesOpenNothingByAnEmptyList(t *testing.T) {
	t.Parallel()
	all := render(t, "--set", "networkPolicy.enabled=true,networkPolicy.proxyNamespaces={payments}")
	require.Empty(t, typed[networkingv1.NetworkPolicy](t, all, "NetworkPolicy chokepoint-system/chokepoint-operator").Spec.Ingress)
	rules := typed[networkingv1.NetworkPolicy](t, all, "NetworkPolicy payments/chokepoint-proxy").Spec.Ingress
	require.Len(t, rules, 1)
	require.Len(t, rules[0].From, 1)
	require.Equal(t, "token-service", rules[0].From[0].PodSelector.MatchLabels["app.kubernetes.io/component"])

	limited := typed[networkingv1.NetworkPolicy](t, render(t, everything...), "NetworkPolicy chokepoint-system/chokepoint-token-service")
	require.Equal(t, "proxy", limited.Spec.Ingress[0].From[1].PodSelector.MatchLabels["app.kubernetes.io/component"], "proxies call the broker")
}

func TestKustomizeInstallsWhatTheChartDoes(t *testing.T) {
	t.Parallel()
	overlay := parse(t, output(t, "kubectl", "kustomize", "testdata/overlay"))
	for key, want := range render(t, "--set", "monitoring.rules=true,monitoring.podMonitors=true,networkPolicy.enabled=true") {
		if kind := want.GetKind(); kind == "ConfigMap" || kind == "Deployment" {
			continue
		}
		require.NotNil(t, overlay[key], key)
		for _, field := range []string{"spec", "rules", "subjects", "roleRef"} {
			require.Equal(t, want.Object[field], overlay[key].Object[field], "%s is stale: run make generate", key)
		}
	}
	container := typed[appsv1.Deployment](t, overlay, "Deployment chokepoint-system/chokepoint-operator").Spec.Template.Spec.Containers[0]
	require.Equal(t, "registry.example.com/chokepoint:1.0", container.Image)
	require.Contains(t, container.Env, corev1.EnvVar{Name: "CHOKEPOINT_IMAGE", Value: container.Image})
}

func TestChartHoldsTheGeneratedRoles(t *testing.T) {
	want, err := os.ReadFile(filepath.Join(root, "config/rbac/role.yaml"))
	require.NoError(t, err)
	got, err := os.ReadFile(chartDir + "files/operator-roles.yaml")
	require.NoError(t, err)
	require.Equal(t, string(want), string(got), "run make generate")
}
