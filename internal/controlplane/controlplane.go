// Package controlplane runs a real kube-apiserver and etcd, for `chokepoint dev` and for tests.
package controlplane

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/envtest"

	"github.com/chokepoint-operator/chokepoint/config/crd"
)

const (
	kubernetesVersion = "1.34.3"
	etcdVersion       = "3.4.16"
	// downloadVersion is the nearest release that envtest publishes.
	downloadVersion = "1.34.1"
)

// New describes a control plane with Chokepoint's CRDs, ready to Start. Its programs come from
// KUBEBUILDER_ASSETS, else from conda-forge where micromamba is present, else by envtest's download.
func New(ctx context.Context, progress io.Writer) (*envtest.Environment, error) {
	definitions, err := crd.All()
	if err != nil {
		return nil, err
	}
	env := &envtest.Environment{CRDs: definitions, UseExistingCluster: new(false), ControlPlaneStartTimeout: 2 * time.Minute}
	// This feature needs watch progress requests, which the etcd of conda-forge lacks.
	env.ControlPlane.GetAPIServer().Configure().Append("feature-gates", "SizeBasedListCostEstimate=false")
	if os.Getenv("KUBEBUILDER_ASSETS") != "" {
		return env, nil
	}
	cache, err := os.UserCacheDir()
	if err != nil {
		return nil, err
	}
	cache = filepath.Join(cache, "chokepoint")
	if _, err := exec.LookPath("micromamba"); err != nil {
		env.DownloadBinaryAssets, env.DownloadBinaryAssetsVersion = true, downloadVersion
		env.BinaryAssetsDirectory = filepath.Join(cache, "envtest")
		return env, nil
	}
	prefix := filepath.Join(cache, "kubernetes-"+kubernetesVersion)
	env.BinaryAssetsDirectory = filepath.Join(prefix, "bin")
	return env, installFromCondaForge(ctx, prefix, progress)
}

func installFromCondaForge(ctx context.Context, prefix string, progress io.Writer) error {
	done := filepath.Join(prefix, ".installed")
	if _, err := os.Stat(done); err == nil {
		return nil
	}
	fmt.Fprintf(progress, "Installing kube-apiserver and etcd from conda-forge into %s\n", prefix)
	install := exec.CommandContext(ctx, "micromamba", "create", "--quiet", "--yes", "--prefix", prefix,
		"--override-channels", "--channel", "conda-forge",
		"kubernetes-server="+kubernetesVersion, "kubernetes-client="+kubernetesVersion, "etcd="+etcdVersion)
	if output, err := install.CombinedOutput(); err != nil {
		return fmt.Errorf("installing kube-apiserver and etcd: %w\n%s", err, output)
	}
	return os.WriteFile(done, nil, 0o600)
}
