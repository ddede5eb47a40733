// Package dev_test runs `chokepoint dev` as its users do: installed, and outside the checkout.
package dev_test

import (
	"context"
	"fmt"
	"io/fs"
	"net"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/chokepoint-operator/chokepoint/internal/controlplane"
)

const patience, tick = time.Minute, 20 * time.Millisecond

var chokepoint string

func TestMain(m *testing.M) {
	bin, err := os.MkdirTemp("", "chokepoint-test-")
	if err == nil {
		_, err = controlplane.Programs(context.Background(), os.Stderr)
	}
	if err == nil {
		install := exec.Command("go", "install", "-buildvcs=false", "../../cmd/chokepoint")
		install.Env, install.Stderr = append(os.Environ(), "GOBIN="+bin), os.Stderr
		err = install.Run()
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "installing chokepoint:", err)
		os.Exit(1)
	}
	defer os.RemoveAll(bin)
	chokepoint = filepath.Join(bin, "chokepoint")
	m.Run()
}

// process is one run of `chokepoint dev`.
type process struct {
	*exec.Cmd
	t                   *testing.T
	dir, origin, output string
}

var running = regexp.MustCompile(`running at (http://\S+)\. `)

// start returns once /readyz answers 200.
func start(t *testing.T, dir, listen string, args ...string) *process {
	t.Helper()
	p := launch(t, nil, dir, listen, args...)
	require.Eventually(t, func() bool { return running.MatchString(p.printed()) }, patience, tick)
	p.origin = running.FindStringSubmatch(p.printed())[1]
	require.Eventually(t, func() bool { return status(p.origin+"/readyz") == http.StatusOK }, patience, tick)
	return p
}

func launch(t *testing.T, env []string, dir, listen string, args ...string) *process {
	t.Helper()
	dependOnSources()
	output, err := os.Create(filepath.Join(t.TempDir(), "output"))
	require.NoError(t, err)
	defer output.Close()
	p := &process{t: t, dir: dir, output: output.Name()}
	p.Cmd = exec.CommandContext(t.Context(), chokepoint, append([]string{"dev", "--dir", dir, "--listen", listen}, args...)...)
	p.Dir, p.Env, p.Stdout, p.Stderr = t.TempDir(), append(os.Environ(), env...), output, output
	require.NoError(t, p.Start())
	t.Cleanup(func() {
		_ = p.Wait()
		t.Log(p.printed())
	})
	return p
}

func (p *process) printed() string {
	data, _ := os.ReadFile(p.output)
	return string(data)
}

// shell runs commands in another terminal, and returns what they print.
func (p *process) shell(commands string) string {
	p.t.Helper()
	shell := exec.CommandContext(p.t.Context(), "sh", "-ec", `. "$0"; `+commands, filepath.Join(p.dir, "dev.env"))
	shell.Dir = p.Dir
	output, err := shell.CombinedOutput()
	require.NoError(p.t, err, "%s\n%s", commands, output)
	return string(output)
}

// end sends a signal, and checks that kube-apiserver and etcd end too.
func (p *process) end(signal os.Signal) error {
	p.t.Helper()
	config, err := clientcmd.BuildConfigFromFlags("", filepath.Join(p.dir, "kubeconfig"))
	require.NoError(p.t, err)
	apiServer, err := url.Parse(config.Host)
	require.NoError(p.t, err)
	etcdLog, err := os.ReadFile(filepath.Join(p.dir, "control-plane", "etcd.log"))
	require.NoError(p.t, err)
	etcd := regexp.MustCompile(`client[- ]urls?\W+http://([\d.:]+)|client URLs = http://([\d.:]+)`).FindSubmatch(etcdLog)
	require.NotNil(p.t, etcd, "etcd's log names no address")
	children := []string{apiServer.Host, string(etcd[1]) + string(etcd[2])}
	for _, address := range children {
		require.True(p.t, listens(address), address)
	}

	require.NoError(p.t, p.Process.Signal(signal))
	err = p.Wait()
	for _, address := range children {
		require.Eventually(p.t, func() bool { return !listens(address) }, patience, tick, address)
	}
	return err
}

func listens(address string) bool {
	conn, err := net.Dial("tcp", address)
	if err == nil {
		_ = conn.Close()
	}
	return err == nil
}

func status(address string) int {
	response, err := http.Get(address)
	if err != nil {
		return 0
	}
	defer response.Body.Close()
	return response.StatusCode
}

// refused runs a command that must fail, and returns what it printed.
func refused(t *testing.T, args ...string) string {
	t.Helper()
	dependOnSources()
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	output, err := exec.CommandContext(ctx, chokepoint, append([]string{"dev"}, args...)...).CombinedOutput()
	require.Error(t, err, "%s", output)
	return string(output)
}

// dependOnSources lists the program's directories. `go test` remembers what a test has opened, and
// would otherwise reuse a result after the program has changed.
var dependOnSources = sync.OnceFunc(func() {
	for _, source := range []string{"api", "cmd", "config", "controllers", "internal", "go.mod"} {
		_ = filepath.WalkDir(filepath.Join("../..", source), func(_ string, _ fs.DirEntry, err error) error { return err })
	}
})
