package cli

import (
	"encoding/json"
	"encoding/json/jsontext"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/chokepoint-operator/chokepoint/internal/manifest"
)

const argumentsHelp = `Give the tool's arguments as NAME=VALUE, or as one JSON object with --args.
A VALUE is read as JSON if it is JSON and the tool does not ask for a string.`

func argumentsFlag(cmd *cobra.Command) *string {
	return cmd.Flags().String("args", "", "the tool's arguments: a `JSON` object, or @FILE")
}

// arguments makes a JSON object of --args and NAME=VALUE pairs, or returns nil if there are neither.
// Numbers keep their digits.
func (a *app) arguments(object string, pairs []string, inputSchema any) ([]byte, error) {
	if object == "" && len(pairs) == 0 {
		return nil, nil
	}
	if path, isFile := strings.CutPrefix(object, "@"); isFile {
		text, err := manifest.ReadFile(a.root.InOrStdin(), path)
		if err != nil {
			return nil, err
		}
		object = string(text)
	}
	values := map[string]json.RawMessage{}
	if object != "" && (!jsontext.Value(object).IsValid() || json.Unmarshal([]byte(object), &values) != nil || values == nil) {
		return nil, errors.New(`--args must be one JSON object with no repeated name, such as '{"repo": "payments"}'`)
	}
	schema, _ := inputSchema.(map[string]any)
	properties, _ := schema["properties"].(map[string]any)
	for _, pair := range pairs {
		name, value, found := strings.Cut(pair, "=")
		if !found || name == "" {
			return nil, fmt.Errorf("write the argument %q as NAME=VALUE", pair)
		}
		if values[name] != nil {
			return nil, fmt.Errorf("the argument %q is given twice", name)
		}
		if values[name] = json.RawMessage(value); takesString(properties[name]) || !jsontext.Value(value).IsValid() {
			values[name], _ = json.Marshal(value) // Every string has a JSON form.
		}
	}
	return json.Marshal(values)
}

func takesString(property any) bool {
	schema, _ := property.(map[string]any)
	types, _ := schema["type"].([]any)
	alternatives, _ := schema["anyOf"].([]any)
	return schema["type"] == "string" || slices.Contains(types, "string") || slices.ContainsFunc(alternatives, takesString)
}
