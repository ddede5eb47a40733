// Package kube is the little of the Kubernetes API that a proxy needs. It avoids the full
// clientset, whose type tables alone would outweigh an idle proxy.
package kube

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/client-go/rest"

	"github.com/chokepoint-operator/chokepoint/api/v1alpha1"
)

// CoreClient reaches Secrets and ConfigMaps.
func CoreClient(config *rest.Config) (*rest.RESTClient, error) {
	config = rest.CopyConfig(config)
	config.APIPath, config.ContentType = "/api", runtime.ContentTypeProtobuf
	return newClient(config, corev1.SchemeGroupVersion, &corev1.Secret{}, &corev1.SecretList{}, &corev1.ConfigMap{})
}

// IncidentClient reaches Incidents.
func IncidentClient(config *rest.Config) (*rest.RESTClient, error) {
	config = rest.CopyConfig(config)
	config.APIPath, config.ContentType = "/apis", runtime.ContentTypeJSON
	return newClient(config, v1alpha1.GroupVersion, &v1alpha1.Incident{})
}

func newClient(config *rest.Config, version schema.GroupVersion, types ...runtime.Object) (*rest.RESTClient, error) {
	scheme := runtime.NewScheme()
	scheme.AddKnownTypes(version, types...)
	metav1.AddToGroupVersion(scheme, version)
	config.GroupVersion = &version
	config.NegotiatedSerializer = serializer.NewCodecFactory(scheme).WithoutConversion()
	config.QPS = -1 // Each caller has its own cap.
	return rest.RESTClientFor(config)
}
