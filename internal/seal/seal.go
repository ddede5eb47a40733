// Package seal encrypts what only the token service may read, as JWEs (dir, A256GCM).
package seal

import (
	"crypto/hkdf"
	"crypto/sha256"
	"errors"
	"fmt"

	"github.com/go-jose/go-jose/v4"
)

// Purpose selects a key, so that what was sealed for one use opens for no other. It goes into the
// key's derivation: changing its text loses whatever is stored under it.
type Purpose string

// SubjectToken is the person's own token, inside an access token.
const SubjectToken Purpose = "subject-token"

const keySize = 32

// Sealer seals and opens values of one purpose. It is safe for concurrent use.
type Sealer struct {
	key       []byte
	encrypter jose.Encrypter
}

// New derives the purpose's key from the secret of a token.KeySet.
func New(secret []byte, purpose Purpose) (*Sealer, error) {
	if len(secret) < keySize {
		return nil, fmt.Errorf("a sealing secret needs %d bytes", keySize)
	}
	key, err := hkdf.Key(sha256.New, secret, nil, "chokepoint.dev/seal/v1/"+string(purpose), keySize)
	if err != nil {
		return nil, err
	}
	encrypter, err := jose.NewEncrypter(jose.A256GCM, jose.Recipient{Algorithm: jose.DIRECT, Key: key}, nil)
	if err != nil {
		return nil, err
	}
	return &Sealer{key, encrypter}, nil
}

// Seal returns a compact JWE.
func (s *Sealer) Seal(plaintext []byte) (string, error) {
	sealed, err := s.encrypter.Encrypt(plaintext)
	if err != nil {
		return "", fmt.Errorf("sealing: %w", err)
	}
	return sealed.CompactSerialize()
}

// ErrUnreadable is all that Open says of a value that it cannot open.
var ErrUnreadable = errors.New("it was altered, or sealed under another key")

// Open returns what Seal was given.
func (s *Sealer) Open(compact string) ([]byte, error) {
	sealed, err := jose.ParseEncryptedCompact(compact, []jose.KeyAlgorithm{jose.DIRECT}, []jose.ContentEncryption{jose.A256GCM})
	if err != nil {
		return nil, ErrUnreadable
	}
	plaintext, err := sealed.Decrypt(s.key)
	if err != nil {
		return nil, ErrUnreadable
	}
	return plaintext, nil
}
