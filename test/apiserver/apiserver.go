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
	env, err := controlplane.New(context.Background(), os.Stderr)
	if err == nil {
		_, err = env.Start()
	}
	if err == nil {
		err = setup(env)
	}
	code := 1
	if err == nil {
		code = m.Run()
	} else {
		fmt.Fprintln(os.Stderr, "starting the API server:", err)
	}
	if env != nil {
		_ = env.Stop()
	}
	os.Exit(code)
}
