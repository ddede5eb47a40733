package discovery

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
	"time"

	"github.com/chokepoint-operator/chokepoint/internal/buffer"
	"github.com/chokepoint-operator/chokepoint/internal/mcp"
	"github.com/chokepoint-operator/chokepoint/internal/tooldef"
	"github.com/chokepoint-operator/chokepoint/internal/upstream"
	"github.com/chokepoint-operator/chokepoint/internal/wire"
)

func (s *Session) message(version, method string, params mcp.Object) mcp.Object {
	if version >= mcp.ModernVersion {
		params["_meta"] = mcp.Object{mcp.MetaVersion: version, mcp.MetaCapabilities: capabilities, mcp.MetaClientInfo: clientInfo}
	}
	return mcp.Object{"id": s.lastRequest.Add(1), "method": method, "params": params}
}

func (s *Session) send(ctx context.Context, httpMethod, version string, message mcp.Object, deadline time.Time) (*wire.Response, error) {
	request := wire.NewRequest(httpMethod)
	defer request.Release()
	request.Deadline = deadline
	request.Header.SetUserAgent("chokepoint-discovery")
	request.Header.Set("Accept", wire.JSON+", "+wire.EventStream)
	if version != "" {
		request.Header.Set(mcp.VersionHeader, version)
	}
	if s.id != "" {
		request.Header.Set(mcp.SessionHeader, s.id)
	}
	if method, ok := message["method"].(string); ok {
		if request.Body = mcp.Encode(message); version >= mcp.ModernVersion {
			request.Header.Set(mcp.MethodHeader, method)
		}
	}
	return s.server.Do(ctx, s.holder, request)
}

// reply is an mcp.Filter that takes the tools and instructions out of a reply, and keeps the rest.
type reply struct {
	Result struct {
		ProtocolVersion string  `json:"protocolVersion"`
		NextCursor      *string `json:"nextCursor"`
		Capabilities    struct {
			Tools *struct {
				ListChanged bool `json:"listChanged"`
			} `json:"tools"`
		} `json:"capabilities"`
	} `json:"result"`
	Error *struct {
		Code int `json:"code"`
	} `json:"error"`

	parse        Parser
	changed      func()
	tools        []tooldef.Tool
	size         int
	instructions string
	message      []byte
	answered     bool
}

func (r *reply) Tool(definition []byte) bool {
	if r.size += len(definition); r.size <= maxListBytes {
		if tool, err := r.parse(definition); err == nil {
			r.tools = append(r.tools, *tool)
		}
	}
	return false
}

func (r *reply) Instructions(text string) bool {
	r.instructions = text
	return false
}

func (*reply) Resource(string) bool             { return false }
func (*reply) Prompt(string) bool               { return false }
func (*reply) Task(string, bool) (string, bool) { return "", false }

func (r *reply) Passed(summary *mcp.Summary) {
	if summary.IsResult || summary.IsError {
		r.answered, r.message = true, bytes.Clone(summary.Filtered)
	}
	if summary.Method == mcp.ToolsChanged && r.changed != nil {
		r.changed()
	}
}

// read goes on until the answer, since a server may keep its stream open after that.
func (r *reply) read(ctx context.Context, response *wire.Response) error {
	mediaType := response.MediaType()
	if mediaType == "" {
		return upstream.BadReply("it is empty, compressed, or neither JSON nor an event stream")
	}
	body := mcp.NewWholeReply(r, mediaType == wire.EventStream)
	defer body.Release()
	var unwanted buffer.Buffer // Messages come to Passed.
	for !r.answered {
		piece, err := response.Next()
		ended := errors.Is(err, io.EOF)
		if err == nil || ended {
			unwanted.B = unwanted.B[:0]
			_, _, err = body.Rewrite(&unwanted, piece) // Holding each message whole, it leaves no rest.
		}
		if err == nil && ended {
			err = body.Finish(&unwanted)
		}
		if err != nil {
			return upstream.Explain(ctx, err)
		}
		if ended {
			break
		}
	}
	return nil
}

// follow reads a standing stream to its end, and reports whether the response was one.
func (r *reply) follow(ctx context.Context, response *wire.Response) bool {
	defer response.Discard()
	if response.Status() != http.StatusOK || response.MediaType() != wire.EventStream {
		return false
	}
	_ = r.read(ctx, response) // However it ends, the next session finds out why.
	return true
}
