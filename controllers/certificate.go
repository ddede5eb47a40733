package controllers

import (
	"context"
	"crypto/sha256"
	"fmt"

	certmanagerv1 "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	cmmeta "github.com/cert-manager/cert-manager/pkg/apis/meta/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/chokepoint-operator/chokepoint/api/v1alpha1"
	"github.com/chokepoint-operator/chokepoint/internal/names"
	"github.com/chokepoint-operator/chokepoint/internal/policy"
)

const (
	tokenServiceTLSSecret = names.TokenService + "-tls"
	caKey                 = cmmeta.TLSCAKey
)

// watchCertificates does not wait for the watch to sync. Without cert-manager's CRDs it never would,
// and the operator must still write policies.
func (o *operator) watchCertificates(controller *builder.Builder, a affected) *builder.Builder {
	if !o.config.TLS.Enabled {
		return controller
	}
	return controller.WatchesRawSource(source.Func(source.Kind[client.Object](o.certificates, &certmanagerv1.Certificate{}, enqueue(a)).Start))
}

// applyCertificate asks for a certificate, in a Secret of the same name that the cache can see.
func (o *operator) applyCertificate(ctx context.Context, metadata metav1.ObjectMeta, dnsNames ...string) error {
	settings := &o.config.TLS
	err := o.apply(ctx, &certmanagerv1.Certificate{ObjectMeta: metadata, Spec: certmanagerv1.CertificateSpec{
		SecretName:     metadata.Name,
		SecretTemplate: &certmanagerv1.CertificateSecretTemplate{Labels: metadata.Labels, Annotations: metadata.Annotations},
		DNSNames:       dnsNames,
		IssuerRef:      cmmeta.IssuerReference{Name: settings.IssuerRef.Name, Kind: settings.IssuerRef.Kind, Group: settings.IssuerRef.Group},
		Duration:       settings.Duration,
		RenewBefore:    settings.RenewBefore,
		Usages:         []certmanagerv1.KeyUsage{certmanagerv1.UsageDigitalSignature, certmanagerv1.UsageServerAuth},
		PrivateKey: &certmanagerv1.CertificatePrivateKey{
			Algorithm: certmanagerv1.ECDSAKeyAlgorithm, Size: 256, RotationPolicy: certmanagerv1.RotationPolicyAlways,
		},
	}})
	if meta.IsNoMatchError(err) {
		return stalled(reasonCertManagerMissing, "cert-manager is not installed: install it, or set tls.enabled to false").polled()
	}
	return err
}

// issued returns the Secret of one of the operator's Certificates.
func (o *operator) issued(ctx context.Context, name string) (*corev1.Secret, error) {
	secret, err := get[corev1.Secret](ctx, o.client, o.systemKey(name))
	if err == nil && (secret == nil || len(secret.Data[corev1.TLSCertKey]) == 0 || len(secret.Data[corev1.TLSPrivateKeyKey]) == 0) {
		err = waiting(reasonProgressing, "Waiting for cert-manager to issue Certificate %s", o.systemKey(name))
	}
	return secret, err
}

// privateCA returns what verifies the token service. It is empty without TLS, and under a public CA.
func (o *operator) privateCA(ctx context.Context) ([]byte, error) {
	if !o.config.TLS.Enabled {
		return nil, nil
	}
	secret, err := o.issued(ctx, tokenServiceTLSSecret)
	if err != nil {
		return nil, err
	}
	return secret.Data[caKey], nil
}

// proxyCertificateMeta is in the operator's namespace, so that no tenant can choose the names on it.
func (o *operator) proxyCertificateMeta(server types.NamespacedName) metav1.ObjectMeta {
	name := fmt.Sprintf("%s-%.10x", names.Proxy(server.Name), sha256.Sum256([]byte(server.String())))
	return childMeta(o.systemKey(name), names.ComponentProxy, server.String())
}

// applyProxyCertificate copies the leaf and its key to the server's namespace.
func (o *operator) applyProxyCertificate(ctx context.Context, server *v1alpha1.McpServer) error {
	leaf := &corev1.Secret{ObjectMeta: ownedProxyMeta(server, names.ProxyTLSSecret(server.Name)), Type: corev1.SecretTypeTLS}
	if !o.config.TLS.Enabled {
		return o.remove(ctx, leaf)
	}
	metadata, host := o.proxyCertificateMeta(client.ObjectKeyFromObject(server)), policy.ServerOf(server).ProxyHost()
	if err := o.applyCertificate(ctx, metadata, host); err != nil {
		return err
	}
	secret, err := o.issued(ctx, metadata.Name)
	if err != nil {
		return err
	}
	leaf.Data = map[string][]byte{corev1.TLSCertKey: secret.Data[corev1.TLSCertKey], corev1.TLSPrivateKeyKey: secret.Data[corev1.TLSPrivateKeyKey]}
	return o.applyDerivedSecret(ctx, leaf)
}

// removeProxyCertificate also deletes the Certificate's Secret, which cert-manager leaves behind.
func (o *operator) removeProxyCertificate(ctx context.Context, server types.NamespacedName) error {
	metadata := o.proxyCertificateMeta(server)
	if o.config.TLS.Enabled {
		if err := o.remove(ctx, &certmanagerv1.Certificate{ObjectMeta: metadata}); err != nil && !meta.IsNoMatchError(err) {
			return err
		}
	}
	return o.remove(ctx, &corev1.Secret{ObjectMeta: metadata})
}
