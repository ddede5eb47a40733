// Package harness runs all of Chokepoint for a package's tests, as `chokepoint dev` does, and
// gives each test a namespace and the parties around it. Every method fails the test on an error.
package harness

import (
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/chokepoint-operator/chokepoint/internal/dev/stack"
)

// Patience is how long anything is waited for.
const Patience = time.Minute

// shared is what a package's tests have in common.
var shared struct {
	stack        *stack.Stack
	provider     *Provider
	providerOnce sync.Once
}

// Option changes how the stack starts.
type Option func(*stack.Options)

// APIServerFlag gives kube-apiserver one more flag.
func APIServerFlag(name, value string) Option {
	return func(o *stack.Options) { o.APIServerFlags[name] = value }
}

// Main runs a package's tests around one stack. Call it from TestMain. If they fail, it leaves the
// stack's logs behind.
func Main(m *testing.M, options ...Option) {
	dir, err := os.MkdirTemp("", "chokepoint-test-")
	settings := stack.Options{Dir: dir, Listen: "127.0.0.1:0", APIServerFlags: map[string]string{}, Progress: os.Stderr}
	for _, option := range options {
		option(&settings)
	}
	if err == nil {
		shared.stack, err = stack.Start(context.Background(), settings)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "starting Chokepoint:", err)
		os.Exit(1)
	}
	shared.stack.MarkReady()
	code := m.Run()
	if err := shared.stack.Stop(); err != nil {
		fmt.Fprintln(os.Stderr, "stopping Chokepoint:", err)
		code = 1
	}
	if code != 0 {
		fmt.Fprintln(os.Stderr, "Chokepoint's logs are in", dir)
		dir = shared.stack.Path("control-plane/etcd")
	}
	_ = os.RemoveAll(dir)
	os.Exit(code)
}

// Env is one test's view of the stack.
type Env struct {
	t testing.TB
	// Namespace is the test's own.
	Namespace string
	Origin    string
	// Client and Kube have every right.
	Client client.Client
	Kube   *rest.Config
	// Kubeconfig and AuditLog are paths.
	Kubeconfig, AuditLog string
	// Provider is the IdentityProvider "test", which has no prefix. All tests share it.
	Provider *Provider
}

// New gives a test a namespace.
func New(t testing.TB) *Env {
	t.Helper()
	s := shared.stack
	require.NotNil(t, s, "call harness.Main from TestMain")
	e := &Env{
		t: t, Namespace: unique("test"), Origin: s.Origin, Client: s.Client, Kube: s.Kube,
		Kubeconfig: s.Path(stack.KubeconfigFile), AuditLog: s.Path(stack.AuditFile),
	}
	require.NoError(t, e.Client.Create(e.ctx(), &corev1.Namespace{Name: e.Namespace}))
	shared.providerOnce.Do(func() { shared.provider = e.startProvider("test", "", "") })
	e.Provider = shared.provider
	require.NotNil(t, e.Provider, "the shared provider did not start")
	return e
}

// For returns the same namespace, for a subtest.
func (e *Env) For(t testing.TB) *Env {
	sub := *e
	sub.t = t
	return &sub
}

// Eventually waits until done returns true. It calls done on the test's goroutine.
func (e *Env) Eventually(what string, done func() bool) {
	e.t.Helper()
	e.poll(func() error {
		if !done() {
			return fmt.Errorf("still waiting: %s", what)
		}
		return nil
	})
}

func (e *Env) poll(attempt func() error) {
	e.t.Helper()
	for began := time.Now(); ; {
		err := attempt()
		if err == nil {
			return
		}
		waited := time.Since(began)
		if waited > Patience {
			require.NoError(e.t, err, "after %s", Patience)
		}
		time.Sleep(min(2*time.Millisecond+waited/10, 250*time.Millisecond))
	}
}

// ctx outlives the test's own context, so that methods work in its clean-up too.
func (e *Env) ctx() context.Context { return context.WithoutCancel(e.t.Context()) }

func unique(prefix string) string { return prefix + "-" + strings.ToLower(rand.Text()[:8]) }
