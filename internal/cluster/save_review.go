package cluster

import (
	"context"
	"fmt"

	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/chokepoint-operator/chokepoint/api/v1alpha1"
)

// SaveReview stores a new ToolReview, or the spec of one that was read earlier. It never undoes what
// another reviewer did since. That goes by the generation, as the operator's status changes the version.
func (c *Client) SaveReview(ctx context.Context, review *v1alpha1.ToolReview) error {
	if review.UID == "" {
		return c.Create(ctx, review)
	}
	return retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		var stored v1alpha1.ToolReview
		if err := c.Get(ctx, client.ObjectKeyFromObject(review), &stored); err != nil {
			return err
		}
		if stored.UID != review.UID || stored.Generation != review.Generation {
			return fmt.Errorf("someone else has changed ToolReview %s meanwhile: run the review again", review.Name)
		}
		stored.Spec = review.Spec
		return c.Update(ctx, &stored)
	})
}
