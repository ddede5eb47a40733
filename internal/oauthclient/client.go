// Package oauthclient makes Chokepoint's requests to other parties' token endpoints, and sorts their
// failures into "may not", "is misconfigured" and "is down".
package oauthclient

import (
	"context"
	"net/http"
	"net/url"
	"strings"
	"time"

	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"

	"github.com/chokepoint-operator/chokepoint/api/v1alpha1"
	"github.com/chokepoint-operator/chokepoint/internal/names"
	"github.com/chokepoint-operator/chokepoint/internal/refusal"
)

const (
	// AssumedLifetime is how long a token that came with no expires_in is cached for.
	AssumedLifetime = 5 * time.Minute
	renewalMargin   = 30 * time.Second
	maxTokenBytes   = 32 << 10
)

// Client is one registration at one token endpoint.
type Client struct {
	id string
	Endpoints
	secret   string
	secretIn v1alpha1.SecretPlacement
	// assertion signs a client assertion, for a client with a private key.
	assertion func() (string, error)
	// party names the other side in messages, and settings the field that holds the registration.
	party, settings string
}

// Endpoints are an authorization server's.
type Endpoints struct {
	AuthorizationURL, TokenURL string
	// HTTP trusts its CA.
	HTTP *http.Client
}

// ForProvider returns Chokepoint's client at an identity provider, which must have spec.client.
// secrets is the data of names.BrokerSecret.
func ForProvider(provider *v1alpha1.IdentityProvider, endpoints Endpoints, secrets map[string][]byte) (*Client, error) {
	spec := provider.Spec.Client
	c := &Client{
		id: spec.ID, Endpoints: endpoints, secretIn: spec.SecretIn,
		party: "IdentityProvider " + provider.Name, settings: "spec.client of IdentityProvider " + provider.Name,
	}
	if c.TokenURL == "" {
		return nil, c.misconfigured("%s names no usable token_endpoint in its discovery document.", c.party)
	}
	if preset := provider.Spec.Preset; c.secretIn == "" && (preset == v1alpha1.PresetEntra || preset == v1alpha1.PresetAuth0) {
		c.secretIn = v1alpha1.SecretInBody
	}
	value, err := c.lookUp(secrets, names.ProviderClientKey(provider.Name))
	if err != nil {
		return nil, err
	}
	if spec.PrivateKeyRef == nil {
		c.secret = value
	} else if c.assertion, err = newAssertions(provider, c.TokenURL, value); err != nil {
		return nil, c.misconfigured("The private key for %s is unusable: %v.", c.party, err)
	}
	return c, nil
}

// ForConsent returns a Consent server's client at its third party.
func ForConsent(server *v1alpha1.McpServer, httpClient *http.Client, secrets map[string][]byte) (*Client, error) {
	spec, name := server.Spec.Credential.Consent, names.Qualified(server.Namespace, server.Name)
	c := &Client{
		id: spec.ClientID, Endpoints: Endpoints{spec.AuthorizationURL, spec.TokenURL, httpClient}, secretIn: spec.ClientSecretIn,
		party: "The third party of McpServer " + name, settings: "spec.credential.consent of McpServer " + name,
	}
	var err error
	if spec.ClientSecretRef != nil {
		c.secret, err = c.lookUp(secrets, names.ConsentClientKey(server.Namespace, server.Name))
	}
	return c, err
}

func (c *Client) lookUp(secrets map[string][]byte, key string) (string, error) {
	// Editors and echo add a byte-order mark or a newline, which no client secret holds.
	value := strings.TrimSpace(strings.TrimPrefix(string(secrets[key]), "\ufeff"))
	if value == "" {
		return "", refusal.New(v1alpha1.ReasonCredentialMisconfigured, "The Secret that %s names is missing or empty.", c.settings).
			WithFix("Create it, with the label %s: \"true\".", v1alpha1.CredentialLabel)
	}
	return value, nil
}

// Request sends one grant, and never a second: a code or a rotating refresh token works only once.
// Its error holds a *refusal.Refusal.
func (c *Client) Request(ctx context.Context, grant url.Values) (*oauth2.Token, error) {
	// Despite its name, this sends any grant_type that the parameters hold.
	config := clientcredentials.Config{
		ClientID: c.id, ClientSecret: c.secret, TokenURL: c.TokenURL, EndpointParams: grant, AuthStyle: oauth2.AuthStyleInParams,
	}
	if c.secret != "" && c.secretIn != v1alpha1.SecretInBody {
		config.AuthStyle = oauth2.AuthStyleInHeader
	}
	if c.assertion != nil {
		assertion, err := c.assertion()
		if err != nil {
			return nil, c.misconfigured("The private key for %s cannot sign.", c.party)
		}
		grant.Set("client_assertion_type", "urn:ietf:params:oauth:client-assertion-type:jwt-bearer")
		grant.Set("client_assertion", assertion)
	}
	issued, err := config.Token(context.WithValue(ctx, oauth2.HTTPClient, c.HTTP))
	if err != nil {
		return nil, c.classify(err)
	}
	if len(issued.AccessToken) > maxTokenBytes || strings.ContainsFunc(issued.AccessToken, func(r rune) bool { return r < ' ' || r > '~' }) {
		return nil, c.unavailable("its token does not fit in a header")
	}
	return issued, nil
}

// RenewAt is when to stop using a token: 30 seconds early, or halfway for a short-lived one. It is
// zero for a token with no expiry.
func RenewAt(issued *oauth2.Token, now time.Time) time.Time {
	if issued.Expiry.IsZero() {
		return time.Time{}
	}
	return issued.Expiry.Add(-min(renewalMargin, issued.Expiry.Sub(now)/2))
}
