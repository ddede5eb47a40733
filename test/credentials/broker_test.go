package credentials_test

import (
	"encoding/json"
	"testing"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/chokepoint-operator/chokepoint/api/v1alpha1"
	"github.com/chokepoint-operator/chokepoint/internal/brokerwire"
	"github.com/chokepoint-operator/chokepoint/internal/names"
	"github.com/chokepoint-operator/chokepoint/internal/token"
	"github.com/chokepoint-operator/chokepoint/test/harness"
)

// brokerRequest is a proxy's request, before it is signed.
type brokerRequest struct {
	brokerwire.Proof
	key                    jose.JSONWebKey
	proofType, accessToken string
}

func keysIn(t *testing.T, e *harness.Env, namespace, name string) *token.KeySet {
	var secret corev1.Secret
	require.NoError(t, e.Client.Get(t.Context(), client.ObjectKey{Namespace: namespace, Name: name}, &secret))
	keys, err := token.ParseKeySet(secret.Data[token.KeySetFile])
	require.NoError(t, err)
	return keys
}

// asProxyOf returns the request that a server's proxy would now make.
func asProxyOf(t *testing.T, e *harness.Env, server, narrowed string) brokerRequest {
	var object v1alpha1.McpServer
	e.Get(server, &object)
	return brokerRequest{
		key: keysIn(t, e, e.Namespace, names.ProxyKeySecret(server)).Signing().Key, proofType: brokerwire.ProofType, accessToken: narrowed,
		Expiry: time.Now().Add(time.Minute).Unix(), AccessToken: brokerwire.Digest(narrowed),
		URL: object.Spec.URL, Settings: brokerwire.Settings(&object.Spec.Credential),
	}
}

func (r *brokerRequest) use(accessToken string) {
	r.accessToken, r.AccessToken = accessToken, brokerwire.Digest(accessToken)
}

func sign(t *testing.T, key jose.JSONWebKey, tokenType string, claims any) string {
	signer, err := token.NewSigner(key, tokenType)
	require.NoError(t, err)
	signed, err := signer.Sign(claims)
	require.NoError(t, err)
	return signed
}

func (r brokerRequest) send(t *testing.T, e *harness.Env, tokenService string) (reply brokerwire.Reply) {
	body, err := json.Marshal(brokerwire.Request{AccessToken: r.accessToken, Proof: sign(t, r.key, r.proofType, r.Proof)})
	require.NoError(t, err)
	require.NoError(t, json.Unmarshal(e.Post(tokenService+brokerwire.Path, "", string(body)).Body, &reply))
	return reply
}

func TestTheBrokerNeedsBothTheProxysKeyAndALiveNarrowedToken(t *testing.T) {
	s := newExchangeSetup(t)
	s.Register("wiki", s.server.URL, "credential: "+exchangeCredential)
	s.Grant("helper", s.provider.Prefix+"alice", "issues", "wiki")
	subjectToken := s.provider.Token("alice")
	narrowed, forWiki := s.Narrowed("helper", subjectToken, "issues"), s.Narrowed("helper", subjectToken, "wiki")
	good := asProxyOf(t, s.Env, "issues", narrowed)
	s.Eventually("the proxy's own request works", func() bool { return good.send(t, s.Env, s.Origin).Token != "" })

	ours := keysIn(t, s.Env, names.DefaultSystemNamespace, names.SigningKeysSecret)
	var claims token.Claims
	require.NoError(t, token.VerifySignature(narrowed, ours.Public(), token.AccessTokenType, &claims))
	expired := claims
	expired.Expiry = time.Now().Unix() - 1

	for name, spoil := range map[string]func(*brokerRequest){
		"no access token":              func(r *brokerRequest) { r.use("") },
		"a token signed by the proxy":  func(r *brokerRequest) { r.use(sign(t, r.key, token.AccessTokenType, claims)) },
		"an expired token":             func(r *brokerRequest) { r.use(sign(t, ours.Signing().Key, token.AccessTokenType, expired)) },
		"a token that is not narrowed": func(r *brokerRequest) { r.use(s.accessToken("alice")) },
		"another server's token":       func(r *brokerRequest) { r.use(forWiki) },
		"the person's own token":       func(r *brokerRequest) { r.use(subjectToken) },
		"the agent's key":              func(r *brokerRequest) { r.key = s.KeyFile("helper").PrivateKey },
		"another proxy's key":          func(r *brokerRequest) { r.key = asProxyOf(t, s.Env, "wiki", "").key },
		"a proof for another token":    func(r *brokerRequest) { r.AccessToken = brokerwire.Digest(forWiki) },
		"a proof of another type":      func(r *brokerRequest) { r.proofType = token.AccessTokenType },
		"an expired proof":             func(r *brokerRequest) { r.Expiry = time.Now().Add(-time.Minute).Unix() },
		"a lasting proof":              func(r *brokerRequest) { r.Expiry = time.Now().Add(time.Hour).Unix() },
		"another URL":                  func(r *brokerRequest) { r.URL += "/other" },
		"other scopes":                 func(r *brokerRequest) { r.Settings = brokerwire.Settings(&v1alpha1.Credential{}) },
	} {
		request := asProxyOf(t, s.Env, "issues", narrowed)
		spoil(&request)
		reply := request.send(t, s.Env, s.Origin)
		require.NotNil(t, reply.Refusal, name)
		require.Equal(t, brokerwire.Reply{Refusal: reply.Refusal}, reply, name)
	}
	require.Len(t, s.provider.requests(), 1)
}

func TestTheBrokerDecidesAgain(t *testing.T) {
	s := newExchangeSetup(t)
	narrowed := s.Narrowed("helper", s.provider.Token("alice"), "issues")
	answersWith := func(reason v1alpha1.Reason) {
		s.Eventually("the broker says "+string(reason), func() bool {
			request := asProxyOf(t, s.Env, "issues", narrowed)
			request.Held = "a cached token"
			refused := request.send(t, s.Env, s.Origin).Refusal
			return refused != nil && refused.Reason == reason
		})
	}
	s.Delete("helper", &v1alpha1.Delegation{})
	answersWith(v1alpha1.ReasonNoDelegation)
	s.Patch("helper", &v1alpha1.Agent{}, `{"metadata":{"annotations":{"chokepoint.dev/suspended":"true"}}}`)
	answersWith(v1alpha1.ReasonAgentSuspended)
	s.Patch(s.provider.Name, &v1alpha1.IdentityProvider{}, `{"spec":{"blocked":["`+s.provider.Prefix+`alice"]}}`)
	answersWith(v1alpha1.ReasonSubjectBlocked)
	s.Delete("helper", &v1alpha1.Agent{})
	answersWith(v1alpha1.ReasonServerNotGranted)
	require.Empty(t, s.provider.requests())
}
