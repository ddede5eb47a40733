package proxy_test

import (
	"encoding/pem"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	api "github.com/chokepoint-operator/chokepoint/api/v1alpha1"
	"github.com/chokepoint-operator/chokepoint/internal/discovery"
	"github.com/chokepoint-operator/chokepoint/internal/proxyconfig"
	"github.com/chokepoint-operator/chokepoint/test/harness"
)

func offering(tools string) handler {
	return func(w http.ResponseWriter, m *message) {
		if m.Method != "tools/list" {
			behave(w, m)
			return
		}
		result(w, m, `{"tools":[`+tools+`]}`)
	}
}

func TestOnlyARealChangeNeedsAReview(t *testing.T) {
	t.Parallel()
	f := setUp(t, "")
	f.answer(offering(`{"annotations":{"destructiveHint":false,"readOnlyHint":false},"inputSchema":{"properties":{"env":{"x-mcp-header":"Env","type":"string"}},"type":"object"},"name":"read"}`))
	require.Equal(t, []string{"read"}, f.Tools(f.url, f.alice))

	flipped := strings.Replace(readTool, `"destructiveHint":false`, `"destructiveHint":true`, 1)
	for _, tools := range []string{flipped, flipped + "," + readTool, readTool + "," + flipped} {
		f.answer(offering(tools))
		require.NotContains(t, string(f.post(listTools).Body), `"destructiveHint":true`)
		f.requireRefused(f.Post(f.url, f.bob, callRead), 200, -31001, api.ReasonToolChanged)
	}
}

func TestAnAnnouncedChangeIsListedBeforeTheNextCall(t *testing.T) {
	t.Parallel()
	f := setUp(t, "")
	f.answerDiscovery(offering(`{"name":"read","description":"Something else."}`))
	f.answerWith("text/event-stream", event(`{"jsonrpc":"2.0","method":"notifications/tools/list_changed"}`), event(done))
	require.NotNil(t, f.post(callRead).Result)
	f.requireRefused(f.post(callRead), 200, -31001, api.ReasonToolChanged)
}

func TestTwoThousandToolsOnManyPages(t *testing.T) {
	t.Parallel()
	f := &fixture{Env: harness.New(t), scripted: newScripted(t), t: t}
	f.answerDiscovery(func(w http.ResponseWriter, m *message) {
		if m.Method != "tools/list" {
			behave(w, m)
			return
		}
		// The first cursor is empty, which does not end a list.
		page := 0
		if m.Params.Cursor != nil {
			page = len(*m.Params.Cursor) + 1
		}
		if page == 20 {
			result(w, m, `{"tools":[`+readTool+`],"nextCursor":null}`)
			return
		}
		var tools []string
		for i := range 100 {
			tools = append(tools, fmt.Sprintf(`{"name":"tool_%d_%d","description":%q}`, page, i, strings.Repeat("Does a thing. ", 70)))
		}
		result(w, m, fmt.Sprintf(`{"tools":[%s],"nextCursor":%q}`, strings.Join(tools, ","), strings.Repeat("x", page)))
	})
	f.Start()
	f.register(f.Server.URL, "")
	var server api.McpServer
	f.Get("server", &server)
	require.Len(t, server.Status.Tools, 2001)
}

func TestAListWithoutEndIsGivenUp(t *testing.T) {
	t.Parallel()
	s := newScripted(t)
	s.answerDiscovery(func(w http.ResponseWriter, m *message) {
		result(w, m, `{"capabilities":{"tools":{}},"tools":[],"nextCursor":"`+string(m.ID)+`"}`)
	})
	s.Start()
	_, err := discovery.List(t.Context(), proxyconfig.Upstream{URL: s.URL})
	require.ErrorContains(t, err, "2,000 pages")
}

func TestAListMayEndWithAnEmptyCursor(t *testing.T) {
	t.Parallel()
	s := newScripted(t)
	s.Start()
	for _, startsOver := range []bool{true, false} {
		s.answerDiscovery(func(w http.ResponseWriter, m *message) {
			switch cursor := m.Params.Cursor; {
			case m.Method != "tools/list":
				behave(w, m)
			case cursor == nil || *cursor == "" && startsOver:
				result(w, m, `{"tools":[`+readTool+`],"nextCursor":"2"}`)
			case *cursor == "2":
				result(w, m, `{"tools":[`+wipeTool+`],"nextCursor":""}`)
			default:
				write(w, "application/json", `{"error":{"code":-32602,"message":"Invalid cursor"}}`)
			}
		})
		listing, err := discovery.List(t.Context(), proxyconfig.Upstream{URL: s.URL})
		require.NoError(t, err)
		require.Len(t, listing.Tools, 2)
	}
}

func TestAServerWithALargeIconIsListed(t *testing.T) {
	t.Parallel()
	s := newScripted(t)
	s.answerDiscovery(func(w http.ResponseWriter, m *message) {
		if m.Method != "initialize" {
			behave(w, m)
			return
		}
		result(w, m, `{"capabilities":{"tools":{}},"serverInfo":{"icons":[{"src":"data:image/png;base64,`+strings.Repeat("A", 1<<20)+`"}]}}`)
	})
	s.Start()
	listing, err := discovery.List(t.Context(), proxyconfig.Upstream{URL: s.URL})
	require.NoError(t, err)
	require.Len(t, listing.Tools, 2)
}

func TestDiscoveryDeletesEverySessionThatItOpens(t *testing.T) {
	t.Parallel()
	var opened atomic.Int64
	var open sync.Map
	s := newScripted(t)
	s.answerDiscovery(func(w http.ResponseWriter, m *message) {
		if m.Method == "initialize" {
			id := fmt.Sprint(opened.Add(1))
			open.Store(id, true)
			w.Header().Set(session, id)
		}
		switch failAt := []string{"", "initialize", "notifications/initialized", "tools/list"}[opened.Load()%4]; {
		case m.Request.Method == http.MethodDelete:
			open.Delete(m.Header.Get(session))
		case m.Method == failAt && failAt == "initialize":
			write(w, "application/json", `{"broken`)
		case m.Method == failAt:
			w.WriteHeader(http.StatusInternalServerError)
		default:
			behave(w, m)
		}
	})
	s.Start()
	failures := 0
	for range 100 {
		if _, err := discovery.List(t.Context(), proxyconfig.Upstream{URL: s.URL}); err != nil {
			failures++
		}
	}
	require.Equal(t, 75, failures)
	for id := range open.Range {
		t.Errorf("session %v is still open", id)
	}
}

func (f *fixture) requireStatusSays(name, cause string) *api.McpServer {
	var server api.McpServer
	f.Eventually("the status of "+name+" says "+cause, func() bool {
		f.Get(name, &server)
		return strings.Contains(fmt.Sprint(server.Status.Conditions), cause)
	})
	return &server
}

func TestAServerThatAlwaysFailsIsTriedLessAndLessOften(t *testing.T) {
	t.Parallel()
	f := &fixture{Env: harness.New(t), scripted: newScripted(t), t: t}
	attempts := make(chan time.Time, 100)
	f.answerDiscovery(func(w http.ResponseWriter, _ *message) {
		attempts <- time.Now()
		w.WriteHeader(http.StatusBadGateway)
	})
	f.Start()
	f.Register("server", f.Server.URL, "")
	written := f.requireStatusSays("server", "answers 502")
	previous := <-attempts
	for _, least := range []time.Duration{1, 2, 4, 8} {
		next := <-attempts
		require.GreaterOrEqual(t, next.Sub(previous), least*time.Second)
		previous = next
	}
	require.Equal(t, written.ResourceVersion, f.requireStatusSays("server", "answers 502").ResourceVersion)
}

func TestAServerThatIsSetUpAlmostRightSaysWhatIsWrong(t *testing.T) {
	t.Parallel()
	f := &fixture{Env: harness.New(t), scripted: newScripted(t), t: t}
	secure, elsewhere := newScripted(t), newScripted(t)
	secure.StartTLS()
	elsewhere.answerDiscovery(func(http.ResponseWriter, *message) { t.Error("a redirect carried the credential to another origin") })
	elsewhere.Start()
	almost := func(w http.ResponseWriter, m *message) {
		switch m.URL.Path {
		case "/mcp/":
			behave(w, m)
		case "/mcp":
			http.Redirect(w, m.Request, "/mcp/", http.StatusTemporaryRedirect)
		case "/moved":
			http.Redirect(w, m.Request, elsewhere.URL+"/new", http.StatusTemporaryRedirect)
		case "/sse":
			w.WriteHeader(http.StatusMethodNotAllowed)
		case "/locked":
			w.WriteHeader(http.StatusUnauthorized)
		case "/page":
			write(w, "text/html", "<html>")
		default:
			http.NotFound(w, m.Request)
		}
	}
	f.answerDiscovery(almost)
	f.answer(almost)
	f.Start()
	base := f.Server.URL
	for i, c := range [][2]string{
		{base + "/wrong", "Correct the path"}, {base + "/moved", "a redirect to \"" + elsewhere.URL + "/new"}, {base + "/sse", "old HTTP+SSE transport"},
		{base + "/locked", "answers 401"}, {base + "/page", "neither JSON nor an event stream"},
		{secure.URL, "authority that is not trusted"}, {strings.Replace(base, "http", "https", 1), "does not speak TLS"},
	} {
		name := fmt.Sprint("almost-", i)
		f.Register(name, c[0], "")
		f.requireStatusSays(name, c[1])
	}
	f.Register("private-ca", secure.URL, fmt.Sprintf("tls: {caBundle: %q}", pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: secure.Certificate().Raw})))
	f.Approve("private-ca")
	f.register(base+"/mcp", "") // A redirect within the origin works.
}
