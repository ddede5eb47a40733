// Package wire is HTTP/1.1 for the router and the proxy. It is built on fasthttp, which costs a hop
// about half of what net/http does, and adds what MCP needs of it: noticing that a caller has
// gone, cancelling a request, relaying a stream as it comes, and draining.
package wire

import "time"

// Limits on callers.
const (
	// MaxHeaderBytes bounds the request line and headers together.
	MaxHeaderBytes = 32 << 10
	// MaxBodyBytes bounds a request's body.
	MaxBodyBytes = 16 << 20
	// SmallBodyBytes is the size up to which a body is read at once, outside the budget.
	SmallBodyBytes = 16 << 10
	// bodyBudgetBytes bounds the larger bodies in memory together, and ownerBudgetBytes those of one
	// caller. A request waits budgetWait for room.
	bodyBudgetBytes  = 160 << 20
	ownerBudgetBytes = 64 << 20
	budgetWait       = 10 * time.Second
	maxConnections   = 20_000

	// A caller has readTimeout for its headers, and as long again for each readStep bytes of a large body.
	readTimeout = 20 * time.Second
	readStep    = 1 << 20
	// A caller must take each writeStep bytes of a reply within writeTimeout.
	writeTimeout = time.Minute
	writeStep    = 1 << 20
	// idleTimeout is longer than load balancers keep their own idle connections by default.
	idleTimeout = 11 * time.Minute
)

// Draining. A pod's grace period must cover both.
const (
	// DefaultDrain is how long a stopping server tells callers to reconnect, while its address leaves
	// the Service. It is longer than that takes and ShortIdle together.
	DefaultDrain = 8 * time.Second
	// DefaultGrace is how long calls in progress have after that.
	DefaultGrace = 45 * time.Second
	// ShortIdle is how long a client keeps an unused connection. It is under the five seconds after
	// which common servers close one, since a call lost in that race could not be sent again.
	ShortIdle = 4 * time.Second
)
