// Package manifest reads Kubernetes objects from files as kubectl does, and remembers the file and
// line of every field.
package manifest

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	"k8s.io/client-go/util/workqueue"
)

// MaxFileBytes is the size of the largest file that is read.
const MaxFileBytes = 128 << 20

// Stdin is the path that stands for standard input.
const Stdin = "-"

// Position is a place in a file. Line is zero for the file as a whole.
type Position struct {
	File string `json:"file"`
	Line int    `json:"line,omitempty"`
}

func (p Position) String() string {
	if p.Line == 0 {
		return p.File
	}
	return fmt.Sprintf("%s:%d", p.File, p.Line)
}

// Error is a document that cannot be read.
type Error struct {
	Position
	Message string
}

func (e *Error) Error() string { return e.String() + ": " + e.Message }

// Errors are all the documents that could not be read.
type Errors []*Error

func (e Errors) Error() string {
	lines := make([]string, len(e))
	for i, err := range e {
		lines[i] = err.Error()
	}
	return strings.Join(lines, "\n")
}

// Read returns the objects in files, in directories at any depth, and for Stdin in stdin. Lists are
// replaced by their items. In a directory it reads *.yaml, *.yml and *.json, and passes over hidden
// entries and documents that are no objects, such as a kustomization or a chart's values.
//
// If the error is Errors, the objects are those of the documents that could be read.
func Read(stdin io.Reader, paths ...string) ([]*Object, error) {
	r := reader{seen: map[string]bool{}}
	for _, path := range paths {
		if err := r.readPath(stdin, path); err != nil {
			return nil, err
		}
	}
	if r.errors != nil {
		return r.objects, r.errors
	}
	return r.objects, nil
}

// Parse returns the objects in the contents of one file.
func Parse(name string, data []byte) ([]*Object, error) {
	var r reader
	r.parse(name, data, false)
	if r.errors != nil {
		return r.objects, r.errors
	}
	return r.objects, nil
}

// ReadFile returns the text of a file, or for Stdin of stdin, as UTF-8 with no byte-order mark.
func ReadFile(stdin io.Reader, path string) ([]byte, error) {
	if path != Stdin {
		file, err := os.Open(path)
		if err != nil {
			return nil, err
		}
		defer file.Close()
		stdin = file
	}
	data, err := io.ReadAll(io.LimitReader(Text(stdin), MaxFileBytes+1))
	if len(data) > MaxFileBytes {
		return nil, fmt.Errorf("%s is over %d MiB: split it", path, MaxFileBytes>>20)
	}
	return data, err
}

// Text drops a byte-order mark, and turns UTF-16 that has one into UTF-8.
func Text(source io.Reader) io.Reader {
	return transform.NewReader(source, unicode.BOMOverride(transform.Nop))
}

type reader struct {
	objects []*Object
	errors  Errors
	seen    map[string]bool
}

func (r *reader) readPath(stdin io.Reader, path string) error {
	if info, err := os.Stat(path); path == Stdin || err != nil || !info.IsDir() {
		return r.readFile(stdin, path, false)
	}
	return fs.WalkDir(os.DirFS(path), ".", func(name string, entry fs.DirEntry, err error) error {
		hidden := name != "." && strings.HasPrefix(filepath.Base(name), ".")
		switch {
		case hidden && entry.IsDir():
			return fs.SkipDir
		case err != nil:
			return fmt.Errorf("%s: %w", path, err)
		case hidden || entry.IsDir() || !slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(filepath.Ext(name))):
			return nil
		}
		return r.readFile(nil, filepath.Join(path, name), true)
	})
}

func (r *reader) readFile(stdin io.Reader, path string, inDirectory bool) error {
	if r.seen[filepath.Clean(path)] {
		return nil
	}
	r.seen[filepath.Clean(path)] = true
	data, err := ReadFile(stdin, path)
	if errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("%s does not exist", path)
	}
	if err != nil {
		return err
	}
	if path == Stdin {
		path = "stdin"
	}
	r.parse(path, data, inDirectory)
	return nil
}

func (r *reader) parse(file string, data []byte, inDirectory bool) {
	data, _ = io.ReadAll(Text(bytes.NewReader(data))) // Neither the reader nor the decoder fails.
	documents, failure := split(file, data)
	values, faults := make([]any, len(documents)), make([]*Error, len(documents))
	workqueue.ParallelizeUntil(context.Background(), runtime.GOMAXPROCS(0), len(documents), func(i int) {
		documents[i].digest = sha256.Sum256(documents[i].text)
		values[i], faults[i] = documents[i].decode()
	})
	for i, value := range values {
		if faults[i] != nil {
			r.errors = append(r.errors, faults[i])
		} else if value != nil && (!inDirectory || resemblesObject(value)) {
			r.add(documents[i], "", value)
		}
	}
	if failure != nil {
		r.errors = append(r.errors, failure)
	}
}

func resemblesObject(value any) bool {
	fields, _ := value.(map[string]any)
	version, _ := fields["apiVersion"].(string)
	return !strings.HasPrefix(version, "kustomize.config.k8s.io/") && (fields["kind"] != nil || fields["metadata"] != nil)
}

func (r *reader) add(document *document, path string, value any) {
	fields, _ := value.(map[string]any)
	object := &Object{document: document, path: path}
	object.Object = fields
	items, hasItems := fields["items"]
	switch {
	case object.GetAPIVersion() == "" || object.GetKind() == "":
		r.errors = append(r.errors, &Error{object.At(""), "this is not a Kubernetes object: it needs apiVersion and kind"})
	case hasItems && strings.HasSuffix(object.GetKind(), "List"):
		list, isList := items.([]any)
		if !isList && items != nil {
			r.errors = append(r.errors, &Error{object.At("items"), "items must be a list"})
		}
		for i, item := range list {
			// The items of a typed list, such as AgentList, may leave their type out.
			if item, ok := item.(map[string]any); ok && item["kind"] == nil && item["apiVersion"] == nil {
				item["apiVersion"], item["kind"] = object.GetAPIVersion(), strings.TrimSuffix(object.GetKind(), "List")
			}
			r.add(document, fmt.Sprintf("%s.items[%d]", path, i), item)
		}
	default:
		r.objects = append(r.objects, object)
	}
}
