package manifest_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/chokepoint-operator/chokepoint/internal/manifest"
)

const agent = `apiVersion: chokepoint.dev/v1alpha1
kind: Agent
metadata:
  name: bot
  labels: {app.kubernetes.io/name: bot}
spec:
  published: yes
  access:
    - server: issues
    - server: wiki
`

const agentJSON = `{"apiVersion": "chokepoint.dev/v1alpha1", "kind": "Agent", "metadata": {"name": "bot"},
	"spec": {"published": true, "access": [{"server": "issues"},
		{"server": "wiki"}]}}`

func TestFilesAsPeopleSaveThem(t *testing.T) {
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(agent)
	require.NoError(t, err)
	for name, test := range map[string]struct {
		text string
		line int
	}{
		"plain":           {agent, 10},
		"CRLF":            {strings.ReplaceAll("---\n---\n"+agent, "\n", "\r\n"), 12},
		"byte-order mark": {"\ufeff" + agent, 10},
		"UTF-16":          {utf16, 10},
		"empty documents": {"# top\n---\n--- # two\n\n---\n" + agent + "---\n# end", 15},
		"end marker":      {agent + "...\n", 10},
		"after another":   {"apiVersion: v1\nkind: ConfigMap\n---\n" + agent, 13},
		"list":            {"apiVersion: v1\nkind: List\nitems:\n- " + strings.ReplaceAll(agent, "\n", "\n  "), 13},
		"merge override":  {strings.Replace(agent, "- server: wiki", "- {<<: {server: old}, server: wiki}", 1), 10},
		"JSON":            {agentJSON, 3},
		"JSON stream":     {`{"apiVersion": "v1", "kind": "ConfigMap"}` + "\n\n" + agentJSON, 5},
	} {
		t.Run(name, func(t *testing.T) {
			objects, err := manifest.Parse("a.yaml", []byte(test.text))
			require.NoError(t, err)
			last := objects[len(objects)-1]
			require.Equal(t, map[string]any{
				"published": true,
				"access":    []any{map[string]any{"server": "issues"}, map[string]any{"server": "wiki"}},
			}, last.Object["spec"])
			require.Equal(t, manifest.Position{File: "a.yaml", Line: test.line}, last.At("spec.access[1].server"))
			require.Equal(t, test.line, last.At("spec.access[1].absent[3].field").Line)
		})
	}
}

func TestUnreadableDocumentsNameTheirLine(t *testing.T) {
	for text, want := range map[string]string{
		agent + "---\na: b\n\tc: d\n":                       "a.yaml:13: not valid YAML",
		agent + "...\n" + agent:                             "a.yaml:1: kubectl would read only the first",
		strings.ReplaceAll(agent+"---\n"+agent, "\n", "\r"): "a.yaml:1: kubectl would read only the first",
		agent + agent:                                       `a.yaml:11: the key "apiVersion" is repeated`,
		"{\n\"a\": 1,\n\"a\": 2}":                           `a.yaml:3: the key "a" is repeated`,
		agent + "---\n\nmetadata: {name: bot}\n":            "a.yaml:13: this is not a Kubernetes object",
		agent + "# caf\xe9\n":                               "a.yaml:11: this is not UTF-8",
	} {
		_, err := manifest.Parse("a.yaml", []byte(text))
		require.ErrorContains(t, err, want)
	}
}

func TestDirectoriesHoldOtherFilesToo(t *testing.T) {
	dir := t.TempDir()
	for name, text := range map[string]string{
		"team/bot.YML":       agent,
		"broken.yaml":        "a: [",
		"values.yaml":        "replicas: 2",
		"kustomization.yaml": "apiVersion: kustomize.config.k8s.io/v1beta1\nkind: Kustomization",
		"README.md":          "a: [",
		".github/ci.yaml":    "a: [",
	} {
		require.NoError(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o755))
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
	}
	objects, err := manifest.Read(strings.NewReader(agent), dir, filepath.Join(dir, "team/bot.YML"), manifest.Stdin)
	var unreadable manifest.Errors
	require.ErrorAs(t, err, &unreadable)
	require.Len(t, unreadable, 1)
	require.Len(t, objects, 2)
	require.Equal(t, "stdin:5", objects[1].At("metadata.labels[app.kubernetes.io/name]").String())

	_, err = manifest.Read(nil, filepath.Join(dir, "absent"))
	require.ErrorContains(t, err, "absent does not exist")
}
