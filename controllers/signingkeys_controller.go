package controllers

import (
	"context"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/chokepoint-operator/chokepoint/api/v1alpha1"
	"github.com/chokepoint-operator/chokepoint/internal/names"
	"github.com/chokepoint-operator/chokepoint/internal/token"
)

// rotatedForAnnotation is the last value of the rotate-key annotation that was acted on.
const rotatedForAnnotation = "chokepoint.dev/rotated-for"

// signingKeysReconciler makes the token service's keys once, and then rotates them in three steps:
// publish, sign, retire.
type signingKeysReconciler struct {
	*operator
	// carried is the published key that every policy was seen to carry, and carriedSince when.
	carried      string
	carriedSince time.Time
}

func (o *operator) setupSigningKeys(mgr manager.Manager) error {
	key := o.systemKey(names.SigningKeysSecret)
	return newController(mgr, "signing-keys", 1).
		WatchesRawSource(atStart(key)).
		Watches(&corev1.Secret{}, enqueue(only(key, itself))).
		Complete(step((&signingKeysReconciler{operator: o}).reconcile))
}

// signingKeys returns the stored keys.
func (o *operator) signingKeys(ctx context.Context) (*token.KeySet, error) {
	key := o.systemKey(names.SigningKeysSecret)
	secret, set, err := o.findSigningKeys(ctx, &corev1.Secret{ObjectMeta: tokenServiceMeta(key)})
	if secret == nil && err == nil {
		err = waiting(reasonProgressing, "Waiting for the signing keys in Secret %s", key)
	}
	return set, err
}

// findSigningKeys takes any readable Secret of that name: only administrators can put one there.
func (o *operator) findSigningKeys(ctx context.Context, want *corev1.Secret) (*corev1.Secret, *token.KeySet, error) {
	have, err := o.findSecret(ctx, want)
	if have == nil {
		return nil, nil, err
	}
	set, err := token.ParseKeySet(have.Data[token.KeySetFile])
	if err != nil {
		return have, nil, unreadableKeys(have, err)
	}
	return have, set, nil
}

func (r *signingKeysReconciler) reconcile(ctx context.Context, key types.NamespacedName) (time.Time, error) {
	want := &corev1.Secret{ObjectMeta: tokenServiceMeta(key), Data: map[string][]byte{}}
	have, set, err := r.findSigningKeys(ctx, want)
	if err != nil {
		log.FromContext(ctx).Error(err, "The signing keys are left as they are")
		return time.Time{}, err
	}
	var requested bool
	if have == nil {
		set = token.NewKeySet(time.Now())
	} else {
		request := have.Annotations[v1alpha1.RotateKeyAnnotation]
		if request != have.Annotations[rotatedForAnnotation] {
			requested, want.Annotations[rotatedForAnnotation] = request != "", request
		}
		want.OwnerReferences = have.OwnerReferences
		maps.Copy(want.Data, have.Data)
	}
	next, err := r.rotate(ctx, set, requested)
	if err != nil {
		return time.Time{}, err
	}
	want.Data[token.KeySetFile] = set.Marshal()
	saved, err := r.saveSecret(ctx, have, want)
	if err == nil && saved != have {
		log.FromContext(ctx).Info("Signing keys saved", "signing", set.Signing().Key.KeyID, "published", len(set.Keys))
	}
	return next, err
}

// rotate takes the steps that are due, and returns when the next one is.
func (r *signingKeysReconciler) rotate(ctx context.Context, set *token.KeySet, requested bool) (next time.Time, err error) {
	timing, now := r.config.SigningKeys, time.Now().UTC()
	isWaiting := func(key token.SigningKey) bool { return key.SigningSince.IsZero() }

	if i := slices.IndexFunc(set.Keys, isWaiting); i >= 0 {
		if next, err = r.whenToSign(ctx, set.Keys[i].Key.KeyID, now); err != nil {
			return next, err
		}
		if !now.Before(next) {
			set.Keys[i].SigningSince = later(now, set.Signing().SigningSince)
		}
	} else {
		if timing.RotateEvery.Duration > 0 {
			next = set.Signing().SigningSince.Add(timing.RotateEvery.Duration)
		}
		if requested || !next.IsZero() && !now.Before(next) {
			set.Keys, next = append(set.Keys, token.SigningKey{Key: token.NewKey(), PublishedAt: now}), now
		}
	}

	// A key stopped signing when the one after it began.
	var kept []token.SigningKey
	for i, key := range set.Keys {
		if i+1 < len(set.Keys) && !isWaiting(set.Keys[i+1]) && key.Key.KeyID != set.Signing().Key.KeyID {
			retirement := set.Keys[i+1].SigningSince.Add(timing.RetireAfter.Duration)
			if !now.Before(retirement) {
				continue
			}
			next = earliest(next, retirement)
		}
		kept = append(kept, key)
	}
	set.Keys = kept
	return next, nil
}

// whenToSign returns when a published key may sign, or else when to ask again. A policy that cannot
// be written is not waited for, or one tenant could keep a key in use for ever.
func (r *signingKeysReconciler) whenToSign(ctx context.Context, kid string, now time.Time) (time.Time, error) {
	if r.carried != kid {
		everywhere, err := r.allPolicies(ctx, func(written *writtenPolicy) bool {
			return written.failure != nil || slices.Contains(written.trustedKeys, kid)
		})
		if !everywhere {
			return now.Add(200 * time.Millisecond), err
		}
		r.carried, r.carriedSince = kid, now
	}
	return r.carriedSince.Add(r.config.SigningKeys.SignAfter.Duration), nil
}

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}
