package proxy

import (
	"context"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/rest"

	"github.com/chokepoint-operator/chokepoint/internal/kube"
)

const (
	// rewatchDelay stays short however long the API server is away. An informer would back off for
	// up to a minute, and a revocation would wait for that.
	rewatchDelay = 500 * time.Millisecond
	listTimeout  = 10 * time.Second
	// watchLifetime bounds how long a watch that went silent can pass for a healthy one.
	watchLifetime = 5 * time.Minute
)

// secretWatch follows one Secret.
type secretWatch struct {
	name string
	// retry is the least time from one attempt to the next.
	retry time.Duration
	// load gets each version, and nil if there is no such Secret.
	load func(*kube.Secret)
	// broken is called after each failed attempt, and warning is logged for the first in a row.
	broken  func(error)
	warning string
}

func (p *Proxy) watch(ctx context.Context, w secretWatch) {
	warned := false
	wait.JitterUntilWithContext(ctx, func(ctx context.Context) {
		err := p.listAndWatch(ctx, w, func() { warned = false })
		if err == nil || ctx.Err() != nil {
			return
		}
		if w.broken(err); !warned {
			p.log.Warn(w.warning, "error", err)
		}
		warned = true
	}, w.retry, 1, false)
}

func (p *Proxy) listAndWatch(ctx context.Context, w secretWatch, listed func()) error {
	request := func() *rest.Request {
		return p.core.Get().Namespace(p.options.Namespace).Resource("secrets").Param("fieldSelector", "metadata.name="+w.name)
	}
	var list kube.SecretList
	if err := request().Timeout(listTimeout).Do(ctx).Into(&list); err != nil {
		return err
	}
	listed()
	if len(list.Items) == 0 {
		w.load(nil)
	} else {
		w.load(&list.Items[0])
	}

	watchCtx, cancel := context.WithTimeout(ctx, watchLifetime)
	defer cancel()
	stream, err := request().Param("watch", "true").Param("resourceVersion", list.ResourceVersion).Stream(watchCtx)
	if err != nil {
		return err
	}
	defer stream.Close()
	w.follow(jsontext.NewDecoder(stream))
	return nil
}

// follow loads each version until the watch ends; the next list then starts afresh. client-go's
// watcher would parse each version five times, while a revocation waits.
func (w secretWatch) follow(events *jsontext.Decoder) {
	for {
		var event struct {
			Type   watch.EventType `json:"type"`
			Object kube.Secret     `json:"object"`
		}
		if json.UnmarshalDecode(events, &event) != nil {
			return
		}
		switch event.Type {
		case watch.Added, watch.Modified:
			w.load(&event.Object)
		case watch.Deleted:
			w.load(nil)
		default:
			return
		}
	}
}
