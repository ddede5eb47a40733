package token

import (
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/go-jose/go-jose/v4"
)

// KeySetFile is the key that a KeySet has in its Secret.
const KeySetFile = "keys.json"

const keySetVersion = 1

// KeySet is the private keys of the token service, or of one server's proxies. It is stored, so
// every later release must read this format.
type KeySet struct {
	Version int `json:"version"`
	// Keys are all published. One of them signs.
	Keys []SigningKey `json:"keys"`
	// Secret seals person tokens and grants at the token service, and binds sessions at a proxy.
	// It does not rotate with the signing keys, since what it protects outlives them.
	Secret []byte `json:"secret"`
}

// SigningKey is a key at some step of its life: published, signing, or replaced.
type SigningKey struct {
	Key         jose.JSONWebKey `json:"key"`
	PublishedAt time.Time       `json:"publishedAt"`
	// SigningSince is zero until every verifier has had time to learn the key.
	SigningSince time.Time `json:"signingSince,omitzero"`
}

// NewKeySet makes a set whose one key signs at once.
func NewKeySet(now time.Time) *KeySet {
	now = now.UTC().Truncate(time.Second)
	return &KeySet{
		Version: keySetVersion,
		Keys:    []SigningKey{{Key: NewKey(), PublishedAt: now, SigningSince: now}},
		Secret:  NewSecret(),
	}
}

// ParseKeySet reads a stored set. Its errors quote nothing of it.
func ParseKeySet(data []byte) (*KeySet, error) {
	var set KeySet
	if err := json.Unmarshal(data, &set); err != nil {
		return nil, errors.New(KeySetFile + " is missing or is not a key set")
	}
	if set.Version != keySetVersion {
		return nil, fmt.Errorf("%s has version %d, and this release reads version %d", KeySetFile, set.Version, keySetVersion)
	}
	for _, key := range set.Keys {
		if !isPrivateP256(key.Key) {
			return nil, errors.New(KeySetFile + " holds a key that is not a private P-256 key")
		}
	}
	if set.Signing() == nil || len(set.Secret) != SecretSize {
		return nil, errors.New(KeySetFile + " lacks a signing key or its secret")
	}
	return &set, nil
}

// Marshal writes the set for storing.
func (s *KeySet) Marshal() []byte {
	data, _ := json.Marshal(s) //nolint:gosec // It goes into a Secret. Every field has a JSON form.
	return data
}

// Signing returns the key that began to sign last. A parsed set has one.
func (s *KeySet) Signing() *SigningKey {
	var signing *SigningKey
	for i := range s.Keys {
		key := &s.Keys[i]
		if !key.SigningSince.IsZero() && (signing == nil || !key.SigningSince.Before(signing.SigningSince)) {
			signing = key
		}
	}
	return signing
}

// Public returns the keys that verifiers accept.
func (s *KeySet) Public() jose.JSONWebKeySet {
	var public jose.JSONWebKeySet
	for i := range s.Keys {
		public.Keys = append(public.Keys, s.Keys[i].Key.Public())
	}
	return public
}
