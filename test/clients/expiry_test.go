package clients_test

import (
	"net/http"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/stretchr/testify/require"
	"golang.org/x/oauth2"

	"github.com/chokepoint-operator/chokepoint/internal/audit"
	"github.com/chokepoint-operator/chokepoint/test/harness"
)

// The Go SDK gives a whole session up when its standing stream keeps ending with no new event id.
// Chokepoint ends that stream with each token, so in a quiet hour it would.
func TestGoSessionOutlivesManyTokens(t *testing.T) {
	t.Parallel()
	for name, options := range map[string]*mcp.StreamableHTTPOptions{
		"a server without event ids": nil,
		"a server with event ids":    {EventStore: mcp.NewMemoryEventStore(nil)},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			e, server := harness.New(t), startGoServer(t, options)
			address := connect(e, "docs", server.url, goServerGrant)
			tokens := &expiringStreams{lasting: e.Exchange("agent", e.Provider.Token("alice"))}
			for _, life := range []time.Duration{briefLife, 2 * briefLife, 3 * briefLife} {
				expiry := time.Now().Add(life)
				tokens.brief = append(tokens.brief, briefToken{e.Exchange("agent", aliceUntil(e, expiry)), expiry})
			}
			// With the default of five retries, it would take six tokens.
			client := openGoClient(t, &mcp.StreamableClientTransport{Endpoint: address, HTTPClient: &http.Client{Transport: tokens}, MaxRetries: 1}, "2025-11-25")
			require.NoError(t, client.Subscribe(t.Context(), &mcp.SubscribeParams{URI: "docs://payments/index"}))
			if options != nil {
				require.NoError(t, server.ResourceUpdated(t.Context(), &mcp.ResourceUpdatedNotificationParams{URI: "docs://payments/index"}))
				await(t, client.updated)
			}

			e.Eventually("the stream has outlived the brief tokens", func() bool {
				require.NoError(t, client.Ping(t.Context(), nil))
				return tokens.outlived.Load()
			})
			require.Empty(t, client.updated, "an event was replayed")
			client.awaitUpdate(t, e, server)
		})
	}
}

func TestGoClientOutlivesItsSubscription(t *testing.T) {
	t.Parallel()
	e, server := harness.New(t), startGoServer(t, &mcp.StreamableHTTPOptions{Stateless: true})
	address := connect(e, "docs", server.url, goServerGrant)
	token := &oauth2.Token{AccessToken: e.Exchange("agent", aliceUntil(e, time.Now().Add(briefLife)))}
	bearer := &oauth2.Transport{Source: oauth2.StaticTokenSource(token)}
	client := openGoClient(t, &mcp.StreamableClientTransport{Endpoint: address, HTTPClient: &http.Client{Transport: bearer}}, modern)

	e.Eventually("the subscription ends with its token", func() bool {
		return slices.ContainsFunc(e.Audit(), func(line audit.Line) bool { return line.Method == "subscriptions/listen" })
	})
	require.Equal(t, http.StatusUnauthorized, ping(e, address, token.AccessToken).Status)
	token.AccessToken = e.Exchange("agent", e.Provider.Token("alice"))
	require.JSONEq(t, `{"n":1}`, client.call(t, "echo", map[string]any{"n": 1}))
}

type briefToken struct {
	value  string
	expiry time.Time
}

// expiringStreams opens standing streams with the brief tokens, for as long as there are any.
type expiringStreams struct {
	brief    []briefToken
	lasting  string
	outlived atomic.Bool
}

func (s *expiringStreams) RoundTrip(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	r.Header.Set("Authorization", "Bearer "+s.tokenFor(r.Method))
	return http.DefaultTransport.RoundTrip(r)
}

func (s *expiringStreams) tokenFor(method string) string {
	if method == http.MethodGet {
		for _, token := range s.brief {
			if time.Until(token.expiry) > briefLife/2 {
				return token.value
			}
		}
		s.outlived.Store(true)
	}
	return s.lasting
}
