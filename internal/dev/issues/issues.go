// Package issues is the sample MCP server: a make-believe issue tracker, which learns from
// Chokepoint's signed token whom it is working for.
package issues

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"

	"github.com/coreos/go-oidc/v3/oidc"
	"github.com/modelcontextprotocol/go-sdk/auth"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/chokepoint-operator/chokepoint/api/v1alpha1"
	"github.com/chokepoint-operator/chokepoint/internal/token"
)

const (
	repoSchema  = `{"type":"object","properties":{"repo":{"type":"string"}},"required":["repo"]}`
	issueSchema = `{"type":"object","properties":{"repo":{"type":"string"},"number":{"type":"integer"}},"required":["repo","number"]}`
)

type arguments struct {
	Repo   string `json:"repo"`
	Number int    `json:"number"`
}

// NewServer returns the tracker. It keeps nothing, so every call can be repeated.
func NewServer() *mcp.Server {
	server := mcp.NewServer(&mcp.Implementation{Name: "issues", Version: "1.0.0"}, nil)
	addTool(server, "list_issues", "List the open issues of a repository.", repoSchema, func(a arguments) string {
		return fmt.Sprintf("%s#1 Refunds time out; %[1]s#2 Retry failed webhooks", a.Repo)
	})
	addTool(server, "close_issue", "Close an issue.", issueSchema, func(a arguments) string {
		return fmt.Sprintf("Closed %s#%d", a.Repo, a.Number)
	})
	addTool(server, "reopen_issue", "Reopen a closed issue.", issueSchema, func(a arguments) string {
		return fmt.Sprintf("Reopened %s#%d", a.Repo, a.Number)
	})
	addTool(server, "delete_repo", "Delete a repository for good.", repoSchema, func(a arguments) string {
		return "Deleted " + a.Repo
	})
	return server
}

func addTool(server *mcp.Server, name, description, schema string, answer func(arguments) string) {
	tool := &mcp.Tool{Name: name, Description: description, InputSchema: json.RawMessage(schema)}
	mcp.AddTool(server, tool, func(_ context.Context, request *mcp.CallToolRequest, a arguments) (*mcp.CallToolResult, any, error) {
		text := answer(a)
		if request.Extra != nil && request.Extra.TokenInfo != nil {
			caller := request.Extra.TokenInfo
			text += fmt.Sprintf(" (for %s, through %s)", caller.UserID, caller.Extra["agent"])
		}
		return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: text}}}, nil, nil
	})
}

// Handler serves the tracker to those who bear the token that an McpServer's status.upstreamToken
// describes. It fetches keys with the client of oidc.ClientContext, if ctx has one.
func Handler(ctx context.Context, expected v1alpha1.UpstreamToken) http.Handler {
	verifier := oidc.NewVerifier(expected.Issuer, oidc.NewRemoteKeySet(ctx, expected.JWKSURL),
		&oidc.Config{ClientID: expected.Audience, SupportedSigningAlgs: []string{oidc.ES256}})
	verify := func(ctx context.Context, compact string, _ *http.Request) (*auth.TokenInfo, error) {
		var claims struct {
			Actor token.Actor `json:"act"`
		}
		verified, err := verifier.Verify(ctx, compact)
		if err != nil || verified.Claims(&claims) != nil {
			return nil, auth.ErrInvalidToken
		}
		return &auth.TokenInfo{UserID: verified.Subject, Expiration: verified.Expiry, Extra: map[string]any{"agent": claims.Actor.Subject}}, nil
	}
	server := NewServer()
	return auth.RequireBearerToken(verify, nil)(mcp.NewStreamableHTTPHandler(
		func(*http.Request) *mcp.Server { return server }, &mcp.StreamableHTTPOptions{Stateless: true, JSONResponse: true}))
}
