package oauthclient

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"
	"github.com/stretchr/testify/require"
	"golang.org/x/oauth2"
	"k8s.io/client-go/util/keyutil"

	"github.com/chokepoint-operator/chokepoint/api/v1alpha1"
	"github.com/chokepoint-operator/chokepoint/internal/egress"
	"github.com/chokepoint-operator/chokepoint/internal/names"
	"github.com/chokepoint-operator/chokepoint/internal/refusal"
)

const subjectToken = "the-persons-token"

func providerWith(client v1alpha1.ProviderClient) *v1alpha1.IdentityProvider {
	return &v1alpha1.IdentityProvider{Spec: v1alpha1.IdentityProviderSpec{Client: &client}}
}

func clientAt(tokenURL string, provider *v1alpha1.IdentityProvider, secret string) (*Client, error) {
	httpClient, _ := egress.HTTPClient("")
	return ForProvider(provider, Endpoints{TokenURL: tokenURL, HTTP: httpClient}, map[string][]byte{names.ProviderClientKey(""): []byte(secret)})
}

// exchangeAt makes one exchange, and checks that it costs one request.
func exchangeAt(t *testing.T, secret string, endpoint http.HandlerFunc) (*oauth2.Token, error) {
	var requests atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		requests.Add(1)
		endpoint(w, r)
	}))
	defer server.Close()
	provider := providerWith(v1alpha1.ProviderClient{ID: "chokepoint"})
	client, err := clientAt(server.URL, provider, secret)
	require.NoError(t, err)
	issued, err := client.Exchange(t.Context(), &provider.Spec, &v1alpha1.TokenExchange{Audience: "issues"}, subjectToken)
	require.EqualValues(t, 1, requests.Load())
	return issued, err
}

func answering(status int, body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		w.Header().Set("Location", "/elsewhere")
		w.WriteHeader(status)
		fmt.Fprint(w, strings.ReplaceAll(body, "$T", subjectToken))
	}
}

func TestFailuresAreSortedAndNeverQuoted(t *testing.T) {
	const down, wrong, refused = v1alpha1.ReasonProviderUnavailable, v1alpha1.ReasonCredentialMisconfigured, v1alpha1.ReasonExchangeRefused
	for _, c := range []struct {
		status    int
		body      string
		reason    v1alpha1.Reason
		says      string
		endsGrant bool
	}{
		{500, `$T`, down, "500", false},
		{503, `{"error":"invalid_grant"}`, down, "503", false},
		{429, ``, down, "429", false},
		{400, `{"error":"temporarily_unavailable"}`, down, "temporarily_unavailable", false},
		{200, `<html>$T`, down, "no token", false},
		{200, `{"token_type":"Bearer"}`, down, "no token", false},
		{200, `{"access_token":"a","expires_in":"$T"}`, down, "no token", false},
		{200, `{"access_token":"a\r\nX: y"}`, down, "header", false},
		{401, `$T`, wrong, "401", false},
		{400, `{"error":"invalid_client","error_description":"$T"}`, wrong, "invalid_client", false},
		{403, `{"error":"unauthorized_client"}`, wrong, "unauthorized_client", false},
		{200, `{"error":"incorrect_client_credentials"}`, wrong, "incorrect_client_credentials", false},
		{401, `{"error":"access_denied"}`, wrong, "access_denied", false},
		{400, `{"error":"invalid_dpop_proof"}`, wrong, "invalid_dpop_proof", false},
		{401, `{"error":"invalid_grant"}`, refused, "invalid_grant", true},
		{401, `{"error":"invalid_token"}`, refused, "invalid_token", true},
		{404, `$T`, wrong, "no token endpoint", false},
		{307, ``, wrong, "307", false},
		{200, `{"access_token":"a","token_type":"N_A"}`, wrong, "bearer", false},
		{200, `{"access_token":"a","issued_token_type":"urn:ietf:params:oauth:token-type:refresh_token"}`, wrong, "bearer", false},
		{200, `{"access_token":"$T"}`, wrong, "own token", false},
		{400, `{"error":"invalid_request","error_description":"bad $T","error_uri":"https://x/$T"}`, refused, "invalid_request", true},
		{400, `{"error":"interaction_required","error_codes":[50079],"claims":"$T"}`, refused, "AADSTS50079", true},
		{400, `{"error":"$T"}`, refused, "an error of its own", false},
		{200, `{"error":"bad_refresh_token"}`, refused, "bad_refresh_token", true},
		{403, `<html>A firewall says no`, refused, "403", false},
	} {
		t.Run(fmt.Sprint(c.status, c.body), func(t *testing.T) {
			_, err := exchangeAt(t, "secret", answering(c.status, c.body))
			require.ErrorContains(t, err, c.says)
			cause := refusal.From(err, "")
			require.Equal(t, c.reason, cause.Reason)
			require.NotContains(t, err.Error()+cause.Fix, subjectToken)
			require.Equal(t, c.endsGrant, errors.Is(err, ErrGrantRefused))
		})
	}
}

func TestABrokenConnectionIsAnOutageWithNothingQuoted(t *testing.T) {
	_, err := exchangeAt(t, "secret", func(w http.ResponseWriter, _ *http.Request) {
		connection, _, _ := http.NewResponseController(w).Hijack()
		fmt.Fprint(connection, subjectToken+"\r\n\r\n")
		connection.Close()
	})
	require.Equal(t, v1alpha1.ReasonProviderUnavailable, refusal.From(err, "").Reason)
	require.NotContains(t, err.Error(), subjectToken)
}

func TestLifetimes(t *testing.T) {
	for member, want := range map[string]time.Duration{`"expires_in":900`: 870 * time.Second, `"expires_in":"900"`: 870 * time.Second, `"expires_in":40`: 20 * time.Second} {
		issued, err := exchangeAt(t, "secret", answering(200, `{"access_token":"a","token_type":"bearer",`+member+`}`))
		require.NoError(t, err)
		received := issued.Expiry.Add(-want - min(want, renewalMargin))
		require.Equal(t, want, RenewAt(issued, received).Sub(received))
		require.WithinDuration(t, time.Now(), received, time.Minute)
	}
	issued, err := exchangeAt(t, "secret", answering(200, `{"access_token":"a"}`))
	require.NoError(t, err)
	require.Zero(t, RenewAt(issued, time.Now()))
}

func TestASecretWorksAsEditorsSaveIt(t *testing.T) {
	var sent string
	_, err := exchangeAt(t, "\ufeffa+b:c\r\n", func(w http.ResponseWriter, r *http.Request) {
		_, sent, _ = r.BasicAuth()
		answering(200, `{"access_token":"a"}`)(w, r)
	})
	require.NoError(t, err)
	require.Equal(t, url.QueryEscape("a+b:c"), sent)
}

func TestUnusableSecretsNameTheirCause(t *testing.T) {
	key, err := keyutil.MakeEllipticPrivateKeyPEM()
	require.NoError(t, err)
	provider := providerWith(v1alpha1.ProviderClient{PrivateKeyRef: &v1alpha1.SecretKeyRef{}})
	provider.Spec.Preset = v1alpha1.PresetEntra
	for secret, says := range map[string]string{"\n": "missing or empty", "hunter2": "private key in PEM", string(key): "certificate"} {
		_, err := clientAt("https://login.test/token", provider, secret)
		require.ErrorContains(t, err, says)
		require.Equal(t, v1alpha1.ReasonCredentialMisconfigured, refusal.From(err, "").Reason)
	}
}

func TestAnAssertionPassesAtAProviderWhoseClockIsBehind(t *testing.T) {
	key, err := keyutil.MakeEllipticPrivateKeyPEM()
	require.NoError(t, err)
	sign, err := newAssertions(providerWith(v1alpha1.ProviderClient{ID: "chokepoint"}), "", string(key))
	require.NoError(t, err)
	compact, err := sign()
	require.NoError(t, err)
	assertion, err := jwt.ParseSigned(compact, []jose.SignatureAlgorithm{jose.ES256})
	require.NoError(t, err)
	var claims jwt.Claims
	require.NoError(t, assertion.UnsafeClaimsWithoutVerification(&claims))
	require.NoError(t, claims.ValidateWithLeeway(jwt.Expected{Time: time.Now().Add(-20 * time.Second)}, 0))
}

func TestAuth0WithoutAProfileGetsItsOnBehalfOfRequest(t *testing.T) {
	sent := make(chan url.Values, 1)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_ = r.ParseForm()
		sent <- r.PostForm
		answering(200, `{"access_token":"a","expires_in":86400,"token_type":"Bearer","issued_token_type":"`+accessTokenType+`"}`)(w, r)
	}))
	defer server.Close()
	provider := providerWith(v1alpha1.ProviderClient{ID: "chokepoint"})
	provider.Spec.Preset = v1alpha1.PresetAuth0
	client, err := clientAt(server.URL, provider, "secret")
	require.NoError(t, err)
	_, err = client.Exchange(t.Context(), &provider.Spec, &v1alpha1.TokenExchange{Audience: "issues"}, subjectToken)
	require.NoError(t, err)
	require.Equal(t, url.Values{
		"grant_type": {"urn:ietf:params:oauth:grant-type:token-exchange"}, "client_id": {"chokepoint"}, "client_secret": {"secret"},
		"subject_token": {subjectToken}, "subject_token_type": {accessTokenType}, "requested_token_type": {accessTokenType}, "audience": {"issues"},
	}, <-sent)
}

func TestTheEndpointsQueryCannotReplaceTheFlowsParameters(t *testing.T) {
	client := &Client{id: "app", AuthorizationURL: "https://a.test/auth?access_type=offline&scope=admin&redirect_uri=x"}
	address, err := client.AuthorizeURL(&Authorization{RedirectURI: "https://c.test/back", State: "s", Verifier: "v"})
	require.NoError(t, err)
	parsed, err := url.Parse(address)
	require.NoError(t, err)
	require.Equal(t, url.Values{
		"access_type": {"offline"}, "response_type": {"code"}, "client_id": {"app"}, "redirect_uri": {"https://c.test/back"}, "state": {"s"},
		"code_challenge": {oauth2.S256ChallengeFromVerifier("v")}, "code_challenge_method": {"S256"},
	}, parsed.Query())
}
