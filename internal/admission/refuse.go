package admission

import (
	"math"
	"net/http"
	"strconv"

	"github.com/chokepoint-operator/chokepoint/api/v1alpha1"
	"github.com/chokepoint-operator/chokepoint/internal/mcp"
	"github.com/chokepoint-operator/chokepoint/internal/refusal"
	"github.com/chokepoint-operator/chokepoint/internal/wire"
)

// Answer is what a refused caller gets.
type Answer struct {
	Status, Code int
	Message      string
	Data         mcp.Object
	Reference    string
}

// Refuse records a refusal and answers it.
func (v *Visit) Refuse(cause *refusal.Refusal) { v.SendAnswer(v.Record(cause)) }

// SendAnswer answers with a JSON-RPC error, in place of whatever reply was prepared.
func (v *Visit) SendAnswer(answer *Answer) {
	header := &v.HTTP.Response.Header
	header.Del(mcp.SessionHeader)
	if seconds, ok := answer.Data["retryAfterSeconds"].(int); ok {
		header.Set("Retry-After", strconv.Itoa(seconds))
	}
	if answer.Status == http.StatusUnauthorized {
		v.Challenge()
	}
	v.Send(answer.Status, v.Encode(answer))
}

// Challenge tells the client where to learn how to get a token (RFC 9728).
func (v *Visit) Challenge() {
	challenge := "Bearer resource_metadata=" + strconv.QuoteToASCII(v.Server.MetadataURL(v.Origin))
	if v.Headers.authorization != nil {
		challenge += `, error="invalid_token"`
	}
	v.HTTP.Response.Header.Set("WWW-Authenticate", challenge)
}

// Encode writes an answer as a JSON-RPC error for this request.
func (v *Visit) Encode(answer *Answer) []byte {
	return mcp.Error(v.Message.ID, answer.Code, answer.Message, answer.Data)
}

// Record writes a refusal's audit line and Incident, and returns its answer. Causes that policy
// decides all look the same in it.
func (v *Visit) Record(cause *refusal.Refusal) *Answer {
	// Clients wait for an answer with their request's id. Of a stranger, only a small body is read.
	if !v.bodyRead {
		_ = v.read(wire.SmallBodyBytes) // The request is refused already.
	}
	if !v.parsed {
		_ = v.Parse() // The id is found if it can be.
	}
	if !v.authenticated {
		v.Line.Tool = ""
	}
	reference := v.trail.Refuse(&v.Line, cause, v.IncidentNamespace, v.authenticated)
	answer := v.answerTo(cause)
	answer.Reference, answer.Data = reference, mcp.Object{"reference": reference}
	answer.Message += " Reference " + reference + "."
	if answer.Code == mcp.CodeRateLimited {
		answer.Data["retryAfterSeconds"] = max(1, int(math.Ceil(cause.RetryAfter.Seconds())))
	}
	return answer
}

func (v *Visit) answerTo(cause *refusal.Refusal) *Answer {
	const denied = "Access denied."
	// An HTTP error ends the whole session in some clients, so a request gets 200. Other messages
	// have no id to answer to.
	inBand := func(otherwise, code int, message string) *Answer {
		if v.Message.ID != nil {
			otherwise = http.StatusOK
		}
		return &Answer{Status: otherwise, Code: code, Message: message}
	}
	switch cause.Reason {
	case v1alpha1.ReasonTokenMissing, v1alpha1.ReasonTokenInvalid, v1alpha1.ReasonTokenExpired, v1alpha1.ReasonWrongAudience:
		return &Answer{Status: http.StatusUnauthorized, Code: mcp.CodeDenied, Message: denied}
	case v1alpha1.ReasonOriginRefused:
		return &Answer{Status: http.StatusForbidden, Code: mcp.CodeDenied, Message: denied}
	case v1alpha1.ReasonForeignSession:
		// 404 makes a client start a session of its own.
		return &Answer{Status: http.StatusNotFound, Code: mcp.CodeDenied, Message: denied}
	case v1alpha1.ReasonMalformedRequest:
		return &Answer{Status: http.StatusBadRequest, Code: mcp.MalformedCode(v.Body), Message: cause.Message}
	case v1alpha1.ReasonHeaderMismatch:
		return &Answer{Status: http.StatusBadRequest, Code: mcp.CodeHeaderMismatch, Message: cause.Message}
	case v1alpha1.ReasonTooLarge:
		return &Answer{Status: http.StatusRequestEntityTooLarge, Code: mcp.CodeInvalidRequest, Message: cause.Message}
	case v1alpha1.ReasonRateLimited:
		return inBand(http.StatusTooManyRequests, mcp.CodeRateLimited, "Too many calls.")
	case v1alpha1.ReasonUnknownMethod:
		if v.IsModern() && v.Message.ID != nil {
			return &Answer{Status: http.StatusNotFound, Code: mcp.CodeUnknownMethod, Message: "Method not found."}
		}
	}
	if cause.IsOutage() {
		return inBand(http.StatusServiceUnavailable, mcp.CodeUnavailable, "Temporarily unavailable.")
	}
	return inBand(http.StatusForbidden, mcp.CodeDenied, denied)
}

// RefuseHTTPMethod answers a request that is no POST, GET or DELETE.
func (v *Visit) RefuseHTTPMethod() {
	answer := v.Record(Malformed("MCP uses only POST, GET and DELETE"))
	answer.Status = http.StatusMethodNotAllowed
	v.HTTP.Response.Header.Set("Allow", "POST, GET, DELETE")
	v.SendAnswer(answer)
}
