package policy

import (
	"bytes"
	"context"
	"encoding/json/jsontext"
	"errors"
	"slices"
	"strconv"

	"golang.org/x/sync/semaphore"

	"github.com/chokepoint-operator/chokepoint/internal/strictjson"
	"github.com/chokepoint-operator/chokepoint/internal/tooldef"
)

// Decoded arguments can take fifty times the memory of their JSON. maxArgumentValues bounds those of
// one call. Calls with more than smallArgumentBytes take turns, sharing decodingBytes.
const (
	maxArgumentValues  = 1 << 20
	smallArgumentBytes = 16 << 10
	decodingBytes      = 2 << 20
)

var decoding = semaphore.NewWeighted(decodingBytes)

// arguments are a call's arguments, decoded once for all of its conditions.
type arguments struct {
	values map[string]any
	err    error
	// ambiguous is true if a server that ignores case might read other values than we do.
	ambiguous bool
	// spellings holds each way that the call writes each folded name, at any depth.
	spellings map[string][]string
	count     int
	// reserved is their share of decoding.
	reserved int64
}

// dropArguments ends a decision's use of what its conditions decoded.
func (r *Request) dropArguments() {
	if r.arguments == nil {
		return
	}
	if r.arguments.reserved > 0 {
		decoding.Release(r.arguments.reserved)
	}
	r.arguments = nil
}

func decodeArguments(object []byte, offered *tooldef.Tool) *arguments {
	a := &arguments{values: map[string]any{}, spellings: map[string][]string{}}
	if len(object) == 0 || string(object) == "null" {
		return a
	}
	if len(object) > smallArgumentBytes {
		a.reserved = int64(min(len(object), decodingBytes))
		_ = decoding.Acquire(context.Background(), a.reserved) // Only a context can fail it.
	}
	value, err := a.decode(jsontext.NewDecoder(bytes.NewBuffer(object)))
	values, isObject := value.(map[string]any)
	if err != nil || !isObject {
		a.err = errors.New("the arguments are not a JSON object of at most a million values, with numbers in range")
		return a
	}
	a.values = values
	if offered != nil {
		a.ambiguous = a.ambiguous || a.resemble(schemaNames(string(offered.Definition)))
	}
	return a
}

func (a *arguments) decode(decoder *jsontext.Decoder) (any, error) {
	token, err := decoder.ReadToken()
	if a.count++; err != nil || a.count > maxArgumentValues {
		return nil, strictjson.ErrSyntax
	}
	switch token.Kind() {
	case '{':
		return a.decodeObject(decoder)
	case '[':
		list := []any{}
		for decoder.PeekKind() != ']' {
			element, err := a.decode(decoder)
			if err != nil {
				return nil, err
			}
			list = append(list, element)
		}
		_, err := decoder.ReadToken()
		return list, err
	case '"':
		return token.String(), nil
	case '0':
		// Whole numbers stay exact, so that a condition can tell large ids apart.
		if whole, err := strconv.ParseInt(token.String(), 10, 64); err == nil {
			return whole, nil
		}
		return strconv.ParseFloat(token.String(), 64)
	case 'n':
		return nil, nil //nolint:nilnil // JSON's null.
	default:
		return token.Bool(), nil
	}
}

func (a *arguments) decodeObject(decoder *jsontext.Decoder) (any, error) {
	object, seen := map[string]any{}, map[string]bool{}
	for decoder.PeekKind() != '}' {
		token, err := decoder.ReadToken()
		if err != nil {
			return nil, err
		}
		name := token.String()
		folded := strictjson.Fold(name)
		a.ambiguous = a.ambiguous || seen[folded]
		seen[folded] = true
		if known := a.spellings[folded]; !slices.Contains(known, name) {
			// No honest call spells one name this many ways, and the list must stay short.
			if a.ambiguous = a.ambiguous || len(known) == 8; !a.ambiguous {
				a.spellings[folded] = append(known, name)
			}
		}
		if object[name], err = a.decode(decoder); err != nil {
			return nil, err
		}
	}
	_, err := decoder.ReadToken()
	return object, err
}

// resemble reports whether the call has a name that is none of declared, but is one of them in
// another case.
func (a *arguments) resemble(declared []string) bool {
	for _, name := range declared {
		for _, spelling := range a.spellings[strictjson.Fold(name)] {
			if !slices.Contains(declared, spelling) {
				return true
			}
		}
	}
	return false
}

// schemaNames returns the property names in a definition's input schema, at any depth.
var schemaNames = memoize(2_000, func(definition string) []string {
	return sortedSet(appendPropertyNames(nil, (&tooldef.Tool{Definition: []byte(definition)}).InputSchema()))
})

func appendPropertyNames(names []string, schema any) []string {
	switch schema := schema.(type) {
	case map[string]any:
		properties, _ := schema["properties"].(map[string]any)
		for name := range properties {
			names = append(names, name)
		}
		for _, child := range schema {
			names = appendPropertyNames(names, child)
		}
	case []any:
		for _, child := range schema {
			names = appendPropertyNames(names, child)
		}
	}
	return names
}
