package harness

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"
	"regexp"
	"strings"
)

var referenceCode = regexp.MustCompile(`Reference ([a-z2-7]{12})\.`)

// Response is a whole HTTP response, of MCP or of the token endpoint.
type Response struct {
	Status int
	Header http.Header
	Body   []byte

	// ID, Result and Error are those of the JSON-RPC response: the body, or an event stream's last.
	ID, Result json.RawMessage
	Error      *RPCError

	AccessToken, OAuthError string
}

// RPCError is a JSON-RPC error.
type RPCError struct {
	Code    int
	Message string
	Data    map[string]any
}

func newResponse(status int, header http.Header, body []byte) *Response {
	r := &Response{Status: status, Header: header, Body: body}
	if !strings.HasPrefix(header.Get("Content-Type"), "text/event-stream") {
		r.read(body)
		return r
	}
	for line := range bytes.Lines(body) {
		if data, ok := bytes.CutPrefix(line, []byte("data:")); ok {
			r.read(data)
		}
	}
	return r
}

func (r *Response) read(data []byte) {
	var message struct {
		ID, Result, Error json.RawMessage
		Method            string
		AccessToken       string `json:"access_token"`
	}
	if json.Unmarshal(data, &message) != nil || message.Method != "" {
		return
	}
	r.ID, r.Result, r.AccessToken = message.ID, message.Result, message.AccessToken
	if json.Unmarshal(message.Error, &r.OAuthError) != nil {
		_ = json.Unmarshal(message.Error, &r.Error) // There may be none.
	}
}

// Reference returns the reference code of a refusal, or "".
func (r *Response) Reference() string {
	if match := referenceCode.FindSubmatch(r.Body); match != nil {
		return string(match[1])
	}
	return ""
}

func (r *Response) String() string { return fmt.Sprintf("HTTP %d %.2000s", r.Status, r.Body) }
