// Package clients_test brings other people's MCP clients and servers to Chokepoint, and runs the
// examples in docs/examples.
package clients_test

import (
	"bufio"
	"bytes"
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/chokepoint-operator/chokepoint/test/harness"
	"github.com/chokepoint-operator/chokepoint/test/program"
)

const examples = "../../docs/examples"

func TestMain(m *testing.M) { harness.Main(m) }

func node(t *testing.T, args ...string) *exec.Cmd {
	t.Helper()
	_, err := os.Stat("node_modules")
	program.Require(t, "the npm packages of test/clients", err)
	program.Require(t, "Node 26 or later", exec.Command(program.Find(t, "node"), "-e", "process.exit(+(parseInt(process.versions.node) < 26))").Run())
	return command(t, "node", append([]string{"--no-warnings"}, args...)...)
}

func python(t *testing.T, args ...string) *exec.Cmd {
	t.Helper()
	const check = `import importlib.util as u; assert all(map(u.find_spec, ["mcp", "fastmcp", "jwt"]))`
	program.Require(t, "Python's mcp, fastmcp and pyjwt", exec.Command(program.Find(t, "python3"), "-c", check).Run())
	cmd := command(t, "python3", append([]string{"-B"}, args...)...)
	cmd.Env = append(cmd.Env, "PYTHONPATH="+examples+"/python")
	return cmd
}

// build returns the path of a Go program.
func build(t *testing.T, pkg string) string {
	t.Helper()
	binary := filepath.Join(t.TempDir(), "program")
	run(t, command(t, "go", "build", "-o", binary, pkg))
	return binary
}

// command ends with the test, or when it has evidently hung.
func command(t *testing.T, name string, args ...string) *exec.Cmd {
	ctx, cancel := context.WithTimeout(t.Context(), 5*harness.Patience)
	t.Cleanup(cancel)
	cmd := exec.CommandContext(ctx, name, args...)
	cmd.Env = os.Environ()
	return cmd
}

// run returns the standard output of a command that must succeed.
func run(t *testing.T, cmd *exec.Cmd, env ...string) string {
	t.Helper()
	var stderr bytes.Buffer
	cmd.Env, cmd.Stderr = append(cmd.Env, env...), &stderr
	stdout, err := cmd.Output()
	require.NoError(t, err, "%s\n%s%s", cmd, stdout, &stderr)
	return string(stdout)
}

// serve starts a server that prints its URL, and ends when its standard input does.
func serve(t *testing.T, cmd *exec.Cmd) string {
	t.Helper()
	cmd.Stderr = t.Output()
	_, err := cmd.StdinPipe()
	require.NoError(t, err)
	stdout, err := cmd.StdoutPipe()
	require.NoError(t, err)
	start(t, cmd)
	line, err := bufio.NewReader(stdout).ReadString('\n')
	require.NoError(t, err)
	return strings.TrimSpace(line)
}

func start(t *testing.T, cmd *exec.Cmd) {
	t.Helper()
	require.NoError(t, cmd.Start())
	t.Cleanup(func() { _ = cmd.Wait() })
}

// connect registers and approves a server, and lets "agent" use it for alice as far as grant says.
// It returns the MCP URL once that is in force.
func connect(e *harness.Env, server, upstreamURL, grant string) string {
	address := e.Register(server, upstreamURL, "")
	e.Approve(server)
	e.Apply(`
kind: Agent
metadata: {name: agent}
spec: {access: [{server: %s, %s}]}
---
kind: Delegation
metadata: {name: agent}
spec: {agent: agent, subjects: [{kind: User, name: alice}]}`, server, grant)
	// A proxy takes policies in order, so one that admits alice has the review too.
	token := e.Exchange("agent", e.Provider.Token("alice"))
	e.Eventually("the proxy admits alice", func() bool { return ping(e, address, token).Reference() == "" })
	return address
}

// ping has a reference if Chokepoint refuses it. The server may not like it either, having no session.
func ping(e *harness.Env, address, accessToken string) *harness.Response {
	return e.Post(address, accessToken, `{"jsonrpc":"2.0","id":1,"method":"ping"}`)
}
