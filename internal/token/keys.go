// Package token holds Chokepoint's keys and tokens: their formats, and how they are signed and
// verified. It does no I/O.
package token

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"errors"
	"strings"

	"github.com/go-jose/go-jose/v4"
)

// SecretSize is the length of the keys that bind sessions and seal tokens.
const SecretSize = 32

// NewKey makes a P-256 signing key whose id is its thumbprint.
func NewKey() jose.JSONWebKey {
	private, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		panic(err) // crypto/rand never fails.
	}
	key := jose.JSONWebKey{Key: private, Algorithm: string(jose.ES256), Use: "sig"}
	key.KeyID = Thumbprint(key)
	return key
}

// NewSecret makes a symmetric key.
func NewSecret() []byte {
	secret := make([]byte, SecretSize)
	_, _ = rand.Read(secret) // It never fails.
	return secret
}

// Thumbprint identifies a P-256 key by its public half (RFC 7638). Unlike a kid, nobody chooses it.
func Thumbprint(key jose.JSONWebKey) string {
	sum, _ := key.Thumbprint(crypto.SHA256) // It fails only for key types that we never hold.
	return base64.RawURLEncoding.EncodeToString(sum)
}

// FormatPublicKey writes the public half of a key as a JWK, the way status shows it.
func FormatPublicKey(key jose.JSONWebKey) string {
	text, _ := key.Public().MarshalJSON() // It fails only for key types that we never hold.
	return string(text)
}

// ParsePublicKey reads a P-256 public key, as PEM or as a JWK.
func ParsePublicKey(text string) (jose.JSONWebKey, error) {
	var key jose.JSONWebKey
	var err error
	if block, _ := pem.Decode([]byte(strings.TrimSpace(text))); block != nil {
		key.Key, err = x509.ParsePKIXPublicKey(block.Bytes)
	} else {
		err = key.UnmarshalJSON([]byte(text))
	}
	if public, ok := key.Key.(*ecdsa.PublicKey); err != nil || !ok || public.Curve != elliptic.P256() {
		return jose.JSONWebKey{}, errors.New("not a P-256 public key, as PEM (BEGIN PUBLIC KEY) or as a JWK")
	}
	return key, nil
}

func isPrivateP256(key jose.JSONWebKey) bool {
	private, ok := key.Key.(*ecdsa.PrivateKey)
	return ok && private.Curve == elliptic.P256()
}
