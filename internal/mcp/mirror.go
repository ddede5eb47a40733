package mcp

import (
	"encoding/base64"
	"math/big"
	"strings"

	"github.com/chokepoint-operator/chokepoint/internal/strictjson"
)

const (
	wrapStart = "=?base64?"
	wrapEnd   = "?="
)

// Mirrors reports whether the value of Mcp-Name, or of an Mcp-Param header, stands for text.
func Mirrors(header, text string) bool {
	value, ok := unwrapHeader(header)
	return ok && value == text
}

func unwrapHeader(header string) (string, bool) {
	inner, hasStart := strings.CutPrefix(header, wrapStart)
	inner, hasEnd := strings.CutSuffix(inner, wrapEnd)
	if !hasStart || !hasEnd {
		return header, true
	}
	decoded, err := base64.StdEncoding.DecodeString(inner)
	return string(decoded), err == nil
}

// MirrorValue writes text as a header's value, wrapped if it could not travel as it is.
func MirrorValue(text string) string {
	if strings.HasPrefix(text, wrapStart) || strings.ContainsFunc(text, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return wrapStart + base64.StdEncoding.EncodeToString([]byte(text)) + wrapEnd
	}
	return text
}

// MirrorsArgument reports whether the header Mcp-Param-<name> agrees with every argument that the
// input schema mirrors into it. A header that the schema does not know agrees.
func MirrorsArgument(name, header string, schema map[string]any, arguments []byte) bool {
	for _, path := range mirroredPaths(name, schema) {
		value := arguments
		for _, property := range path {
			members, err := strictjson.Members(value, strictjson.NewNames(property))
			if err != nil {
				return false
			}
			value = members[property]
		}
		if !mirrorsValue(header, value) {
			return false
		}
	}
	return true
}

func mirroredPaths(name string, schema map[string]any) [][]string {
	var paths [][]string
	properties, _ := schema["properties"].(map[string]any)
	for property, child := range properties {
		child, _ := child.(map[string]any)
		if header, _ := child["x-mcp-header"].(string); header != "" && sameHeader(header, name) {
			paths = append(paths, []string{property})
		}
		for _, nested := range mirroredPaths(name, child) {
			paths = append(paths, append([]string{property}, nested...))
		}
	}
	return paths
}

func mirrorsValue(header string, value []byte) bool {
	if text, isString := strictjson.String(value); isString {
		return Mirrors(header, text)
	}
	mirrored, ok := unwrapHeader(header)
	if literal := string(value); literal == "true" || literal == "false" {
		return ok && mirrored == literal
	}
	// Numbers compare by value, and with enough precision to keep large ids apart.
	const precision, longest = 256, 64
	if !ok || len(mirrored) > longest || len(value) > longest {
		return false
	}
	a, _, errA := big.ParseFloat(mirrored, 10, precision, big.ToNearestEven)
	b, _, errB := big.ParseFloat(string(value), 10, precision, big.ToNearestEven)
	return errA == nil && errB == nil && a.Cmp(b) == 0
}

// sameHeader also takes "_" for "-", as servers behind CGI-style gateways do.
func sameHeader(a, b string) bool {
	return strings.EqualFold(strings.ReplaceAll(a, "_", "-"), strings.ReplaceAll(b, "_", "-"))
}
