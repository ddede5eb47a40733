package chart_test

import (
	"testing"

	"github.com/stretchr/testify/require"
	lua "github.com/yuin/gopher-lua"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/chokepoint-operator/chokepoint/config/crd"
)

func TestArgoCDHealth(t *testing.T) {
	t.Parallel()
	settings := typed[corev1.ConfigMap](t, parse(t, output(t, "kubectl", "kustomize", "testdata/argocd")), "ConfigMap argocd/argocd-cm")
	require.Contains(t, settings.Data, "url", "other settings are kept")
	definitions, err := crd.All()
	require.NoError(t, err)
	for _, definition := range definitions {
		if subresources := definition.Spec.Versions[0].Subresources; subresources == nil || subresources.Status == nil {
			continue
		}
		script := settings.Data["resource.customizations.health.chokepoint.dev_"+definition.Spec.Names.Kind]
		require.NotEmpty(t, script, definition.Name)
		for status, want := range map[string]string{
			`null`:                     "Progressing: Waiting for the operator",
			`{observedGeneration: -1}`: "Progressing: Waiting for the operator",
			`{observedGeneration: 2}`:  "Progressing: Waiting for the operator",
			`{observedGeneration: 1, conditions: [{type: Ready, status: "True"}]}`:                                                  "Progressing: Waiting for the operator",
			`{observedGeneration: 2, conditions: [{type: Ready, status: "False", message: wait}]}`:                                  "Progressing: wait",
			`{observedGeneration: 2, conditions: [{type: Ready, status: "False"}, {type: Stalled, status: "True", message: bad}]}`:  "Degraded: bad",
			`{observedGeneration: 2, conditions: [{type: Ready, status: "True", message: ok}, {type: Published, status: "False"}]}`: "Healthy: ok",
		} {
			require.Equal(t, want, health(t, script, `{metadata: {generation: 2}, status: `+status+`}`), status)
		}
	}
}

// health runs a script as Argo CD does: in gopher-lua, with the object in obj and no string library.
func health(t *testing.T, script, object string) string {
	t.Helper()
	var decoded any
	require.NoError(t, yaml.Unmarshal([]byte(object), &decoded))
	state := lua.NewState(lua.Options{SkipOpenLibs: true})
	defer state.Close()
	lua.OpenBase(state)
	state.SetGlobal("obj", toLua(state, decoded))
	require.NoError(t, state.DoString(script))
	result := state.CheckTable(-1)
	return result.RawGetString("status").String() + ": " + result.RawGetString("message").String()
}

func toLua(state *lua.LState, value any) lua.LValue {
	table := state.NewTable()
	switch value := value.(type) {
	case string:
		return lua.LString(value)
	case float64:
		return lua.LNumber(value)
	case []any:
		for _, item := range value {
			table.Append(toLua(state, item))
		}
	case map[string]any:
		for key, item := range value {
			table.RawSetString(key, toLua(state, item))
		}
	default:
		return lua.LNil
	}
	return table
}
