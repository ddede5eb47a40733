package credentials_test

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/chokepoint-operator/chokepoint/api/v1alpha1"
	"github.com/chokepoint-operator/chokepoint/internal/brokerwire"
	"github.com/chokepoint-operator/chokepoint/internal/consent"
	"github.com/chokepoint-operator/chokepoint/internal/names"
	"github.com/chokepoint-operator/chokepoint/internal/seal"
)

func TestALinkHidesItsPersonAndExpires(t *testing.T) {
	s := newConsentSetup(t)
	link := s.link(s.alice)
	address, sealed, _ := strings.Cut(link, "?link=")
	for part := range strings.SplitSeq(sealed, ".") {
		decoded, _ := base64.RawURLEncoding.DecodeString(part)
		require.NotContains(t, part+string(decoded), "alice")
	}
	s.newVisitor().open(link[:len(link)-5]).requireRefused(v1alpha1.ReasonConsentLinkInvalid)

	secret := keysIn(t, s.Env, names.DefaultSystemNamespace, names.SigningKeysSecret).Secret
	box := seal.Box[map[string]any]{Secret: func() []byte { return secret }, Purpose: "consent-link"}
	content, err := box.Open(sealed)
	require.NoError(t, err)
	(*content)["e"] = time.Now().Unix() - 1
	expired, err := box.Seal(content)
	require.NoError(t, err)
	s.newVisitor().open(address + "?link=" + expired).requireRefused(v1alpha1.ReasonConsentLinkInvalid)
}

func TestNoStepCanBeSkippedOrTakenInAnotherBrowser(t *testing.T) {
	s := newConsentSetup(t)
	link := s.link(s.alice)

	// The state of the sign-in does not open the later steps.
	early := s.newVisitor()
	early.client.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	signIn, err := url.Parse(early.open(link).header.Get("Location"))
	require.NoError(t, err)
	for _, path := range []string{consent.Prefix + "confirm", consent.CallbackPath} {
		early.open(s.Origin + path + "?code=x&state=" + signIn.Query().Get("state")).requireRefused(v1alpha1.ReasonConsentLinkInvalid)
	}

	// Alice signs in, and hands the third party's page to someone with no flow, or with their own.
	alice := s.newVisitor().signIn(link, "alice")
	thirdPartyPage := alice.href("continue")
	s.newVisitor().open(thirdPartyPage).follow("allow").requireRefused(v1alpha1.ReasonConsentLinkInvalid)
	bob := s.newVisitor().signIn(s.link(s.Exchange("helper", s.provider.token(t, "bob"))), "bob")
	bob.open(thirdPartyPage).follow("allow").requireRefused(v1alpha1.ReasonConsentLinkInvalid)

	alice.open(thirdPartyPage).follow("deny").requireRefused(v1alpha1.ReasonConsentDeclined)
}

func TestWhatAPersonWasShownIsWhatTheyGrant(t *testing.T) {
	s := newConsentSetup(t)
	alice := s.newVisitor().signIn(s.link(s.alice), "alice")
	require.Contains(t, alice.header.Get("Content-Security-Policy"), "default-src 'none'")
	require.Contains(t, alice.header.Get("Content-Security-Policy"), "frame-ancestors 'none'")
	require.Equal(t, "no-store", alice.header.Get("Cache-Control"))
	alice.follow("continue")

	elsewhere := s.NewServer()
	s.Patch("github", &v1alpha1.McpServer{}, fmt.Sprintf(`{"spec":{"url":%q}}`, elsewhere.URL))
	s.Eventually("the token service knows the new URL", func() bool {
		return strings.Contains(s.newVisitor().signIn(s.link(s.alice), "alice").page, strings.TrimSuffix(elsewhere.URL, "/mcp"))
	})
	alice.follow("allow").requireRefused(v1alpha1.ReasonConsentLinkInvalid)
}

// alternating sends every other request for the origin to another replica.
type alternating struct {
	origin, replica string
	requests        int
}

func (a *alternating) RoundTrip(r *http.Request) (*http.Response, error) {
	if "http://"+r.URL.Host == a.origin {
		if a.requests++; a.requests%2 == 0 {
			r = r.Clone(r.Context())
			r.URL.Host = strings.TrimPrefix(a.replica, "http://")
		}
	}
	return http.DefaultTransport.RoundTrip(r)
}

// It runs alone, since its second replica sweeps every test's grants, by a cache that they do not wait for.
func TestTwoReplicasConnectAndRefreshTogether(t *testing.T) {
	s := newConsentSetupWith(t, startAlone(t), clientSecret)
	replicas := []string{s.Origin, s.StartTokenService().URL}
	alice := s.newVisitor()
	alice.client.Transport = &alternating{origin: replicas[0], replica: replicas[1]}
	alice.signIn(s.link(s.alice), "alice").follow("continue").follow("allow")
	require.Equal(t, connectedAccount, s.whoami())

	narrowed := s.Narrowed("helper", s.provider.token(t, "alice"), "github")
	current := asProxyOf(t, s.Env, "github", narrowed).send(t, s.Env, s.Origin).Token
	for round := range 5 {
		request := asProxyOf(t, s.Env, "github", narrowed)
		request.Rejected = brokerwire.Digest(current)
		var tokens [6]string
		together(len(tokens), func(i int) { tokens[i] = request.send(t, s.Env, replicas[i%2]).Token })
		require.Equal(t, round+1, s.thirdParty.refreshCount())
		require.Len(t, slices.Compact(tokens[:]), 1)
		require.NotContains(t, []string{"", current}, tokens[0])
		current = tokens[0]
	}
	s.thirdParty.revokeAll()
	s.Allowed(s.url, s.alice, "whoami", nil)
	require.Len(t, s.grants(), 1)
}

func TestAnExpiringTokenIsRefreshedWithoutA401(t *testing.T) {
	s := newConsentSetup(t)
	s.thirdParty.setLifetime("2")
	s.connectAlice()
	s.Eventually("the token was refreshed twice", func() bool {
		require.Equal(t, connectedAccount, s.whoami())
		return s.thirdParty.refreshCount() >= 2
	})
	require.Len(t, s.server.Calls(), int(s.server.runs.Load()))
}

func TestAClientSecretThatTheThirdPartyRejectsShowsInStatus(t *testing.T) {
	s := newConsentSetupWith(t, start(t), secretMark+"-wrong")
	credentialFails := func() bool {
		var server v1alpha1.McpServer
		s.Get("github", &server)
		return slices.ContainsFunc(server.Status.Conditions, func(c metav1.Condition) bool {
			return c.Status == metav1.ConditionFalse && strings.Contains(c.Message, "incorrect_client_credentials")
		})
	}
	connect := func() *visitor {
		return s.newVisitor().signIn(s.link(s.alice), "alice").follow("continue").follow("allow")
	}
	connect().requireRefused(v1alpha1.ReasonCredentialMisconfigured)
	s.link(s.alice)
	s.Eventually("status names the cause", credentialFails)

	putSecret(s.Env, s.Namespace, "github-app", clientSecret)
	s.Eventually("connecting works", func() bool { return strings.Contains(connect().page, "Your account is connected") })
	s.Allowed(s.url, s.alice, "whoami", nil)
	s.Eventually("status has healed", func() bool { return !credentialFails() })
}

func TestAnUnknownRefreshErrorKeepsTheGrantAndOffersALink(t *testing.T) {
	s := newConsentSetup(t)
	s.connectAlice()
	s.thirdParty.failRefreshes("ratelimited")
	s.thirdParty.revokeAll()
	s.link(s.alice)
	require.Len(t, s.grants(), 1)
	s.connectAlice()
}

func TestChangingTheURLSendsNoGrantThere(t *testing.T) {
	s := newConsentSetup(t)
	s.connectAlice()
	elsewhere := s.NewServer("whoami")
	s.Patch("github", &v1alpha1.McpServer{}, fmt.Sprintf(`{"spec":{"url":%q}}`, elsewhere.URL))
	s.link(s.alice)
	s.awaitNoGrant()
	for _, request := range elsewhere.Requests() {
		require.Empty(t, request.Header.Get("Authorization"))
	}
}

func TestGrantsEndWithWhatTheyRestOn(t *testing.T) {
	s := newConsentSetup(t)
	s.connectAlice()
	s.link(s.Exchange("helper", s.provider.token(t, "bob")))

	s.thirdParty.endGrants()
	require.Regexp(t, consentLink, s.whoami())
	require.Empty(t, s.grants())

	s.connectAlice()
	s.Patch(s.provider.name, &v1alpha1.IdentityProvider{}, `{"spec":{"blocked":["`+s.provider.prefix+`alice"]}}`)
	s.awaitNoGrant()
	s.Patch(s.provider.name, &v1alpha1.IdentityProvider{}, `{"spec":{"blocked":null}}`)
	s.thirdParty.revokeAll()

	s.connectAlice()
	s.Delete("github", &v1alpha1.McpServer{})
	s.awaitNoGrant()
}

func TestAGrantSurvivesABackupAndRestore(t *testing.T) {
	s := newConsentSetup(t)
	s.connectAlice()
	var backup corev1.Secret
	require.NoError(t, s.Client.Get(t.Context(), client.ObjectKey{Namespace: names.DefaultStateNamespace, Name: s.grants()[0].Name}, &backup))
	s.Delete("github", &v1alpha1.McpServer{})
	s.awaitNoGrant()

	backup.ObjectMeta = metav1.ObjectMeta{Namespace: backup.Namespace, Name: backup.Name, Labels: backup.Labels, Annotations: backup.Annotations}
	require.NoError(t, s.Client.Create(t.Context(), &backup))
	s.register()
	s.thirdParty.revokeAll()
	require.Equal(t, connectedAccount, textOf(s.Allowed(s.url, s.alice, "whoami", nil)))
}
