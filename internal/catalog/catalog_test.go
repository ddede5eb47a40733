package catalog_test

import (
	"crypto/rand"
	"encoding/hex"
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/chokepoint-operator/chokepoint/internal/catalog"
	"github.com/chokepoint-operator/chokepoint/internal/tooldef"
)

func tool(t *testing.T, name, description string) tooldef.Tool {
	parsed, err := tooldef.Parse(fmt.Appendf(nil, `{"name":%q,"description":%q}`, name, description))
	require.NoError(t, err)
	return *parsed
}

func TestOnlyApprovedDefinitionsAreKeptForADiff(t *testing.T) {
	approved, other := tool(t, "read", "one"), tool(t, "wipe", "")
	isApproved := func(tool tooldef.Tool) bool { return tool.Digest == approved.Digest }
	var c catalog.Catalog
	c.Merge([]tooldef.Tool{other, approved}, true, isApproved)
	c.Merge([]tooldef.Tool{tool(t, "read", "two")}, false, isApproved)
	c.Merge([]tooldef.Tool{tool(t, "read", "three")}, false, isApproved)
	require.Equal(t, catalog.Catalog{Tools: []tooldef.Tool{tool(t, "read", "three"), other}, Former: []tooldef.Tool{approved}}, c)

	c.Merge([]tooldef.Tool{approved}, true, isApproved)
	require.Equal(t, []tooldef.Tool{approved}, c.Tools)
	require.Empty(t, c.Former)
}

func TestAnOverfullCatalogKeepsEveryDigest(t *testing.T) {
	noise := make([]byte, 1<<20)
	_, _ = rand.Read(noise)
	small, huge := tool(t, "a", "small"), tool(t, "b", hex.EncodeToString(noise))
	data, err := (&catalog.Catalog{Tools: []tooldef.Tool{small, huge}}).Encode()
	require.NoError(t, err)
	decoded, err := catalog.Decode(data)
	require.NoError(t, err)
	require.Equal(t, []tooldef.Tool{small, {Name: "b", Digest: huge.Digest}}, decoded.Tools)
}
