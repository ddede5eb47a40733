// Package catalog is the record of what a server offers. Proxies write it to a ConfigMap; the
// operator fills in status from it, and `chokepoint review` shows it. It never feeds a decision.
package catalog

import (
	"cmp"
	"encoding/json/v2"
	"fmt"
	"io"
	"slices"

	"github.com/chokepoint-operator/chokepoint/internal/gzjson"
	"github.com/chokepoint-operator/chokepoint/internal/tooldef"
)

// Key is the catalog's key in the ConfigMap's binaryData. The operator creates the ConfigMap
// without it, and never writes it.
const Key = "catalog.json.gz"

// Caps, which keep a catalog and the status made of it inside one object each.
const (
	MaxTools = 4096
	maxBytes = 900 << 10
)

// Catalog is what proxies have seen of a server.
type Catalog struct {
	// Tools are the definitions now offered, sorted by name. The largest lose their Definition
	// when room runs out.
	Tools []tooldef.Tool `json:"tools,omitempty"`
	// Former are approved definitions that are no longer offered, kept to show what changed.
	Former []tooldef.Tool `json:"former,omitempty"`
	// Instructions is the text that the server now offers to models, and FormerInstructions the
	// approved text that it replaced.
	Instructions       string `json:"instructions,omitempty"`
	FormerInstructions string `json:"formerInstructions,omitempty"`
	// Discovery is how the latest listing went. It is zero before the first.
	Discovery Health `json:"discovery,omitzero"`
	// Credential is how getting an upstream credential last went. It is zero until one was needed.
	Credential Health `json:"credential,omitzero"`
}

// Health is fit for a condition. Its text stays the same for as long as the cause does.
type Health struct {
	OK      bool   `json:"ok"`
	Reason  string `json:"reason"`
	Message string `json:"message"`
}

// Decode reads a catalog. No data is an empty catalog.
func Decode(data []byte) (*Catalog, error) {
	var c Catalog
	if len(data) == 0 {
		return &c, nil
	}
	if err := gzjson.Expand(data, func(document io.Reader) error { return json.UnmarshalRead(document, &c) }); err != nil {
		return nil, fmt.Errorf("unreadable tool catalog: %w", err)
	}
	c.Tools = c.Tools[:min(len(c.Tools), MaxTools)]
	return &c, nil
}

// Encode packs a catalog under its caps. Equal catalogs give equal bytes.
func (c *Catalog) Encode() ([]byte, error) {
	capped := *c
	capped.Tools = slices.Clone(c.Tools[:min(len(c.Tools), MaxTools)])
	for longest := 1 << 20; ; longest /= 2 {
		document, err := json.Marshal(&capped)
		if err != nil {
			return nil, fmt.Errorf("encoding the tool catalog: %w", err)
		}
		if data := gzjson.Compress(document); longest == 0 || len(data) <= maxBytes && len(document) <= gzjson.MaxExpanded {
			return data, nil
		}
		capped.Former, capped.FormerInstructions = nil, ""
		for i := range capped.Tools {
			if len(capped.Tools[i].Definition) > longest {
				capped.Tools[i].Definition = nil
			}
		}
	}
}

// Merge records definitions that were seen. If they are the whole list, other tools are no longer
// offered. isApproved picks the replaced definitions that are worth keeping.
func (c *Catalog) Merge(seen []tooldef.Tool, whole bool, isApproved func(tooldef.Tool) bool) {
	offered := map[string]tooldef.Tool{}
	if !whole {
		for _, tool := range c.Tools {
			offered[tool.Name] = tool
		}
	}
	for _, tool := range seen {
		offered[tool.Name] = tool
	}
	c.Former = slices.DeleteFunc(slices.Concat(c.Former, c.Tools), func(tool tooldef.Tool) bool {
		return offered[tool.Name].Digest == tool.Digest || tool.Definition == nil || !isApproved(tool)
	})
	c.Tools = nil
	for _, tool := range offered {
		c.Tools = append(c.Tools, tool)
	}
	byNameAndDigest := func(a, b tooldef.Tool) int {
		return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.Digest, b.Digest))
	}
	slices.SortFunc(c.Tools, byNameAndDigest)
	slices.SortFunc(c.Former, byNameAndDigest)
	c.Former = slices.CompactFunc(c.Former, func(a, b tooldef.Tool) bool { return a.Digest == b.Digest })
}
