// Command bench measures the shipped programs, and prints Markdown. See docs/performance.md.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/go-logr/logr"
	ctrllog "sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/chokepoint-operator/chokepoint/test/bench/process"
	"github.com/chokepoint-operator/chokepoint/test/bench/rig"
)

type suite struct {
	name string
	run  func(*bench, context.Context) error
}

var suites = []suite{
	{"calls", (*bench).calls},
	{"streams", (*bench).streams},
	{"exchange", (*bench).exchange},
	{"scale", (*bench).scale},
	{"dev", (*bench).dev},
}

// bench is one run's settings.
type bench struct {
	rig.Options
	rows     *regexp.Regexp
	rounds   int
	duration time.Duration
	profiles string
	fleets   *regexp.Regexp
	// growth is how many times as large the large fleets are.
	growth, installs, revocations, others int
	peer                                  struct {
		name, url string
		pid       int
	}
}

func main() {
	log.SetFlags(log.Ltime)
	ctrllog.SetLogger(logr.Discard())
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

func run() (err error) {
	var all []string
	for _, s := range suites {
		all = append(all, s.name)
	}
	b := &bench{}
	chosen := flag.String("suites", strings.Join(all, ","), "what to measure")
	namesFlag(&b.rows, "rows", "the rows of the calls suite")
	namesFlag(&b.fleets, "fleets", "the fleets of the scale suite: small, large and crowded")
	flag.IntVar(&b.growth, "growth", 10, "how many times as large as the small fleet the others are")
	flag.IntVar(&b.installs, "installs", 3, "how many times each large fleet is installed")
	flag.IntVar(&b.revocations, "revocations", 300, "how many revocations each percentile is of")
	flag.IntVar(&b.others, "others", 1000, "how many Delegations a sync writes during revocations")
	flag.IntVar(&b.rounds, "rounds", 60, "how many runs each median is of")
	flag.DurationVar(&b.duration, "duration", 100*time.Millisecond, "the length of a run")
	flag.StringVar(&b.profiles, "profiles", "", "a `directory` for a CPU profile of each case, made by perf in a further run")
	flag.StringVar(&b.Programs, "programs", "bin", "the `directory` of the built programs")
	flag.StringVar(&b.peer.name, "peer-name", "peer", "what to call another proxy")
	flag.StringVar(&b.peer.url, "peer-url", "", "its MCP `URL`")
	flag.IntVar(&b.peer.pid, "peer-pid", 0, "its process id")
	flag.IntVar(&b.UpstreamPort, "upstream-port", 0, "the MCP server's port on 127.0.0.1 in the calls suite (default any)")
	flag.IntVar(&b.IssuerPort, "issuer-port", 0, "the identity provider's, likewise")
	flag.Parse()
	wanted := strings.Split(*chosen, ",")
	switch {
	case flag.NArg() > 0 || slices.ContainsFunc(wanted, func(name string) bool { return !slices.Contains(all, name) }):
		return fmt.Errorf("choose with -suites from %s", strings.Join(all, ","))
	case min(b.rounds, b.growth, b.installs, b.revocations, b.others) < 1 || b.duration <= 0:
		return errors.New("-rounds, -growth, -installs, -revocations, -others and -duration must be more than zero")
	case (b.peer.url == "") != (b.peer.pid == 0):
		return errors.New("-peer-url and -peer-pid go together")
	}
	if b.Cores, err = process.FindCores(); err != nil {
		return err
	}
	if b.Programs, err = filepath.Abs(b.Programs); err != nil {
		return err
	}
	if b.Scratch, err = os.MkdirTemp("", "chokepoint-bench-"); err != nil {
		return err
	}

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	for _, s := range suites {
		if !slices.Contains(wanted, s.name) {
			continue
		}
		log.Printf("Measuring %s", s.name)
		if err := s.run(b, ctx); err != nil {
			return fmt.Errorf("%s: %w\nThe logs are in %s", s.name, err, b.Scratch)
		}
		b.UpstreamPort, b.IssuerPort = 0, 0
	}
	return os.RemoveAll(b.Scratch)
}

func namesFlag(chosen **regexp.Regexp, name, what string) {
	*chosen = regexp.MustCompile("")
	flag.Func(name, "a `regexp` that chooses, by whole name, from "+what+" (default all)", func(pattern string) (err error) {
		*chosen, err = regexp.Compile("^(" + pattern + ")$")
		return err
	})
}
