package router

import (
	"net/url"
	"sync"
	"time"

	"github.com/maypok86/otter/v2"

	"github.com/chokepoint-operator/chokepoint/internal/admission"
	"github.com/chokepoint-operator/chokepoint/internal/cache"
	"github.com/chokepoint-operator/chokepoint/internal/egress"
	"github.com/chokepoint-operator/chokepoint/internal/names"
	"github.com/chokepoint-operator/chokepoint/internal/token"
	"github.com/chokepoint-operator/chokepoint/internal/wire"
)

// route is the way to one server's proxy.
type route struct {
	server    names.Server
	name, url string
	proxyPath string
	client    *wire.Client
}

func newRouteCache() *otter.Cache[string, *route] {
	const routeBytes = 2 << 10
	return cache.New(32<<20, time.Hour, func(string, *route) int { return routeBytes })
}

// connect makes a route usable. It is only for a server that exists, so that strangers cannot fill
// the cache.
func (r *router) connect(path string, to *route) error {
	proxy, err := url.Parse(r.Locate(to.server))
	if err != nil {
		return err
	}
	to.proxyPath, to.client = proxy.Path, wire.NewClient(proxy, egress.Dialer(), r.ProxyCA, wire.ShortIdle)
	r.routes.Set(path, to)
	return nil
}

// narrowedTokens are the Authorization headers made from one token, for each server that it was used on.
type narrowedTokens struct {
	mu sync.Mutex
	// first spares most tokens a map, and their calls its trips to memory.
	first       narrowing
	firstHeader string
	others      map[narrowing]string
	room        cache.Room
}

type narrowing struct {
	serverURL  string
	keepSealed bool
}

// narrow signs once for each token and server.
func narrow(bearer *admission.Bearer[narrowedTokens], to narrowing, signer *token.Signer) (string, error) {
	kept := &bearer.Kept
	kept.mu.Lock()
	defer kept.mu.Unlock()
	if kept.first == to {
		return kept.firstHeader, nil
	}
	if header, ok := kept.others[to]; ok {
		return header, nil
	}
	compact := bearer.Token
	if bearer.Claims.Audience != to.serverURL {
		var err error
		if compact, err = signer.Sign(bearer.Claims.Narrow(to.serverURL, to.keepSealed)); err != nil {
			return "", err
		}
	}
	header := "Bearer " + compact
	switch {
	case kept.firstHeader == "":
		kept.first, kept.firstHeader = to, kept.room.Keep(header)
	case kept.others == nil:
		kept.others = map[narrowing]string{to: header}
	default:
		kept.others[to] = header
	}
	return header, nil
}
