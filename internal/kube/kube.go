// Package kube is the little of the Kubernetes API that a proxy needs. It links neither the
// clientset nor the core types, whose code would be much of an idle proxy's memory.
package kube

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/client-go/rest"

	"github.com/chokepoint-operator/chokepoint/api/v1alpha1"
)

// CoreClient reaches Secrets and ConfigMaps.
func CoreClient(config *rest.Config) (*rest.RESTClient, error) {
	return newClient(config, "/api", schema.GroupVersion{Version: "v1"}, &Secret{}, &SecretList{}, &ConfigMap{})
}

// IncidentClient reaches Incidents.
func IncidentClient(config *rest.Config) (*rest.RESTClient, error) {
	return newClient(config, "/apis", v1alpha1.GroupVersion, &v1alpha1.Incident{})
}

func newClient(config *rest.Config, path string, version schema.GroupVersion, types ...runtime.Object) (*rest.RESTClient, error) {
	scheme := runtime.NewScheme()
	scheme.AddKnownTypes(version, types...)
	metav1.AddToGroupVersion(scheme, version)
	config = rest.CopyConfig(config)
	config.APIPath, config.GroupVersion, config.ContentType = path, &version, runtime.ContentTypeJSON
	config.NegotiatedSerializer = serializer.NewCodecFactory(scheme).WithoutConversion()
	config.QPS = -1 // Each caller has its own cap.
	return rest.RESTClientFor(config)
}
