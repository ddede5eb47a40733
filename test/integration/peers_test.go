package integration_test

import (
	"bufio"
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"

	"github.com/chokepoint-operator/chokepoint/test/program"
)

// startPeer runs a server that prints its URL, and ends when its standard input does.
func startPeer(t *testing.T, name string, args ...string) (address string, stdin io.Writer) {
	t.Helper()
	command := exec.CommandContext(t.Context(), name, args...)
	command.Stderr = t.Output()
	stdin, err := command.StdinPipe()
	require.NoError(t, err)
	stdout, err := command.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, command.Start())
	t.Cleanup(func() { _ = command.Wait() })
	line, err := bufio.NewReader(stdout).ReadString('\n')
	require.NoError(t, err)
	return strings.TrimSpace(line), stdin
}

func findPython(t *testing.T) string {
	t.Helper()
	python := program.Find(t, "python3")
	const check = `import importlib.util as u; assert all(map(u.find_spec, ["mcp", "fastmcp", "jwt", "requests"]))`
	program.Require(t, "Python's mcp, fastmcp, pyjwt and requests", exec.Command(python, "-c", check).Run())
	return python
}

// oidcProvider is npm's oidc-provider.
type oidcProvider struct {
	t      *testing.T
	issuer string
}

func startOIDCProvider(t *testing.T) oidcProvider {
	t.Helper()
	node := program.Find(t, "node")
	_, err := os.Stat("../node/node_modules/oidc-provider")
	program.Require(t, "npm's oidc-provider", err)
	issuer, _ := startPeer(t, node, "../node/provider.js")
	return oidcProvider{t, issuer}
}

// signIn goes through the authorization code flow as a browser would, and returns the person's token.
func (p oidcProvider) signIn(user string) string {
	p.t.Helper()
	app := oauth2.Config{
		ClientID: "support-app", ClientSecret: "secret", RedirectURL: p.issuer + "/signed-in", Scopes: []string{"openid", "tools"},
		Endpoint: oauth2.Endpoint{AuthURL: p.issuer + "/auth", TokenURL: p.issuer + "/token"},
	}
	jar, err := cookiejar.New(nil)
	require.NoError(p.t, err)
	browser := &http.Client{Jar: jar}
	landed := func(response *http.Response, err error) *url.URL {
		require.NoError(p.t, err)
		require.NoError(p.t, response.Body.Close())
		return response.Request.URL
	}
	//nolint:bodyclose // landed closes them.
	for page, step := landed(browser.Get(app.AuthCodeURL("state"))), 0; ; step++ {
		if code := page.Query().Get("code"); code != "" {
			token, err := app.Exchange(p.t.Context(), code)
			require.NoError(p.t, err)
			return token.AccessToken
		}
		prompts := []string{"login", "consent"}
		require.Less(p.t, step, len(prompts), "signing in ended at %s", page)
		page = landed(browser.PostForm(page.String(), url.Values{"prompt": {prompts[step]}, "login": {user}, "password": {"any"}}))
	}
}

func (p oidcProvider) serviceToken() string {
	p.t.Helper()
	job := clientcredentials.Config{ClientID: "reporting-job", ClientSecret: "secret", TokenURL: p.issuer + "/token", Scopes: []string{"tools"}}
	token, err := job.Token(p.t.Context())
	require.NoError(p.t, err)
	return token.AccessToken
}
