// Package brokerage is the ground that the broker and the consent pages share: which server may have
// tokens for which provider's people, and the OAuth clients that get them.
package brokerage

import (
	"context"
	"fmt"
	"net/http"
	"sync"
	"time"

	"golang.org/x/oauth2"

	"github.com/chokepoint-operator/chokepoint/api/v1alpha1"
	"github.com/chokepoint-operator/chokepoint/internal/allowlist"
	"github.com/chokepoint-operator/chokepoint/internal/audit"
	"github.com/chokepoint-operator/chokepoint/internal/brokerwire"
	"github.com/chokepoint-operator/chokepoint/internal/grant"
	"github.com/chokepoint-operator/chokepoint/internal/identity"
	"github.com/chokepoint-operator/chokepoint/internal/names"
	"github.com/chokepoint-operator/chokepoint/internal/oauthclient"
	"github.com/chokepoint-operator/chokepoint/internal/policy"
	"github.com/chokepoint-operator/chokepoint/internal/refusal"
	"github.com/chokepoint-operator/chokepoint/internal/token"
)

// Cluster is the token service's current view. Its methods do no I/O, and what they return must not
// be modified.
type Cluster interface {
	// Server returns nil for an McpServer that does not exist.
	Server(namespace, name string) *v1alpha1.McpServer
	// PolicyInputs returns what bears on one agent's use of a server.
	PolicyInputs(server *v1alpha1.McpServer, clientID string) policy.Inputs
	// Trust accepts our access tokens.
	Trust() *token.Trust
	// SealSecret is the Secret of the token service's token.KeySet.
	SealSecret() []byte
	// ClientSecrets is the data of names.BrokerSecret.
	ClientSecrets() map[string][]byte
}

// Service is what the broker and the pages run on.
type Service struct {
	Cluster
	Origin, StateNamespace string
	People                 *identity.Verifier
	Grants                 *grant.Store
	Trail                  *audit.Trail
	// ThirdParties reaches the token endpoints of Consent servers.
	ThirdParties *http.Client

	// rejections maps the UID of an McpServer to a rejection.
	rejections sync.Map
}

// Provider returns an IdentityProvider that is in force, or nil.
func (s *Service) Provider(name string) *v1alpha1.IdentityProvider {
	if provider, inForce := s.People.Provider(name); inForce {
		return provider.Object
	}
	return nil
}

// Blocks reports whether a person is blocked.
func (s *Service) Blocks(subject string) bool { return s.People.People().Blocks(subject) }

// Target is a server that a provider's allow-list covers.
type Target struct {
	Server       *v1alpha1.McpServer
	Provider     *identity.Provider
	secrets      map[string][]byte
	thirdParties *http.Client
}

// Target is the only way to an OAuth client, so that none is used past the allow-list. An error is a
// *refusal.Refusal.
func (s *Service) Target(server *v1alpha1.McpServer, providerName string) (*Target, error) {
	provider, inForce := s.People.Provider(providerName)
	if !inForce {
		return nil, refusal.New(v1alpha1.ReasonProviderRemoved, "IdentityProvider %s is no longer in force.", providerName)
	}
	if !server.Spec.Credential.Type.IsBrokered() {
		return nil, refusal.New(v1alpha1.ReasonUpstreamNotAllowed, "McpServer %s takes no upstream tokens.", policy.ServerOf(server))
	}
	if err := allowlist.Allowed(provider.Object, server); err != nil {
		return nil, err
	}
	return &Target{server, provider, s.ClientSecrets(), s.ThirdParties}, nil
}

// ProviderClient returns Chokepoint's client at the identity provider.
func (t *Target) ProviderClient(ctx context.Context) (*oauthclient.Client, error) {
	found, err := t.Provider.Endpoints(ctx)
	if err != nil {
		return nil, err
	}
	return oauthclient.ForProvider(t.Provider.Object, oauthclient.Endpoints{
		AuthorizationURL: found.Authorization, TokenURL: found.Token, HTTP: t.Provider.HTTPClient(),
	}, t.secrets)
}

// ThirdPartyClient returns a Consent server's client.
func (t *Target) ThirdPartyClient() (*oauthclient.Client, error) {
	return oauthclient.ForConsent(t.Server, t.thirdParties, t.secrets)
}

// Binding returns what a person's grant for a Consent server is bound to.
func (t *Target) Binding(subject string) grant.Binding {
	return grant.Bind(t.Provider.Object, t.Server, subject)
}

// Revision changes with the server, the provider and their secrets, so that a fix is tried at once.
func (t *Target) Revision() string {
	server, provider := t.Server, t.Provider.Object
	return brokerwire.Digest(fmt.Sprintf("%s %d %s %d %q %q", server.UID, server.Generation, provider.UID, provider.Generation,
		t.secrets[names.ProviderClientKey(provider.Name)], t.secrets[names.ConsentClientKey(server.Namespace, server.Name)]))
}

// Tokens takes from a token endpoint's answer what is worth keeping.
func Tokens(issued *oauth2.Token) *grant.Tokens {
	return &grant.Tokens{
		Access: issued.AccessToken, Refresh: issued.RefreshToken,
		RenewAt: oauthclient.RenewAt(issued, time.Now()), Expiry: issued.Expiry,
	}
}
