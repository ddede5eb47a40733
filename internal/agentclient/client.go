// Package agentclient acts as an agent does, from its key file, for a developer's trials.
package agentclient

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/chokepoint-operator/chokepoint/internal/names"
	"github.com/chokepoint-operator/chokepoint/internal/token"
)

// requestTimeout bounds all but MCP calls, which may take hours.
const requestTimeout = 30 * time.Second

// HTTPClient trusts the system's roots and caBundle. It follows no redirect, which could carry a
// token elsewhere.
func HTTPClient(caBundle []byte) (*http.Client, error) {
	transport := http.DefaultTransport.(*http.Transport).Clone()
	if len(caBundle) > 0 {
		roots, err := x509.SystemCertPool()
		if err != nil {
			return nil, err
		}
		if !roots.AppendCertsFromPEM(caBundle) {
			return nil, errors.New("the CA file holds no PEM certificate")
		}
		transport.TLSClientConfig = &tls.Config{RootCAs: roots, MinVersion: tls.VersionTLS12}
	}
	return &http.Client{
		Transport:     transport,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}, nil
}

type withBearer struct {
	next  http.RoundTripper
	token string
}

func (w withBearer) RoundTrip(request *http.Request) (*http.Response, error) {
	request = request.Clone(request.Context())
	request.Header.Set("Authorization", "Bearer "+w.token)
	return w.next.RoundTrip(request)
}

// Client is an agent.
type Client struct {
	Key  *token.KeyFile
	HTTP *http.Client
}

// Token is the answer to an exchange.
type Token struct {
	AccessToken string `json:"access_token"`
	TokenType   string `json:"token_type"`
	ExpiresIn   int    `json:"expires_in"`
}

// Refused is the token service's refusal.
type Refused struct {
	Code        string `json:"error"`
	Description string `json:"error_description"`
}

func (r *Refused) Error() string {
	return "The exchange was refused (" + r.Code + "). " + r.Description
}

// Exchange trades a person's token for an access token. resource, if set, narrows it to that MCP URL.
func (c *Client) Exchange(ctx context.Context, subjectToken, resource string) (*Token, error) {
	assertion, err := c.Key.Assertion(time.Now())
	if err != nil {
		return nil, err
	}
	form := url.Values{
		"grant_type":            {"urn:ietf:params:oauth:grant-type:token-exchange"},
		"subject_token":         {subjectToken},
		"subject_token_type":    {"urn:ietf:params:oauth:token-type:access_token"},
		"client_id":             {c.Key.ClientID},
		"client_assertion_type": {"urn:ietf:params:oauth:client-assertion-type:jwt-bearer"},
		"client_assertion":      {assertion},
	}
	if resource != "" {
		form.Set("resource", resource)
	}
	var answer struct {
		Token
		Refused
	}
	response, err := c.Fetch(ctx, c.Key.TokenEndpoint, form, &answer)
	switch {
	case err != nil:
		return nil, err
	case answer.Code != "":
		return nil, &answer.Refused
	case answer.AccessToken == "":
		return nil, fmt.Errorf("%s answered %s, and not as a token endpoint does", c.Key.TokenEndpoint, response.Status)
	}
	return &answer.Token, nil
}

// Reply is a response without its body.
type Reply struct {
	Status     string
	StatusCode int
	Header     http.Header
	TLS        *tls.ConnectionState
}

// Fetch gets a URL, or posts a form to it, and decodes the body into answer if it is JSON.
func (c *Client) Fetch(ctx context.Context, address string, form url.Values, answer any) (*Reply, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, strings.NewReader(form.Encode()))
	if err != nil {
		return nil, err
	}
	if form != nil {
		request.Method = http.MethodPost
		request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	}
	response, err := c.HTTP.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	_ = json.NewDecoder(io.LimitReader(response.Body, 1<<20)).Decode(answer) // Callers see that answer is empty.
	return &Reply{response.Status, response.StatusCode, response.Header, response.TLS}, nil
}

// ServerURL finds a server in the key file by <name> or <namespace>/<name>. A URL stands for itself,
// if it is under the origin: the access token must go nowhere else.
func (c *Client) ServerURL(server string) (string, error) {
	if strings.Contains(server, "://") {
		if !strings.HasPrefix(server, c.Origin()+"/") {
			return "", fmt.Errorf("%s is not under this key's origin, %s", server, c.Origin())
		}
		return server, nil
	}
	namespace, _, _ := strings.Cut(c.Key.ClientID, "/")
	known := slices.Sorted(maps.Keys(c.Key.Servers))
	candidates := slices.DeleteFunc(slices.Clone(known), func(id string) bool { return !strings.HasSuffix(id, "/"+server) })
	if len(candidates) != 1 {
		candidates = []string{server, namespace + "/" + server}
	}
	for _, id := range candidates {
		if address := c.Key.Servers[id]; address != "" {
			return address, nil
		}
	}
	return "", fmt.Errorf("the key file has no server %q, only %q: get it again if the Agent's access has changed, or give the MCP URL", server, known)
}

// Origin is the address of the token service that the key belongs to.
func (c *Client) Origin() string { return strings.TrimSuffix(c.Key.TokenEndpoint, names.TokenPath) }

// Connect opens an MCP session with an access token.
func (c *Client) Connect(ctx context.Context, address, accessToken, version string) (*mcp.ClientSession, error) {
	authorized := *c.HTTP
	authorized.Transport = withBearer{c.HTTP.Transport, accessToken}
	transport := &mcp.StreamableClientTransport{Endpoint: address, HTTPClient: &authorized, DisableStandaloneSSE: true}
	return mcp.NewClient(&mcp.Implementation{Name: "chokepoint", Version: version}, nil).Connect(ctx, transport, nil)
}
