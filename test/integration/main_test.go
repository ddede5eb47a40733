// Package integration_test runs the operator, the token service and proxies together, on a real API server.
package integration_test

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/chokepoint-operator/chokepoint/test/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

// working is a setup in which alice may call every tool, until a test breaks one thing.
type working struct {
	*harness.Env
	server *harness.Server
	// alice is her subject, person her own token, and token the agent's for her.
	url, alice, person, token string
}

func newWorking(t testing.TB) *working {
	e := harness.New(t)
	return newWorkingWith(e, e.Provider)
}

func newWorkingWith(e *harness.Env, provider *harness.Provider) *working {
	w := &working{Env: e, server: e.NewServer("list_issues", "close_issue"), alice: provider.Prefix + "alice", person: provider.Token("alice")}
	w.url = e.Register("issues", w.server.URL, "")
	e.Approve("issues")
	e.Grant("agent", w.alice, "issues")
	w.token = e.Exchange("agent", w.person)
	e.Allowed(w.url, w.token, "close_issue", nil)
	return w
}

// requireDenied checks the whole answer to a call with id 1 that is not allowed.
func requireDenied(t *testing.T, response *harness.Response) {
	t.Helper()
	require.Equal(t, http.StatusOK, response.Status)
	require.JSONEq(t, fmt.Sprintf(
		`{"jsonrpc":"2.0","id":1,"error":{"code":-31001,"message":"Access denied. Reference %[1]s.","data":{"reference":"%[1]s"}}}`,
		response.Reference()), string(response.Body))
}
