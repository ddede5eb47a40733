package harness

import (
	"encoding/json"
	"io"
	"net/http"
	"net/url"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/stretchr/testify/require"
	"golang.org/x/oauth2"

	"github.com/chokepoint-operator/chokepoint/api/v1alpha1"
)

var (
	transport  = &http.Transport{MaxIdleConnsPerHost: 64}
	httpClient = &http.Client{Transport: transport, Timeout: Patience}
)

// Do sends any request, and reads the whole response.
func (e *Env) Do(request *http.Request) *Response {
	e.t.Helper()
	response, err := httpClient.Do(request)
	require.NoError(e.t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	require.NoError(e.t, err)
	return newResponse(response.StatusCode, response.Header, body)
}

// Post sends a body as an MCP client does, with a bearer token unless that is empty. headers are
// names and values in turn.
func (e *Env) Post(address, accessToken, body string, headers ...string) *Response {
	e.t.Helper()
	request, err := http.NewRequestWithContext(e.ctx(), http.MethodPost, address, strings.NewReader(body))
	require.NoError(e.t, err)
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("Accept", "application/json, text/event-stream")
	if accessToken != "" {
		request.Header.Set("Authorization", "Bearer "+accessToken)
	}
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	return e.Do(request)
}

// PostForm sends a form, once.
func (e *Env) PostForm(address string, form url.Values) *Response {
	e.t.Helper()
	return e.Post(address, "", form.Encode(), "Content-Type", "application/x-www-form-urlencoded", "Accept", "*/*")
}

// Call calls a tool once, with no session. args is anything that has a JSON form, or nil for {}.
func (e *Env) Call(address, accessToken, tool string, args any) *Response {
	e.t.Helper()
	if args == nil {
		args = struct{}{}
	}
	params, err := json.Marshal(map[string]any{"name": tool, "arguments": args})
	require.NoError(e.t, err)
	return e.Post(address, accessToken, `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":`+string(params)+`}`)
}

// Tools returns the names on the first page of tools/list.
func (e *Env) Tools(address, accessToken string) []string {
	e.t.Helper()
	response := e.Post(address, accessToken, `{"jsonrpc":"2.0","id":1,"method":"tools/list"}`)
	var list mcp.ListToolsResult
	require.NoError(e.t, json.Unmarshal(response.Result, &list), explained{e, response})
	names := []string{}
	for _, tool := range list.Tools {
		names = append(names, tool.Name)
	}
	return names
}

// Allowed calls a tool until it gives a result. Use it after a change, which takes a moment to arrive.
func (e *Env) Allowed(address, accessToken, tool string, args any) (response *Response) {
	e.t.Helper()
	e.poll(func() error {
		if response = e.Call(address, accessToken, tool, args); response.Result == nil {
			return explained{e, response}
		}
		return nil
	})
	return response
}

// Refused calls a tool until it is refused for a reason. Calls before that may reach the server.
func (e *Env) Refused(address, accessToken, tool string, args any, reason v1alpha1.Reason) (response *Response, incident *v1alpha1.Incident) {
	e.t.Helper()
	e.poll(func() error {
		response = e.Call(address, accessToken, tool, args)
		if code := response.Reference(); code != "" {
			if incident = e.Incident(code); incident.Spec.Reason == reason {
				return nil
			}
		}
		return explained{e, response}
	})
	return response, incident
}

// Connect opens a session of the official Go client, which closes with the test.
func (e *Env) Connect(address, accessToken string) *mcp.ClientSession {
	e.t.Helper()
	bearer := &oauth2.Transport{Base: transport, Source: oauth2.StaticTokenSource(&oauth2.Token{AccessToken: accessToken})}
	session, err := newClient().Connect(e.ctx(), &mcp.StreamableClientTransport{Endpoint: address, HTTPClient: &http.Client{Transport: bearer}}, nil)
	require.NoError(e.t, err)
	e.t.Cleanup(func() { _ = session.Close() })
	return session
}

func newClient() *mcp.Client {
	return mcp.NewClient(&mcp.Implementation{Name: "harness", Version: "1"}, nil)
}
