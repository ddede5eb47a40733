package access

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"reflect"
	"regexp"
	"strings"

	jsonpatch "github.com/evanphx/json-patch/v5"
	"k8s.io/apimachinery/pkg/api/equality"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/chokepoint-operator/chokepoint/internal/inventory"
	"github.com/chokepoint-operator/chokepoint/internal/terminal"
)

// Change is one step of a remedy: a new object, or a patch to one that exists.
type Change struct {
	Summary   string `json:"summary"`
	Kind      string `json:"kind"`
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name"`
	// Patch is a JSON patch. A new object has none.
	Patch []Operation `json:"patch,omitempty"`
	// Manifest is the whole object after the change.
	Manifest inventory.Manifest `json:"manifest"`
	// OutsideGit is true for a change that no manifest shows, so that only its command makes it.
	OutsideGit bool `json:"outsideGit,omitempty"`

	result client.Object
}

// Operation is one step of a JSON patch.
type Operation struct {
	Op    string `json:"op"`
	Path  string `json:"path"`
	Value any    `json:"value,omitempty"`
}

// appendTo adds a value to a list that has length values now, and so may be absent.
func appendTo(path string, length int, value any) Operation {
	if length == 0 {
		return Operation{"add", path, []any{value}}
	}
	return Operation{"add", path + "/-", value}
}

func create(object client.Object, summary string) *Change {
	manifest := inventory.ManifestOf(object)
	return &Change{Summary: summary, Kind: manifest.Kind, Namespace: object.GetNamespace(), Name: object.GetName(), Manifest: manifest, result: object}
}

// patch applies the very operations that will be printed, so that what was judged is what is run.
func patch(object client.Object, summary string, operations ...Operation) (*Change, error) {
	before, _ := json.Marshal(object) // API types and operations all have JSON forms.
	encoded, _ := json.Marshal(operations)
	decoded, err := jsonpatch.DecodePatch(encoded)
	if err != nil {
		return nil, err
	}
	after, err := decoded.Apply(before)
	if err != nil {
		return nil, err
	}
	result := reflect.New(reflect.TypeOf(object).Elem()).Interface().(client.Object)
	if err := json.Unmarshal(after, result); err != nil {
		return nil, err
	}
	change := create(result, summary)
	change.Patch, change.OutsideGit = operations, equality.Semantic.DeepEqual(change.Manifest, inventory.ManifestOf(object))
	return change, nil
}

// Command makes the change in a shell. kubectl is that program and its connection flags.
func (c *Change) Command(kubectl []string) (string, error) {
	if c.Patch == nil {
		manifest, err := terminal.YAML(c.Manifest)
		// No line of the YAML is EOF alone: each is indented or starts with a key.
		return terminal.Command(kubectl...) + " apply -f - <<'EOF'\n" + manifest + "EOF", err
	}
	operations, err := terminal.JSON(c.Patch, "")
	words := []string{"patch", strings.ToLower(c.Kind) + ".chokepoint.dev", c.Name}
	if c.Namespace != "" {
		words = append(words, "-n", c.Namespace)
	}
	return terminal.Command(kubectl...) + " " + terminal.Command(append(words, "--type=json", "-p", operations)...), err
}

var notInName = regexp.MustCompile(`[^a-z0-9]+`)

// objectName is readable, and differs for different content so that it replaces nothing.
func objectName(content any, words ...string) string {
	readable := notInName.ReplaceAllString(strings.ToLower(strings.Join(words, "-")), "-")
	encoded, _ := json.Marshal(content) // API types all have JSON forms.
	sum := sha256.Sum256(encoded)
	return fmt.Sprintf("%s-%x", strings.Trim(readable[:min(len(readable), 54)], "-"), sum[:4])
}
