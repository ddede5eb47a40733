// Package process starts, pins and meters the programs that a benchmark measures. It needs Linux
// and util-linux.
package process

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"syscall"
	"time"

	"github.com/prometheus/procfs"
)

// CPUs is a list of cores, as taskset reads it.
type CPUs string

// Cores divides the machine.
type Cores struct {
	// Load runs the callers and the MCP server, and Measured whatever stands between them.
	Load, Measured, All CPUs
}

// FindCores picks from the cores that this process may use.
func FindCores() (Cores, error) {
	status, err := PID(os.Getpid()).status()
	if err != nil {
		return Cores{}, err
	}
	allowed := status.CpusAllowedList
	if len(allowed) < 2 {
		return Cores{}, errors.New("the benchmarks need two cores")
	}
	first, last := strconv.FormatUint(allowed[0], 10), strconv.FormatUint(allowed[len(allowed)-1], 10)
	return Cores{Load: CPUs(first), Measured: CPUs(last), All: CPUs(first + "-" + last)}, nil
}

// PID is a running process.
type PID int

func (p PID) String() string { return strconv.Itoa(int(p)) }

// Pin confines all of its threads.
func (p PID) Pin(cpus CPUs) error {
	if output, err := exec.Command("taskset", "--all-tasks", "--pid", "--cpu-list", string(cpus), p.String()).CombinedOutput(); err != nil {
		return fmt.Errorf("pinning process %d: %w: %s", p, err, output)
	}
	return nil
}

// CPU is the time that its threads have run, in user and kernel mode together.
func (p PID) CPU() (total time.Duration, err error) {
	threads, err := procfs.AllThreads(int(p))
	for _, thread := range threads {
		if stat, err := thread.Schedstat(); err == nil { // The thread may just have ended.
			total += time.Duration(stat.RunningNanoseconds)
		}
	}
	return total, err
}

// ResidentMiB is its resident memory, shared pages included.
func (p PID) ResidentMiB() (float64, error) {
	status, err := p.status()
	return float64(status.VmRSS) / (1 << 20), err
}

func (p PID) status() (procfs.ProcStatus, error) {
	proc, err := procfs.NewProc(int(p))
	if err != nil {
		return procfs.ProcStatus{}, err
	}
	return proc.NewStatus()
}

// Children returns this process's children by command name.
func Children() (map[string]PID, error) {
	all, err := procfs.AllProcs()
	children := map[string]PID{}
	for _, proc := range all {
		if stat, err := proc.Stat(); err == nil && stat.PPID == os.Getpid() {
			children[stat.Comm] = PID(proc.PID)
		}
	}
	return children, err
}

// Spec says how to run a program.
type Spec struct {
	Command []string
	Env     []string
	CPUs    CPUs
	// Hosts, if set, is a file that the program alone sees as /etc/hosts.
	Hosts string
	// Output, with .out and .log added, names the files for standard output and standard error.
	Output string
	// Gentle stops the program with SIGTERM rather than SIGKILL.
	Gentle bool
}

// Process is a child, which ends with this process at the latest.
type Process struct {
	PID
	Spec   Spec
	cancel context.CancelFunc
	ended  chan struct{}
}

// Start runs a program. Each wrapper replaces itself with the next, so the PID is the program's.
func Start(ctx context.Context, spec Spec) (*Process, error) {
	words := append([]string{"setpriv", "--pdeathsig", "KILL", "taskset", "--cpu-list", string(spec.CPUs)}, spec.Command...)
	if spec.Hosts != "" {
		const script = `mount --bind "$0" /etc/hosts && exec "$@"`
		words = append([]string{"unshare", "--map-root-user", "--mount", "sh", "-c", script, spec.Hosts}, words...)
	}
	stdout, err := os.Create(spec.Output + ".out")
	if err != nil {
		return nil, err
	}
	defer stdout.Close()
	stderr, err := os.Create(spec.Output + ".log")
	if err != nil {
		return nil, err
	}
	defer stderr.Close()

	ctx, cancel := context.WithCancel(ctx)
	command := exec.CommandContext(ctx, words[0], words[1:]...)
	command.Env, command.Stdout, command.Stderr = append(os.Environ(), spec.Env...), stdout, stderr
	if spec.Gentle {
		command.Cancel, command.WaitDelay = func() error { return command.Process.Signal(syscall.SIGTERM) }, time.Minute
	}
	if err := command.Start(); err != nil {
		cancel()
		return nil, err
	}
	p := &Process{PID: PID(command.Process.Pid), Spec: spec, cancel: cancel, ended: make(chan struct{})}
	go func() {
		_ = command.Wait() // Await reports an early end.
		close(p.ended)
	}()
	return p, nil
}

// Stop ends the program and waits for it.
func (p *Process) Stop() {
	p.cancel()
	<-p.ended
}

// Await waits until ready succeeds, or the program ends.
func (p *Process) Await(ctx context.Context, ready func() error) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	return AwaitFor(ctx, 5*time.Minute, p.Spec.Command[0], func() error {
		select {
		case <-p.ended:
			cancel(fmt.Errorf("it ended; see %s.log", p.Spec.Output))
		default:
		}
		return ready()
	})
}

// Await waits up to two minutes for check to succeed.
func Await(ctx context.Context, what string, check func() error) error {
	return AwaitFor(ctx, 2*time.Minute, what, check)
}

// AwaitFor is Await with another limit.
func AwaitFor(ctx context.Context, limit time.Duration, what string, check func() error) error {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	for {
		err := check()
		if err == nil {
			return nil
		}
		select {
		case <-ctx.Done():
			return fmt.Errorf("waiting for %s: %w: %w", what, context.Cause(ctx), err)
		case <-time.After(20 * time.Millisecond):
		}
	}
}
