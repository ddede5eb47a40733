package token

import (
	"encoding/json/v2"
	"errors"
	"fmt"

	"github.com/go-jose/go-jose/v4"
)

// Signer signs ES256 JWTs of one type.
type Signer struct{ signer jose.Signer }

// NewSigner returns a signer that puts the key's id and tokenType in each header.
func NewSigner(key jose.JSONWebKey, tokenType string) (*Signer, error) {
	options := (&jose.SignerOptions{}).WithType(jose.ContentType(tokenType))
	signer, err := jose.NewSigner(jose.SigningKey{Algorithm: jose.ES256, Key: key}, options)
	if err != nil {
		return nil, fmt.Errorf("unusable signing key: %w", err)
	}
	return &Signer{signer}, nil
}

// Sign returns a compact JWT of the claims.
func (s *Signer) Sign(claims any) (string, error) {
	payload, err := json.Marshal(claims)
	if err != nil {
		return "", fmt.Errorf("encoding claims: %w", err)
	}
	signed, err := s.signer.Sign(payload)
	if err != nil {
		return "", fmt.Errorf("signing: %w", err)
	}
	return signed.CompactSerialize()
}

// VerifySignature decodes into claims a JWT of the given type that one of keys signed. It checks
// no claim. Its errors quote nothing of the token.
func VerifySignature(compact string, keys jose.JSONWebKeySet, tokenType string, claims any) error {
	signed, err := jose.ParseSignedCompact(compact, []jose.SignatureAlgorithm{jose.ES256})
	if err != nil {
		return errors.New("it is not an ES256 JWT")
	}
	header := signed.Signatures[0].Protected
	if header.ExtraHeaders[jose.HeaderType] != tokenType {
		return fmt.Errorf("its type is not %s", tokenType)
	}
	candidates := keys.Key(header.KeyID)
	if len(candidates) == 0 {
		return errors.New("its key is not one of ours")
	}
	payload, err := signed.Verify(candidates[0])
	if err != nil {
		return errors.New("its signature is wrong")
	}
	if json.Unmarshal(payload, claims) != nil {
		return errors.New("its claims are unreadable")
	}
	return nil
}
