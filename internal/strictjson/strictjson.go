// Package strictjson reads JSON objects that every parser reads alike. Some parsers keep the last
// of two equal names and some match names whatever their case, so both are refused.
package strictjson

import (
	"bytes"
	"encoding/json/jsontext"
	"errors"
	"io"
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"
)

// Errors never quote the input, which may hold argument values.
var (
	ErrSyntax    = errors.New("it is not valid JSON in UTF-8, repeats a name, or nests more than 10,000 deep")
	ErrNotObject = errors.New("a JSON object was expected")
	ErrAmbiguous = errors.New("member names differ only by case")
)

// Fold maps names that any case-insensitive parser would confuse to the same string.
func Fold(name string) string {
	return strings.Map(func(r rune) rune { return unicode.ToLower(unicode.ToUpper(r)) }, name)
}

// Names is the set of member names that a reader acts on.
type Names struct {
	exact  map[string]string
	folded map[string]bool
}

// NewNames makes a set.
func NewNames(names ...string) *Names {
	n := &Names{exact: map[string]string{}, folded: map[string]bool{}}
	for _, name := range names {
		n.exact[name], n.folded[Fold(name)] = name, true
	}
	return n
}

// Match returns the name in the set that quoted spells, or "" if it is none of them. A name that
// only resembles one is an error.
func (n *Names) Match(quoted []byte) (string, error) {
	if name, ok := n.exact[string(quoted[1:len(quoted)-1])]; ok {
		return name, nil
	}
	text, _ := String(quoted)
	name, ok := n.exact[text]
	if !ok && n.folded[Fold(text)] {
		return "", ErrAmbiguous
	}
	return name, nil
}

// String decodes a valid JSON value, if it is a string.
func String(value []byte) (string, bool) {
	if len(value) < 2 || value[0] != '"' {
		return "", false
	}
	if inner := value[1 : len(value)-1]; bytes.IndexByte(inner, '\\') < 0 && utf8.Valid(inner) {
		return string(inner), true
	}
	text, err := jsontext.AppendUnquote(nil, value)
	return string(text), err == nil
}

// Quote encodes text as a JSON string.
func Quote(text string) []byte {
	quoted, _ := jsontext.AppendQuote(nil, text) // Invalid UTF-8 is replaced.
	return quoted
}

// Reader walks one document without copying it.
type Reader struct {
	data    []byte
	buffer  bytes.Buffer
	decoder jsontext.Decoder
}

var readers = sync.Pool{New: func() any { return new(Reader) }}

// Read calls read to consume the one value in data, and checks that nothing follows it.
func Read(data []byte, read func(*Reader) error) error {
	r := readers.Get().(*Reader)
	defer func() {
		r.reset(nil)
		readers.Put(r)
	}()
	r.reset(data)
	if err := read(r); err != nil {
		return err
	}
	if _, err := r.decoder.ReadToken(); err != io.EOF { //nolint:errorlint // ReadToken returns it bare.
		return ErrSyntax
	}
	return nil
}

func (r *Reader) reset(data []byte) {
	r.data, r.buffer = data, *bytes.NewBuffer(data)
	r.decoder.Reset(&r.buffer)
}

// Peek returns the kind of the next value.
func (r *Reader) Peek() jsontext.Kind { return r.decoder.PeekKind() }

// Span is where a value lies in the document. The zero Span stands for an absent value.
type Span struct{ Start, End int }

// Present reports whether the value was found.
func (s Span) Present() bool { return s.End > 0 }

// Of returns the value's bytes, which are empty if it is absent.
func (s Span) Of(document []byte) []byte { return document[s.Start:s.End] }

// Value consumes the next value.
func (r *Reader) Value() (Span, error) {
	value, err := r.decoder.ReadValue()
	if err != nil {
		return Span{}, ErrSyntax
	}
	end := int(r.decoder.InputOffset())
	return Span{end - len(value), end}, nil
}

// Object consumes an object. It calls member, which must consume the value, for each name in
// names, and skips the others.
func (r *Reader) Object(names *Names, member func(name string) error) error {
	if err := r.open('{', ErrNotObject); err != nil {
		return err
	}
	for r.Peek() != '}' {
		quoted, err := r.Value()
		if err != nil {
			return err
		}
		name, err := names.Match(quoted.Of(r.data))
		switch {
		case err != nil:
		case name == "":
			_, err = r.Value()
		default:
			err = member(name)
		}
		if err != nil {
			return err
		}
	}
	return r.open('}', ErrSyntax)
}

// Array consumes an array, calling element to consume each value, and returns where it lies.
func (r *Reader) Array(element func() error) (Span, error) {
	if err := r.open('[', errors.New("a JSON array was expected")); err != nil {
		return Span{}, err
	}
	start := int(r.decoder.InputOffset()) - 1
	for r.Peek() != ']' {
		if err := element(); err != nil {
			return Span{}, err
		}
	}
	err := r.open(']', ErrSyntax)
	return Span{start, int(r.decoder.InputOffset())}, err
}

func (r *Reader) open(kind jsontext.Kind, otherwise error) error {
	token, err := r.decoder.ReadToken()
	if err != nil {
		return ErrSyntax
	}
	if token.Kind() != kind {
		return otherwise
	}
	return nil
}

// Members returns those members of an object that names lists.
func Members(object []byte, names *Names) (map[string]jsontext.Value, error) {
	members := map[string]jsontext.Value{}
	err := Read(object, func(r *Reader) error {
		return r.Object(names, func(name string) error {
			span, err := r.Value()
			members[name] = span.Of(object)
			return err
		})
	})
	return members, err
}
