package clients_test

import (
	"crypto/rand"
	"encoding/json"
	"encoding/pem"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/stretchr/testify/require"

	"github.com/chokepoint-operator/chokepoint/api/v1alpha1"
	"github.com/chokepoint-operator/chokepoint/internal/dev/issues"
	"github.com/chokepoint-operator/chokepoint/internal/token"
	"github.com/chokepoint-operator/chokepoint/test/harness"
)

const issuesGrant = `tools: [{name: list_issues}, {name: close_issue, when: 'args.repo == "payments"'}]`

var denial = regexp.MustCompile(`Access denied\. Reference ([a-z2-7]{12})\.`)

func TestExamplesListCallAndHandleADenial(t *testing.T) {
	t.Parallel()
	e := harness.New(t)
	connectIssues(t, e)
	env := []string{"CHOKEPOINT_KEY=" + saveKey(t, e.KeyFile("agent")), "CHOKEPOINT_SUBJECT_TOKEN=" + e.Provider.Token("alice")}

	for name, example := range map[string]struct {
		command    func(*testing.T) *exec.Cmd
		deniedTool string
	}{
		"Python":     {plainPython, "delete_repo"},
		"Go":         {plainGo, "delete_repo"},
		"TypeScript": {plainTypeScript, "delete_repo"},
		"LangGraph":  {func(t *testing.T) *exec.Cmd { return besideExamples(t, "frameworks.js", "langgraph") }, "close_issue"},
		"ADK":        {func(t *testing.T) *exec.Cmd { return besideExamples(t, "frameworks.js", "adk") }, "close_issue"},
	} {
		t.Run(name, func(t *testing.T) {
			output := run(t, example.command(t), env...)
			require.Regexp(t, `(?m)^tools: close_issue list_issues\n.*`+denial.String()+`(?s:.*)`+
				`Refunds time out.*\(for alice, through `+e.Namespace+`/agent\)`, output)
			require.Equal(t, example.deniedTool, e.For(t).Incident(denial.FindStringSubmatch(output)[1]).Spec.Tool)
		})
	}
}

func TestExamplesTrustTheCABesideTheKeyFile(t *testing.T) {
	t.Parallel()
	for name, example := range map[string]func(*testing.T) *exec.Cmd{"Python": plainPython, "Go": plainGo} {
		t.Run(name, func(t *testing.T) {
			keyPath, env := startPrivateOrigin(t), "CHOKEPOINT_SUBJECT_TOKEN=300"
			trusting := example(t)
			require.Contains(t, run(t, trusting, env, "CHOKEPOINT_KEY="+keyPath), "Refunds time out")

			require.NoError(t, os.Remove(filepath.Join(filepath.Dir(keyPath), "ca.crt")))
			wary := command(t, trusting.Path, trusting.Args[1:]...)
			wary.Env = trusting.Env
			output, err := wary.CombinedOutput()
			require.Error(t, err)
			require.Contains(t, string(output), "verify")
		})
	}
}

func TestPythonHelperRefreshes(t *testing.T) {
	t.Parallel()
	run(t, python(t, "peers/helper_checks.py"), "CHOKEPOINT_KEY="+startPrivateOrigin(t))
}

func plainPython(t *testing.T) *exec.Cmd     { return python(t, examples+"/python/plain.py") }
func plainGo(t *testing.T) *exec.Cmd         { return command(t, build(t, examples+"/go")) }
func plainTypeScript(t *testing.T) *exec.Cmd { return besideExamples(t, "plain.ts") }

// besideExamples runs a script in a project of the TypeScript examples, the peers and our npm packages.
func besideExamples(t *testing.T, script string, args ...string) *exec.Cmd {
	t.Helper()
	dir := t.TempDir()
	require.NoError(t, os.CopyFS(dir, os.DirFS(examples+"/typescript")))
	require.NoError(t, os.CopyFS(dir, os.DirFS("peers")))
	for _, name := range []string{"node_modules", "package.json"} {
		target, err := filepath.Abs(name)
		require.NoError(t, err)
		require.NoError(t, os.Symlink(target, filepath.Join(dir, name)))
	}
	return node(t, slices.Concat([]string{filepath.Join(dir, script)}, args)...)
}

// connectIssues runs the sample server, which verifies Chokepoint's token and says whom it names.
func connectIssues(t *testing.T, e *harness.Env) {
	t.Helper()
	upstream := httptest.NewUnstartedServer(nil)
	t.Cleanup(func() { _ = upstream.Config.Close() })
	address := "http://" + upstream.Listener.Addr().String() + "/mcp"
	e.Register("issues", address, "")
	var server v1alpha1.McpServer
	e.Get("issues", &server)
	upstream.Config.Handler = issues.Handler(t.Context(), *server.Status.UpstreamToken)
	upstream.Start()
	connect(e, "issues", address, issuesGrant)
}

func saveKey(t *testing.T, key *token.KeyFile) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "agent.chokepoint.json")
	require.NoError(t, os.WriteFile(path, key.Marshal(), 0o600))
	return path
}

// startPrivateOrigin stands in for Chokepoint under a private CA, and returns a key file for it. The
// subject token says what its token endpoint does: "down", "refuse", or how many seconds a token lives.
func startPrivateOrigin(t *testing.T) (keyPath string) {
	t.Helper()
	mux, tracker := http.NewServeMux(), issues.NewServer()
	mux.Handle("/mcp", mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return tracker }, nil))
	mux.HandleFunc("/token", func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		answer := map[string]any{"error_description": "Reference aaaaaaaaaaaa."}
		switch subject := r.PostFormValue("subject_token"); subject {
		case "down":
			w.WriteHeader(http.StatusServiceUnavailable)
		case "refuse":
			w.WriteHeader(http.StatusBadRequest)
		default:
			answer = map[string]any{"access_token": rand.Text(), "token_type": "Bearer", "expires_in": json.Number(subject)}
		}
		_ = json.NewEncoder(w).Encode(answer)
	})
	origin := httptest.NewUnstartedServer(mux)
	origin.Config.ErrorLog = log.New(io.Discard, "", 0) // Some handshakes are meant to fail.
	origin.StartTLS()
	t.Cleanup(func() { _ = origin.Config.Close() })

	keyPath = saveKey(t, &token.KeyFile{
		ClientID: "payments/agent", TokenEndpoint: origin.URL + "/token", KID: "first", PrivateKey: token.NewKey(),
		Servers: map[string]string{"payments/issues": origin.URL + "/mcp"},
	})
	ca := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: origin.Certificate().Raw})
	require.NoError(t, os.WriteFile(filepath.Join(filepath.Dir(keyPath), "ca.crt"), ca, 0o600))
	return keyPath
}
