// Package review shows a person what a server offers that nobody has approved, and writes their
// verdicts as ToolReviews.
package review

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/chokepoint-operator/chokepoint/api/v1alpha1"
	"github.com/chokepoint-operator/chokepoint/internal/catalog"
	"github.com/chokepoint-operator/chokepoint/internal/inventory"
	"github.com/chokepoint-operator/chokepoint/internal/terminal"
	"github.com/chokepoint-operator/chokepoint/internal/tooldef"
)

// InstructionsName is what flags call a server's instructions. No tool that follows MCP's naming
// rules can have it.
const InstructionsName = ":instructions"

// Item is a tool, or the server's instructions, and where it stands.
type Item struct {
	tooldef.Tool
	State v1alpha1.ToolState
	// Former is an approved definition that this one differs from, if one is at hand.
	Former []byte
	// Instructions is true for the server's instructions, whose Definition is then a JSON string.
	Instructions bool

	// Decision is the reviewer's, and empty until they make one.
	Decision v1alpha1.ReviewDecision
	Note     string
}

// Items returns what is on offer, by name. running is what the deployed server offers and used to
// offer, where approved definitions are looked for if the reviews do not carry them.
func Items(inv *inventory.Inventory, server *v1alpha1.McpServer, offered, running *catalog.Catalog) []*Item {
	verdicts := inv.Verdicts(server)
	former := map[string][]byte{}
	for _, tool := range slices.Concat(inv.Approved(server), running.Former, running.Tools) {
		if isGenuine(tool) && verdicts.State(tool.Name, tool.Digest) == v1alpha1.ToolApproved {
			former[tool.Name] = tool.Definition
		}
	}
	var items []*Item
	for _, tool := range offered.Tools {
		if !isGenuine(tool) {
			tool.Definition = nil
		}
		items = append(items, &Item{Tool: tool, State: verdicts.State(tool.Name, tool.Digest), Former: former[tool.Name]})
	}
	slices.SortFunc(items, func(a, b *Item) int { return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.Digest, b.Digest)) })
	items = slices.CompactFunc(items, func(a, b *Item) bool { return a.Digest == b.Digest })
	if offered.Instructions == "" {
		return items
	}
	item := &Item{Instructions: true, Name: InstructionsName, Digest: tooldef.InstructionsDigest(offered.Instructions)}
	item.State = verdicts.InstructionsState(item.Digest)
	item.Definition, _ = json.Marshal(offered.Instructions) // Every string has a JSON form.
	for _, text := range []string{running.FormerInstructions, running.Instructions} {
		if verdicts.InstructionsState(tooldef.InstructionsDigest(text)) == v1alpha1.ToolApproved {
			item.Former, _ = json.Marshal(text)
		}
	}
	return append(items, item)
}

// isGenuine keeps a catalog from showing the reviewer one definition under another's digest.
func isGenuine(tool tooldef.Tool) bool {
	parsed, err := tooldef.Parse(tool.Definition)
	return err == nil && parsed.Name == tool.Name && parsed.Digest == tool.Digest
}

// Waits reports whether the item needs a verdict.
func (i *Item) Waits() bool {
	return i.State == v1alpha1.ToolPending || i.State == v1alpha1.ToolChanged
}

// Flags are what a reviewer should not miss. Annotations are the server's own claims.
func (i *Item) Flags() []string {
	var definition any
	_ = json.Unmarshal(i.Definition, &definition) // An absent definition has no flags but the first.
	members, _ := definition.(map[string]any)
	hints, _ := members["annotations"].(map[string]any)
	var flags []string
	switch {
	case i.Definition == nil:
		return []string{"definition not at hand"}
	case hints["destructiveHint"] == true:
		flags = append(flags, "DESTRUCTIVE")
	case !i.Instructions && hints["readOnlyHint"] != true && hints["destructiveHint"] != false:
		flags = append(flags, "may be destructive") // MCP's default for a tool that says nothing.
	}
	if strings.ContainsFunc(fmt.Sprint(definition), func(r rune) bool { return r != '\n' && r != '\t' && terminal.IsHidden(r) }) {
		flags = append(flags, "HIDDEN CHARACTERS")
	}
	return flags
}

// ParseList reads saved tools/list replies, their results, or a bare array of tools. The reply to
// initialize may be among them, for the instructions.
func ParseList(data []byte) (*catalog.Catalog, error) {
	type result struct {
		Tools        []json.RawMessage `json:"tools"`
		Instructions string            `json:"instructions"`
	}
	offered, listed := &catalog.Catalog{}, false
	for decoder := json.NewDecoder(bytes.NewReader(data)); ; {
		var value json.RawMessage
		var page struct {
			result
			Result result `json:"result"`
		}
		err := decoder.Decode(&value)
		if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
			return nil, fmt.Errorf("line %d: not valid JSON: %w", 1+bytes.Count(data[:min(int(syntax.Offset), len(data))], []byte("\n")), err)
		}
		if errors.Is(err, io.EOF) && listed {
			return offered, nil
		}
		if err == nil && json.Unmarshal(value, &page.Tools) != nil {
			err = json.Unmarshal(value, &page)
		}
		if err != nil {
			return nil, errors.New(`expected JSON: a whole tools/list reply, {"tools": [...]}, or an array of tools`)
		}
		listed = listed || page.Tools != nil || page.Result.Tools != nil
		offered.Instructions = cmp.Or(page.Instructions, page.Result.Instructions, offered.Instructions)
		for _, definition := range append(page.Tools, page.Result.Tools...) {
			tool, err := tooldef.Parse(definition)
			if err != nil {
				return nil, fmt.Errorf("tool %d: %w", len(offered.Tools)+1, err)
			}
			offered.Tools = append(offered.Tools, *tool)
		}
	}
}
