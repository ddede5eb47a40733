// Package controlplane runs a real kube-apiserver and etcd, for `chokepoint dev` and for tests.
package controlplane

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"k8s.io/client-go/util/keyutil"
	"sigs.k8s.io/controller-runtime/pkg/envtest"

	"github.com/chokepoint-operator/chokepoint/config/crd"
)

const startTimeout = 2 * time.Minute

// Plane is a running control plane with Chokepoint's CRDs. Its programs end when this process does.
type Plane struct {
	*envtest.Environment
	apiServer, etcd *tether
}

// New describes a control plane with Chokepoint's CRDs, ready to Start.
func New(ctx context.Context, progress io.Writer) (*envtest.Environment, error) {
	definitions, err := crd.All()
	if err != nil {
		return nil, err
	}
	programs, err := Programs(ctx, progress)
	if err != nil {
		return nil, err
	}
	env := &envtest.Environment{
		CRDs: definitions, CRDInstallOptions: envtest.CRDInstallOptions{MaxTime: startTimeout, PollInterval: 20 * time.Millisecond},
		BinaryAssetsDirectory: programs, UseExistingCluster: new(false), ControlPlaneStartTimeout: startTimeout,
	}
	env.ControlPlane.Etcd = &envtest.Etcd{}
	// A lone member waits out one election time-out when it restarts.
	env.ControlPlane.Etcd.Configure().Set("unsafe-no-fsync", "true").Set("heartbeat-interval", "20").Set("election-timeout", "100")
	flags := env.ControlPlane.GetAPIServer().Configure().
		Set("advertise-address", "127.0.0.1").
		Set("endpoint-reconciler-type", "none").
		Set("service-cluster-ip-range", "10.0.0.0/16"). // Each McpServer has a Service.
		Set("enable-garbage-collector", "false")        // Nothing would remove its finalizers.
	// Only some releases know this feature. It needs watch progress requests, which etcd 3.4.16 lacks.
	const feature = "SizeBasedListCostEstimate"
	help, _ := exec.CommandContext(ctx, filepath.Join(programs, "kube-apiserver"), "--help").Output() // Start reports a broken program.
	if bytes.Contains(help, []byte(feature)) {
		flags.Append("feature-gates", feature+"=false")
	}
	return env, nil
}

// Start runs a control plane that keeps its objects and its ServiceAccount key in dir. flags are
// added to kube-apiserver's.
func Start(ctx context.Context, dir string, flags map[string]string, progress io.Writer) (*Plane, error) {
	env, err := New(ctx, progress)
	if err != nil {
		return nil, err
	}
	if err := keepState(env, dir); err != nil {
		return nil, err
	}
	apiServer, etcd := env.ControlPlane.APIServer, env.ControlPlane.Etcd
	for name, value := range flags {
		apiServer.Configure().Set(name, value)
	}
	p := &Plane{Environment: env}
	if p.etcd, err = newTether(dir, filepath.Join(env.BinaryAssetsDirectory, "etcd")); err != nil {
		return nil, err
	}
	if p.apiServer, err = newTether(dir, filepath.Join(env.BinaryAssetsDirectory, "kube-apiserver")); err != nil {
		p.etcd.close()
		return nil, err
	}
	etcd.Path, etcd.Out, etcd.Err = p.etcd.script, p.etcd.far, p.etcd.log
	apiServer.Path, apiServer.Out, apiServer.Err = p.apiServer.script, p.apiServer.far, p.apiServer.log

	// envtest takes no context, but it gives up once its programs are gone.
	defer context.AfterFunc(ctx, func() { p.apiServer.cut(); p.etcd.cut() })()
	if _, err := env.Start(); err != nil {
		return nil, errors.Join(fmt.Errorf("%w; see the logs in %s", err, dir), p.Stop())
	}
	env.Config.QPS, env.Config.DisableCompression = -1, true
	return p, nil
}

func keepState(env *envtest.Environment, dir string) error {
	apiServer := env.ControlPlane.APIServer
	env.ControlPlane.Etcd.DataDir, apiServer.CertDir = filepath.Join(dir, "etcd"), filepath.Join(dir, "certificates")
	// envtest cannot reuse its certificates, which last only a week.
	if err := os.RemoveAll(apiServer.CertDir); err != nil {
		return err
	}
	if err := os.MkdirAll(apiServer.CertDir, 0o700); err != nil {
		return err
	}
	key := filepath.Join(dir, "service-account.key")
	apiServer.Configure().
		Set("service-account-issuer", "https://kubernetes.default.svc").
		Set("service-account-key-file", key).
		Set("service-account-signing-key-file", key)
	_, _, err := keyutil.LoadOrGenerateKeyFile(key)
	return err
}

// Stop ends both programs.
func (p *Plane) Stop() error {
	defer p.etcd.close()
	// kube-apiserver has nothing to save, and would wait a minute for open watches.
	p.apiServer.close()
	return p.Environment.Stop()
}
