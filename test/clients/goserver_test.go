package clients_test

import (
	"context"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

const instructions = "Read the docs first."

// Every server of these tests has things named "secret", which this grant leaves out.
const docsGrant = `resources: [{uri: "docs://payments/*"}], prompts: [{name: triage}]`

// goServer uses most of what the Go SDK offers.
type goServer struct {
	*mcp.Server
	url string
	// cancelled has a value for each call of "wait" that was cancelled.
	cancelled chan struct{}
}

const goServerGrant = `tools: [{name: ask}, {name: echo}, {name: resume}, {name: wait}], ` + docsGrant

func startGoServer(t *testing.T, options *mcp.StreamableHTTPOptions) *goServer {
	s := &goServer{cancelled: make(chan struct{}, 8)}
	s.Server = mcp.NewServer(&mcp.Implementation{Name: "docs", Version: "1"}, &mcp.ServerOptions{
		Instructions: instructions,
		// With one item a page, filtering leaves pages empty.
		PageSize:           1,
		SubscribeHandler:   func(context.Context, *mcp.SubscribeRequest) error { return nil },
		UnsubscribeHandler: func(context.Context, *mcp.UnsubscribeRequest) error { return nil },
		CompletionHandler: func(_ context.Context, r *mcp.CompleteRequest) (*mcp.CompleteResult, error) {
			return &mcp.CompleteResult{Completion: mcp.CompletionResultDetails{Values: []string{r.Params.Argument.Value + "funds"}}}, nil
		},
	})
	const schema = `{"type":"object","properties":{"region":{"type":"string","x-mcp-header":"Region"}}}`
	for name, handler := range map[string]mcp.ToolHandler{"ask": ask, "echo": echo, "resume": resume, "secret": echo, "wait": s.wait} {
		s.AddTool(&mcp.Tool{Name: name, InputSchema: json.RawMessage(schema)}, handler)
	}
	read := func(_ context.Context, r *mcp.ReadResourceRequest) (*mcp.ReadResourceResult, error) {
		return &mcp.ReadResourceResult{Contents: []*mcp.ResourceContents{{URI: r.Params.URI, Text: "text of " + r.Params.URI}}}, nil
	}
	for _, team := range []string{"payments", "secret"} {
		s.AddResource(&mcp.Resource{Name: team, URI: "docs://" + team + "/index"}, read)
		s.AddResourceTemplate(&mcp.ResourceTemplate{Name: team, URITemplate: "docs://" + team + "/{page}"}, read)
	}
	for _, name := range []string{"secret", "triage"} {
		s.AddPrompt(&mcp.Prompt{Name: name}, func(context.Context, *mcp.GetPromptRequest) (*mcp.GetPromptResult, error) {
			return &mcp.GetPromptResult{Description: name, Messages: []*mcp.PromptMessage{}}, nil
		})
	}
	server := httptest.NewServer(mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return s.Server }, options))
	t.Cleanup(func() { _ = server.Config.Close() })
	s.url = server.URL
	return s
}

func textResult(text string) *mcp.CallToolResult {
	return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: text}}}
}

func echo(_ context.Context, r *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
	return textResult(string(r.Params.Arguments)), nil
}

// wait reports progress, and then ends only if it is cancelled.
func (s *goServer) wait(ctx context.Context, r *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
	if err := r.Session.NotifyProgress(ctx, &mcp.ProgressNotificationParams{ProgressToken: r.Params.GetProgressToken(), Progress: 1}); err != nil {
		return nil, err
	}
	<-ctx.Done()
	s.cancelled <- struct{}{}
	return nil, ctx.Err()
}

// resume hangs up, so that its result reaches only a client that comes back with Last-Event-ID.
func resume(ctx context.Context, r *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
	r.Extra.CloseSSEStream(mcp.CloseSSEStreamArgs{RetryAfter: time.Millisecond})
	return textResult("resumed"), nil
}

// ask needs two rounds of input. In a session, the SDK turns each into a request to the client.
func ask(_ context.Context, r *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
	switch answer := r.Params.InputResponses["answer"].(type) {
	case nil:
		schema := json.RawMessage(`{"type":"object","properties":{"name":{"type":"string"}}}`)
		return &mcp.CallToolResult{InputRequests: mcp.InputRequestMap{"answer": &mcp.ElicitParams{Message: "Who?", RequestedSchema: schema}}}, nil
	case *mcp.ElicitResult:
		question := &mcp.CreateMessageParams{MaxTokens: 9, Messages: []*mcp.SamplingMessage{{Role: "user", Content: &mcp.TextContent{Text: "Greet."}}}} //nolint:staticcheck // Servers still sample.
		return &mcp.CallToolResult{InputRequests: mcp.InputRequestMap{"answer": question}, RequestState: answer.Content["name"].(string)}, nil
	default:
		sampled := answer.(*mcp.CreateMessageWithToolsResult) //nolint:staticcheck // As above.
		return textResult(sampled.Content[0].(*mcp.TextContent).Text + ", " + r.Params.RequestState), nil
	}
}
