// Package tooldef identifies tool definitions by digest. Users keep digests in Git, so the formula
// never changes under the prefix "sha256:".
package tooldef

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"

	"github.com/chokepoint-operator/chokepoint/internal/strictjson"
)

// MaxNameLength is the longest name that a grant or a review can hold.
const MaxNameLength = 256

var reviewed = strictjson.NewNames("name", "title", "description", "inputSchema", "outputSchema", "annotations")

// Tool is one definition that a server offers.
type Tool struct {
	Name   string `json:"name"`
	Digest string `json:"digest"`
	// Definition is the RFC 8785 form of the members that the digest covers.
	Definition jsontext.Value `json:"definition,omitzero"`
}

// Parse reads one element of a tools/list result.
func Parse(definition []byte) (*Tool, error) {
	members, err := strictjson.Members(definition, reviewed)
	if err != nil {
		return nil, fmt.Errorf("unreadable tool definition: %w", err)
	}
	name, _ := strictjson.String(members["name"])
	if name == "" || len(name) > MaxNameLength {
		return nil, errors.New("a tool definition needs a name of 1 to 256 bytes")
	}
	var canonical jsontext.Value
	if canonical, err = json.Marshal(members); err == nil {
		err = canonical.Canonicalize()
	}
	if err != nil {
		return nil, fmt.Errorf("tool %q has no canonical form: %w", name, err)
	}
	return &Tool{Name: name, Digest: digest(canonical), Definition: canonical}, nil
}

// InstructionsDigest identifies a server's instructions: SHA-256 over their text in UTF-8.
func InstructionsDigest(text string) string { return digest([]byte(text)) }

func digest(data []byte) string {
	sum := sha256.Sum256(data)
	return "sha256:" + hex.EncodeToString(sum[:])
}

// InputSchema decodes the tool's input schema. It is nil if there is none.
func (t *Tool) InputSchema() map[string]any {
	var definition struct {
		InputSchema map[string]any `json:"inputSchema"`
	}
	_ = json.Unmarshal(t.Definition, &definition) // A schema that is no object declares nothing.
	return definition.InputSchema
}
