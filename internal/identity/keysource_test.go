package identity

import (
	"encoding/pem"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/chokepoint-operator/chokepoint/api/v1alpha1"
	"github.com/chokepoint-operator/chokepoint/internal/identity/identitytest"
	"github.com/chokepoint-operator/chokepoint/internal/token"
)

func eventually(t *testing.T, condition func() bool) {
	t.Helper()
	require.Eventually(t, condition, time.Minute, 20*time.Millisecond)
}

func TestANewKeyWorksAtOnceAndInventedOnesCostFewFetches(t *testing.T) {
	t.Parallel()
	provider := identitytest.New(t)
	v := newVerifier(t, provider.Object("corp"))
	require.Empty(t, reasonFor(t, v, provider.Token(alice)))

	forged := token.NewKey()
	forged.KeyID = provider.Keys()[0].KeyID
	for range 20 {
		require.Equal(t, v1alpha1.ReasonSubjectTokenInvalid, reasonFor(t, v, provider.TokenSignedBy(forged, alice)))
	}
	provider.SetKeys(token.NewKey())
	var callers sync.WaitGroup
	for range 20 {
		callers.Go(func() { assert.Empty(t, reasonFor(t, v, provider.Token(alice))) })
	}
	callers.Wait()

	before, start := provider.Fetches.Load(), time.Now()
	for range 100 {
		require.Equal(t, v1alpha1.ReasonSubjectTokenInvalid, reasonFor(t, v, provider.TokenSignedBy(token.NewKey(), alice)))
	}
	require.LessOrEqual(t, provider.Fetches.Load()-before, refetchBurst+1+int64(time.Since(start)/refetchInterval))
	require.Empty(t, reasonFor(t, v, provider.Token(alice)))
}

func TestKnownKeysOutlastAnOutageAndAnEdit(t *testing.T) {
	t.Parallel()
	provider := identitytest.New(t)
	v := newVerifier(t, provider.Object("corp"))
	known := provider.Token(alice)
	require.Empty(t, reasonFor(t, v, known))

	provider.Down.Store(true)
	provider.SetKeys(token.NewKey())
	require.Equal(t, v1alpha1.ReasonProviderUnavailable, reasonFor(t, v, provider.Token(alice)))
	edited := provider.Object("corp")
	edited.Spec.Blocked = []string{"mallory"}
	v.SetProviders(t.Context(), []*v1alpha1.IdentityProvider{edited})
	require.Empty(t, reasonFor(t, v, known))

	provider.Down.Store(false)
	eventually(t, func() bool { return reasonFor(t, v, provider.Token(alice)) == "" })
}

func TestAWithdrawnKeyIsDroppedUnasked(t *testing.T) {
	t.Parallel()
	provider := identitytest.New(t)
	source := newKeySource(connectionOf(provider.Object("corp")), slog.New(slog.DiscardHandler))
	source.interval = 10 * time.Millisecond
	source.start(t.Context())
	presented, _ := parseToken(provider.Token(alice))
	works := func() bool {
		_, signed := presented.verifyWith(source.current.Load().keys)
		return signed
	}
	eventually(t, works)
	provider.SetKeys(token.NewKey())
	eventually(t, func() bool { return !works() })
}

func TestCheckNamesTheCause(t *testing.T) {
	const good = `{"issuer":"$URL","jwks_uri":"$URL/keys"}`
	oneKey := `{"keys":[{"kty":"later"},` + token.FormatPublicKey(token.NewKey()) + `]}`
	for _, test := range []struct {
		status                int
		discovery, keys, want string
	}{
		{200, good, oneKey, ""},
		{404, good, oneKey, "answered with status 404"},
		{302, good, oneKey, "redirect"},
		{200, "<html>", oneKey, "did not answer with the expected JSON"},
		{200, strings.Repeat(" ", maxDocumentSize) + good, oneKey, "more than 1 MiB"},
		{200, `{"issuer":"$URL/"}`, oneKey, "spec.issuer must match it exactly"},
		{200, `{"issuer":"$URL"}`, oneKey, "has no jwks_uri"},
		{200, `{"issuer":"$URL","jwks_uri":"http://keys.invalid/"}`, oneKey, "http works only on loopback"},
		{200, good, `{}`, "is not a JWK set"},
		{200, good, `{"keys":[{"kty":"oct","k":"c2VjcmV0"}]}`, "holds no public signing key"},
	} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Location", "/keys")
			if r.URL.Path == "/keys" {
				fmt.Fprint(w, test.keys)
				return
			}
			w.WriteHeader(test.status)
			fmt.Fprint(w, strings.ReplaceAll(test.discovery, "$URL", "http://"+r.Host))
		}))
		err := Check(t.Context(), &v1alpha1.IdentityProvider{Spec: spec{Issuer: server.URL}})
		server.Close()
		if test.want == "" {
			require.NoError(t, err)
		} else {
			require.ErrorContains(t, err, test.want)
		}
	}
}

func TestAPrivateCAMustBeGiven(t *testing.T) {
	provider := identitytest.New(t)
	provider.Server = httptest.NewTLSServer(provider)
	object := provider.Object("corp")
	require.ErrorContains(t, Check(t.Context(), object), "put that CA in spec.tls.caBundle")

	object.Spec.TLS = &v1alpha1.TLSConfig{CABundle: "-----BEGIN CERTIFICATE-----"}
	require.ErrorContains(t, Check(t.Context(), object), "tls.caBundle is unusable")

	object.Spec.TLS.CABundle = string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: provider.Certificate().Raw}))
	require.NoError(t, Check(t.Context(), object))
	require.Empty(t, reasonFor(t, newVerifier(t, object), provider.Token(alice)))

	provider.Close()
	require.EqualError(t, Check(t.Context(), object),
		`discovery failed: "`+provider.URL+`/.well-known/openid-configuration" cannot be reached: connection refused`)
}
