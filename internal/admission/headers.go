package admission

import (
	"bytes"

	"github.com/valyala/fasthttp"

	"github.com/chokepoint-operator/chokepoint/internal/mcp"
	"github.com/chokepoint-operator/chokepoint/internal/telemetry"
)

// Headers are the only request headers that are read or passed on. Each is nil if absent.
type Headers struct {
	Session, Version, Method, Name, LastEvent []byte
	// Params are the Mcp-Param headers.
	Params []Param

	accept, userAgent, traceparent, tracestate []byte
	authorization, origin, encoding            []byte
	// fault says why a server might read the headers differently from us.
	fault string
}

// Param is an Mcp-Param header. Name is what follows the prefix.
type Param struct{ Name, Value []byte }

func (h *Headers) read(header *fasthttp.RequestHeader) {
	for name, value := range header.All() {
		var slot *[]byte
		switch string(name) {
		case "Authorization":
			slot = &h.authorization
		case "Origin":
			slot = &h.origin
		case "Content-Encoding":
			slot = &h.encoding
		case mcp.SessionHeader:
			slot = &h.Session
		case mcp.VersionHeader:
			slot = &h.Version
		case mcp.MethodHeader:
			slot = &h.Method
		case mcp.NameHeader:
			slot = &h.Name
		case mcp.LastEventHeader:
			slot = &h.LastEvent
		case "Accept":
			h.accept = joinValues(h.accept, value)
		case "Tracestate":
			h.tracestate = joinValues(h.tracestate, value)
		case "Traceparent":
			h.traceparent = value
		case "User-Agent":
			h.userAgent = value
		default:
			if param, ok := bytes.CutPrefix(name, []byte(mcp.ParamHeaderPrefix)); ok {
				h.Params = append(h.Params, Param{param, value})
			}
		}
		if slot == nil {
			continue
		}
		if *slot != nil {
			h.fault = "the header " + string(name) + " is repeated"
		}
		if *slot = value; value == nil {
			*slot = []byte{}
		}
	}
	if len(h.encoding) > 0 && !bytes.EqualFold(h.encoding, []byte("identity")) {
		h.fault = "its body is compressed"
	}
}

func joinValues(earlier, value []byte) []byte {
	if earlier == nil {
		return value
	}
	return bytes.Join([][]byte{earlier, value}, []byte(", "))
}

// PassHeaders copies the headers that may go to the next hop.
func (v *Visit) PassHeaders(to *fasthttp.RequestHeader) {
	h := &v.Headers
	for _, header := range [...]struct {
		name  string
		value []byte
	}{
		{"Accept", h.accept}, {"User-Agent", h.userAgent}, {mcp.SessionHeader, h.Session}, {mcp.VersionHeader, h.Version},
		{mcp.MethodHeader, h.Method}, {mcp.NameHeader, h.Name}, {mcp.LastEventHeader, h.LastEvent},
	} {
		if len(header.value) > 0 {
			to.SetCanonical([]byte(header.name), header.value)
		}
	}
	for _, param := range h.Params {
		to.AddBytesV(mcp.ParamHeaderPrefix+string(param.Name), param.Value)
	}
	if v.Span.Traceparent != "" {
		to.Set(telemetry.TraceparentHeader, v.Span.Traceparent)
		if len(h.tracestate) > 0 {
			to.SetBytesV("Tracestate", h.tracestate)
		}
	}
}

// PassReplyHeaders copies the few reply headers that a client needs. It leaves the session to the
// caller, and drops all else: cookies, redirects and challenges.
func (v *Visit) PassReplyHeaders(from *fasthttp.ResponseHeader) {
	for _, name := range [...]string{mcp.VersionHeader, "Allow", "Retry-After"} {
		if value := from.Peek(name); len(value) > 0 {
			v.HTTP.Response.Header.SetBytesV(name, value)
		}
	}
}
