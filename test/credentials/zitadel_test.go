package credentials_test

import (
	"context"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	gooidc "github.com/coreos/go-oidc/v3/oidc"
	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"
	"github.com/stretchr/testify/require"
	"github.com/zitadel/oidc/v3/example/server/exampleop"
	"github.com/zitadel/oidc/v3/example/server/storage"
	"github.com/zitadel/oidc/v3/pkg/oidc"
	"github.com/zitadel/oidc/v3/pkg/op"

	"github.com/chokepoint-operator/chokepoint/api/v1alpha1"
	"github.com/chokepoint-operator/chokepoint/internal/consent"
	"github.com/chokepoint-operator/chokepoint/internal/names"
	"github.com/chokepoint-operator/chokepoint/test/harness"
)

// zitadel is an OpenID provider of the package op. Only its users and its exchange policy are ours.
type zitadel struct {
	*storage.Storage
	issuer, name, prefix string
}

// everyone has the password "password".
type everyone struct{}

func (everyone) ExampleClientID() string                       { return "" }
func (u everyone) GetUserByUsername(name string) *storage.User { return u.GetUserByID(name) }
func (everyone) GetUserByID(id string) *storage.User {
	return &storage.User{ID: id, Username: id, Password: "password", Email: id + "@example.com"}
}

type jwtClient struct{ op.Client }

func (jwtClient) AccessTokenType() op.AccessTokenType  { return op.AccessTokenTypeJWT }
func (jwtClient) IDTokenUserinfoClaimsAssertion() bool { return true }

func (z *zitadel) GetClientByClientID(ctx context.Context, id string) (op.Client, error) {
	client, err := z.Storage.GetClientByClientID(ctx, id)
	return jwtClient{client}, err
}

func (z *zitadel) ValidateTokenExchangeRequest(_ context.Context, request op.TokenExchangeRequest) error {
	if request.GetExchangeSubject() != "alice" || !slices.Equal(request.GetAudience(), []string{"api://issues"}) {
		return oidc.ErrInvalidTarget()
	}
	return nil
}

// onAnotherSite makes a browser treat a test server as cross-site to the origin, as real ones are.
func onAnotherSite(server *httptest.Server) string {
	return "http://" + strings.Replace(server.Listener.Addr().String(), "127.0.0.1", "localhost", 1)
}

func newZitadel(t *testing.T, e *harness.Env, allow string) *zitadel {
	server := httptest.NewUnstartedServer(nil)
	t.Cleanup(server.Close)
	clients := map[string]*storage.Client{"chokepoint": storage.WebClient("chokepoint", clientSecret, e.Origin+consent.SignInPath)}
	z := &zitadel{storage.NewStorageWithClients(everyone{}, clients), onAnotherSite(server), e.Namespace, e.Namespace + ":"}
	server.Config.Handler = exampleop.SetupServer(z.issuer, z, slog.New(slog.DiscardHandler), false)
	server.Start()
	putSecret(e, names.DefaultSystemNamespace, e.Namespace, clientSecret)
	e.Apply(`
kind: IdentityProvider
metadata: {name: $NS}
spec:
  issuer: %s
  prefix: "$NS:"
  audiences: [chokepoint]
  client: {id: chokepoint, secretKeyRef: {name: $NS, key: value}}
  %s`, z.issuer, allow)
	return z
}

// token is what an application would hold after signing the person in.
func (z *zitadel) token(t *testing.T, person string) string {
	key, err := z.SigningKey(t.Context())
	require.NoError(t, err)
	signer, err := jose.NewSigner(jose.SigningKey{Algorithm: key.SignatureAlgorithm(), Key: jose.JSONWebKey{Key: key.Key(), KeyID: key.ID()}}, nil)
	require.NoError(t, err)
	signed, err := jwt.Signed(signer).Claims(oidc.NewAccessTokenClaims(z.issuer, person, []string{"chokepoint"}, time.Now().Add(time.Hour), person, "app", 0)).Serialize()
	require.NoError(t, err)
	return signed
}

func TestRFC8693AgainstAnIndependentServer(t *testing.T) {
	e := start(t)
	provider := newZitadel(t, e, exchangeAllowed)
	discovered, err := gooidc.NewProvider(t.Context(), provider.issuer)
	require.NoError(t, err)
	verifier, server := discovered.Verifier(&gooidc.Config{ClientID: "api://issues"}), e.NewServer()
	addTool(server, "whoami", func(header http.Header) string {
		verified, err := verifier.Verify(t.Context(), strings.TrimPrefix(header.Get("Authorization"), "Bearer "))
		if err != nil {
			return err.Error()
		}
		return verified.Subject
	})
	url := e.Register("issues", server.URL, "credential: "+exchangeCredential)
	e.ApproveOffered("issues", server)
	delegate(e, []string{provider.prefix + "alice", provider.prefix + "bob"}, "issues")

	require.Equal(t, "alice", textOf(e.Allowed(url, e.Exchange("helper", provider.token(t, "alice")), "whoami", nil)))
	bob := e.Exchange("helper", provider.token(t, "bob"))
	_, incident := e.Refused(url, bob, "whoami", nil, v1alpha1.ReasonExchangeRefused)
	require.Contains(t, incident.Spec.Message, "invalid_target")

	putSecret(e, names.DefaultSystemNamespace, e.Namespace, secretMark+"-wrong")
	e.Refused(url, bob, "whoami", nil, v1alpha1.ReasonCredentialMisconfigured)
}
