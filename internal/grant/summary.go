// Package grant keeps the tokens that people granted at third parties: one sealed Secret in the
// state namespace for each person and McpServer.
package grant

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/chokepoint-operator/chokepoint/internal/names"
)

// A grant's metadata is readable without the seal key. Nothing in it ever releases a token.
const (
	component           = "grant"
	subjectAnnotation   = "chokepoint.dev/subject"
	providerAnnotation  = "chokepoint.dev/provider"
	serverAnnotation    = "chokepoint.dev/server"
	scopesAnnotation    = "chokepoint.dev/scopes"
	grantedAtAnnotation = "chokepoint.dev/granted-at"
	bindingAnnotation   = "chokepoint.dev/binding"
)

// Labels select the grants among the Secrets of the state namespace.
func Labels() map[string]string {
	return map[string]string{names.ManagedByLabel: names.ManagedBy, names.ComponentLabel: component}
}

// Summary describes a grant. It holds no token.
type Summary struct {
	// Name is the Secret's name.
	Name     string `json:"name"`
	Subject  string `json:"subject"`
	Provider string `json:"provider"`
	// Server is <namespace>/<name>.
	Server    string    `json:"server"`
	Scopes    []string  `json:"scopes,omitempty"`
	GrantedAt time.Time `json:"grantedAt"`
}

// List returns the grants, by server and subject. It needs the verb list on Secrets, and fetches
// only their metadata.
func List(ctx context.Context, reader client.Reader, stateNamespace string) ([]Summary, error) {
	var secrets metav1.PartialObjectMetadataList
	secrets.SetGroupVersionKind(corev1.SchemeGroupVersion.WithKind("SecretList"))
	if err := reader.List(ctx, &secrets, client.InNamespace(stateNamespace), client.MatchingLabels(Labels())); err != nil {
		return nil, fmt.Errorf("listing grants: %w", err)
	}
	summaries := make([]Summary, len(secrets.Items))
	for i := range secrets.Items {
		summaries[i] = summarize(&secrets.Items[i].ObjectMeta)
	}
	slices.SortFunc(summaries, func(a, b Summary) int {
		return cmp.Or(cmp.Compare(a.Server, b.Server), cmp.Compare(a.Subject, b.Subject))
	})
	return summaries, nil
}

// Revoke deletes a grant that List returned. One that is already gone is no error. It needs the
// verb delete on Secrets.
func Revoke(ctx context.Context, writer client.Writer, stateNamespace string, grant Summary) error {
	secret := &corev1.Secret{Namespace: stateNamespace, Name: grant.Name}
	if err := client.IgnoreNotFound(writer.Delete(ctx, secret)); err != nil {
		return fmt.Errorf("revoking grant %s: %w", grant.Name, err)
	}
	return nil
}

func summarize(meta *metav1.ObjectMeta) Summary {
	grantedAt, _ := time.Parse(time.RFC3339, meta.Annotations[grantedAtAnnotation]) // Zero if someone edited it.
	return Summary{
		Name: meta.Name, Subject: meta.Annotations[subjectAnnotation], Provider: meta.Annotations[providerAnnotation],
		Server: meta.Annotations[serverAnnotation], Scopes: strings.Fields(meta.Annotations[scopesAnnotation]), GrantedAt: grantedAt,
	}
}
