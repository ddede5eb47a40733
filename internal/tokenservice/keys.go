package tokenservice

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/chokepoint-operator/chokepoint/internal/exchange"
	"github.com/chokepoint-operator/chokepoint/internal/names"
	"github.com/chokepoint-operator/chokepoint/internal/router"
	"github.com/chokepoint-operator/chokepoint/internal/token"
)

// keys is one version of the signing keys Secret, in the form that each part takes.
type keys struct {
	version  string
	set      *token.KeySet
	exchange *exchange.Keys
	router   *router.Keys
}

// currentKeys has nil fields until both the keys and the resources are loaded.
func (s *Service) currentKeys() *keys {
	if loaded := s.keys.Load(); loaded != nil && s.synced.Load() {
		return loaded
	}
	return noKeys
}

var noKeys = &keys{}

// loadKeys takes a deleted Secret for the revocation of its keys, and an unreadable one for a
// mistake, which leaves the last keys in force.
func (s *Service) loadKeys(*corev1.Secret) {
	secret := s.resources.signingKeys.get(names.Qualified(s.options.Namespace, names.SigningKeysSecret))
	if secret == nil {
		s.options.Log.Warn("The signing keys were deleted, so no token is issued or accepted until the operator makes new ones")
		s.keys.Store(nil)
		return
	}
	if loaded := s.keys.Load(); loaded != nil && loaded.version == secret.ResourceVersion {
		return
	}
	set, err := token.ParseKeySet(secret.Data[token.KeySetFile])
	var prepared *exchange.Keys
	if err == nil {
		prepared, err = exchange.NewKeys(set)
	}
	if err != nil {
		s.options.Log.Error("The signing keys are unreadable", "secret", names.SigningKeysSecret, "error", err)
		return
	}
	s.keys.Store(&keys{
		version: secret.ResourceVersion, set: set, exchange: prepared,
		router: &router.Keys{Trust: token.Trust{Origin: s.options.Origin, Keys: prepared.Public}, Signer: prepared.Signer},
	})
}
