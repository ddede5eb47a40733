package cli

import (
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/spf13/cobra"
	"github.com/stretchr/testify/require"

	"github.com/chokepoint-operator/chokepoint/internal/names"
	"github.com/chokepoint-operator/chokepoint/internal/token"
)

func TestCallTrustsThePrivateCASavedWithTheKey(t *testing.T) {
	tools := mcp.NewServer(&mcp.Implementation{Name: "issues"}, nil)
	tools.AddTool(&mcp.Tool{Name: "read", InputSchema: map[string]any{"type": "object"}}, nil)
	routes := http.NewServeMux()
	routes.Handle("/mcp", mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return tools }, nil))
	routes.HandleFunc(names.TokenPath, func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, `{"access_token": "granted"}`) })
	origin := httptest.NewTLSServer(routes)
	defer origin.Close()

	key, dir := token.NewKey(), t.TempDir()
	path := filepath.Join(dir, "bot.chokepoint.json")
	a := &app{root: &cobra.Command{}}
	a.root.SetErr(io.Discard)
	require.NoError(t, a.saveKey(&keyDestination{path: path}, &token.KeyFile{
		ClientID: "payments/bot", KID: key.KeyID, PrivateKey: key,
		TokenEndpoint: origin.URL + names.TokenPath, Servers: map[string]string{"payments/issues": origin.URL + "/mcp"},
	}, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: origin.Certificate().Raw})))
	call := func(code int, want string, flags ...string) {
		t.Helper()
		var out strings.Builder
		args := append([]string{"call", "issues", "--key", path, "--subject-token-file", "-"}, flags...)
		require.Equal(t, code, Run(t.Context(), args, strings.NewReader("person"), &out, &out), out.String())
		require.Contains(t, out.String(), want)
	}
	call(ExitOK, "read")

	mounted, elsewhere := filepath.Join(dir, caName), filepath.Join(t.TempDir(), "root.pem")
	require.NoError(t, os.Rename(caPathFor(path), mounted))
	call(ExitOK, "read")

	require.NoError(t, os.Rename(mounted, elsewhere))
	call(ExitFailed, "--ca-file")
	call(ExitOK, "read", "--ca-file", elsewhere)
}
