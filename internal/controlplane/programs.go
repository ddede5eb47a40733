package controlplane

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"time"

	"github.com/gofrs/flock"
	"sigs.k8s.io/controller-runtime/pkg/envtest"
)

const (
	kubernetesVersion = "1.34.3"
	etcdVersion       = "3.4.16"
	// downloadVersion is the nearest release that envtest publishes.
	downloadVersion = "1.34.1"
)

// Programs returns the directory that holds kube-apiserver, etcd and kubectl: KUBEBUILDER_ASSETS,
// else a cache, which it fills from conda-forge where micromamba is present, else by envtest's download.
func Programs(ctx context.Context, progress io.Writer) (string, error) {
	if assets := os.Getenv("KUBEBUILDER_ASSETS"); assets != "" {
		for _, name := range []string{"kube-apiserver", "etcd"} {
			if _, err := exec.LookPath(filepath.Join(assets, name)); err != nil {
				return "", fmt.Errorf("KUBEBUILDER_ASSETS must name a directory that holds kube-apiserver and etcd: %w", err)
			}
		}
		return filepath.Abs(assets)
	}
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	prefix, programs, install := filepath.Join(cache, "chokepoint", "kubernetes-"+kubernetesVersion), "bin", installFromCondaForge
	if _, err := exec.LookPath("micromamba"); err != nil {
		prefix, programs, install = filepath.Join(cache, "chokepoint", "envtest"), downloadVersion+"-"+runtime.GOOS+"-"+runtime.GOARCH, download
	}
	err = once(ctx, prefix, func() error {
		fmt.Fprintf(progress, "Installing kube-apiserver and etcd into %s\n", prefix)
		return install(ctx, prefix)
	})
	if err != nil {
		return "", fmt.Errorf("installing kube-apiserver and etcd (to use your own, set KUBEBUILDER_ASSETS): %w", err)
	}
	return filepath.Join(prefix, programs), nil
}

// once fills prefix unless that was done before. Processes that start together wait for the first.
func once(ctx context.Context, prefix string, install func() error) error {
	done := filepath.Join(prefix, ".installed")
	if _, err := os.Stat(done); err == nil {
		return nil
	}
	if err := os.MkdirAll(filepath.Dir(prefix), 0o700); err != nil {
		return err
	}
	lock := flock.New(prefix + ".lock")
	if _, err := lock.TryLockContext(ctx, 100*time.Millisecond); err != nil {
		return err
	}
	defer lock.Close()
	if _, err := os.Stat(done); err == nil {
		return nil
	}
	// An interrupted attempt may have left half of it.
	if err := os.RemoveAll(prefix); err != nil {
		return err
	}
	if err := install(); err != nil {
		return err
	}
	return os.WriteFile(done, nil, 0o600)
}

func installFromCondaForge(ctx context.Context, prefix string) error {
	install := exec.CommandContext(ctx, "micromamba", "create", "--quiet", "--yes", "--prefix", prefix,
		"--override-channels", "--channel", "conda-forge",
		"kubernetes-server="+kubernetesVersion, "kubernetes-client="+kubernetesVersion, "etcd="+etcdVersion)
	if output, err := install.CombinedOutput(); err != nil {
		return fmt.Errorf("%w\n%s", err, output)
	}
	return nil
}

// download starts a control plane once, since that is the only time that envtest downloads.
func download(_ context.Context, prefix string) error {
	env := &envtest.Environment{
		DownloadBinaryAssets: true, DownloadBinaryAssetsVersion: downloadVersion, BinaryAssetsDirectory: prefix,
		UseExistingCluster: new(false), ControlPlaneStartTimeout: startTimeout,
	}
	if _, err := env.Start(); err != nil {
		return err
	}
	return env.Stop()
}
