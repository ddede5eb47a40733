package rig

import (
	"context"
	"encoding/json"
	"errors"
	"html"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"regexp"

	"github.com/chokepoint-operator/chokepoint/api/v1alpha1"
	"github.com/chokepoint-operator/chokepoint/internal/dev/issuer"
	"github.com/chokepoint-operator/chokepoint/internal/names"
	"github.com/chokepoint-operator/chokepoint/internal/token"
)

const (
	// Workspace may ask the identity provider for tokens with UpstreamAudience.
	Workspace        = "payments"
	UpstreamAudience = "forge"
	// Person is whom the provider signs in, and Group is one that every person is in.
	Person = "alice"
	Group  = "oncall"

	clientID        = "chokepoint"
	accessTokenType = "urn:ietf:params:oauth:token-type:access_token"
)

var (
	consentLink  = regexp.MustCompile(`http://[\w.:]+/[\w/]+/connect\?link=[\w.-]*[\w-]`)
	continueLink = regexp.MustCompile(`id="continue" href="([^"]+)"`)
)

// startIssuer runs the identity provider, which is also the third party of Consent.
func (r *Rig) startIssuer(ctx context.Context) error {
	listener, address, err := listen(r.IssuerPort)
	if err != nil {
		return err
	}
	if r.issuer, err = issuer.New(address, token.NewKey().Key); err != nil {
		return err
	}
	r.issuer.Mux.HandleFunc("GET /authorize", authorize)
	r.issuer.Mux.HandleFunc("POST /token", r.issueTokens)
	server := &http.Server{Handler: r.issuer.Mux}
	go server.Serve(listener) //nolint:errcheck // Exchanges fail.
	r.closers = append(r.closers, func() { _ = server.Close() })

	secret, reference := Credential(Key{Namespace: names.DefaultSystemNamespace, Name: "provider"})
	consent := r.Consent()
	return r.Create(ctx, secret, &v1alpha1.IdentityProvider{ObjectMeta: meta(Key{Name: "corp"}), Spec: v1alpha1.IdentityProviderSpec{
		Issuer: address, Audiences: []string{issuer.Audience},
		Client: &v1alpha1.ProviderClient{ID: clientID, SecretKeyRef: reference},
		Allow: []v1alpha1.UpstreamAllowance{{
			Namespaces: []string{Workspace}, Audiences: []string{UpstreamAudience},
			ConsentEndpoints: []v1alpha1.EndpointURL{consent.AuthorizationURL, consent.TokenURL},
		}},
	}})
}

// authorize agrees at once. The code carries the nonce, if there is one, to issueTokens.
func authorize(w http.ResponseWriter, r *http.Request) {
	answer := url.Values{"code": {"-" + r.FormValue("nonce")}, "state": {r.FormValue("state")}}
	http.Redirect(w, r, r.FormValue("redirect_uri")+"?"+answer.Encode(), http.StatusSeeOther)
}

// issueTokens leaves a token that it cannot sign empty, which fails the call.
func (r *Rig) issueTokens(w http.ResponseWriter, request *http.Request) {
	answer := map[string]any{"issued_token_type": accessTokenType, "token_type": "Bearer", "expires_in": 3600}
	answer["access_token"], _ = r.issuer.Sign(map[string]any{"sub": Person, "aud": UpstreamAudience})
	if code := request.FormValue("code"); len(code) > 1 {
		answer["id_token"], _ = r.issuer.Sign(map[string]any{"sub": Person, "aud": clientID, "nonce": code[1:]})
	}
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(answer)
}

// PersonToken is what the identity provider gives a person.
func (r *Rig) PersonToken(name string) (string, error) {
	return r.issuer.Sign(issuer.Person(name, "staff", "engineering", Group))
}

// Consent describes the third party.
func (r *Rig) Consent() *v1alpha1.Consent {
	return &v1alpha1.Consent{AuthorizationURL: r.issuer.URL + "/authorize", TokenURL: r.issuer.URL + "/token", ClientID: "app"}
}

// Connect goes through the consent pages, if an answer links to them.
func Connect(answer []byte) error {
	link := consentLink.Find(answer)
	if link == nil {
		return nil
	}
	jar, _ := cookiejar.New(nil) // It never fails.
	browser := &http.Client{Jar: jar}
	page, err := read(browser.Get(string(link))) //nolint:bodyclose // read does.
	next := continueLink.FindSubmatch(page)
	if next == nil {
		return errors.Join(errors.New("the consent link does not lead to the confirmation"), err)
	}
	_, err = read(browser.Get(html.UnescapeString(string(next[1])))) //nolint:bodyclose // read does.
	return err
}
