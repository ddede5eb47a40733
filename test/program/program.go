// Package program finds the programs that tests run. `make test` installs them and puts them on PATH.
package program

import (
	"os"
	"os/exec"
	"testing"
)

// Find returns the path of a program.
func Find(t testing.TB, name string) string {
	t.Helper()
	path, err := exec.LookPath(name)
	Require(t, name, err)
	return path
}

// Require skips the test if err says that something it needs is missing. In CI, where everything
// is installed, it fails the test instead.
func Require(t testing.TB, what string, err error) {
	t.Helper()
	if err == nil {
		return
	}
	stop := t.Skipf
	if os.Getenv("CI") == "true" {
		stop = t.Fatalf
	}
	stop("This test needs %s: see docs/development.md. (%v)", what, err)
}
