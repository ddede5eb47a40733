// Package audit records every decision: as one JSON line, in metrics and, for a refusal, as an Incident.
package audit

import (
	"cmp"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/chokepoint-operator/chokepoint/api/v1alpha1"
	"github.com/chokepoint-operator/chokepoint/internal/refusal"
	"github.com/chokepoint-operator/chokepoint/internal/token"
)

// Event says which part of Chokepoint decided.
type Event string

// The events.
const (
	// EventCall is a proxy's decision on an MCP request.
	EventCall Event = "call"
	// EventRoute is the router's refusal. What it passes on, the proxy decides and audits.
	EventRoute    Event = "route"
	EventExchange Event = "exchange"
	EventBroker   Event = "broker"
	EventConsent  Event = "consent"
)

// Decision is what became of a request.
type Decision string

// The decisions. Unavailable means that Chokepoint could not tell, or could not deliver.
const (
	Allowed     Decision = "allowed"
	Denied      Decision = "denied"
	Unavailable Decision = "unavailable"
)

// Outcome is what the MCP server made of an allowed request.
type Outcome string

// The outcomes.
const (
	// OutcomeNone means that the request never reached the server.
	OutcomeNone    Outcome = "none"
	OutcomeSuccess Outcome = "success"
	// OutcomeToolError is a result with isError: true.
	OutcomeToolError Outcome = "tool_error"
	// OutcomeRPCError is a JSON-RPC error.
	OutcomeRPCError  Outcome = "rpc_error"
	OutcomeHTTPError Outcome = "http_error"
	// OutcomeInterrupted means that the reply ended before its result: the tool may have run.
	OutcomeInterrupted Outcome = "interrupted"
)

// Line is one decision. It holds no token, key or argument value.
type Line struct {
	// Time is when the request arrived.
	Time  time.Time `json:"time"`
	Event Event     `json:"audit"`

	Subject     string `json:"subject,omitzero"`
	DisplayName string `json:"displayName,omitzero"`
	Agent       string `json:"agent,omitzero"`
	Server      string `json:"server,omitzero"`
	// Method must be one of a fixed set, since it labels metrics.
	Method         string `json:"method,omitzero"`
	Tool           string `json:"tool,omitzero"`
	Digest         string `json:"digest,omitzero"`
	Delegation     string `json:"delegation,omitzero"`
	PolicyRevision string `json:"policyRevision,omitzero"`

	Decision  Decision        `json:"decision"`
	Reason    v1alpha1.Reason `json:"reason,omitzero"`
	Reference string          `json:"reference,omitzero"`
	Message   string          `json:"message,omitzero"`
	Fix       string          `json:"fix,omitzero"`
	// Groups, Provider and Client are given for refusals only.
	Groups   []string `json:"groups,omitempty"`
	Provider string   `json:"provider,omitzero"`
	Client   string   `json:"client,omitzero"`

	Outcome    Outcome `json:"outcome,omitzero"`
	DurationMS float64 `json:"durationMs"`
	TraceID    string  `json:"traceID,omitzero"`
}

// SetCaller records who asked.
func (l *Line) SetCaller(caller *token.Caller) {
	l.Subject, l.DisplayName, l.Agent = caller.Subject, caller.DisplayName, caller.Agent
	l.Groups, l.Provider, l.Client = caller.Groups, caller.Provider, caller.Client
}

// Incident returns what a refusal's Incident says.
func (l *Line) Incident() *v1alpha1.IncidentSpec {
	return &v1alpha1.IncidentSpec{
		Reason: l.Reason, Message: l.Message, Fix: l.Fix,
		Subject: l.Subject, DisplayName: l.DisplayName, Groups: l.Groups, Provider: l.Provider, Client: l.Client, Agent: l.Agent,
		Server: l.Server, Method: l.Method, Tool: l.Tool, Digest: l.Digest, PolicyRevision: l.PolicyRevision,
	}
}

// Bounds on text that a caller can influence.
const (
	maxName     = 256
	maxSentence = 2048
	maxGroups   = 64
)

func (l *Line) setCause(cause *refusal.Refusal) {
	l.Decision, l.Reason, l.Message, l.Fix = Denied, cause.Reason, cause.Message, cause.Fix
	if cause.IsOutage() {
		l.Decision = Unavailable
	}
	if l.Event == EventCall {
		l.Outcome = cmp.Or(l.Outcome, OutcomeNone)
	}
	l.sanitize()
}

// sanitize bounds a refusal's text and makes it safe for a terminal, where kubectl prints it as it is.
func (l *Line) sanitize() {
	for _, name := range []*string{&l.Subject, &l.DisplayName, &l.Agent, &l.Server, &l.Tool, &l.Client} {
		*name = Printable(*name, maxName)
	}
	l.Message, l.Fix = Printable(l.Message, maxSentence), Printable(l.Fix, maxSentence)
	groups := make([]string, min(len(l.Groups), maxGroups))
	for i := range groups {
		groups[i] = Printable(l.Groups[i], maxName)
	}
	l.Groups = groups
}

// Printable writes control and invisible characters as escapes, and cuts text after about limit bytes.
func Printable(text string, limit int) string {
	var out strings.Builder
	for _, r := range text {
		switch {
		case out.Len() >= limit:
			return out.String() + "…"
		case unicode.IsPrint(r):
			out.WriteRune(r)
		default:
			out.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		}
	}
	return out.String()
}
