package proxy

import (
	"context"
	"time"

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
	watcher, err := policySecret().Param("watch", "true").Param("resourceVersion", list.ResourceVersion).Watch(watchCtx)
	if err != nil {
		return err
	}
	defer watcher.Stop()
	for event := range watcher.ResultChan() {
		secret, isSecret := event.Object.(*kube.Secret)
		switch {
		case !isSecret:
			return nil // The next list starts afresh.
		case event.Type == watch.Deleted:
			p.load(ctx, nil)
		default:
			p.load(ctx, secret.Data)
		}
	}
	return nil
}
