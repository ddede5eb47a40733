package controllers

import (
	"context"
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/chokepoint-operator/chokepoint/api/v1alpha1"
)

const maxCredentialBytes = 16 << 10

// secretText returns a value of a labelled Secret, without the white space and byte-order mark that
// editors leave around it. Its errors name the Secret, and quote nothing of it.
func (o *operator) secretText(ctx context.Context, namespace string, reference *v1alpha1.SecretKeyRef, limit int) (string, error) {
	key := types.NamespacedName{Namespace: namespace, Name: reference.Name}
	secret, err := get[corev1.Secret](ctx, o.credentials, key)
	if err != nil {
		return "", err
	}
	if secret == nil {
		return "", waiting(reasonSecretUnusable, `Secret %s does not exist, or lacks the label %s: "true"`, key, v1alpha1.CredentialLabel)
	}
	value, found := secret.Data[reference.Key]
	text := strings.TrimSpace(strings.TrimPrefix(string(value), "\ufeff"))
	switch {
	case !found:
		return "", unusableValue(namespace, reference, "does not exist")
	case text == "":
		return "", unusableValue(namespace, reference, "is empty")
	case len(text) > limit:
		return "", unusableValue(namespace, reference, fmt.Sprintf("is longer than %d bytes", limit))
	case !utf8.ValidString(text):
		return "", unusableValue(namespace, reference, "is not UTF-8 text")
	}
	return text, nil
}

// secretLine is secretText for a value that goes into a header.
func (o *operator) secretLine(ctx context.Context, namespace string, reference *v1alpha1.SecretKeyRef, limit int) (string, error) {
	text, err := o.secretText(ctx, namespace, reference, limit)
	if strings.ContainsFunc(text, unicode.IsControl) {
		return "", unusableValue(namespace, reference, "holds a line break or another control character")
	}
	return text, err
}

func unusableValue(namespace string, reference *v1alpha1.SecretKeyRef, fault string) error {
	return waiting(reasonSecretUnusable, "The key %q of Secret %s/%s %s", reference.Key, namespace, reference.Name, fault)
}
