// Package ratecap bounds the requests that agents can cause to the API server.
package ratecap

import (
	"sync"
	"time"

	"golang.org/x/time/rate"
)

// BurstSeconds is how many seconds' worth of a rate may be spent at once.
const BurstSeconds = 10

// Cap has a rate for each namespace, so that none can starve the others, and one for all together.
type Cap struct {
	perNamespace int
	overall      *rate.Limiter

	mu sync.Mutex
	// Only namespaces with an agent that proved its key get an entry.
	namespaces map[string]*rate.Limiter
}

// New takes rates per second.
func New(perNamespace, overall int) *Cap {
	return &Cap{perNamespace: perNamespace, overall: newLimiter(overall), namespaces: map[string]*rate.Limiter{}}
}

func newLimiter(perSecond int) *rate.Limiter {
	return rate.NewLimiter(rate.Limit(perSecond), perSecond*BurstSeconds)
}

// Allow spends one request, if both rates have room for it.
func (c *Cap) Allow(namespace string, now time.Time) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	own := c.namespaces[namespace]
	if own == nil {
		own = newLimiter(c.perNamespace)
		c.namespaces[namespace] = own
	}
	return own.TokensAt(now) >= 1 && c.overall.AllowN(now, 1) && own.AllowN(now, 1)
}
