// Package mcp reads and rewrites MCP messages as bytes, for the revisions 2025-03-26 through
// 2026-07-28. It does no I/O.
package mcp

// Revisions that behave differently. Their dates compare as text.
const (
	// LegacyVersion is the last revision with sessions and initialize.
	LegacyVersion = "2025-11-25"
	// ModernVersion is the first without them.
	ModernVersion = "2026-07-28"
)

// Headers of the Streamable HTTP transport.
const (
	SessionHeader     = "Mcp-Session-Id"
	VersionHeader     = "Mcp-Protocol-Version"
	MethodHeader      = "Mcp-Method"
	NameHeader        = "Mcp-Name"
	ParamHeaderPrefix = "Mcp-Param-"
	LastEventHeader   = "Last-Event-Id"
)

// Keys of _meta.
const (
	metaPrefix       = "io.modelcontextprotocol/"
	MetaVersion      = metaPrefix + "protocolVersion"
	MetaCapabilities = metaPrefix + "clientCapabilities"
	MetaClientInfo   = metaPrefix + "clientInfo"
	metaRelatedTask  = metaPrefix + "related-task"
	metaSubscription = metaPrefix + "subscriptionId"
)

// Methods that are handled by name.
const (
	Initialize   = "initialize"
	Initialized  = "notifications/initialized"
	Discover     = "server/discover"
	Listen       = "subscriptions/listen"
	ListTools    = "tools/list"
	CallTool     = "tools/call"
	ToolsChanged = "notifications/tools/list_changed"
)

// Target is what a method's parameters name.
type Target int

// The targets.
const (
	TargetNone Target = iota
	TargetTool
	TargetPrompt
	TargetResource
	TargetTask
	// targetReference is a completion's prompt or resource.
	targetReference
)

type method struct {
	target       Target
	notification bool
	// isCall marks the methods that do a server's work. They count against a rate limit, and may
	// answer that they need input.
	isCall bool
	// legacyOnly marks the methods with a target that 2026-07-28 removed.
	legacyOnly bool
}

// methods are all that a client may send. Any other is refused.
var methods = map[string]method{
	Initialize:                 {},
	Discover:                   {},
	Listen:                     {},
	"ping":                     {},
	"logging/setLevel":         {},
	ListTools:                  {},
	CallTool:                   {target: TargetTool, isCall: true},
	"prompts/list":             {},
	"prompts/get":              {target: TargetPrompt, isCall: true},
	"resources/list":           {},
	"resources/templates/list": {},
	"resources/read":           {target: TargetResource, isCall: true},
	"resources/subscribe":      {target: TargetResource, legacyOnly: true},
	"resources/unsubscribe":    {target: TargetResource, legacyOnly: true},
	"completion/complete":      {target: targetReference},
	"tasks/list":               {},
	"tasks/get":                {target: TargetTask},
	"tasks/result":             {target: TargetTask, legacyOnly: true},
	"tasks/update":             {target: TargetTask},
	"tasks/cancel":             {target: TargetTask},

	Initialized:                        {notification: true},
	"notifications/cancelled":          {notification: true},
	"notifications/progress":           {notification: true},
	"notifications/roots/list_changed": {notification: true},
	"notifications/tasks/status":       {notification: true},
}
