package tokenservice

import (
	"context"
	"errors"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/tools/cache"
	"k8s.io/klog/v2"
)

const reconnectInterval = time.Second

// persistent keeps knocking while the API server cannot be reached. An informer's own back-off
// grows to a minute, for which revocations would go unseen after the API server is back.
func persistent(source *cache.ListWatch) *cache.ListWatch {
	return &cache.ListWatch{
		ListWithContextFunc:  untilAnswered(source.ListWithContext),
		WatchFuncWithContext: untilAnswered(source.WatchWithContext),
	}
}

// untilAnswered passes on the API server's own errors, after which backing off is right.
func untilAnswered[T any](request func(context.Context, metav1.ListOptions) (T, error)) func(context.Context, metav1.ListOptions) (T, error) {
	return func(ctx context.Context, options metav1.ListOptions) (T, error) {
		for attempt := 0; ; attempt++ {
			result, err := request(ctx, options)
			if _, answered := errors.AsType[*apierrors.StatusError](err); err == nil || answered || ctx.Err() != nil {
				return result, err
			}
			if attempt == 0 {
				klog.FromContext(ctx).Error(err, "The API server cannot be reached; resources stay as they were last seen")
			}
			select {
			case <-time.After(wait.Jitter(reconnectInterval, 0.5)):
			case <-ctx.Done():
			}
		}
	}
}
