package mcp

import (
	"encoding/json/jsontext"
	"encoding/json/v2"

	"github.com/chokepoint-operator/chokepoint/internal/strictjson"
)

// JSON-RPC error codes. Chokepoint's own lie outside the ranges that JSON-RPC and MCP reserve.
const (
	CodeDenied      = -31001
	CodeUnavailable = -31002
	CodeRateLimited = -31003

	CodeParseError     = -32700
	CodeInvalidRequest = -32600
	CodeUnknownMethod  = -32601
	CodeHeaderMismatch = -32020
	CodeURLElicitation = -32042
)

// consentKey names our own input request, so that the client's answer to it can be recognised.
const consentKey = "chokepoint.dev/consent"

// Object is a JSON object that is being built.
type Object = map[string]any

// Encode writes a JSON-RPC message with the given members.
func Encode(members Object) []byte {
	members["jsonrpc"] = "2.0"
	message, _ := json.Marshal(members, json.Deterministic(true), jsontext.AllowInvalidUTF8(true), jsontext.PreserveRawStrings(true)) // Every value has a JSON form.
	return message
}

// Error writes an error for the request with this id, digit for digit. A nil id becomes null.
func Error(id []byte, code int, message string, data Object) []byte {
	return Encode(Object{"id": jsontext.Value(id), "error": Object{"code": code, "message": message, "data": data}})
}

// AcceptsLinks reports whether the request declares that its client can open a URL for its user.
func (r *Request) AcceptsLinks() bool {
	if !r.capabilities.Present() {
		return false
	}
	var capabilities struct {
		Elicitation struct {
			URL *struct{} `json:"url"`
		} `json:"elicitation"`
	}
	return json.Unmarshal(r.capabilities.Of(r.body), &capabilities) == nil && capabilities.Elicitation.URL != nil
}

// LegacyElicitation is the data of a CodeURLElicitation error.
func LegacyElicitation(reference, url, message string) Object {
	return Object{"reference": reference, "elicitations": []Object{{"mode": "url", "elicitationId": reference, "url": url, "message": message}}}
}

// ModernElicitation writes a result that asks the client to open a link, and then to call again.
func ModernElicitation(id []byte, url, message string) []byte {
	return Encode(Object{"id": jsontext.Value(id), "result": Object{
		"resultType":    "input_required",
		"inputRequests": Object{consentKey: Object{"method": "elicitation/create", "params": Object{"mode": "url", "url": url, "message": message}}},
	}})
}

var consentNames = strictjson.NewNames(consentKey)

// WithoutConsentAnswer returns the edit, if one is needed, that keeps the answer to a
// ModernElicitation from a server that never asked.
func (r *Request) WithoutConsentAnswer() []Edit {
	if !r.inputResponses.Present() {
		return nil
	}
	if answers, _ := strictjson.Members(r.inputResponses.Of(r.body), consentNames); len(answers) == 0 {
		return nil
	}
	return []Edit{{r.inputResponses, []byte("{}")}}
}

// ToolsChangedNotification tells a client to list again. subscription is the id of its
// subscriptions/listen request, or nil on a legacy stream.
func ToolsChangedNotification(subscription []byte) []byte {
	if subscription == nil {
		return Encode(Object{"method": ToolsChanged})
	}
	return Encode(Object{"method": ToolsChanged, "params": Object{"_meta": Object{metaSubscription: jsontext.Value(subscription)}}})
}

// MalformedCode tells a body that is no JSON at all from one that is no valid request.
func MalformedCode(body []byte) int {
	if len(body) > 0 && !jsontext.Value(body).IsValid(jsontext.AllowDuplicateNames(true)) {
		return CodeParseError
	}
	return CodeInvalidRequest
}
