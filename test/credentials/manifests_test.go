package credentials_test

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/chokepoint-operator/chokepoint/api/v1alpha1"
	"github.com/chokepoint-operator/chokepoint/internal/allowlist"
	"github.com/chokepoint-operator/chokepoint/internal/manifest"
)

var manifestBlock = regexp.MustCompile("(?s)```yaml\n(apiVersion:.*?)```")

func TestTheDocumentedManifestsAreValidAndAllowed(t *testing.T) {
	e := start(t)
	pages, err := filepath.Glob("../../docs/credentials*.md")
	require.NoError(t, err)
	require.NotEmpty(t, pages)
	for _, page := range pages {
		text, err := os.ReadFile(page)
		require.NoError(t, err)
		blocks := manifestBlock.FindAllSubmatch(text, -1)
		require.NotEmpty(t, blocks, page)
		for _, block := range blocks {
			objects, err := manifest.Parse(page, block[1])
			require.NoError(t, err)
			var server v1alpha1.McpServer
			var provider v1alpha1.IdentityProvider
			for _, object := range objects {
				if typed := map[string]any{"McpServer": &server, "IdentityProvider": &provider}[object.GetKind()]; typed != nil {
					require.NoError(t, runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, typed))
				}
				object.SetNamespace(e.Namespace)
				require.NoError(t, e.Client.Create(t.Context(), &object.Unstructured, client.DryRunAll, client.FieldValidation("Strict")), page)
			}
			require.NoError(t, allowlist.Allowed(&provider, &server), page)
		}
	}
}

func TestAFieldOfAnotherTypeIsRejected(t *testing.T) {
	e := start(t)
	const secret, actAs = "secretKeyRef: {name: a, key: b}", "impersonation: {preset: Kubernetes}"
	const exchange, consent = "tokenExchange: {audience: a}", "consent: {authorizationURL: 'https://a.test', tokenURL: 'https://a.test', clientID: a}"
	apply := func(fields string) error {
		return e.TryApply("kind: McpServer\nmetadata: {name: union}\nspec: {url: 'http://127.0.0.1:1/mcp', credential: {%s}}", fields)
	}
	for credentialType, own := range map[string][]string{
		"SignedToken": {}, "None": {}, "SharedSecret": {secret}, "Impersonation": {secret, actAs}, "TokenExchange": {exchange}, "Consent": {consent},
	} {
		for _, field := range []string{secret, actAs, exchange, consent} {
			// Each field is added where it does not belong, and left out where it does.
			fields := slices.DeleteFunc(slices.Clone(own), func(f string) bool { return f == field })
			if len(fields) == len(own) {
				fields = append(fields, field)
			}
			name, _, _ := strings.Cut(field, ":")
			require.ErrorContains(t, apply(strings.Join(append(fields, "type: "+credentialType), ", ")), name, credentialType)
		}
	}
}
