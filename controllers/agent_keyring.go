package controllers

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/go-jose/go-jose/v4"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/chokepoint-operator/chokepoint/api/v1alpha1"
	"github.com/chokepoint-operator/chokepoint/internal/names"
	"github.com/chokepoint-operator/chokepoint/internal/token"
)

const (
	keyHistoryAnnotation = "chokepoint.dev/key-history"
	keyHistoryVersion    = 1
	// nextKeyFile holds a new key for the moment that it takes to be accepted everywhere.
	nextKeyFile     = ".next.json"
	defaultOverlap  = time.Hour
	maxPreviousKeys = 8
)

// keyring is the generated keys of an Agent, as its Secret stores them. Every later release must read
// this format.
type keyring struct {
	current jose.JSONWebKey
	next    *jose.JSONWebKey
	keyHistory
}

type keyHistory struct {
	Version int `json:"version"`
	// Since is when the current key entered the key file.
	Since time.Time `json:"since"`
	// Request is the last value of the rotate-key annotation that was acted on.
	Request  string        `json:"request,omitempty"`
	Previous []previousKey `json:"previous,omitempty"`
}

type previousKey struct {
	Public     jose.JSONWebKey `json:"public"`
	ReplacedAt time.Time       `json:"replacedAt"`
}

func newKeyring(agent *v1alpha1.Agent, key jose.JSONWebKey, since time.Time) *keyring {
	return &keyring{current: key, Version: keyHistoryVersion, Since: since.UTC().Truncate(time.Second), Request: rotationRequest(agent)}
}

// rotationRequest is cut short, since it is copied into an annotation.
func rotationRequest(agent *v1alpha1.Agent) string {
	return fmt.Sprintf("%.256s", agent.Annotations[v1alpha1.RotateKeyAnnotation])
}

func readKeyring(agent *v1alpha1.Agent, secret *corev1.Secret) (*keyring, error) {
	file, err := token.ParseKeyFile(secret.Data[names.AgentKeyFile(agent.Name)])
	if err != nil {
		return nil, err
	}
	file.PrivateKey.KeyID = file.KID
	ring := newKeyring(agent, file.PrivateKey, secret.CreationTimestamp.Time)
	if stored, found := secret.Annotations[keyHistoryAnnotation]; found {
		ring.keyHistory = keyHistory{}
		if json.Unmarshal([]byte(stored), &ring.keyHistory) != nil || ring.Version != keyHistoryVersion {
			return nil, errors.New("the annotation " + keyHistoryAnnotation + " is damaged, or from a newer release")
		}
	}
	if next, err := token.ParseKeyFile(secret.Data[nextKeyFile]); err == nil {
		ring.next = &next.PrivateKey
	}
	return ring, nil
}

// write fills in a Secret. file lacks only the key.
func (k *keyring) write(secret *corev1.Secret, fileName string, file token.KeyFile) {
	file.KID, file.PrivateKey = k.current.KeyID, k.current
	secret.Data[fileName] = file.Marshal()
	if k.next != nil {
		file.KID, file.PrivateKey = k.next.KeyID, *k.next
		secret.Data[nextKeyFile] = file.Marshal()
	}
	history, _ := json.Marshal(k.keyHistory) // Every field has a JSON form.
	secret.Annotations[keyHistoryAnnotation] = string(history)
}

// advance takes the steps of a rotation that are due, and returns when the next one is. A new key
// enters the key file only once isAccepted says so of it, so that no exchange fails.
func (k *keyring) advance(agent *v1alpha1.Agent, now time.Time, isAccepted func(kid string) bool) (next time.Time) {
	if k.next != nil && isAccepted(k.next.KeyID) {
		k.Since = now.UTC().Truncate(time.Second)
		k.Previous = append([]previousKey{{k.current.Public(), k.Since}}, k.Previous[:min(len(k.Previous), maxPreviousKeys-1)]...)
		k.current, k.next = *k.next, nil
	}
	if k.next == nil {
		if settings := agent.Spec.Keys; settings != nil && settings.RotateEvery != nil {
			next = k.Since.Add(settings.RotateEvery.Duration)
		}
		request := rotationRequest(agent)
		if request != "" && request != k.Request || !next.IsZero() && !now.Before(next) {
			k.next, next = new(token.NewKey()), time.Time{}
		}
		k.Request = request
	}
	k.Previous = slices.DeleteFunc(k.Previous, func(key previousKey) bool { return !now.Before(key.expiry(agent)) })
	for _, key := range k.Previous {
		next = earliest(next, key.expiry(agent))
	}
	return next
}

func (p previousKey) expiry(agent *v1alpha1.Agent) time.Time {
	if settings := agent.Spec.Keys; settings != nil && settings.Overlap != nil {
		return p.ReplacedAt.Add(settings.Overlap.Duration)
	}
	return p.ReplacedAt.Add(defaultOverlap)
}

// accepted lists the keys as status does, the one in the key file first.
func (k *keyring) accepted(agent *v1alpha1.Agent) (keys []v1alpha1.AcceptedKey) {
	add := func(key jose.JSONWebKey, expiresAt *metav1.Time) {
		keys = append(keys, v1alpha1.AcceptedKey{KID: key.KeyID, Generated: true, PublicKey: token.FormatPublicKey(key), ExpiresAt: expiresAt})
	}
	add(k.current, nil)
	if k.next != nil {
		add(*k.next, nil)
	}
	for _, key := range k.Previous {
		add(key.Public, &metav1.Time{Time: key.expiry(agent)})
	}
	return keys
}
