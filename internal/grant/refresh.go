package grant

import (
	"bytes"
	"context"
	"errors"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
)

const (
	// claimAnnotation holds the time until which one replica alone may spend the refresh token.
	claimAnnotation = "chokepoint.dev/refreshing-until"
	// claimTime outlasts a refresh and its saving, with room for clocks that differ.
	claimTime   = time.Minute
	refreshTime = 40 * time.Second
	pollEvery   = 200 * time.Millisecond
)

// Refresher is the way to a third party's token endpoint.
type Refresher interface {
	// Ready returns an error while the third party should be left alone.
	Ready() error
	// Refresh spends a refresh token. It returns ErrNone if the third party has ended the grant.
	Refresh(ctx context.Context, refreshToken string) (*Tokens, error)
}

// Current returns a person's tokens, or ErrNone. It first refreshes an access token that is about to
// expire, or that isRejected. However many replicas ask at once, a refresh token is spent once.
func (s *Store) Current(ctx context.Context, binding Binding, isRejected func(access string) bool, refresher Refresher) (*Tokens, error) {
	cached := s.cached(binding)
	if cached == nil && s.watched.HasSynced() && !s.confirmations.Allow() {
		return nil, ErrNone
	}
	isGood := func(t *Tokens) bool { return !passed(t.Expiry) && !isRejected(t.Access) }
	isFresh := func(t *Tokens) bool { return isGood(t) && (t.Refresh == "" || !passed(t.RenewAt)) }
	if cached != nil && isFresh(cached) {
		return cached, nil
	}
	tokens, err := s.renew(ctx, binding, isFresh, refresher)
	if err != nil && !errors.Is(err, ErrNone) && cached != nil && isGood(cached) {
		return cached, nil // An early refresh has failed, and the token has some seconds left.
	}
	return tokens, err
}

// renew claims the grant and refreshes it, or waits for the replica that has.
func (s *Store) renew(ctx context.Context, binding Binding, isFresh func(*Tokens) bool, refresher Refresher) (*Tokens, error) {
	var stale *corev1.Secret
	for {
		secret, tokens, err := s.read(ctx, binding)
		if err != nil {
			return nil, err
		}
		if isFresh(tokens) || (stale != nil && !sameTokens(stale, secret)) {
			return tokens, nil
		}
		stale = secret
		if !isClaimed(secret) {
			if tokens, err = s.claimAndRefresh(ctx, binding, secret, tokens.Refresh, refresher); !apierrors.IsConflict(err) && !apierrors.IsNotFound(err) {
				return tokens, err
			}
		}
		select {
		case <-ctx.Done():
			return nil, errors.New("another replica is still refreshing the grant")
		case <-time.After(pollEvery):
		}
	}
}

func isClaimed(secret *corev1.Secret) bool {
	until, err := time.Parse(time.RFC3339, secret.Annotations[claimAnnotation])
	return err == nil && time.Now().Before(until)
}

func sameTokens(a, b *corev1.Secret) bool { return bytes.Equal(a.Data[dataKey], b.Data[dataKey]) }

func (s *Store) claimAndRefresh(ctx context.Context, binding Binding, secret *corev1.Secret, refreshToken string, refresher Refresher) (*Tokens, error) {
	if refreshToken == "" {
		return nil, s.end(ctx, secret, "its token is no longer good, and cannot be refreshed")
	}
	if err := refresher.Ready(); err != nil {
		return nil, err
	}
	// From here on, a caller who leaves must not cost the person their only refresh token.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), refreshTime)
	defer cancel()
	metav1.SetMetaDataAnnotation(&secret.ObjectMeta, claimAnnotation, time.Now().Add(claimTime).UTC().Format(time.RFC3339))
	claimed, err := s.secrets.Update(ctx, secret, metav1.UpdateOptions{})
	if err != nil {
		return nil, err
	}

	tokens, err := refresher.Refresh(ctx, refreshToken)
	if errors.Is(err, ErrNone) {
		return nil, s.end(ctx, claimed, "the third party refused its refresh token")
	}
	if err != nil {
		_ = s.release(ctx, claimed, claimed.Data) // Failing that, the claim runs out.
		return nil, err
	}
	data, err := s.seal(binding, tokens)
	if err == nil {
		err = s.release(ctx, claimed, data)
	}
	if err != nil {
		return nil, err
	}
	return tokens, nil
}

func (s *Store) end(ctx context.Context, secret *corev1.Secret, why string) error {
	if err := s.drop(ctx, secret, why); err != nil {
		return err
	}
	return ErrNone
}

// release stores data and lifts the claim, trying for as long as ctx lasts. A grant that was revoked
// or granted anew in the meantime stays so: the error is then NotFound or Conflict.
func (s *Store) release(ctx context.Context, claimed *corev1.Secret, data map[string][]byte) error {
	var err error
	_ = wait.PollUntilContextCancel(ctx, pollEvery, true, func(ctx context.Context) (bool, error) {
		var current *corev1.Secret
		if current, err = s.secrets.Get(ctx, claimed.Name, metav1.GetOptions{}); err != nil {
			return apierrors.IsNotFound(err), nil //nolint:nilerr // Any other error is tried again, and the last is returned.
		}
		if !sameTokens(current, claimed) {
			err = apierrors.NewConflict(corev1.Resource("secrets"), claimed.Name, errors.New("it was granted anew"))
			return true, nil
		}
		current.Data = data
		delete(current.Annotations, claimAnnotation)
		_, err = s.secrets.Update(ctx, current, metav1.UpdateOptions{})
		return err == nil, nil
	})
	return err
}
