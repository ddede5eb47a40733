package terminal

import (
	"bytes"
	"encoding/json"
	"fmt"
	"regexp"
	"strings"
	"unicode/utf16"

	"go.yaml.in/yaml/v3"
)

// JSON encodes a value with its hidden characters as escapes, on one line if indent is empty.
func JSON(value any, indent string) (string, error) {
	var out strings.Builder
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", indent)
	err := encoder.Encode(value)
	return escape(strings.TrimSuffix(out.String(), "\n"), "\n", func(r rune) (spelled string) {
		for _, unit := range utf16.AppendRune(nil, r) {
			spelled += fmt.Sprintf(`\u%04x`, unit)
		}
		return spelled
	}), err
}

// YAML encodes a value's JSON form, in the order of its fields, with hidden characters as escapes.
func YAML(value any) (string, error) {
	node, err := Node(value)
	if err != nil {
		return "", err
	}
	return FormatNode(node)
}

// Node is the tree that YAML writes, for callers that add comments. Those must be safe already.
func Node(value any) (*yaml.Node, error) {
	data, err := json.Marshal(value)
	if err != nil {
		return nil, err
	}
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	return readNode(decoder), nil
}

// FormatNode writes a tree that Node made.
func FormatNode(node *yaml.Node) (string, error) {
	var out strings.Builder
	encoder := yaml.NewEncoder(&out)
	encoder.SetIndent(2)
	if err := encoder.Encode(node); err != nil {
		return "", err
	}
	err := encoder.Close()
	// Hidden characters are left only inside double quotes, where this escape means the same.
	return escape(out.String(), "\n", func(r rune) string { return Line(string(r)) }), err
}

func readNode(decoder *json.Decoder) *yaml.Node {
	token, _ := decoder.Token() // The JSON was just made, and so is valid.
	switch token := token.(type) {
	case json.Delim:
		node := &yaml.Node{Kind: yaml.SequenceNode}
		if token == '{' {
			node.Kind = yaml.MappingNode
		}
		for decoder.More() {
			node.Content = append(node.Content, readNode(decoder))
		}
		_, _ = decoder.Token()
		return node
	case string:
		return &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: token, Style: styleOf(token)}
	case nil:
		return &yaml.Node{Kind: yaml.ScalarNode, Value: "null"}
	default:
		return &yaml.Node{Kind: yaml.ScalarNode, Value: fmt.Sprint(token)}
	}
}

// needsQuotes finds what kubectl's YAML 1.1 might read as something other than this string.
var needsQuotes = regexp.MustCompile(`^(?i:y|n|yes|no|on|off)$|^[^\pL$/]`)

func styleOf(text string) yaml.Style {
	switch {
	case needsQuotes.MatchString(text) || strings.ContainsFunc(text, func(r rune) bool { return r != '\n' && IsHidden(r) }):
		return yaml.DoubleQuotedStyle
	case strings.HasSuffix(text, "\n\n"):
		return yaml.DoubleQuotedStyle // Blank lines that end a block do not survive editors.
	default:
		return 0
	}
}
