package dev

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/chokepoint-operator/chokepoint/internal/dev/stack"
)

const setupFile = "dev.env"

var plainWord = regexp.MustCompile(`^[\w./-]+$`)

// writeShellSetup writes a file for a shell to source. After `go run`, there is no other
// chokepoint on PATH, and there may be no kubectl.
func writeShellSetup(s *stack.Stack, variables map[string]string) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	links := s.Path("dev.bin")
	if err := os.RemoveAll(links); err != nil {
		return err
	}
	if err := os.Mkdir(links, 0o700); err != nil {
		return err
	}
	for name, target := range map[string]string{"chokepoint": self, "kubectl": filepath.Join(s.Programs, "kubectl")} {
		if err := os.Symlink(target, filepath.Join(links, name)); err != nil {
			return err
		}
	}
	script := fmt.Appendf(nil, "export PATH=%s:\"$PATH\"\n", shellQuote(links))
	for _, name := range slices.Sorted(maps.Keys(variables)) {
		script = fmt.Appendf(script, "export %s=%s\n", name, shellQuote(variables[name]))
	}
	return s.WriteFile(setupFile, script)
}

func shellQuote(text string) string {
	if plainWord.MatchString(text) {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}
