package controllers_test

import (
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	certmanagerv1 "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/envtest"

	"github.com/chokepoint-operator/chokepoint/controllers"
	"github.com/chokepoint-operator/chokepoint/internal/names"
)

func (in *install) certificates(count int) []certmanagerv1.Certificate {
	var list certmanagerv1.CertificateList
	in.eventually("the Certificates", func() bool {
		return admin.List(in.ctx, &list, client.InNamespace(in.system)) == nil && len(list.Items) == count
	})
	return list.Items
}

// issue stands in for cert-manager.
func (in *install) issue(certificate *certmanagerv1.Certificate) *corev1.Secret {
	template := certificate.Spec.SecretTemplate
	secret := &corev1.Secret{
		Namespace: in.system, Name: certificate.Spec.SecretName, Labels: template.Labels, Annotations: template.Annotations,
		Type:       corev1.SecretTypeTLS,
		StringData: map[string]string{"tls.crt": "for " + certificate.Spec.DNSNames[0], "tls.key": "key", "ca.crt": "authority"},
	}
	in.create(secret)
	return secret
}

func TestCertificates(t *testing.T) {
	t.Parallel()
	module, err := exec.Command("go", "list", "-m", "-f", "{{.Dir}}", "github.com/cert-manager/cert-manager").Output()
	require.NoError(t, err)
	definition := envtest.CRDInstallOptions{Paths: []string{filepath.Join(strings.TrimSpace(string(module)), "deploy/crds/cert-manager.io_certificates.yaml")}}

	in := start(t, func(c *controllers.Config) { c.TLS.Enabled = true })
	in.apply(issuesServer, helperAgent, toAlice)
	require.Contains(t, in.await(issuesServer, "Stalled", "CertManagerMissing").Message, "tls.enabled")
	in.await(toAlice, "Ready", "InForce")
	require.Contains(t, in.await(helperAgent, "Ready", "Progressing").Message, "cert-manager")

	_, err = envtest.InstallCRDs(controlPlane.Config, definition)
	require.NoError(t, err)
	defer func() { require.NoError(t, envtest.UninstallCRDs(controlPlane.Config, definition)) }()
	certificates := in.certificates(2)
	in.issue(&certificates[0])
	issued := in.issue(&certificates[1])
	in.applyReady(issuesServer, helperAgent)

	leaf := fetch[corev1.Secret](in, in.home, names.ProxyTLSSecret("issues"))
	require.Equal(t, "for "+issuesProxy+"."+in.home+".svc", string(leaf.Data["tls.crt"]))
	require.Equal(t, "authority", string(fetch[corev1.Secret](in, in.home, "helper-chokepoint").Data["ca.crt"]))
	in.view("issues", func(v proxyView) bool { return v.TokenService.CABundle == "authority" })
	deployment := fetch[appsv1.Deployment](in, in.home, issuesProxy)
	require.Equal(t, leaf.Name, deployment.Spec.Template.Spec.Volumes[0].Secret.SecretName)

	in.settle()
	in.restart()
	in.patch(issued, `{"stringData":{"tls.crt":"renewed"}}`)
	fetch(in, in.home, leaf.Name, func(leaf *corev1.Secret) bool { return string(leaf.Data["tls.crt"]) == "renewed" })
	require.Equal(t, []string{"PUT /api/v1/namespaces/" + in.home + "/secrets/" + leaf.Name}, in.settle(), "a renewal restarts nothing")

	in.delete(&certificates[1])
	in.certificates(2)
	in.delete(in.parse(issuesServer))
	in.certificates(1)
	awaitGone[corev1.Secret](in, in.system, issued.Name)
	awaitGone[corev1.Secret](in, in.home, leaf.Name)
}
