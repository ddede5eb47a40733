package stack

import (
	"fmt"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"
)

// Files in the state directory.
const (
	KubeconfigFile = "kubeconfig"
	AuditFile      = "audit.log"
	LogFile        = "dev.log"
)

// claimDirectory makes the state directory this process's own, until Stop.
func (s *Stack) claimDirectory(dir string) (err error) {
	if s.Dir, err = filepath.Abs(dir); err != nil {
		return err
	}
	if err := os.MkdirAll(s.Dir, 0o700); err != nil {
		return fmt.Errorf("cannot keep state in %s: %w", s.Dir, err)
	}
	lock := flock.New(s.Path("dev.lock"))
	switch locked, err := lock.TryLock(); {
	case err != nil:
		return fmt.Errorf("cannot keep state in %s: %w", s.Dir, err)
	case !locked:
		return fmt.Errorf("another chokepoint dev is using %s: stop it, or choose another --dir", s.Dir)
	}
	s.onStop(lock.Close)
	return nil
}

// Path returns the path of a file in the state directory.
func (s *Stack) Path(name string) string { return filepath.Join(s.Dir, name) }

func (s *Stack) appendTo(name string) (*os.File, error) {
	file, err := os.OpenFile(s.Path(name), os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600)
	if err == nil {
		s.onStop(file.Close)
	}
	return file, err
}

// WriteFile replaces a file in the state directory, so that no reader sees half of it.
func (s *Stack) WriteFile(name string, data []byte) error {
	draft := s.Path("." + name + ".new")
	if err := os.WriteFile(draft, data, 0o600); err != nil {
		return err
	}
	return os.Rename(draft, s.Path(name))
}
