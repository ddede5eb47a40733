package manifest

import (
	"bufio"
	"bytes"
	"crypto/sha256"
	"encoding/json/jsontext"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf8"

	yamlv3 "go.yaml.in/yaml/v3"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"
	"sigs.k8s.io/yaml"
)

// document is one YAML document or JSON value of a file.
type document struct {
	start  Position
	text   []byte
	digest [sha256.Size]byte
	isJSON bool
	root   *yamlv3.Node
}

func lines(text []byte) int { return bytes.Count(text, []byte("\n")) }

func split(file string, data []byte) ([]*document, *Error) {
	if !utf8.Valid(data) || bytes.IndexByte(data, 0) >= 0 {
		at := bytes.IndexFunc(data, func(r rune) bool { return r == utf8.RuneError || r == 0 })
		return nil, &Error{Position{file, 1 + lines(data[:at])}, "this is not UTF-8 text: save the file as UTF-8"}
	}
	if documents, ok := splitJSON(file, data); ok {
		return documents, nil
	}
	var documents []*document
	source := utilyaml.NewYAMLReader(bufio.NewReader(bytes.NewReader(data)))
	for line := 1; ; {
		text, err := source.Read()
		if errors.Is(err, io.EOF) {
			return documents, nil
		}
		if err != nil {
			return documents, &Error{Position{file, line}, "the next --- has text after it: put it on a line of its own"}
		}
		documents = append(documents, &document{start: Position{file, line}, text: text})
		line += lines(text) + 1 // The separator is in neither document.
	}
}

// splitJSON reads values that follow each other with no separator, which is not YAML.
func splitJSON(file string, data []byte) (documents []*document, ok bool) {
	decoder := jsontext.NewDecoder(bytes.NewBuffer(data), jsontext.AllowDuplicateNames(true))
	for line, counted := 1, 0; ; {
		value, err := decoder.ReadValue()
		if err != nil {
			return documents, errors.Is(err, io.EOF)
		}
		end := int(decoder.InputOffset())
		start := end - len(value)
		line, counted = line+lines(data[counted:start]), start
		documents = append(documents, &document{start: Position{file, line}, text: data[start:end], isJSON: true})
	}
}

func (d *document) at(line int) Position { return Position{d.start.File, d.start.Line + line - 1} }

// decode gives the values that kubectl would send, for which yes and on are booleans.
func (d *document) decode() (any, *Error) {
	text := d.text
	if d.isJSON {
		_, err := jsontext.NewDecoder(bytes.NewBuffer(text)).ReadValue()
		if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
			return nil, d.repeated(1+lines(text[:syntax.ByteOffset]), syntax.JSONPointer.LastToken())
		}
	} else if err := d.checkSingle(); err != nil {
		return nil, err
	} else if strict, err := yaml.YAMLToJSONStrict(text); err == nil {
		text = strict
	} else if text, err = yaml.YAMLToJSON(text); err != nil {
		return nil, d.syntaxError(err)
	} else if key := repeatedKey(d.tree()); key != nil {
		// Strict mode also objects to overriding a merged key, which is good YAML.
		return nil, d.repeated(key.Line, key.Value)
	}
	var value any
	if err := utiljson.Unmarshal(text, &value); err != nil {
		return nil, &Error{d.start, err.Error()}
	}
	return value, nil
}

// checkSingle refuses text that holds a second document, which kubectl would silently leave out.
func (d *document) checkSingle() *Error {
	if !bytes.Contains(d.text, []byte("\n...")) && !bytes.ContainsAny(d.text, "\r\u0085\u2028\u2029") {
		return nil
	}
	decoder := yamlv3.NewDecoder(bytes.NewReader(d.text))
	if decoder.Decode(&yamlv3.Node{}) == nil && !errors.Is(decoder.Decode(&yamlv3.Node{}), io.EOF) {
		return &Error{d.start, "kubectl would read only the first of the documents here: end lines with LF or CRLF, and put --- between documents"}
	}
	return nil
}

func (d *document) repeated(line int, key string) *Error {
	return &Error{d.at(line), fmt.Sprintf("the key %q is repeated: remove one, or put --- between two objects", key)}
}

var yamlErrorLine = regexp.MustCompile(`^yaml: line (\d+): `)

func (d *document) syntaxError(err error) *Error {
	line, message := 1, strings.TrimPrefix(err.Error(), "yaml: ")
	if match := yamlErrorLine.FindStringSubmatch(err.Error()); match != nil {
		line, _ = strconv.Atoi(match[1])
		message = err.Error()[len(match[0]):]
	}
	if bytes.Contains(d.text, []byte("{{")) {
		message += " (if this is a template, render it first)"
	} else if bytes.Contains(d.text, []byte("\n\t")) {
		message += " (indent with spaces, not tabs)"
	}
	return &Error{d.at(line), "not valid YAML: " + message}
}

// tree is parsed only when a position is asked for, which is rare. It is empty if that fails.
func (d *document) tree() *yamlv3.Node {
	if d.root == nil {
		d.root = &yamlv3.Node{Line: 1}
		var parsed yamlv3.Node
		if yamlv3.Unmarshal(d.text, &parsed) == nil && len(parsed.Content) > 0 {
			d.root = parsed.Content[0]
		}
	}
	return d.root
}

func repeatedKey(node *yamlv3.Node) *yamlv3.Node {
	seen := map[string]bool{}
	for i, child := range node.Content {
		if node.Kind == yamlv3.MappingNode && i%2 == 0 && child.Value != "<<" {
			if seen[child.Value] {
				return child
			}
			seen[child.Value] = true
		} else if key := repeatedKey(child); key != nil {
			return key
		}
	}
	return nil
}
