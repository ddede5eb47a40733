package proxy

import (
	"context"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/rest"

	"github.com/chokepoint-operator/chokepoint/internal/kube"
	"github.com/chokepoint-operator/chokepoint/internal/names"
)

const (
	// rewatchDelay stays short however long the API server is away. An informer would back off for
	// up to a minute, and a revocation would wait for that.
	rewatchDelay = 500 * time.Millisecond
	listTimeout  = 10 * time.Second
	// watchLifetime bounds how long a watch that went silent can pass for a healthy one.
	watchLifetime = 5 * time.Minute
)

// watchPolicy follows the policy Secret. While it cannot, the last policy stays in force.
func (p *Proxy) watchPolicy(ctx context.Context) {
	broken := false
	wait.JitterUntilWithContext(ctx, func(ctx context.Context) {
		err := p.listAndWatch(ctx, func() { broken = false })
		if err == nil || ctx.Err() != nil {
			return
		}
		if p.stale.Set(1); !broken {
			p.log.Warn("The policy cannot be watched; the last one stays in force", "error", err)
		}
		broken = true
	}, rewatchDelay, 1, false)
}

func (p *Proxy) listAndWatch(ctx context.Context, listed func()) error {
	policySecret := func() *rest.Request {
		return p.core.Get().Namespace(p.options.Namespace).Resource("secrets").
			Param("fieldSelector", "metadata.name="+names.PolicySecret(p.options.Name))
	}
	var list kube.SecretList
	if err := policySecret().Timeout(listTimeout).Do(ctx).Into(&list); err != nil {
		return err
	}
	listed()
	if len(list.Items) == 0 {
		p.load(ctx, nil)
	} else {
		p.load(ctx, list.Items[0].Data)
	}

	watchCtx, cancel := context.WithTimeout(ctx, watchLifetime)
	defer cancel()
	stream, err := policySecret().Param("watch", "true").Param("resourceVersion", list.ResourceVersion).Stream(watchCtx)
	if err != nil {
		return err
	}
	defer stream.Close()
	p.follow(ctx, jsontext.NewDecoder(stream))
	return nil
}

// follow loads each version until the watch ends; the next list then starts afresh. client-go's
// watcher would parse each version five times, while a revocation waits.
func (p *Proxy) follow(ctx context.Context, events *jsontext.Decoder) {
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
			p.load(ctx, event.Object.Data)
		case watch.Deleted:
			p.load(ctx, nil)
		default:
			return
		}
	}
}
