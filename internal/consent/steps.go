package consent

import (
	"cmp"
	"crypto/rand"
	"net/http"
	"time"

	"golang.org/x/oauth2"

	"github.com/chokepoint-operator/chokepoint/api/v1alpha1"
	"github.com/chokepoint-operator/chokepoint/internal/audit"
	"github.com/chokepoint-operator/chokepoint/internal/brokerage"
	"github.com/chokepoint-operator/chokepoint/internal/identity"
	"github.com/chokepoint-operator/chokepoint/internal/names"
	"github.com/chokepoint-operator/chokepoint/internal/oauthclient"
	"github.com/chokepoint-operator/chokepoint/internal/refusal"
)

type pages struct{ *brokerage.Service }

// visit is one request, and what has been established about it so far.
type visit struct {
	w      http.ResponseWriter
	r      *http.Request
	line   audit.Line
	flow   *flow
	target *brokerage.Target
}

// Handler serves the paths under Prefix. They are, in the order that a browser meets them: connect,
// signin, confirm and callback.
func Handler(service *brokerage.Service) http.Handler {
	p, mux := &pages{service}, http.NewServeMux()
	for path, step := range map[string]func(*visit) error{
		connectPath: p.connect, SignInPath: p.signIn, confirmPath: p.confirm, CallbackPath: p.callback,
	} {
		mux.HandleFunc("GET "+path, func(w http.ResponseWriter, r *http.Request) {
			protect(w.Header())
			v := &visit{w: w, r: r, line: audit.Line{Time: time.Now(), Event: audit.EventConsent}}
			if err := step(v); err != nil {
				p.refuse(v, refusal.From(err, v1alpha1.ReasonBrokerUnavailable))
			}
		})
	}
	return mux
}

// connect sends whoever opens a link to sign in, and shows them nothing yet.
func (p *pages) connect(v *visit) error {
	invited, err := invitations(p.Service).Open(v.r.URL.Query().Get("link"))
	if err != nil || invited.expired() {
		return refusal.New(v1alpha1.ReasonConsentLinkInvalid, "A consent link was opened that has expired, or was not copied whole.").
			WithFix("Call the tool again, and open the new link.")
	}
	v.flow = &flow{invitation: *invited, Nonce: rand.Text()}
	v.flow.beginStep()
	if err := p.findTarget(v); err != nil {
		return err
	}
	client, err := v.target.ProviderClient(v.r.Context())
	if err != nil {
		return err
	}
	address, err := client.AuthorizeURL(p.authorization(v))
	if err != nil {
		return err
	}
	return p.continueAt(v, address)
}

// signIn is the same-person check. Without it, a forwarded link would put its reader's account at
// the disposal of its sender.
func (p *pages) signIn(v *visit) error {
	if err := p.resume(v, false); err != nil {
		return err
	}
	client, err := v.target.ProviderClient(v.r.Context())
	if err != nil {
		return err
	}
	issued, err := p.redeem(v, client)
	if err != nil {
		return err
	}
	idToken, _ := issued.Extra("id_token").(string)
	person, err := v.target.Provider.VerifyIDToken(v.r.Context(), idToken, v.target.Provider.Object.Spec.Client.ID, v.flow.Nonce)
	if err != nil {
		return err
	}
	v.line.Subject, v.line.DisplayName = person.Subject, person.DisplayName
	if person.Subject != v.flow.Subject {
		return refusal.New(v1alpha1.ReasonWrongPerson, "%s opened a consent link that was made for %s.", person.Subject, v.flow.Subject).
			WithFix("Find out how the link reached them. If both are one person, the provider's ID tokens and access tokens differ in the claim that spec.claims.subject names.")
	}
	v.flow.SignedIn, v.flow.Nonce, v.flow.DisplayName = true, "", cmp.Or(person.DisplayName, person.Subject)
	v.flow.Binding = v.target.Binding(person.Subject).Digest()
	v.flow.beginStep()
	return p.continueAt(v, confirmPath+"?state="+v.flow.State)
}

// confirm says who is asking for what. Its button is a plain link to the third party.
func (p *pages) confirm(v *visit) error {
	if err := p.resume(v, true); err != nil {
		return err
	}
	client, err := v.target.ThirdPartyClient()
	if err != nil {
		return err
	}
	shown := describe(v)
	if shown.Continue, err = client.AuthorizeURL(p.authorization(v)); err != nil {
		return err
	}
	render(v.w, http.StatusOK, "confirm", shown)
	return nil
}

func (p *pages) callback(v *visit) error {
	if err := p.resume(v, true); err != nil {
		return err
	}
	client, err := v.target.ThirdPartyClient()
	if err != nil {
		return err
	}
	issued, err := p.redeem(v, client)
	if err != nil {
		return err
	}
	if err := p.Grants.Save(v.r.Context(), v.target.Binding(v.flow.Subject), brokerage.Tokens(issued)); err != nil {
		return refusal.New(v1alpha1.ReasonBrokerUnavailable, "The grant could not be stored: %v.", err).
			WithFix("Check that the token service may create and update Secrets in the namespace %s.", p.StateNamespace)
	}
	p.Trail.Allow(&v.line)
	p.forget(v)
	render(v.w, http.StatusOK, "connected", describe(v))
	return nil
}

// findTarget judges the flow by the resources as they are now. Every step does.
func (p *pages) findTarget(v *visit) (err error) {
	f := v.flow
	v.line.Agent, v.line.Server, v.line.Provider = f.Agent, names.Qualified(f.Namespace, f.Server), f.Provider
	if f.SignedIn {
		v.line.Subject, v.line.DisplayName = f.Subject, f.DisplayName
	}
	if p.Blocks(f.Subject) {
		return refusal.New(v1alpha1.ReasonSubjectBlocked, "%s, whom a consent link was made for, is blocked.", f.Subject)
	}
	changed := refusal.New(v1alpha1.ReasonConsentLinkInvalid, "McpServer %s was changed or deleted while an account was being connected.", v.line.Server).
		WithFix("Call the tool again, and open the new link.")
	server := p.Server(f.Namespace, f.Server)
	if server == nil || server.Spec.Credential.Type != v1alpha1.CredentialConsent {
		return changed
	}
	if v.target, err = p.Target(server, f.Provider); err != nil {
		return err
	}
	if f.SignedIn && f.Binding != v.target.Binding(f.Subject).Digest() {
		return changed
	}
	return nil
}

// authorization is the trip that the flow is on: to sign in, or else to the third party.
func (p *pages) authorization(v *visit) *oauthclient.Authorization {
	a := &oauthclient.Authorization{
		RedirectURI: p.Origin + SignInPath, Scopes: identity.SignInScopes, State: v.flow.State, Verifier: v.flow.Verifier, Nonce: v.flow.Nonce,
	}
	if v.flow.SignedIn {
		a.RedirectURI, a.Scopes = p.Origin+CallbackPath, v.target.Server.Spec.Credential.Consent.Scopes
	}
	return a
}

func (p *pages) redeem(v *visit, client *oauthclient.Client) (*oauth2.Token, error) {
	query := v.r.URL.Query()
	if query.Has("error") || query.Get("code") == "" {
		return nil, refusal.New(v1alpha1.ReasonConsentDeclined, "The browser came back to %s with %s in place of a code.",
			v.r.URL.Path, oauthclient.SafeCode(query.Get("error"))).
			WithFix("If the person did not decline, check the client's redirect URI and scopes where it is registered.")
	}
	issued, err := client.Redeem(v.r.Context(), p.authorization(v), query.Get("code"))
	p.NoteRejection(v.target, err)
	return issued, err
}

func (p *pages) continueAt(v *visit, address string) error {
	if err := p.keep(v); err != nil {
		return err
	}
	v.w.Header().Set("Location", address)
	v.w.WriteHeader(http.StatusSeeOther)
	return nil
}

func (p *pages) refuse(v *visit, cause *refusal.Refusal) {
	namespace := p.StateNamespace
	if v.target != nil {
		namespace = v.target.Server.Namespace
	}
	if v.flow != nil {
		p.forget(v)
	}
	status, shown := explain(cause)
	shown.Reference = p.Trail.Refuse(&v.line, cause, namespace, v.line.Subject != "")
	render(v.w, status, "failed", shown)
}
