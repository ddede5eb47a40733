package oauthclient

import (
	"context"
	"net/url"
	"strings"

	"golang.org/x/oauth2"
)

// Authorization is one run of the authorization code flow with PKCE.
type Authorization struct {
	RedirectURI, State, Verifier string
	// Nonce is for a sign-in only.
	Nonce  string
	Scopes []string
}

// AuthorizeURL returns where to send the browser. The endpoint's own query is kept, but cannot
// stand in for any of the flow's parameters.
func (c *Client) AuthorizeURL(a *Authorization) (string, error) {
	address, err := url.Parse(c.AuthorizationURL)
	if err != nil || address.Host == "" {
		return "", c.misconfigured("%s has no usable authorization endpoint.", c.party)
	}
	query := address.Query()
	for name, value := range map[string]string{
		"response_type": "code", "client_id": c.id, "redirect_uri": a.RedirectURI, "scope": strings.Join(a.Scopes, " "),
		"state": a.State, "nonce": a.Nonce,
		"code_challenge": oauth2.S256ChallengeFromVerifier(a.Verifier), "code_challenge_method": "S256",
	} {
		if query.Del(name); value != "" {
			query.Set(name, value)
		}
	}
	address.RawQuery = query.Encode()
	return address.String(), nil
}

// Redeem trades the code that the browser came back with.
func (c *Client) Redeem(ctx context.Context, a *Authorization, code string) (*oauth2.Token, error) {
	return c.Request(ctx, url.Values{
		"grant_type": {"authorization_code"}, "code": {code}, "redirect_uri": {a.RedirectURI}, "code_verifier": {a.Verifier},
	})
}
