package clients_test

import (
	"bytes"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/chokepoint-operator/chokepoint/api/v1alpha1"
	"github.com/chokepoint-operator/chokepoint/internal/names"
	"github.com/chokepoint-operator/chokepoint/test/harness"
)

// briefLife is long enough for a busy machine to exchange the token.
const briefLife = 8 * time.Second

func TestTypeScriptSDKOnBothSides(t *testing.T) {
	t.Parallel()
	runChecks(t, besideExamples(t, "sessions.js"), serve(t, node(t, "peers/server.js")), `tools: [{name: announce}, {name: ask}, `+
		`{name: asking_task}, {name: await_cancellation}, {name: count}, {name: endless_task}, {name: resume}, {name: wait}]`)
}

func TestTypeScriptSDKWithoutSessions(t *testing.T) {
	t.Parallel()
	runChecks(t, besideExamples(t, "sessionless.js"), startGoServer(t, &mcp.StreamableHTTPOptions{Stateless: true}).url, goServerGrant)
}

func TestPythonSessionWithFastMCPLastsThroughALongRun(t *testing.T) {
	t.Parallel()
	runChecks(t, python(t, "peers/long_run.py"), serve(t, python(t, "peers/server.py")), `tools: [{name: announce}, {name: ask}, {name: count}], `+docsGrant)
}

// runChecks runs a client's checks of the server "docs". The client asks for what only an administrator
// or an identity provider can do by a GET to $CONTROL/<action>.
func runChecks(t *testing.T, client *exec.Cmd, upstreamURL, grant string) {
	e := harness.New(t)
	c := &control{e: e, t: t, address: connect(e, "docs", upstreamURL, grant), keyPath: saveKey(t, e.KeyFile("agent"))}
	// Actions may fail the test, so they run on its goroutine.
	actions, ended := make(chan func()), make(chan error, 1)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		answer := make(chan string, 1)
		select {
		case actions <- func() { defer close(answer); answer <- c.do(r.URL.Path, r.FormValue("token")) }:
			_, _ = io.WriteString(w, <-answer)
		case <-r.Context().Done():
		}
	}))
	t.Cleanup(server.Close)

	var output bytes.Buffer
	client.Env = append(client.Env, "CHOKEPOINT_KEY="+c.keyPath, "CONTROL="+server.URL)
	client.Stdout, client.Stderr = &output, &output
	go func() { ended <- client.Run() }()
	for {
		select {
		case action := <-actions:
			action()
		case err := <-ended:
			require.NoError(t, err, "%s", &output)
			return
		}
	}
}

type control struct {
	e                *harness.Env
	t                *testing.T
	address, keyPath string
}

func (c *control) do(action, accessToken string) string {
	e := c.e
	switch action {
	case "/token":
		return e.Provider.Token("alice")
	case "/brief-token":
		return aliceUntil(e, time.Now().Add(briefLife))
	case "/await-expiry":
		e.Eventually("the token expires", func() bool { return ping(e, c.address, accessToken).Status == http.StatusUnauthorized })
	case "/grant-everything":
		e.Grant("agent", "alice", "docs")
	case "/approve":
		e.Approve("docs")
	case "/replace-key":
		c.replaceKey(accessToken)
	case "/revoke":
		e.Delete("agent", &v1alpha1.Delegation{})
	default:
		c.t.Fatalf("there is no action %s", action)
	}
	return ""
}

// replaceKey revokes the agent's key, and with it accessToken, and saves the next key.
func (c *control) replaceKey(accessToken string) {
	e := c.e
	e.Delete(names.AgentKeySecret("agent"), &corev1.Secret{})
	next := e.Exchange("agent", e.Provider.Token("alice"))
	e.Eventually("the proxy takes only the new key", func() bool {
		return ping(e, c.address, accessToken).Reference() != "" && ping(e, c.address, next).Reference() == ""
	})
	require.NoError(c.t, os.Rename(saveKey(c.t, e.KeyFile("agent")), c.keyPath))
}

func aliceUntil(e *harness.Env, expiry time.Time) string {
	return e.Provider.Mint(map[string]any{"sub": "alice", "exp": expiry.Unix()})
}
