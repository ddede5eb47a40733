package load

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"reflect"
	"strconv"
	"sync/atomic"

	"github.com/valyala/fasthttp"
)

// firstID gives every id ten digits, and so every request of a script one length.
const firstID = 1_000_000_000

// ErrRefused is a JSON-RPC error where a result was expected.
var ErrRefused = errors.New("refused")

// RPC is one MCP request, to be sent many times with different ids.
type RPC struct {
	Method, Params string
	// Tokens are used in turn.
	Tokens  []string
	Session string
	// Result is the JSON that must come back, unless ErrorCode is set.
	Result    string
	ErrorCode int
}

// Job sends the request to an endpoint.
func (r RPC) Job(to Endpoint) *Job {
	const bodyStart = `{"jsonrpc":"2.0","id":`
	bodyEnd := fmt.Sprintf(`,"method":%q,"params":%s}`, r.Method, r.Params)
	head := to.Head(http.MethodPost) + "Content-Type: application/json\r\nAccept: application/json, text/event-stream\r\nMcp-Protocol-Version: 2025-06-18\r\n"
	if r.Session != "" {
		head += "Mcp-Session-Id: " + r.Session + "\r\n"
	}
	head += fmt.Sprintf("Content-Length: %d\r\nAuthorization: Bearer ", len(bodyStart)+len(strconv.Itoa(firstID))+len(bodyEnd))
	return &Job{Endpoint: to, Script: &rpcScript{RPC: r, head: head, middle: "\r\n\r\n" + bodyStart, tail: bodyEnd}}
}

type rpcScript struct {
	RPC
	head, middle, tail string
	// known is the last reply that was parsed and found right.
	known atomic.Pointer[aroundID]
}

// aroundID is a reply without its id.
type aroundID struct{ before, after []byte }

func (a *aroundID) matches(body, id []byte) bool {
	rest, starts := bytes.CutPrefix(body, a.before)
	rest, answers := bytes.CutPrefix(rest, id)
	return starts && answers && bytes.Equal(rest, a.after)
}

func (s *rpcScript) Request(buffer []byte, number int) []byte {
	buffer = append(append(append(buffer, s.head...), s.Tokens[number%len(s.Tokens)]...), s.middle...)
	return append(strconv.AppendInt(buffer, int64(firstID+number), 10), s.tail...)
}

// Check parses a reply only if it differs in more than the id from one that was right.
func (s *rpcScript) Check(reply *fasthttp.Response, number int) error {
	body := reply.Body()
	if reply.StatusCode() != http.StatusOK {
		return fmt.Errorf("%s: status %d: %.300s", s.Method, reply.StatusCode(), body)
	}
	id := strconv.AppendInt(make([]byte, 0, 10), int64(firstID+number), 10)
	if known := s.known.Load(); known != nil && known.matches(body, id) {
		return nil
	}
	if err := s.parse(body, firstID+number); err != nil {
		return fmt.Errorf("%s: %w: %.300s", s.Method, err, body)
	}
	if before, after, found := bytes.Cut(bytes.Clone(body), id); found {
		s.known.Store(&aroundID{before, after})
	}
	return nil
}

func (s *rpcScript) parse(body []byte, id int) error {
	if at := bytes.LastIndex(body, []byte("\ndata:")); at >= 0 {
		body = body[at+len("\ndata:"):] // The answer is a stream's last event.
	}
	var got struct {
		ID     float64
		Result any
		Error  struct{ Code int }
	}
	var want any
	switch {
	case json.Unmarshal(body, &got) != nil || got.ID != float64(id):
		return errors.New("not an answer to this request")
	case got.Error.Code != 0 && s.ErrorCode == 0:
		return ErrRefused
	case got.Error.Code != s.ErrorCode:
		return fmt.Errorf("not the error %d", s.ErrorCode)
	case s.ErrorCode == 0 && (json.Unmarshal([]byte(s.Result), &want) != nil || !reflect.DeepEqual(got.Result, want)):
		return errors.New("the wrong result")
	}
	return nil
}
