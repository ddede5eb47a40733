package upstream

import (
	"encoding/json"
	"fmt"
	"strings"
)

type object = map[string]any

// Tool is a definition in the style of a code forge's MCP server.
type Tool struct {
	Name       string
	Definition json.RawMessage
	// Granted holds for every other kind of thing, and so for half of the tools.
	Granted bool
}

// Tools are five operations on each of twenty kinds of thing.
var Tools = defineTools()

func defineTools() (tools []Tool) {
	const kinds = `issue release file secret comment webhook branch runner commit team label member
		milestone package review environment tag workflow discussion project`
	for i, kind := range strings.Fields(kinds) {
		for _, verb := range []string{"list", "get", "create", "update", "delete"} {
			tools = append(tools, Tool{Name: verb + "_" + kind, Definition: encode(define(verb, kind)), Granted: i%2 == 0})
		}
	}
	return tools
}

func define(verb, kind string) object {
	text := func(description string) object { return object{"type": "string", "description": description} }
	properties := object{"owner": text("Repository owner (user or organization)"), "repo": text("Repository name")}
	required := []string{"owner", "repo"}
	description := fmt.Sprintf("Use this to %s a %s in a repository.", verb, kind)
	if verb != "list" && verb != "create" {
		properties["number"] = object{"type": "integer", "minimum": 1, "description": "The number of the " + kind}
		required = append(required, "number")
	}
	switch verb {
	case "list":
		description += "\nFor pagination, pass the \"endCursor\" of the previous reply as `after`."
		properties["state"] = object{"type": "string", "enum": []string{"open", "closed", "all"}, "default": "open"}
		properties["after"] = text("Cursor for pagination")
		properties["perPage"] = object{"type": "number", "minimum": 1, "maximum": 100, "description": "Results per page (≤ 100)"}
	case "create", "update":
		description += "\n\nFields that are left out keep their values — pass \"\" to clear one."
		properties["title"], properties["body"] = text("Title"), text("Content, in Markdown or as plain text")
		properties["labels"] = object{"type": "array", "items": object{"type": "string", "pattern": `^[\w -]+$`}, "description": "Labels to apply"}
	}
	return object{
		"name": verb + "_" + kind, "description": description,
		"inputSchema": object{"type": "object", "properties": properties, "required": required},
		"annotations": object{"title": verb + " " + kind, "readOnlyHint": verb == "list" || verb == "get", "destructiveHint": verb == "delete"},
	}
}

// List is the result of tools/list, with every tool or only the granted ones.
func List(onlyGranted bool) string {
	var definitions []json.RawMessage
	for _, tool := range Tools {
		if tool.Granted || !onlyGranted {
			definitions = append(definitions, tool.Definition)
		}
	}
	return string(encode(object{"tools": definitions}))
}

func encode(value any) []byte {
	data, _ := json.Marshal(value) // Only literals come here.
	return data
}
