package harness

import (
	"net/http/httptest"

	"github.com/stretchr/testify/require"
	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/chokepoint-operator/chokepoint/api/v1alpha1"
	"github.com/chokepoint-operator/chokepoint/internal/dev/issuer"
	"github.com/chokepoint-operator/chokepoint/internal/token"
)

// Provider is an identity provider, and the IdentityProvider that names it.
type Provider struct {
	*issuer.Issuer
	Name, Prefix string
	server       *httptest.Server
}

// NewProvider starts a provider of the test's own, with more of its spec as unindented YAML. Its
// people's names begin with its Prefix.
func (e *Env) NewProvider(moreSpec string) *Provider {
	e.t.Helper()
	name := unique("idp")
	p := e.startProvider(name, name+":", moreSpec)
	e.t.Cleanup(p.Close)
	return p
}

func (e *Env) startProvider(name, prefix, moreSpec string) *Provider {
	e.t.Helper()
	server := httptest.NewUnstartedServer(nil)
	signer, err := issuer.New("http://"+server.Listener.Addr().String(), token.NewKey().Key)
	require.NoError(e.t, err)
	server.Config.Handler = signer.Mux
	server.Start()
	e.Apply("kind: IdentityProvider\nmetadata: {name: %q}\nspec: %s", name,
		e.spec(moreSpec, map[string]any{"issuer": signer.URL, "audiences": []string{issuer.Audience}, "prefix": prefix}))
	return &Provider{Issuer: signer, Name: name, Prefix: prefix, server: server}
}

// Token returns a person's token.
func (p *Provider) Token(name string, groups ...string) string {
	return p.Mint(issuer.Person(name, groups...))
}

// Mint returns a token with any claims, over defaults for iss, aud, iat and exp. nil removes a claim.
func (p *Provider) Mint(claims map[string]any) string {
	signed, err := p.Sign(claims)
	if err != nil {
		panic(err) // The test passed a claim that has no JSON form.
	}
	return signed
}

// Close takes the provider down.
func (p *Provider) Close() { p.server.Close() }

// ServiceAccountToken returns a token for Chokepoint of a ServiceAccount, which it creates if need be.
func (e *Env) ServiceAccountToken(name string) string {
	e.t.Helper()
	account := e.named(name, &corev1.ServiceAccount{})
	require.NoError(e.t, client.IgnoreAlreadyExists(e.Client.Create(e.ctx(), account)))
	request := &authenticationv1.TokenRequest{Spec: authenticationv1.TokenRequestSpec{Audiences: []string{v1alpha1.ServiceAccountAudience}}}
	require.NoError(e.t, e.Client.SubResource("token").Create(e.ctx(), account, request))
	return request.Status.Token
}
