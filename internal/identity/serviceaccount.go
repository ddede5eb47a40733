package identity

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/chokepoint-operator/chokepoint/api/v1alpha1"
	"github.com/chokepoint-operator/chokepoint/internal/egress"
	"github.com/chokepoint-operator/chokepoint/internal/refusal"
	"github.com/chokepoint-operator/chokepoint/internal/token"
)

// TokenReviews a second, from one replica.
const (
	reviewsPerNamespace = 100
	reviewsOverall      = 300
)

const reviewTimeout = 3 * time.Second

// Reviewer creates a TokenReview, and fills in its status.
type Reviewer func(context.Context, *authenticationv1.TokenReview) error

// verifyServiceAccount asks the API server each time, since only it knows of a deleted pod or
// account. What cannot pass is refused without asking.
func (v *Verifier) verifyServiceAccount(ctx context.Context, presented *presentedToken, namespace string) (*Subject, *refusal.Refusal) {
	const audience = v1alpha1.ServiceAccountAudience
	if !presented.isFor(audience) {
		return nil, invalid("is a ServiceAccount's, but not for the audience %s", audience).
			WithFix("Mount a projected serviceAccountToken with audience: %s, and send that.", audience)
	}
	now := time.Now()
	expiry, refused := presented.checkTimes(now)
	if refused != nil {
		return nil, refused
	}
	if !v.reviewCap.Allow(namespace, now) {
		return nil, refusal.New(v1alpha1.ReasonOverloaded, "ServiceAccount tokens arrive faster than they may be reviewed.").
			WithFix("Reuse each access token until it nears its expiry.")
	}

	ctx, cancel := context.WithTimeout(ctx, reviewTimeout)
	defer cancel()
	review := &authenticationv1.TokenReview{Spec: authenticationv1.TokenReviewSpec{Token: presented.compact, Audiences: []string{audience}}}
	if err := v.review(ctx, review); err != nil {
		cause := cmp.Or(string(apierrors.ReasonForError(err)), egress.Describe(err))
		return nil, refusal.New(v1alpha1.ReasonProviderUnavailable, "The API server did not review a ServiceAccount token: %s.", cause).
			WithFix("Check that the token service can reach the API server, and may create tokenreviews.")
	}
	name := review.Status.User.Username
	if !review.Status.Authenticated || !slices.Contains(review.Status.Audiences, audience) || !strings.HasPrefix(name, token.ServiceAccountPrefix) {
		return nil, invalid("is not one that this cluster's API server accepts: it is another cluster's, or its ServiceAccount or pod is gone").
			WithFix("Read the projected token file again before each exchange.")
	}
	return &Subject{Subject: name, Kind: token.ServiceAccount, Expiry: expiry}, nil
}
