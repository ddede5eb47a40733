package oauthclient

import (
	"cmp"
	"context"
	"net/url"
	"strings"

	"golang.org/x/oauth2"

	"github.com/chokepoint-operator/chokepoint/api/v1alpha1"
)

//nolint:gosec // Names of token types.
const (
	accessTokenType = "urn:ietf:params:oauth:token-type:access_token"
	jwtTokenType    = "urn:ietf:params:oauth:token-type:jwt"
)

// Exchange trades the person's own token for one that is good for a server, in the provider's dialect.
func (c *Client) Exchange(ctx context.Context, provider *v1alpha1.IdentityProviderSpec, wanted *v1alpha1.TokenExchange, subjectToken string) (*oauth2.Token, error) {
	grant := tokenExchange(provider, wanted, subjectToken)
	if provider.Preset == v1alpha1.PresetEntra {
		grant = onBehalfOf(wanted, subjectToken)
	}
	issued, err := c.Request(ctx, grant)
	if err != nil {
		return nil, err
	}
	// Entra sends no issued_token_type.
	issuedType, _ := issued.Extra("issued_token_type").(string)
	switch {
	case issued.Type() != "Bearer" || (issuedType != "" && issuedType != accessTokenType && issuedType != jwtTokenType):
		return nil, c.misconfigured("%s issued something other than a bearer access token.", c.party)
	case strings.Contains(issued.AccessToken, subjectToken):
		return nil, c.misconfigured("%s handed back the person's own token, which no server may see.", c.party)
	}
	return issued, nil
}

// tokenExchange is RFC 8693, which Keycloak, Okta and Auth0 speak.
func tokenExchange(provider *v1alpha1.IdentityProviderSpec, wanted *v1alpha1.TokenExchange, subjectToken string) url.Values {
	grant := url.Values{
		"grant_type":           {"urn:ietf:params:oauth:grant-type:token-exchange"},
		"subject_token":        {subjectToken},
		"subject_token_type":   {cmp.Or(provider.Client.SubjectTokenType, accessTokenType)},
		"requested_token_type": {accessTokenType},
	}
	if provider.Preset == v1alpha1.PresetOkta {
		grant.Del("requested_token_type") // Okta documents this exchange without it.
	}
	if wanted.Audience != "" {
		grant.Set("audience", wanted.Audience)
	}
	if len(wanted.Scopes) > 0 {
		grant.Set("scope", strings.Join(wanted.Scopes, " "))
	}
	return grant
}

// onBehalfOf is Entra's grant, which has no audience parameter: each scope begins with its API.
func onBehalfOf(wanted *v1alpha1.TokenExchange, subjectToken string) url.Values {
	api := strings.TrimSuffix(wanted.Audience, "/") + "/"
	var scopes []string
	for _, scope := range wanted.Scopes {
		if wanted.Audience != "" && !strings.Contains(scope, "/") {
			scope = api + scope
		}
		scopes = append(scopes, scope)
	}
	return url.Values{
		"grant_type":          {"urn:ietf:params:oauth:grant-type:jwt-bearer"},
		"requested_token_use": {"on_behalf_of"},
		"assertion":           {subjectToken},
		"scope":               {cmp.Or(strings.Join(scopes, " "), api+".default")},
	}
}
