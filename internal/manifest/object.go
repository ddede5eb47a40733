package manifest

import (
	"crypto/sha256"
	"strconv"
	"strings"

	yamlv3 "go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// Object is an object of any kind, and where it was written.
type Object struct {
	unstructured.Unstructured
	document *document
	// path leads to the object in its document, if that is a list.
	path string
}

// Spelling is equal for two objects only if they were written alike, in whichever file.
type Spelling struct {
	document [sha256.Size]byte
	isJSON   bool
	path     string
}

// Spelling identifies the text that the object was read from.
func (o *Object) Spelling() Spelling { return Spelling{o.document.digest, o.document.isJSON, o.path} }

// At returns where a field, such as spec.access[0].server, is written. For one that is absent, it
// returns where its nearest parent is. It is not safe for concurrent use.
func (o *Object) At(field string) Position {
	node := o.document.tree()
	line := node.Line
	for path := strings.Trim(o.path+"."+field, "."); path != "" && node != nil; path = strings.TrimPrefix(path, ".") {
		var place *yamlv3.Node
		if place, node, path = descend(node, path); place != nil {
			line = place.Line
		}
	}
	return o.document.at(line)
}

// descend takes the first step of a path. Keys may hold dots, as those of labels do.
func descend(node *yamlv3.Node, path string) (place, value *yamlv3.Node, rest string) {
	if node.Kind == yamlv3.AliasNode {
		node = node.Alias
	}
	if node.Kind == yamlv3.SequenceNode {
		digits, rest, _ := strings.Cut(strings.TrimPrefix(path, "["), "]")
		if i, err := strconv.Atoi(digits); err == nil && i >= 0 && i < len(node.Content) {
			return node.Content[i], node.Content[i], rest
		}
		return nil, nil, ""
	}
	for i := 0; i+1 < len(node.Content); i += 2 {
		key := node.Content[i]
		for _, spelling := range []string{key.Value, "[" + key.Value + "]"} {
			if rest, ok := strings.CutPrefix(path, spelling); ok && (rest == "" || rest[0] == '.' || rest[0] == '[') {
				return key, node.Content[i+1], rest
			}
		}
	}
	return nil, nil, ""
}
