package harness

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/stretchr/testify/require"

	"github.com/chokepoint-operator/chokepoint/internal/tooldef"
)

// Server is an MCP server, of the official Go SDK, that records what reaches it.
type Server struct {
	URL string
	MCP *mcp.Server

	t         testing.TB
	http      *httptest.Server
	mu        sync.Mutex
	requests  []Request
	intercept func(http.ResponseWriter, *http.Request) bool
}

// Request is what a Server received.
type Request struct {
	Header http.Header
	Body   []byte
	// Method is the JSON-RPC method, and Tool the name in its parameters.
	Method, Tool string
}

// NewServer starts a stateless server that answers in JSON. Its tools echo their arguments.
func (e *Env) NewServer(tools ...string) *Server {
	return e.NewServerWith(&mcp.StreamableHTTPOptions{Stateless: true, JSONResponse: true}, tools...)
}

// NewServerWith starts a server with other options. With nil it keeps sessions and answers in event streams.
func (e *Env) NewServerWith(options *mcp.StreamableHTTPOptions, tools ...string) *Server {
	s := &Server{t: e.t, MCP: mcp.NewServer(&mcp.Implementation{Name: "recorder", Version: "1"}, nil)}
	for _, name := range tools {
		s.SetTool(name, "Does "+name+".")
	}
	handler := mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return s.MCP }, options)
	s.http = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if intercept := s.record(r); intercept == nil || !intercept(w, r) {
			handler.ServeHTTP(w, r)
		}
	}))
	s.URL = s.http.URL + "/mcp"
	e.t.Cleanup(s.Close)
	return s
}

// SetTool adds a tool that echoes its arguments, or changes its description.
func (s *Server) SetTool(name, description string) {
	tool := &mcp.Tool{Name: name, Description: description, InputSchema: json.RawMessage(`{"type":"object"}`)}
	s.MCP.AddTool(tool, func(_ context.Context, request *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: string(request.Params.Arguments)}}}, nil
	})
}

// Intercept lets a function see each request after it is recorded, and answer it by returning true.
func (s *Server) Intercept(intercept func(http.ResponseWriter, *http.Request) (handled bool)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.intercept = intercept
}

func (s *Server) record(r *http.Request) func(http.ResponseWriter, *http.Request) bool {
	body, _ := io.ReadAll(r.Body)
	r.Body = io.NopCloser(bytes.NewReader(body))
	var message struct {
		Method string
		Params struct{ Name string }
	}
	_ = json.Unmarshal(body, &message) // What is not JSON-RPC is recorded all the same.
	s.mu.Lock()
	defer s.mu.Unlock()
	s.requests = append(s.requests, Request{Header: r.Header.Clone(), Body: body, Method: message.Method, Tool: message.Params.Name})
	return s.intercept
}

// Requests returns all that the server received, Chokepoint's own discovery included.
func (s *Server) Requests() []Request {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.requests)
}

// Calls returns the tools/call requests.
func (s *Server) Calls() []Request {
	return slices.DeleteFunc(s.Requests(), func(r Request) bool { return r.Method != "tools/call" })
}

// Digests returns the digest of each tool, by name.
func (s *Server) Digests() map[string]string {
	s.t.Helper()
	clientEnd, serverEnd := mcp.NewInMemoryTransports()
	_, err := s.MCP.Connect(s.t.Context(), serverEnd, nil)
	require.NoError(s.t, err)
	session, err := newClient().Connect(s.t.Context(), clientEnd, nil)
	require.NoError(s.t, err)
	defer session.Close()
	digests := map[string]string{}
	for tool, err := range session.Tools(s.t.Context(), nil) {
		require.NoError(s.t, err)
		definition, err := json.Marshal(tool)
		require.NoError(s.t, err)
		parsed, err := tooldef.Parse(definition)
		require.NoError(s.t, err)
		digests[parsed.Name] = parsed.Digest
	}
	return digests
}

// Close takes the server down at once, with its open streams.
func (s *Server) Close() { _ = s.http.Config.Close() }
