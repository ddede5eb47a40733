package clients_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/chokepoint-operator/chokepoint/test/harness"
)

const everything = `tools: [{name: "*"}], resources: [{uri: "*"}], prompts: [{name: "*"}]`

// No check may differ. The grant is of everything, since the suite knows nothing of denials.
func TestConformanceIsTheSameAsDirectly(t *testing.T) {
	t.Parallel()
	fixture := build(t, "github.com/modelcontextprotocol/go-sdk/conformance/everything-server")
	for _, revision := range []string{"2025-11-25", modern} {
		t.Run(revision, func(t *testing.T) {
			t.Parallel()
			e := harness.New(t)
			// The suite changes the fixture's lists, so each run has its own.
			direct, report, err := runSuite(t, revision, startFixture(t, e, fixture, revision))
			require.NoError(t, err, "the fixture fails by itself:\n%s", report)
			address := connect(e, "fixture", startFixture(t, e, fixture, revision), everything)
			checked, report, err := runSuite(t, revision, withToken(t, address, e.Exchange("agent", e.Provider.Token("alice"))))

			all, tally := maps.Clone(direct), map[string]int{}
			maps.Copy(all, checked)
			for _, name := range slices.Sorted(maps.Keys(all)) {
				if direct[name].Status != checked[name].Status {
					t.Errorf("%s\n  directly: %.1500s\n  through Chokepoint: %.1500s", name, direct[name], checked[name])
				}
				tally[checked[name].Status]++
			}
			require.NoError(t, err, "%s", report)
			t.Logf("%d checks: %v", len(all), tally)
		})
	}
}

func startFixture(t *testing.T, e *harness.Env, fixture, revision string) string {
	t.Helper()
	// The fixture cannot say which port it was given.
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	address := listener.Addr().String()
	require.NoError(t, listener.Close())
	start(t, command(t, fixture, "-http", address, fmt.Sprint("-stateless=", revision >= "2026")))
	e.Eventually("the fixture listens", func() bool {
		conn, err := net.Dial("tcp", address)
		return err == nil && conn.Close() == nil
	})
	return "http://" + address + "/mcp"
}

// withToken returns an address that adds a token, which the suite cannot, and changes nothing else.
func withToken(t *testing.T, address, token string) string {
	t.Helper()
	target, err := url.Parse(address)
	require.NoError(t, err)
	hop := httptest.NewServer(&httputil.ReverseProxy{
		FlushInterval: -1,
		ErrorHandler:  func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) },
		Rewrite: func(r *httputil.ProxyRequest) {
			r.Out.URL = target
			r.Out.Header.Set("Authorization", "Bearer "+token)
		},
	})
	t.Cleanup(func() { _ = hop.Config.Close() })
	return hop.URL + "/mcp"
}

type check struct {
	ID, Status, ErrorMessage string
	Details                  json.RawMessage
}

var scenarioOfPath = regexp.MustCompile(`server-([^/]+)-\d{4}-\d\d-\d\dT[^/]+/checks\.json$`)

// runSuite returns the checks by "scenario:id". Its error says that a required scenario failed.
func runSuite(t *testing.T, revision, address string) (checks map[string]check, report []byte, verdict error) {
	t.Helper()
	dir := t.TempDir()
	report, verdict = node(t, "node_modules/.bin/conformance", "server", "--url", address, "--requirements", revision, "--output-dir", dir).CombinedOutput()
	files, err := filepath.Glob(filepath.Join(dir, "*", "checks.json"))
	require.NoError(t, err)
	require.GreaterOrEqual(t, len(files), 30, "too few scenarios ran:\n%s", report)
	checks = map[string]check{}
	for _, file := range files {
		data, err := os.ReadFile(file)
		require.NoError(t, err)
		var scenario []check
		require.NoError(t, json.Unmarshal(data, &scenario))
		repeats := map[string]int{}
		// INFO entries are a log of the traffic, not verdicts.
		for _, c := range slices.DeleteFunc(scenario, func(c check) bool { return c.Status == "INFO" }) {
			name := scenarioOfPath.FindStringSubmatch(file)[1] + ":" + c.ID
			if repeats[c.ID]++; repeats[c.ID] > 1 {
				name += fmt.Sprint("#", repeats[c.ID])
			}
			checks[name] = c
		}
	}
	return checks, report, verdict
}
