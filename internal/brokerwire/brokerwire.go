// Package brokerwire is what a proxy and the broker say to each other. It is apart from the broker
// so that the proxy does not link it.
package brokerwire

import (
	"crypto/sha256"
	"encoding/base64"
	"strings"
	"time"

	"github.com/chokepoint-operator/chokepoint/api/v1alpha1"
	"github.com/chokepoint-operator/chokepoint/internal/refusal"
)

const (
	// Path takes a Request by POST, and answers with a Reply.
	Path = "/api/v1/broker/token"
	// ProofType is the typ header of a proof. It keeps the tokens that the same key signs for an
	// MCP server from passing as one.
	ProofType = "broker-proof+jwt"
	// ProofLifetime is how long a proof is good for.
	ProofLifetime = time.Minute
	// Timeout is the longest that a proxy waits for the broker.
	Timeout = 30 * time.Second
	// MaxBytes bounds a Request and a Reply.
	MaxBytes = 256 << 10
)

// Request asks for the upstream token of the person that AccessToken names.
type Request struct {
	// AccessToken is narrowed. Its audience says which McpServer is meant.
	AccessToken string `json:"accessToken"`
	// Proof is a JWT of Proof, signed by that server's proxy.
	Proof string `json:"proof"`
}

// Proof shows that the holder of a server's key is asking.
type Proof struct {
	Expiry int64 `json:"exp"`
	// AccessToken is the Digest of the token that the proof goes with.
	AccessToken string `json:"ath"`
	// URL is where the proxy is about to send the upstream token, and Settings is what it believes
	// that token to be for. The broker only compares them with the McpServer.
	URL      string `json:"url"`
	Settings string `json:"settings"`
	// Held is the Digest of a token that the proxy would go on using.
	Held string `json:"held,omitempty"`
	// Rejected is the Digest of a token that the server answered with 401.
	Rejected string `json:"rejected,omitempty"`
}

// Reply holds one of Token, Keep, ConsentURL and Refusal.
type Reply struct {
	Token string `json:"token,omitempty"`
	// ReuseMillis is how long Token may be used for. It is relative, so that clocks need not agree.
	ReuseMillis int64 `json:"reuseMillis,omitempty"`
	// Keep says that the held token may still be used.
	Keep       bool             `json:"keep,omitempty"`
	ConsentURL string           `json:"consentURL,omitempty"`
	Refusal    *refusal.Refusal `json:"refusal,omitempty"`
}

// Digest stands for a token without giving it away.
func Digest(token string) string {
	sum := sha256.Sum256([]byte(token))
	return base64.RawURLEncoding.EncodeToString(sum[:])
}

// Settings identifies which token a credential asks for.
func Settings(spec *v1alpha1.Credential) string {
	parts := []string{string(spec.Type)}
	if exchange := spec.TokenExchange; exchange != nil {
		parts = append(append(parts, exchange.Audience), exchange.Scopes...)
	}
	if consent := spec.Consent; consent != nil {
		parts = append(append(parts, consent.TokenURL, consent.ClientID), consent.Scopes...)
	}
	return Digest(strings.Join(parts, "\x00"))
}
