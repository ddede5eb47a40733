package proxy

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/maypok86/otter/v2"
	"golang.org/x/sync/singleflight"

	"github.com/chokepoint-operator/chokepoint/api/v1alpha1"
	"github.com/chokepoint-operator/chokepoint/internal/cache"
	"github.com/chokepoint-operator/chokepoint/internal/credential"
	"github.com/chokepoint-operator/chokepoint/internal/discovery"
	"github.com/chokepoint-operator/chokepoint/internal/tooldef"
	"github.com/chokepoint-operator/chokepoint/internal/upstream"
)

const (
	listInterval = time.Minute
	// listMargin lets the next round of discovery finish before what the last one saw is too old.
	listMargin = 15 * time.Second
	// relistGap is the least time between two lists that one caller's calls cause.
	relistGap = time.Second
)

// offers knows what the server now offers. No call is decided by a definition older than about a
// minute, or than the server's last word that its tools have changed.
type offers struct {
	proxy  *Proxy
	server *upstream.Server
	// personal is true where listing takes a person's credential, so each has a view of their own.
	personal bool
	shared   view
	// listers are by subject and agent.
	listers   *otter.Cache[callerKey, *lister]
	flights   singleflight.Group
	changedAt atomic.Pointer[time.Time]
	relist    chan struct{}
}

// lister is the latest list that was made on one holder's behalf.
type lister struct {
	view view

	mu               sync.Mutex
	askedAt, endedAt time.Time
	err              error
	// inSessionAt is when the latest list in a session of the holder's own ended.
	inSessionAt time.Time
}

func newOffers(p *Proxy, server *upstream.Server, personal bool) *offers {
	const listerBytes, toolBytes = 1 << 10, 150
	o := &offers{
		proxy: p, server: server, personal: personal, relist: make(chan struct{}, 1),
		listers: cache.New(64<<20, 2*listInterval, func(_ callerKey, l *lister) int { return listerBytes + toolBytes*l.view.size() }),
	}
	o.changedAt.Store(&time.Time{})
	return o
}

func (o *offers) listerOf(holder *credential.Holder) *lister {
	key := keyOf(&holder.Claims.Caller)
	l, found := o.listers.GetIfPresent(key)
	if !found {
		l, _ = o.listers.SetIfAbsent(key, &lister{})
	}
	return l
}

func (o *offers) viewOf(holder *credential.Holder) *view {
	if o.personal {
		return &o.listerOf(holder).view
	}
	return &o.shared
}

// known returns the tool's definition, if a recent list had it.
func (o *offers) known(holder *credential.Holder, name string, now time.Time) *tooldef.Tool {
	since := now.Add(-listInterval - listMargin)
	if changedAt := o.changedAt.Load(); changedAt.After(since) {
		since = *changedAt
	}
	return o.viewOf(holder).lookup(name, since)
}

// fetch lists now, for a tool that is not known. One list by discovery serves all who wait. If that
// lacks the tool, the caller's own follows, since a server may show each caller other tools.
func (o *offers) fetch(ctx context.Context, holder *credential.Holder, name string) (*tooldef.Tool, error) {
	view := o.viewOf(holder)
	if !o.personal {
		askedAt, err := o.listAs(ctx, credential.Discovery)
		if tool := view.lookup(name, askedAt); err == nil && tool != nil {
			return tool, nil
		}
	}
	askedAt, err := o.listAs(ctx, holder)
	if err != nil {
		return nil, err
	}
	return view.lookup(name, askedAt), nil
}

// fetchInSession is the last resort, for a tool that the server has added to the caller's session alone.
func (o *offers) fetchInSession(ctx context.Context, holder *credential.Holder, name, session, version string) *tooldef.Tool {
	l := o.listerOf(holder)
	l.mu.Lock()
	defer l.mu.Unlock()
	if askedAt := time.Now(); askedAt.Sub(l.inSessionAt) >= relistGap || o.changedAt.Load().After(l.inSessionAt) {
		if listing, err := discovery.ListIn(ctx, o.server, holder, o.proxy.definitions.parse, session, version); err == nil {
			o.record(holder, toolsOf(listing), askedAt)
		}
		l.inSessionAt = time.Now()
		return o.viewOf(holder).lookup(name, askedAt)
	}
	return o.known(holder, name, time.Now())
}

// listAs returns when the list was asked for. Concurrent callers share one, and its outcome stands
// for relistGap, so that calls cannot make the proxy hammer its server.
func (o *offers) listAs(ctx context.Context, holder *credential.Holder) (time.Time, error) {
	l := o.listerOf(holder)
	flight := o.flights.DoChan(holder.Claims.Agent+"\x00"+holder.Claims.Subject, func() (any, error) {
		l.mu.Lock()
		defer l.mu.Unlock()
		_, needsConsent := errors.AsType[*credential.ConsentRequired](l.err)
		if needsConsent || time.Since(l.endedAt) >= relistGap || l.err == nil && o.changedAt.Load().After(l.askedAt) {
			l.askedAt = time.Now()
			var listing *discovery.Listing
			if listing, l.err = discovery.ListAs(context.WithoutCancel(ctx), o.server, holder, o.proxy.definitions.parse); l.err == nil {
				o.recordListing(holder, listing, l.askedAt)
			}
			l.endedAt = time.Now()
		}
		return l.askedAt, l.err
	})
	select {
	case result := <-flight:
		return result.Val.(time.Time), result.Err
	case <-ctx.Done():
		return time.Time{}, context.Cause(ctx)
	}
}

func toolsOf(listing *discovery.Listing) []*tooldef.Tool {
	tools := make([]*tooldef.Tool, len(listing.Tools))
	for i := range tools {
		tools[i] = &listing.Tools[i]
	}
	return tools
}

// recordListing tells the catalog once, so that no reviewer is shown the tools without the instructions.
func (o *offers) recordListing(holder *credential.Holder, listing *discovery.Listing, askedAt time.Time) {
	switch tools := toolsOf(listing); {
	case holder == credential.Discovery:
		o.remember(holder, tools, askedAt)
		o.proxy.catalog.replace(o.shared.all(), listing.Instructions)
	case o.personal:
		if !o.remember(holder, tools, askedAt) {
			tools = nil
		}
		o.proxy.catalog.add(tools, &listing.Instructions)
	default:
		o.record(holder, tools, askedAt)
	}
}

// record notes definitions from a list that was asked for on the holder's behalf.
func (o *offers) record(holder *credential.Holder, tools []*tooldef.Tool, askedAt time.Time) {
	if o.remember(holder, tools, askedAt) {
		o.proxy.catalog.add(tools, nil)
	}
}

// remember puts definitions in the holder's view, and reports whether anything is new.
func (o *offers) remember(holder *credential.Holder, tools []*tooldef.Tool, askedAt time.Time) bool {
	isApproved := func(tool *tooldef.Tool) bool {
		reviews := o.proxy.reviews()
		return reviews != nil && reviews.State(tool.Name, tool.Digest) == v1alpha1.ToolApproved
	}
	if !o.viewOf(holder).record(tools, askedAt, holder == credential.Discovery, isApproved) {
		return false
	}
	if o.personal {
		o.listers.Set(keyOf(&holder.Claims.Caller), o.listerOf(holder)) // To be weighed again.
	}
	o.proxy.open.changed()
	return true
}

// invalidate takes the server's word that its tools have changed.
func (o *offers) invalidate() {
	o.changedAt.Store(new(time.Now()))
	wake(o.relist)
}
