// Package apiserver gives tests a real kube-apiserver with Chokepoint's CRDs.
package apiserver

import (
	"context"
	"fmt"
	"os"
	"testing"

	"sigs.k8s.io/controller-runtime/pkg/envtest"

	"github.com/chokepoint-operator/chokepoint/internal/controlplane"
)

// Main runs a package's tests around one API server, which it hands to setup first. Call it from
// TestMain.
func Main(m *testing.M, setup func(*envtest.Environment) error) {
	code, err := run(m, setup)
	if err != nil {
		fmt.Fprintln(os.Stderr, "starting the API server:", err)
	}
	os.Exit(code)
}

func run(m *testing.M, setup func(*envtest.Environment) error) (int, error) {
	dir, err := os.MkdirTemp("", "chokepoint-test-")
	if err != nil {
		return 1, err
	}
	plane, err := controlplane.Start(context.Background(), dir, nil, os.Stderr)
	if err != nil {
		return 1, err
	}
	defer os.RemoveAll(dir)
	defer plane.Stop() //nolint:errcheck // The programs end with this process anyway.
	if err := setup(plane.Environment); err != nil {
		return 1, err
	}
	return m.Run(), nil
}
