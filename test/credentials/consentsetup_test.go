package credentials_test

import (
	"fmt"
	"html"
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"regexp"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/chokepoint-operator/chokepoint/api/v1alpha1"
	"github.com/chokepoint-operator/chokepoint/internal/grant"
	"github.com/chokepoint-operator/chokepoint/internal/names"
	"github.com/chokepoint-operator/chokepoint/test/harness"
)

const connectedAccount = "account with repo read:org"

var consentLink = regexp.MustCompile(`http://[\w.:]+/api/v1/consent/connect\?link=[\w.-]*[\w-]`)

// consentSetup is the Consent server "github", which alice and bob may use.
type consentSetup struct {
	*harness.Env
	t          *testing.T
	provider   *zitadel
	thirdParty *thirdParty
	server     *guardedServer
	// alice is her access token.
	url, alice string
}

func newConsentSetup(t *testing.T) *consentSetup {
	return newConsentSetupWith(t, start(t), clientSecret)
}

func newConsentSetupWith(t *testing.T, e *harness.Env, secret string) *consentSetup {
	s := &consentSetup{Env: e, t: t, thirdParty: newThirdParty(t)}
	s.provider = newZitadel(t, s.Env, fmt.Sprintf(
		`allow: [{namespaces: [$NS], scopes: [repo, "read:org"], consentEndpoints: ["%[1]s/authorize", "%[1]s/access_token"]}]`, s.thirdParty.url))
	s.server = newGuardedServer(s.Env, &s.thirdParty.ledger)
	putSecret(s.Env, s.Namespace, "github-app", secret)
	s.register()
	s.ApproveOffered("github", s.server.Server)
	delegate(s.Env, []string{s.provider.prefix + "alice", s.provider.prefix + "bob"}, "github")
	s.alice = s.Exchange("helper", s.provider.token(t, "alice"))
	return s
}

func (s *consentSetup) register() {
	s.url = s.Register("github", s.server.URL, fmt.Sprintf(`
credential:
  type: Consent
  consent:
    authorizationURL: %[1]s/authorize
    tokenURL: %[1]s/access_token
    clientID: app
    clientSecretRef: {name: github-app, key: value}
    clientSecretIn: Body
    scopes: [repo, "read:org"]`, s.thirdParty.url))
}

// link calls the tool until the answer is a link.
func (s *consentSetup) link(accessToken string) (link string) {
	s.Eventually("a call is answered with a consent link", func() bool {
		link = consentLink.FindString(string(s.Call(s.url, accessToken, "whoami", nil).Body))
		return link != ""
	})
	return link
}

func (s *consentSetup) whoami() string { return textOf(s.Call(s.url, s.alice, "whoami", nil)) }

func (s *consentSetup) grants() []grant.Summary {
	all, err := grant.List(s.t.Context(), s.Client, names.DefaultStateNamespace)
	require.NoError(s.t, err)
	return slices.DeleteFunc(all, func(g grant.Summary) bool { return g.Server != s.Namespace+"/github" })
}

func (s *consentSetup) awaitNoGrant() {
	s.Eventually("the grant is dropped", func() bool { return len(s.grants()) == 0 })
}

func (s *consentSetup) connectAlice() {
	v := s.newVisitor()
	v.signIn(s.link(s.alice), "alice").follow("continue").follow("allow")
	require.Contains(s.t, v.page, "Your account is connected")
	require.Equal(s.t, connectedAccount, textOf(s.Allowed(s.url, s.alice, "whoami", nil)))
}

// visitor goes through the pages with cookies, but without a browser.
type visitor struct {
	*consentSetup
	client *http.Client
	status int
	header http.Header
	page   string
}

func (s *consentSetup) newVisitor() *visitor {
	jar, err := cookiejar.New(nil)
	require.NoError(s.t, err)
	return &visitor{consentSetup: s, client: &http.Client{Jar: jar, Timeout: harness.Patience}}
}

func (v *visitor) show(response *http.Response, err error) *visitor {
	require.NoError(v.t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	require.NoError(v.t, err)
	v.status, v.header, v.page = response.StatusCode, response.Header, string(body)
	return v
}

func (v *visitor) open(address string) *visitor { return v.show(v.client.Get(address)) } //nolint:bodyclose // show does.

func (v *visitor) find(pattern string) string {
	match := regexp.MustCompile(pattern).FindStringSubmatch(v.page)
	require.NotNil(v.t, match, "no %s in %s", pattern, v.page)
	return html.UnescapeString(match[1])
}

func (v *visitor) href(id string) string     { return v.find(`id="` + id + `" href="([^"]+)"`) }
func (v *visitor) follow(id string) *visitor { return v.open(v.href(id)) }

func (v *visitor) signIn(link, name string) *visitor {
	form := url.Values{"id": {v.open(link).find(`name="id" value="([^"]+)"`)}, "username": {name}, "password": {"password"}}
	return v.show(v.client.PostForm(v.provider.issuer+"/login/username", form)) //nolint:bodyclose // show does.
}

// requireRefused checks the page's Incident, and that nothing was connected.
func (v *visitor) requireRefused(reason v1alpha1.Reason) {
	v.t.Helper()
	require.GreaterOrEqual(v.t, v.status, http.StatusBadRequest)
	require.Equal(v.t, reason, v.Incident(v.find(`id="reference">(\w+)<`)).Spec.Reason)
	require.Empty(v.t, v.grants())
}
