// Package proxy_test holds router and proxy to their promise on the wire, against a server whose
// every byte the test chooses.
package proxy_test

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/chokepoint-operator/chokepoint/api/v1alpha1"
	"github.com/chokepoint-operator/chokepoint/internal/audit"
	"github.com/chokepoint-operator/chokepoint/test/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

const (
	readTool = `{"name":"read","inputSchema":{"type":"object","properties":{"env":{"type":"string","x-mcp-header":"Env"}}},"annotations":{"readOnlyHint":false,"destructiveHint":false},"_meta":{"a":1},"x-later":1}`
	wipeTool = `{"name":"wipe","inputSchema":{"type":"object"}}`
	listBoth = `{"jsonrpc":"2.0","id":1,"result":{"tools":[` + readTool + `,` + wipeTool + `],"x-later":2}}`
	listRead = `{"jsonrpc":"2.0","id":1,"result":{"tools":[` + readTool + `],"x-later":2}}`
	done     = `{"jsonrpc":"2.0","id":1,"result":{"content":[]}}`
	progress = `{"jsonrpc":"2.0","method":"notifications/progress","params":{"progressToken":1,"progress":1}}`
)

func request(method, params string) string {
	return fmt.Sprintf(`{"jsonrpc":"2.0","id":1,"method":%q,"params":%s}`, method, params)
}

var (
	listTools = request("tools/list", `{}`)
	callRead  = request("tools/call", `{"name":"read"}`)
	callWipe  = request("tools/call", `{"name":"wipe"}`)
)

// message is a request as the server got it.
type message struct {
	*http.Request `json:"-"`
	Body          string `json:"-"`
	ID            json.RawMessage
	Method        string
	Params        struct{ Cursor *string }
}

type handler func(http.ResponseWriter, *message)

// scripted offers read and wipe. It records callers' requests, apart from discovery's.
type scripted struct {
	*httptest.Server
	mu              sync.Mutex
	callers, lister handler
	received        []*message
}

func newScripted(t *testing.T) *scripted {
	s := &scripted{callers: behave, lister: behave}
	s.Server = httptest.NewUnstartedServer(s)
	t.Cleanup(func() { _ = s.Config.Close() })
	return s
}

func (s *scripted) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	m := &message{Request: r, Body: string(body)}
	_ = json.Unmarshal(body, m)
	s.mu.Lock()
	handle := s.lister
	if r.UserAgent() != "chokepoint-discovery" {
		handle, s.received = s.callers, append(s.received, m)
	}
	s.mu.Unlock()
	handle(w, m)
}

func behave(w http.ResponseWriter, m *message) {
	switch {
	case m.ID == nil:
		w.WriteHeader(http.StatusAccepted)
	case m.Method == "initialize":
		result(w, m, `{"protocolVersion":"2025-11-25","capabilities":{"tools":{}},"instructions":"Be brief."}`)
	case m.Method == "tools/list":
		result(w, m, `{"tools":[`+readTool+`,`+wipeTool+`]}`)
	default:
		result(w, m, `{"content":[]}`)
	}
}

func result(w http.ResponseWriter, m *message, result string) {
	write(w, "application/json", fmt.Sprintf(`{"jsonrpc":"2.0","id":%s,"result":%s}`, m.ID, result))
}

// write sends each part by itself.
func write(w http.ResponseWriter, contentType string, parts ...string) {
	w.Header().Set("Content-Type", contentType)
	for _, part := range parts {
		_, _ = io.WriteString(w, part)
		w.(http.Flusher).Flush()
	}
}

func events(w http.ResponseWriter, parts ...string) { write(w, "text/event-stream", parts...) }

func event(message string) string { return "data: " + message + "\n\n" }

// answer sets what callers get, and forgets earlier requests.
func (s *scripted) answer(h handler) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.callers, s.received = h, nil
}

func (s *scripted) answerWith(contentType string, parts ...string) {
	s.answer(func(w http.ResponseWriter, _ *message) { write(w, contentType, parts...) })
}

func (s *scripted) answerDiscovery(h handler) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.lister = h
}

func (s *scripted) got() []*message {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.received
}

// fixture is a server whose tools are all approved, and an agent for alice and bob that may use only read.
type fixture struct {
	*harness.Env
	*scripted
	t               *testing.T
	url, alice, bob string
}

func setUp(t *testing.T, serverSpec string) *fixture {
	f := &fixture{Env: harness.New(t), scripted: newScripted(t), t: t}
	f.Start()
	f.register(f.Server.URL+"/mcp", serverSpec)
	return f
}

func (f *fixture) register(url, serverSpec string) {
	f.url = f.Register("server", url, serverSpec)
	f.Approve("server")
	f.Apply(`
kind: Agent
metadata: {name: agent}
spec: {access: [{server: server, tools: [{name: read}], resources: [{uri: "docs://open/*"}], prompts: [{name: open}]}]}
---
kind: Delegation
metadata: {name: agent}
spec: {agent: agent, subjects: [{kind: User, name: alice}, {kind: User, name: bob}]}`)
	f.alice, f.bob = f.tokenOf("alice"), f.tokenOf("bob")
	f.Allowed(f.url, f.alice, "read", nil)
	f.answer(behave)
}

func (f *fixture) tokenOf(person string) string { return f.Exchange("agent", f.Provider.Token(person)) }

func (f *fixture) post(body string, headers ...string) *harness.Response {
	f.t.Helper()
	return f.Post(f.url, f.alice, body, headers...)
}

func (f *fixture) allowTools(tools string) {
	f.Patch("agent", &v1alpha1.Agent{}, `{"spec":{"access":[{"server":"server","tools":`+tools+`}]}}`)
}

// requireRefused checks the answer, and the cause that the audit line gives.
func (f *fixture) requireRefused(response *harness.Response, status, code int, reason v1alpha1.Reason) {
	f.t.Helper()
	require.Equal(f.t, status, response.Status, response)
	require.NotNil(f.t, response.Error, response)
	require.Equal(f.t, code, response.Error.Code, response)
	require.Equal(f.t, reason, f.auditLine(func(l audit.Line) bool { return l.Reference == response.Reference() }).Reason)
}

func (f *fixture) auditLine(match func(audit.Line) bool) (found audit.Line) {
	f.t.Helper()
	f.Eventually("the audit line is written", func() bool {
		for _, found = range f.Audit() {
			if match(found) {
				return true
			}
		}
		return false
	})
	return found
}

// stream is a reply that is read as it comes.
type stream struct {
	t *testing.T
	*bufio.Reader
	leave func()
}

// open sends a POST, or a GET if there is no body.
func (f *fixture) open(token, body string, headers ...string) *stream {
	ctx, leave := context.WithTimeout(f.t.Context(), harness.Patience)
	f.t.Cleanup(leave)
	method := map[bool]string{true: http.MethodGet, false: http.MethodPost}[body == ""]
	request, err := http.NewRequestWithContext(ctx, method, f.url, strings.NewReader(body))
	require.NoError(f.t, err)
	request.Header.Set("Authorization", "Bearer "+token)
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	response, err := http.DefaultClient.Do(request) //nolint:bodyclose // leave closes it.
	require.NoError(f.t, err)
	require.Equal(f.t, "text/event-stream", response.Header.Get("Content-Type"))
	require.Equal(f.t, "no", response.Header.Get("X-Accel-Buffering"))
	return &stream{f.t, bufio.NewReader(response.Body), leave}
}

func (s *stream) nextData() string {
	s.t.Helper()
	for {
		line, err := s.ReadString('\n')
		require.NoError(s.t, err)
		if data, ok := strings.CutPrefix(line, "data: "); ok {
			return strings.TrimSpace(data)
		}
	}
}

// rest waits for the stream to end in good order.
func (s *stream) rest() string {
	s.t.Helper()
	rest, err := io.ReadAll(s)
	require.NoError(s.t, err)
	return string(rest)
}

// hold sends events, and keeps the stream open until the proxy leaves, which it reports.
func hold(parts ...string) (handler, <-chan struct{}) {
	left := make(chan struct{}, 1000)
	return func(w http.ResponseWriter, m *message) {
		events(w, append(parts, "")...)
		<-m.Context().Done()
		left <- struct{}{}
	}, left
}
