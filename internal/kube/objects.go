package kube

import (
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// Secret is what a proxy reads of a Secret.
type Secret struct {
	metav1.TypeMeta `json:",inline"`
	Metadata        struct {
		ResourceVersion string `json:"resourceVersion"`
	} `json:"metadata"`
	Data map[string][]byte `json:"data"`
}

// SecretList is a list of them.
type SecretList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata"`
	Items           []Secret `json:"items"`
}

// ConfigMap is what a proxy reads and writes of a ConfigMap.
type ConfigMap struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`
	BinaryData        map[string][]byte `json:"binaryData"`
}

// DeepCopyObject shares the values, which nothing modifies.
func (s *Secret) DeepCopyObject() runtime.Object {
	return &Secret{s.TypeMeta, s.Metadata, maps.Clone(s.Data)}
}

// DeepCopyObject shares the items' data, which nothing modifies.
func (l *SecretList) DeepCopyObject() runtime.Object {
	return &SecretList{l.TypeMeta, *l.DeepCopy(), slices.Clone(l.Items)}
}

// DeepCopyObject shares the values, which nothing modifies.
func (c *ConfigMap) DeepCopyObject() runtime.Object {
	return &ConfigMap{c.TypeMeta, *c.DeepCopy(), maps.Clone(c.BinaryData)}
}
