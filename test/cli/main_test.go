// Package cli_test uses the chokepoint command against a running Chokepoint.
package cli_test

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/chokepoint-operator/chokepoint/internal/cli"
	"github.com/chokepoint-operator/chokepoint/test/harness"
	"github.com/chokepoint-operator/chokepoint/test/program"
)

func TestMain(m *testing.M) { harness.Main(m) }

// shell is an administrator's terminal, in the test's namespace.
type shell struct {
	*harness.Env
	t     *testing.T
	dir   string
	stdin string
}

func newShell(t *testing.T) *shell {
	t.Parallel()
	return &shell{Env: harness.New(t), t: t, dir: t.TempDir()}
}

type result struct {
	code           int
	stdout, stderr string
}

func (s *shell) try(args ...string) result {
	var stdout, stderr strings.Builder
	args = append([]string{args[0], "--kubeconfig", s.Kubeconfig, "-n", s.Namespace}, args[1:]...)
	code := cli.Run(s.t.Context(), args, strings.NewReader(s.stdin), &stdout, &stderr)
	return result{code, stdout.String(), stderr.String()}
}

func (s *shell) exits(code int, args ...string) result {
	s.t.Helper()
	r := s.try(args...)
	require.Equal(s.t, code, r.code, "chokepoint %s\n%s%s", strings.Join(args, " "), r.stdout, r.stderr)
	return r
}

func (s *shell) run(args ...string) result {
	s.t.Helper()
	return s.exits(cli.ExitOK, args...)
}

func (s *shell) decode(r result, into any) {
	s.t.Helper()
	require.NoError(s.t, json.Unmarshal([]byte(r.stdout), into), r.stdout+r.stderr)
}

func (s *shell) piping(stdin string) *shell {
	piped := *s
	piped.stdin = stdin
	return &piped
}

func (s *shell) file(name, text string) string {
	path := filepath.Join(s.dir, name)
	require.NoError(s.t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func (s *shell) tryProgram(stdin, name string, args ...string) (string, error) {
	program.Find(s.t, "kubectl")
	cmd := exec.CommandContext(s.t.Context(), name, args...)
	cmd.Dir, cmd.Stdin = s.dir, strings.NewReader(stdin)
	cmd.Env = append(os.Environ(), "KUBECONFIG="+s.Kubeconfig, "KUBECACHEDIR="+filepath.Join(filepath.Dir(s.Kubeconfig), "kubectl-cache"))
	output, err := cmd.CombinedOutput()
	return string(output), err
}

func (s *shell) sh(script string) {
	s.t.Helper()
	output, err := s.tryProgram(script, "sh")
	require.NoError(s.t, err, "%s\n%s", script, output)
}

func (s *shell) kubectlApply(manifests string) {
	s.t.Helper()
	output, err := s.tryProgram(manifests, "kubectl", "apply", "-f", "-")
	require.NoError(s.t, err, output)
}

// withIssues adds the server issues, its approved tools read and wipe, and the Agent bot for alice.
func (s *shell) withIssues(moreSpec string) (server *harness.Server, url string) {
	server = s.NewServer("read", "wipe")
	url = s.Register("issues", server.URL, moreSpec)
	s.Approve("issues")
	s.Grant("bot", "alice", "issues")
	return server, url
}
