package identity

import (
	"context"
	"crypto/rsa"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"

	"github.com/go-jose/go-jose/v4"

	"github.com/chokepoint-operator/chokepoint/internal/egress"
)

const (
	maxDocumentSize = 1 << 20
	minRSABits      = 2048
)

// Endpoints is what a provider's discovery document says. An endpoint that it lacks, or that may
// not be used because it is plain http, is empty.
type Endpoints struct {
	Issuer        string `json:"issuer"`
	Authorization string `json:"authorization_endpoint"`
	Token         string `json:"token_endpoint"`
	JWKS          string `json:"jwks_uri"`
	// TokenAuthMethods are the ways in which a client may authenticate at Token.
	TokenAuthMethods []string `json:"token_endpoint_auth_methods_supported"`
}

func (s *keySource) discover(ctx context.Context) (*Endpoints, error) {
	var found Endpoints
	if err := s.getJSON(ctx, strings.TrimSuffix(s.issuer, "/")+"/.well-known/openid-configuration", &found); err != nil {
		return nil, fmt.Errorf("discovery failed: %w", err)
	}
	if found.Issuer != s.issuer {
		return nil, fmt.Errorf("the discovery document gives the issuer as %.256q, and spec.issuer must match it exactly", found.Issuer)
	}
	if found.JWKS == "" {
		return nil, errors.New("the discovery document has no jwks_uri")
	}
	for _, endpoint := range []*string{&found.Authorization, &found.Token} {
		if !s.mayUse(*endpoint) {
			*endpoint = ""
		}
	}
	return &found, nil
}

// fetchKeys passes over keys that it cannot use, since providers publish encryption keys and new
// kinds beside the others.
func (s *keySource) fetchKeys(ctx context.Context, address string) ([]jose.JSONWebKey, error) {
	var set struct {
		Keys []json.RawMessage `json:"keys"`
	}
	if err := s.getJSON(ctx, address, &set); err != nil {
		return nil, fmt.Errorf("reading jwks_uri failed: %w", err)
	}
	if set.Keys == nil {
		return nil, fmt.Errorf("%.256q is not a JWK set", address)
	}
	var keys []jose.JSONWebKey
	for _, text := range set.Keys {
		var key jose.JSONWebKey
		if key.UnmarshalJSON(text) != nil || !key.IsPublic() || key.Use == "enc" {
			continue
		}
		if public, isRSA := key.Key.(*rsa.PublicKey); !isRSA || public.N.BitLen() >= minRSABits {
			keys = append(keys, key)
		}
	}
	return keys, nil
}

func (c connection) mayUse(address string) bool {
	parsed, err := url.Parse(address)
	if err != nil {
		return false
	}
	onLoopback := parsed.Hostname() == "localhost" || net.ParseIP(parsed.Hostname()).IsLoopback()
	return parsed.Scheme == "https" || parsed.Scheme == "http" && (c.insecure || onLoopback)
}

func (s *keySource) getJSON(ctx context.Context, address string, into any) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil || !s.mayUse(address) {
		return fmt.Errorf("%.256q is not an https URL; http works only on loopback, or with insecure: true", address)
	}
	request.Header.Set("Accept", "application/json")
	response, err := s.client.Do(request)
	if err != nil {
		return unreachable(address, err)
	}
	defer response.Body.Close()
	if response.StatusCode/100 == 3 {
		return fmt.Errorf("%.256q answered with a redirect (%d), which is not followed", address, response.StatusCode)
	}
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("%.256q answered with status %d", address, response.StatusCode)
	}
	body, err := io.ReadAll(io.LimitReader(response.Body, maxDocumentSize+1))
	switch {
	case err != nil:
		return unreachable(address, err)
	case len(body) > maxDocumentSize:
		return fmt.Errorf("%.256q answered with more than %d MiB", address, maxDocumentSize>>20)
	case json.Unmarshal(body, into) != nil:
		return fmt.Errorf("%.256q did not answer with the expected JSON", address)
	}
	return nil
}

func unreachable(address string, err error) error {
	if _, is := errors.AsType[x509.UnknownAuthorityError](err); is {
		return fmt.Errorf("%.256q has a certificate from an unknown authority; put that CA in spec.tls.caBundle", address)
	}
	return fmt.Errorf("%.256q cannot be reached: %s", address, egress.Describe(err))
}
