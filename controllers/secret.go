package controllers

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"maps"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// A Secret of keys has no owner reference: after a restore that would be stale, and the garbage
// collector would delete the keys. It records its owner's UID and its own instead. A Secret whose own
// UID matches is the original, and goes with its owner. Any other was restored, and is adopted.
const (
	ownerUIDAnnotation  = "chokepoint.dev/owner-uid"
	secretUIDAnnotation = "chokepoint.dev/secret-uid" //nolint:gosec // An annotation's name.
)

func (o *operator) findSecret(ctx context.Context, want *corev1.Secret) (*corev1.Secret, error) {
	have, err := o.findChild(ctx, want)
	secret, _ := have.(*corev1.Secret)
	return secret, err
}

// saveSecret writes want over have, which may be nil. Secrets are updated, not applied: the data is
// replaced as a whole, and keys are never written over a version that was not read.
func (o *operator) saveSecret(ctx context.Context, have, want *corev1.Secret) (saved *corev1.Secret, err error) {
	if have == nil {
		saved = want.DeepCopy()
		err = o.client.Create(ctx, saved)
	} else {
		metadata := *have.ObjectMeta.DeepCopy()
		metadata.Labels = labels.Merge(metadata.Labels, want.Labels)
		metadata.Annotations = labels.Merge(metadata.Annotations, want.Annotations)
		metadata.OwnerReferences = want.OwnerReferences
		if equality.Semantic.DeepEqual(metadata, have.ObjectMeta) && maps.EqualFunc(have.Data, want.Data, bytes.Equal) {
			return have, nil
		}
		saved = &corev1.Secret{ObjectMeta: metadata, Type: have.Type, Immutable: have.Immutable, Data: maps.Clone(want.Data)}
		err = o.client.Update(ctx, saved)
	}
	if err != nil {
		return nil, fmt.Errorf("writing %s: %w", describe(want), err)
	}
	o.written.keep(saved)
	return saved, nil
}

// saveDerivedSecret saves a Secret that can be made again, and so replaces one that cannot be updated.
func (o *operator) saveDerivedSecret(ctx context.Context, have, want *corev1.Secret) (saved *corev1.Secret, err error) {
	if have != nil {
		if err := checkOurs(have, want); err != nil {
			return nil, err
		}
		if have.Immutable != nil && *have.Immutable || have.Type != cmp.Or(want.Type, corev1.SecretTypeOpaque) {
			if err := o.delete(ctx, have); err != nil {
				return nil, err
			}
			have = nil
		}
	}
	return o.saveSecret(ctx, have, want)
}

func (o *operator) applyDerivedSecret(ctx context.Context, want *corev1.Secret) error {
	have, err := o.findSecret(ctx, want)
	if err != nil {
		return err
	}
	_, err = o.saveDerivedSecret(ctx, have, want)
	return err
}

func isOriginal(secret *corev1.Secret) bool {
	return secret.Annotations[secretUIDAnnotation] == string(secret.UID)
}

// findKeySecret returns the Secret of keys with want's name, after deleting that of an earlier owner.
func (o *operator) findKeySecret(ctx context.Context, want *corev1.Secret, owner metav1.Object) (*corev1.Secret, error) {
	have, err := o.findSecret(ctx, want)
	switch {
	case have == nil:
		return nil, err
	case have.DeletionTimestamp != nil:
		return nil, waiting(reasonProgressing, "%s is being deleted, and a finalizer holds it", describe(have)).polled()
	case isOriginal(have) && have.Annotations[ownerUIDAnnotation] != string(owner.GetUID()) && checkOurs(have, want) == nil:
		return nil, o.delete(ctx, have)
	}
	return have, nil
}

func (o *operator) saveKeySecret(ctx context.Context, have, want *corev1.Secret, owner metav1.Object) (err error) {
	want.Annotations[ownerUIDAnnotation] = string(owner.GetUID())
	if have == nil {
		if have, err = o.saveSecret(ctx, nil, want); err != nil {
			return err
		}
	}
	want.Annotations[secretUIDAnnotation] = string(have.UID)
	_, err = o.saveSecret(ctx, have, want)
	return err
}

// dropKeySecret deletes the keys of an owner that is gone. A restored Secret stays, since its owner
// may be next to be restored.
func (o *operator) dropKeySecret(ctx context.Context, unwanted *corev1.Secret, ownerKey types.NamespacedName, owner client.Object) error {
	have := &corev1.Secret{}
	if err := o.getFresh(ctx, client.ObjectKeyFromObject(unwanted), have); err != nil || !isOriginal(have) {
		return client.IgnoreNotFound(err)
	}
	// Keys cannot be made again, so the cache is not trusted with this.
	err := o.live.Get(ctx, ownerKey, owner)
	if client.IgnoreNotFound(err) != nil || err == nil && owner.GetDeletionTimestamp() == nil {
		return err
	}
	return o.delete(ctx, have)
}
