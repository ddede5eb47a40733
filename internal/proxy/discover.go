package proxy

import (
	"context"
	"strings"
	"time"

	"github.com/chokepoint-operator/chokepoint/api/v1alpha1"
	"github.com/chokepoint-operator/chokepoint/internal/catalog"
	"github.com/chokepoint-operator/chokepoint/internal/credential"
	"github.com/chokepoint-operator/chokepoint/internal/discovery"
	"github.com/chokepoint-operator/chokepoint/internal/refusal"
)

const (
	firstRetry = time.Second
	// announcementGap gathers a burst of announcements into one list.
	announcementGap = 250 * time.Millisecond
)

// discover lists the server's tools at once, every minute, and when the server announces a change.
func (o *offers) discover(ctx context.Context) {
	o.proxy.catalog.resetCredential()
	if o.personal {
		o.proxy.catalog.noteDiscovery(catalog.Health{
			OK: true, Reason: "ListedByCallers",
			Message: "Listing takes a person's credential, so tools appear here once someone has listed or called them.",
		})
		return
	}
	for retry := firstRetry; ctx.Err() == nil; {
		began := time.Now()
		watched, err := o.converse(ctx)
		if ctx.Err() != nil {
			return
		}
		if err != nil {
			cause := refusal.From(err, v1alpha1.ReasonServerUnavailable)
			o.proxy.catalog.noteDiscovery(failing(cause))
		}
		if err == nil && !watched {
			retry = firstRetry
			o.awaitNextList(ctx, nil)
			continue
		}
		// A stream that ends may mean a new build, so the next list is soon, unless that keeps happening.
		if time.Since(began) > listInterval {
			retry = firstRetry
		}
		sleep(ctx, retry)
		retry = min(2*retry, listInterval)
	}
}

// converse lists in one session for as long as the server's stream of announcements lasts. It
// reports whether there was such a stream.
func (o *offers) converse(ctx context.Context) (watched bool, err error) {
	session, err := discovery.Open(ctx, o.server, credential.Discovery, o.proxy.definitions.parse)
	if err != nil {
		return false, err
	}
	defer session.Close()

	watchCtx, stopWatching := context.WithCancel(ctx)
	ended, hadStream := make(chan struct{}), false
	go func() {
		defer close(ended)
		hadStream = session.Watch(watchCtx, o.invalidate)
	}()
	defer func() {
		stopWatching()
		<-ended
		watched = hadStream
	}()

	for more := true; more; more = o.awaitNextList(ctx, ended) {
		askedAt := time.Now()
		listing, err := session.List(ctx)
		if err != nil {
			return false, err
		}
		o.recordListing(credential.Discovery, listing, askedAt)
	}
	return false, nil
}

// awaitNextList returns false if ctx or the stream ends first.
func (o *offers) awaitNextList(ctx context.Context, streamEnded <-chan struct{}) bool {
	select {
	case <-time.After(listInterval):
		return true
	case <-o.relist:
		return sleep(ctx, announcementGap)
	case <-streamEnded:
		return false
	case <-ctx.Done():
		return false
	}
}

func failing(cause *refusal.Refusal) catalog.Health {
	return catalog.Health{Reason: string(cause.Reason), Message: strings.TrimSpace(cause.Message + " " + cause.Fix)}
}

func sleep(ctx context.Context, duration time.Duration) bool {
	select {
	case <-time.After(duration):
		return true
	case <-ctx.Done():
		return false
	}
}
