package clients_test

import (
	"context"
	"iter"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/stretchr/testify/require"
	"golang.org/x/oauth2"

	"github.com/chokepoint-operator/chokepoint/api/v1alpha1"
	"github.com/chokepoint-operator/chokepoint/test/harness"
)

const modern = "2026-07-28"

// goClient is a session of the Go SDK, and the notifications that it got.
type goClient struct {
	*mcp.ClientSession
	progress, toolsChanged, updated chan struct{}
}

func TestGoSDKOnBothSides(t *testing.T) {
	t.Parallel()
	for _, revision := range []string{"2025-03-26", "2025-06-18", "2025-11-25", modern} {
		t.Run(revision, func(t *testing.T) {
			t.Parallel()
			e, options := harness.New(t), &mcp.StreamableHTTPOptions{EventStore: mcp.NewMemoryEventStore(nil)}
			if revision == modern {
				options = &mcp.StreamableHTTPOptions{Stateless: true, PropagateRequestCancellation: true}
			}
			server := startGoServer(t, options)
			address := connect(e, "docs", server.url, goServerGrant)
			bearer := oauth2.NewClient(t.Context(), oauth2.StaticTokenSource(&oauth2.Token{AccessToken: e.Exchange("agent", e.Provider.Token("alice"))}))
			client := openGoClient(t, &mcp.StreamableClientTransport{Endpoint: address, HTTPClient: bearer}, revision)
			require.Equal(t, revision, client.InitializeResult().ProtocolVersion)
			require.Equal(t, instructions, client.InitializeResult().Instructions)

			t.Run("lists", client.checkLists)
			t.Run("resources, prompts and completions", client.checkReading)
			t.Run("mirrored argument", func(t *testing.T) {
				require.JSONEq(t, `{"region":"Zürich "}`, client.call(t, "echo", map[string]any{"region": "Zürich "}))
			})
			t.Run("elicitation and sampling", func(t *testing.T) { require.Equal(t, "Hello, alice", client.call(t, "ask", nil)) })
			t.Run("progress and cancellation", func(t *testing.T) {
				ctx, cancel := context.WithCancel(t.Context())
				defer cancel()
				go client.CallTool(ctx, &mcp.CallToolParams{Name: "wait", Meta: mcp.Meta{"progressToken": "p"}}) //nolint:errcheck // It is cancelled.
				await(t, client.progress)
				cancel()
				await(t, server.cancelled)
			})
			if revision == "2025-11-25" {
				t.Run("resumption", func(t *testing.T) { require.Equal(t, "resumed", client.call(t, "resume", nil)) })
			}
			t.Run("subscription", func(t *testing.T) {
				require.NoError(t, client.Subscribe(t.Context(), &mcp.SubscribeParams{URI: "docs://payments/index"}))
				client.awaitUpdate(t, e.For(t), server)
				require.NoError(t, client.Unsubscribe(t.Context(), &mcp.UnsubscribeParams{URI: "docs://payments/index"}))
			})
			t.Run("the caller's tools change", func(t *testing.T) {
				require.Empty(t, client.toolsChanged)
				e.For(t).Patch("agent", &v1alpha1.Agent{}, `{"spec":{"access":[{"server":"docs","tools":[{"name":"secret"}]}]}}`)
				await(t, client.toolsChanged)
				require.Equal(t, []string{"secret"}, client.toolNames(t))
			})
		})
	}
}

func openGoClient(t *testing.T, transport mcp.Transport, revision string) *goClient {
	t.Helper()
	c := &goClient{progress: make(chan struct{}, 1), toolsChanged: make(chan struct{}, 1), updated: make(chan struct{}, 1)}
	client := mcp.NewClient(&mcp.Implementation{Name: "test", Version: "1"}, &mcp.ClientOptions{
		ProgressNotificationHandler: signal[*mcp.ProgressNotificationClientRequest](c.progress),
		ToolListChangedHandler:      signal[*mcp.ToolListChangedRequest](c.toolsChanged),
		ResourceUpdatedHandler:      signal[*mcp.ResourceUpdatedNotificationRequest](c.updated),
		ElicitationHandler: func(context.Context, *mcp.ElicitRequest) (*mcp.ElicitResult, error) {
			return &mcp.ElicitResult{Action: "accept", Content: map[string]any{"name": "alice"}}, nil
		},
		//nolint:staticcheck // Servers still sample.
		CreateMessageHandler: func(context.Context, *mcp.CreateMessageRequest) (*mcp.CreateMessageResult, error) {
			return &mcp.CreateMessageResult{Role: "assistant", Model: "scripted", Content: &mcp.TextContent{Text: "Hello"}}, nil
		},
	})
	var err error
	c.ClientSession, err = client.Connect(t.Context(), transport, &mcp.ClientSessionOptions{ProtocolVersion: revision})
	require.NoError(t, err)
	t.Cleanup(func() { _ = c.Close() })
	return c
}

func (c *goClient) checkLists(t *testing.T) {
	ctx := t.Context()
	require.Equal(t, []string{"ask", "echo", "resume", "wait"}, c.toolNames(t))
	require.Equal(t, []string{"payments"}, namesOf(t, c.Resources(ctx, nil), func(r *mcp.Resource) string { return r.Name }))
	require.Equal(t, []string{"payments"}, namesOf(t, c.ResourceTemplates(ctx, nil), func(r *mcp.ResourceTemplate) string { return r.Name }))
	require.Equal(t, []string{"triage"}, namesOf(t, c.Prompts(ctx, nil), func(p *mcp.Prompt) string { return p.Name }))
}

func (c *goClient) checkReading(t *testing.T) {
	ctx := t.Context()
	complete := func(ref mcp.CompleteReference) (*mcp.CompleteResult, error) {
		return c.Complete(ctx, &mcp.CompleteParams{Ref: &ref, Argument: mcp.CompleteParamsArgument{Name: "page", Value: "re"}})
	}
	denied := func(_ any, err error) {
		t.Helper()
		var refusal *jsonrpc.Error
		require.ErrorAs(t, err, &refusal)
		require.EqualValues(t, -31001, refusal.Code)
	}
	denied(c.CallTool(ctx, &mcp.CallToolParams{Name: "secret"}))
	denied(c.ReadResource(ctx, &mcp.ReadResourceParams{URI: "docs://secret/index"}))
	denied(c.GetPrompt(ctx, &mcp.GetPromptParams{Name: "secret"}))
	denied(complete(mcp.CompleteReference{Type: "ref/prompt", Name: "secret"}))
	denied(complete(mcp.CompleteReference{Type: "ref/resource", URI: "docs://secret/{page}"}))

	page, err := c.ReadResource(ctx, &mcp.ReadResourceParams{URI: "docs://payments/refunds"})
	require.NoError(t, err)
	require.Equal(t, "text of docs://payments/refunds", page.Contents[0].Text)
	prompt, err := c.GetPrompt(ctx, &mcp.GetPromptParams{Name: "triage"})
	require.NoError(t, err)
	require.Equal(t, "triage", prompt.Description)
	for _, ref := range []mcp.CompleteReference{{Type: "ref/prompt", Name: "triage"}, {Type: "ref/resource", URI: "docs://payments/{page}"}} {
		completed, err := complete(ref)
		require.NoError(t, err)
		require.Equal(t, []string{"refunds"}, completed.Completion.Values)
	}
}

// awaitUpdate repeats the update, since a stream opens in the background and misses what comes before.
func (c *goClient) awaitUpdate(t *testing.T, e *harness.Env, server *goServer) {
	t.Helper()
	e.Eventually("the update arrives", func() bool {
		require.NoError(t, server.ResourceUpdated(t.Context(), &mcp.ResourceUpdatedNotificationParams{URI: "docs://payments/index"}))
		return len(c.updated) > 0
	})
}

func (c *goClient) call(t *testing.T, tool string, arguments any) string {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), harness.Patience)
	defer cancel()
	result, err := c.CallTool(ctx, &mcp.CallToolParams{Name: tool, Arguments: arguments})
	require.NoError(t, err)
	require.NotEmpty(t, result.Content)
	return result.Content[0].(*mcp.TextContent).Text
}

func (c *goClient) toolNames(t *testing.T) []string {
	return namesOf(t, c.Tools(t.Context(), nil), func(tool *mcp.Tool) string { return tool.Name })
}

func namesOf[T any](t *testing.T, items iter.Seq2[T, error], nameOf func(T) string) (names []string) {
	t.Helper()
	for item, err := range items {
		require.NoError(t, err)
		names = append(names, nameOf(item))
	}
	return names
}

func signal[T any](to chan struct{}) func(context.Context, T) {
	return func(context.Context, T) {
		select {
		case to <- struct{}{}:
		default:
		}
	}
}

func await(t *testing.T, event <-chan struct{}) {
	t.Helper()
	select {
	case <-event:
	case <-time.After(harness.Patience):
		t.Fatal("it did not happen")
	}
}
