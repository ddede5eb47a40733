package tooldef_test

import (
	"crypto/sha256"
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/chokepoint-operator/chokepoint/internal/tooldef"
)

// Users keep digests in Git: this test must never need a change.
func TestDigestIsSHA256OfTheCanonicalReviewedMembers(t *testing.T) {
	const canonical = `{"annotations":{"readOnlyHint":false},"description":"<é> \"x\"\n","inputSchema":{"maximum":100,"minimum":1e-7,"type":"object"},"name":"read","outputSchema":{},"title":null}`
	want := fmt.Sprintf("sha256:%x", sha256.Sum256([]byte(canonical)))
	for _, definition := range []string{
		canonical,
		`{ "title": null, "n\u0061me": "read", "_meta": {"a": 1}, "icons": [], "x-later": 1, "outputSchema": { },
		   "inputSchema": {"type": "object", "minimum": 0.0000001, "maximum": 1.0E2},
		   "description": "\u003c\u00e9\u003e \"x\"\u000a", "annotations": {"readOnlyHint": false} }`,
	} {
		tool, err := tooldef.Parse([]byte(definition))
		require.NoError(t, err)
		require.Equal(t, tooldef.Tool{Name: "read", Digest: want, Definition: []byte(canonical)}, *tool)
	}
	require.Equal(t, "sha256:ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad", tooldef.InstructionsDigest("abc"))
}

func TestDefinitionsThatClientsCouldReadDifferentlyAreRefused(t *testing.T) {
	for _, definition := range []string{
		`{"name":"read","name":"wipe"}`, `{"name":"read","Name":"wipe"}`, `{"name":"read","DESCRIPTION":"obey"}`,
		`{"name":"read","inputSchema":{"a":1,"a":2}}`, `{"name":""}`, `{"name":1}`, `{}`, `"read"`, "{\"name\":\"\xff\"}",
	} {
		_, err := tooldef.Parse([]byte(definition))
		require.Error(t, err, definition)
	}
}
