package token

import (
	"bytes"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// KeyFile is <agent>.chokepoint.json: all that an agent needs to get tokens.
type KeyFile struct {
	ClientID      string          `json:"client_id"`
	TokenEndpoint string          `json:"token_endpoint"`
	KID           string          `json:"kid"`
	PrivateKey    jose.JSONWebKey `json:"private_key"`
	// Servers maps <namespace>/<name> to an MCP URL.
	Servers map[string]string `json:"servers"`
}

// ParseKeyFile reads a key file, with or without a byte-order mark. Its errors quote nothing of it.
func ParseKeyFile(data []byte) (*KeyFile, error) {
	data, err := io.ReadAll(transform.NewReader(bytes.NewReader(data), unicode.BOMOverride(unicode.UTF8.NewDecoder())))
	var file KeyFile
	if err == nil {
		err = json.Unmarshal(data, &file)
	}
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		return nil, fmt.Errorf("line %d: not valid JSON", 1+bytes.Count(data[:syntax.Offset], []byte("\n")))
	}
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok && mismatch.Field != "" {
		return nil, fmt.Errorf("%s has the wrong type", mismatch.Field)
	}
	if err != nil || !isPrivateP256(file.PrivateKey) {
		return nil, errors.New("private_key is missing, or is not a private P-256 JWK")
	}
	if file.ClientID == "" || file.TokenEndpoint == "" || file.KID == "" {
		return nil, errors.New("a key file needs client_id, token_endpoint and kid")
	}
	return &file, nil
}

// Marshal writes the file.
func (f *KeyFile) Marshal() []byte {
	data, _ := json.MarshalIndent(f, "", "  ") // Every field has a JSON form.
	return append(data, '\n')
}

// Assertion signs a client assertion (RFC 7523), which is good for one exchange.
func (f *KeyFile) Assertion(now time.Time) (string, error) {
	signer, err := NewSigner(jose.JSONWebKey{Key: f.PrivateKey.Key, KeyID: f.KID}, "client-authentication+jwt")
	if err != nil {
		return "", err
	}
	return signer.Sign(jwt.Claims{
		Issuer: f.ClientID, Subject: f.ClientID, Audience: jwt.Audience{f.TokenEndpoint}, ID: rand.Text(),
		IssuedAt: jwt.NewNumericDate(now), Expiry: jwt.NewNumericDate(now.Add(time.Minute)),
	})
}
