package review

import (
	"encoding/json"
	"fmt"
	"io"
	"strings"

	"github.com/pmezard/go-difflib/difflib"
	"go.yaml.in/yaml/v3"

	"github.com/chokepoint-operator/chokepoint/api/v1alpha1"
	"github.com/chokepoint-operator/chokepoint/internal/terminal"
)

// contextLines are shown around each change.
const contextLines = 3

// Show writes an item for a person to read: whole if it is new, or else as a diff. Each line of the
// server's text has a margin, so that it cannot pose as ours.
func (i *Item) Show(out io.Writer) {
	terminal.Printf(out, "%s: %s", i.Name, i.State)
	if flags := i.Flags(); len(flags) > 0 {
		terminal.Printf(out, "  [%s]", strings.Join(flags, ", "))
	}
	terminal.Printf(out, "\n  %s\n", i.Digest)
	defer fmt.Fprintln(out)
	margin := func(mark string, lines []string) {
		for _, line := range lines {
			terminal.Printf(out, "  %s %s\n", mark, line)
		}
	}
	if i.Definition == nil {
		fmt.Fprintln(out, "  The catalog has no room for this definition: read it with --url or --from-file.")
		return
	}
	after := readable(i.Definition)
	if i.State != v1alpha1.ToolChanged || i.Former == nil {
		if i.State == v1alpha1.ToolChanged {
			fmt.Fprintln(out, "  The approved text is not at hand, so this is the whole new one.")
		}
		margin("+", after)
		return
	}
	before := readable(i.Former)
	for n, hunk := range difflib.NewMatcher(before, after).GetGroupedOpCodes(contextLines) {
		if n > 0 || hunk[0].J1 > 0 {
			fmt.Fprintln(out, "    ...")
		}
		for _, edit := range hunk {
			if edit.Tag == 'e' {
				margin(" ", after[edit.J1:edit.J2])
			} else {
				margin("-", before[edit.I1:edit.I2])
				margin("+", after[edit.J1:edit.J2])
			}
		}
	}
}

// readable writes JSON as lines of YAML, for reading only: a text of several lines always keeps
// them, so that a diff shows the one that changed, though its escapes then read as plain text.
func readable(definition []byte) []string {
	var text string
	root, err := terminal.Node(json.RawMessage(definition))
	if err == nil {
		unfold(root)
		text, err = terminal.FormatNode(root)
	}
	if err != nil {
		text = terminal.Line(string(definition))
	}
	return strings.Split(strings.TrimSuffix(text, "\n"), "\n")
}

func unfold(node *yaml.Node) {
	for _, child := range node.Content {
		unfold(child)
	}
	if lines := strings.Split(node.Value, "\n"); len(lines) > 1 {
		for i, line := range lines {
			if lines[i] = terminal.Line(line); strings.HasSuffix(line, " ") {
				lines[i] = strings.TrimSuffix(lines[i], " ") + `\x20`
			}
		}
		node.Value, node.Style = strings.Join(lines, "\n"), yaml.LiteralStyle
	}
}
