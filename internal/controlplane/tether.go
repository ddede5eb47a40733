package controlplane

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

// tetherScript runs a program, and kills it when the pipe given as its standard output ends.
// envtest starts it as the leader of a process group, except to ask for --help, which we can spare.
const tetherScript = `#!/bin/sh
[ "$1" = --help ] && exit
export GOGC="${GOGC:-250}" # Spends some memory to leave more of the processor to Chokepoint.
exec 3<&1 1>&2
(read -r _ <&3; kill -s KILL -- "-$$") &
exec '%s' "$@" 3<&-
`

// tether ties a program's life to this process. The kernel closes our end of the pipe however we
// end, SIGKILL included.
type tether struct {
	script         string
	near, far, log *os.File
}

func newTether(dir, program string) (t *tether, err error) {
	name := filepath.Join(dir, filepath.Base(program))
	t = &tether{script: name + ".sh"}
	script := fmt.Appendf(nil, tetherScript, strings.ReplaceAll(program, `'`, `'\''`))
	if err := os.WriteFile(t.script, script, 0o700); err != nil { //nolint:gosec // It is a program.
		return nil, err
	}
	if t.log, err = os.Create(name + ".log"); err != nil {
		return nil, err
	}
	t.far, t.near, err = os.Pipe()
	return t, err
}

// cut kills the program.
func (t *tether) cut() { _ = t.near.Close() }

func (t *tether) close() {
	t.cut()
	_, _ = t.far.Close(), t.log.Close()
}
