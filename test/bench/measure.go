package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/chokepoint-operator/chokepoint/test/bench/load"
	"github.com/chokepoint-operator/chokepoint/test/bench/process"
	"github.com/chokepoint-operator/chokepoint/test/bench/report"
)

const (
	connections = 16
	// warmUp requests come before each run.
	warmUp = 4 * connections
	// jobLifetime is well within the life of a job's tokens.
	jobLifetime = 3 * time.Minute
)

// trial is one kind of load on some processes.
type trial struct {
	name      string
	processes []process.PID
	newJob    func(context.Context) (*load.Job, error)
	// firstUses is how many more requests a new job needs, to have used each of its tokens once.
	firstUses int
	limit     load.Limit
	// local, if set, is work for this process, which takes the place of a job.
	local func() error

	job     *load.Job
	madeAt  time.Time
	samples []sample
}

// sample is one run of a trial.
type sample struct {
	// micros is each process's CPU time for a request.
	micros     []float64
	rate, busy float64
	latencies  []time.Duration
}

func (s sample) total() (micros float64) {
	for _, part := range s.micros {
		micros += part
	}
	return micros
}

// cpu is the median µs for a request, over all of the processes.
func (t *trial) cpu() float64 { return report.Median(t.samples, sample.total) }

func (t *trial) cpuOf(process int) float64 {
	return report.Median(t.samples, func(s sample) float64 { return s.micros[process] })
}

// ratio is the median over the rounds of a part of t's CPU, divided by all of another trial's. Each
// pair ran close together, and so at about the same speed of the machine.
func (t *trial) ratio(part func(sample) float64, other *trial) float64 {
	ratios := make([]float64, len(t.samples))
	for round, s := range t.samples {
		ratios[round] = part(s) / other.samples[round].total()
	}
	return report.Quantile(ratios, 0.5)
}

func (t *trial) rate() float64 {
	return report.Median(t.samples, func(s sample) float64 { return s.rate })
}

// latency is of all rounds together, since one has too few replies for a p99.
func (t *trial) latency() (p50, p99 time.Duration) {
	var all []time.Duration
	for _, s := range t.samples {
		all = append(all, s.latencies...)
	}
	return report.Quantile(all, 0.5), report.Quantile(all, 0.99)
}

// interleave runs every trial once in each round, so that a slow spell of the machine meets them all.
// The order turns round each time, so that none always inherits what another left.
func (b *bench) interleave(ctx context.Context, trials []*trial) error {
	trials = slices.Clone(trials)
	return b.onLoadCore(func() error {
		for round := range b.rounds {
			log.Printf("Round %d of %d", round+1, b.rounds)
			for _, t := range trials {
				measured, err := t.run(ctx)
				if err != nil {
					return fmt.Errorf("%s: %w", t.name, err)
				}
				t.samples = append(t.samples, measured)
			}
			slices.Reverse(trials)
		}
		for _, t := range trials {
			if err := b.profile(ctx, t); err != nil {
				return fmt.Errorf("profiling %s: %w", t.name, err)
			}
		}
		return nil
	})
}

// onLoadCore keeps this process, which is both the callers and the MCP server, off the measured core.
func (b *bench) onLoadCore(work func() error) error {
	self := process.PID(os.Getpid())
	if err := self.Pin(b.Cores.Load); err != nil {
		return err
	}
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	if err := work(); err != nil {
		return err
	}
	return self.Pin(b.Cores.All)
}

func (t *trial) run(ctx context.Context) (_ sample, err error) {
	if t.local != nil {
		return t.meter(func() (load.Result, error) { return load.Repeat(t.local, t.limit.Duration) })
	}
	unmeasured := warmUp
	if time.Since(t.madeAt) > jobLifetime {
		if t.job, err = t.newJob(ctx); err != nil {
			return sample{}, err
		}
		t.madeAt, unmeasured = time.Now(), warmUp+t.firstUses
	}
	pool, err := t.job.Open(connections)
	if err != nil {
		return sample{}, err
	}
	defer pool.Close()
	if _, err := pool.Run(ctx, load.Limit{Count: unmeasured}); err != nil {
		return sample{}, err
	}
	return t.meter(func() (load.Result, error) { return pool.Run(ctx, t.limit) })
}

func (t *trial) meter(work func() (load.Result, error)) (sample, error) {
	before, err := cpuTimes(t.processes)
	if err != nil {
		return sample{}, err
	}
	result, err := work()
	if err != nil {
		return sample{}, err
	}
	after, err := cpuTimes(t.processes)
	if err != nil {
		return sample{}, err
	}
	requests := float64(len(result.Latencies))
	s := sample{rate: requests / result.Elapsed.Seconds(), latencies: result.Latencies}
	for i := range after {
		s.micros = append(s.micros, (after[i]-before[i]).Seconds()*1e6/requests)
	}
	s.busy = s.total() * s.rate / 1e6
	return s, nil
}

func cpuTimes(processes []process.PID) (times []time.Duration, err error) {
	times = make([]time.Duration, len(processes))
	for i := 0; i < len(processes) && err == nil; i++ {
		times[i], err = processes[i].CPU()
	}
	return times, err
}

// profile samples from outside, since the shipped programs have no profiling endpoint.
func (b *bench) profile(ctx context.Context, t *trial) error {
	if b.profiles == "" {
		return nil
	}
	if err := os.MkdirAll(b.profiles, 0o750); err != nil {
		return err
	}
	var pids []string
	for _, pid := range t.processes {
		pids = append(pids, pid.String())
	}
	file := filepath.Join(b.profiles, strings.ReplaceAll(t.name, " ", "-")+".perf")
	perf := exec.CommandContext(ctx, "perf", "record", "--quiet", "-g", "-e", "cpu-clock", "-o", file, "-p", strings.Join(pids, ","), "--", "sleep", "3")
	perf.Stderr = os.Stderr
	if err := perf.Start(); err != nil {
		return err
	}
	for start := time.Now(); time.Since(start) < 3*time.Second; {
		if _, err := t.run(ctx); err != nil {
			return err
		}
	}
	return perf.Wait()
}
