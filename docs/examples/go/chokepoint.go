package main

import (
	"context"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"
	"github.com/modelcontextprotocol/go-sdk/mcp"
	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"
)

type keyFile struct {
	ClientID      string            `json:"client_id"`
	TokenEndpoint string            `json:"token_endpoint"`
	KID           string            `json:"kid"`
	PrivateKey    jose.JSONWebKey   `json:"private_key"`
	Servers       map[string]string `json:"servers"`
}

func readKeyFile(name string) (key keyFile, err error) {
	data, err := os.ReadFile(name)
	if err == nil {
		err = json.Unmarshal(data, &key)
	}
	return key, err
}

// newTransport reaches a server of the agent's namespace for one person, and renews its token
// shortly before that expires.
func newTransport(ctx context.Context, keyPath, server string, personToken func() (string, error)) (mcp.Transport, error) {
	key, err := readKeyFile(keyPath)
	if err != nil {
		return nil, fmt.Errorf("reading the key file: %w", err)
	}
	endpoint, ok := key.Servers[path.Dir(key.ClientID)+"/"+server]
	if !ok {
		return nil, fmt.Errorf("%s has no server %s", keyPath, server)
	}
	base, err := trusting(filepath.Join(filepath.Dir(keyPath), "ca.crt"))
	if err != nil {
		return nil, err
	}
	ctx = context.WithValue(ctx, oauth2.HTTPClient, &http.Client{Transport: base, Timeout: 30 * time.Second})
	tokens := oauth2.ReuseTokenSource(nil, exchange{ctx, keyPath, personToken})
	return &mcp.StreamableClientTransport{
		Endpoint: endpoint, HTTPClient: &http.Client{Transport: &oauth2.Transport{Base: base, Source: tokens}},
	}, nil
}

// trusting adds a private CA, if there is one, to the system's.
func trusting(caPath string) (http.RoundTripper, error) {
	ca, err := os.ReadFile(caPath)
	if errors.Is(err, fs.ErrNotExist) {
		return http.DefaultTransport, nil
	}
	roots, rootsErr := x509.SystemCertPool()
	if err := errors.Join(err, rootsErr); err != nil {
		return nil, err
	}
	roots.AppendCertsFromPEM(ca)
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.TLSClientConfig = &tls.Config{RootCAs: roots}
	return transport, nil
}

// exchange is an oauth2.TokenSource.
type exchange struct {
	ctx         context.Context
	keyPath     string
	personToken func() (string, error)
}

func (e exchange) Token() (*oauth2.Token, error) {
	key, err := readKeyFile(e.keyPath) // It may have been rotated.
	if err != nil {
		return nil, err
	}
	subject, err := e.personToken()
	if err != nil {
		return nil, err
	}
	assertion, err := key.assertion(time.Now())
	if err != nil {
		return nil, err
	}
	request := clientcredentials.Config{
		ClientID: key.ClientID, TokenURL: key.TokenEndpoint, AuthStyle: oauth2.AuthStyleInParams,
		EndpointParams: url.Values{
			"grant_type":            {"urn:ietf:params:oauth:grant-type:token-exchange"},
			"subject_token":         {subject},
			"subject_token_type":    {"urn:ietf:params:oauth:token-type:access_token"},
			"client_assertion_type": {"urn:ietf:params:oauth:client-assertion-type:jwt-bearer"},
			"client_assertion":      {assertion},
		},
	}
	return request.Token(e.ctx)
}

func (k keyFile) assertion(now time.Time) (string, error) {
	signer, err := jose.NewSigner(jose.SigningKey{Algorithm: jose.ES256, Key: jose.JSONWebKey{Key: k.PrivateKey.Key, KeyID: k.KID}}, nil)
	if err != nil {
		return "", err
	}
	return jwt.Signed(signer).Claims(jwt.Claims{
		Issuer: k.ClientID, Subject: k.ClientID, Audience: jwt.Audience{k.TokenEndpoint}, ID: rand.Text(),
		IssuedAt: jwt.NewNumericDate(now), Expiry: jwt.NewNumericDate(now.Add(time.Minute)),
	}).Serialize()
}
