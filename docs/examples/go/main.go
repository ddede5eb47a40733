// Command go lists and calls tools through Chokepoint with the official Go SDK.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"
)

const codeDenied = -31001

func main() {
	if err := run(context.Background()); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context) error {
	personToken := func() (string, error) { return os.Getenv("CHOKEPOINT_SUBJECT_TOKEN"), nil }
	transport, err := newTransport(ctx, os.Getenv("CHOKEPOINT_KEY"), "issues", personToken)
	if err != nil {
		return err
	}
	session, err := mcp.NewClient(&mcp.Implementation{Name: "issues-agent", Version: "1.0.0"}, nil).Connect(ctx, transport, nil)
	if err != nil {
		return err
	}
	defer session.Close()

	names := []any{"tools:"}
	for tool, err := range session.Tools(ctx, nil) {
		if err != nil {
			return err
		}
		names = append(names, tool.Name)
	}
	fmt.Println(names...)

	for _, tool := range []string{"delete_repo", "list_issues"} {
		result, err := session.CallTool(ctx, &mcp.CallToolParams{Name: tool, Arguments: map[string]any{"repo": "payments"}})
		if refusal, ok := errors.AsType[*jsonrpc.Error](err); ok && refusal.Code == codeDenied {
			// A denial is an answer, and the session goes on.
			fmt.Printf("%s: %s\n", tool, refusal.Message)
			continue
		}
		if err != nil {
			return err
		}
		for _, content := range result.Content {
			if text, ok := content.(*mcp.TextContent); ok {
				fmt.Printf("%s: %s\n", tool, text.Text)
			}
		}
	}
	return nil
}
