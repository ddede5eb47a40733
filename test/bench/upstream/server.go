// Package upstream is an MCP server that costs next to nothing, and the inputs of the benchmarks.
package upstream

import (
	"bufio"
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"net"
	"net/http"
	"sync"

	"github.com/valyala/fasthttp"
)

// The server keeps sessions at SessionPath alone.
const (
	Path        = "/mcp"
	SessionPath = "/session/mcp"
)

// Connected is the one event of a standing stream.
const Connected = `{"jsonrpc":"2.0","method":"notifications/message","params":{"level":"info","data":"connected"}}`

const greeting = `{"protocolVersion":"2025-06-18","capabilities":{"tools":{}},"serverInfo":{"name":"forge","version":"1.0.0"}}`

const (
	messageStart = `{"jsonrpc":"2.0","id":`
	progress     = `event: message
data: {"jsonrpc":"2.0","method":"notifications/progress","params":{"progressToken":1,"progress":1,"total":2}}

event: message
data: `
)

type server struct {
	ctx context.Context
	// known holds each call by the bytes that follow its id, which spares parsing it.
	known   []knownCall
	results map[string]string
}

type knownCall struct {
	Call
	afterID string
}

// Serve answers until ctx ends.
func Serve(ctx context.Context, listener net.Listener) error {
	s := &server{ctx: ctx, results: map[string]string{"initialize": greeting, "tools/list": List(false), "ping": "{}"}}
	s.known = []knownCall{{Call{Result: List(false)}, `"method":"tools/list","params":{}}`}}
	for _, call := range calls {
		s.known = append(s.known, knownCall{call, `"method":"tools/call","params":` + call.Params() + "}"})
		s.results["tools/call"+call.Tool] = call.Result
	}
	defer context.AfterFunc(ctx, func() { _ = listener.Close() })()
	return (&fasthttp.Server{Handler: s.handle, ReadBufferSize: 8 << 10, NoDefaultDate: true}).Serve(listener)
}

func (s *server) handle(x *fasthttp.RequestCtx) {
	if x.IsGet() && bytes.Contains(x.Request.Header.Peek("Accept"), []byte("text/event-stream")) {
		s.holdStream(x)
		return
	}
	if !x.IsPost() {
		x.SetStatusCode(http.StatusMethodNotAllowed)
		return
	}
	id, rest, _ := bytes.Cut(bytes.TrimPrefix(x.PostBody(), []byte(messageStart)), []byte(","))
	for i := range s.known {
		if string(rest) == s.known[i].afterID {
			answer(x, id, &s.known[i].Call)
			return
		}
	}
	s.handleOther(x)
}

// handleOther takes discovery, and calls that a proxy has encoded anew.
func (s *server) handleOther(x *fasthttp.RequestCtx) {
	var request struct {
		ID     json.RawMessage
		Method string
		Params struct{ Name string }
	}
	err := json.Unmarshal(x.PostBody(), &request)
	result, known := s.results[request.Method+request.Params.Name]
	switch {
	case err == nil && request.ID == nil:
		x.SetStatusCode(http.StatusAccepted)
	case !known:
		x.SetStatusCode(http.StatusBadRequest)
	default:
		if request.Method == "initialize" && string(x.Path()) == SessionPath {
			x.Response.Header.Set("Mcp-Session-Id", rand.Text())
		}
		answer(x, request.ID, &Call{Result: result})
	}
}

func answer(x *fasthttp.RequestCtx, id []byte, call *Call) {
	if call.streamed {
		x.SetContentType("text/event-stream")
		events := chunks.Get().(*chunk)
		for _, part := range []string{progress, messageStart, string(id), `,"result":`, call.Result, "}\n\n"} {
			events.WriteString(part)
		}
		x.SetBodyStream(events, -1)
		return
	}
	x.SetContentType("application/json")
	x.Response.AppendBodyString(messageStart)
	x.Response.AppendBody(id)
	x.Response.AppendBodyString(`,"result":`)
	x.Response.AppendBodyString(call.Result)
	x.Response.AppendBodyString("}")
}

// chunk is a body that goes out as one chunk, which is how the SDKs send an event. Its memory is
// used again, or collecting it would keep the server from saturating a proxy.
type chunk struct{ bytes.Buffer }

var chunks = sync.Pool{New: func() any { return new(chunk) }}

func (*chunk) SupportsBodyWriteTo() bool { return true }

func (c *chunk) Close() error {
	c.Reset()
	chunks.Put(c)
	return nil
}

// holdStream sends one notification, and then nothing.
func (s *server) holdStream(x *fasthttp.RequestCtx) {
	x.SetContentType("text/event-stream")
	x.SetBodyStreamWriter(func(w *bufio.Writer) {
		_, _ = w.WriteString("data: " + Connected + "\n\n")
		if w.Flush() == nil {
			<-s.ctx.Done()
		}
	})
}
