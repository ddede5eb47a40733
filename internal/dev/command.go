// Package dev is `chokepoint dev`: all of Chokepoint on a laptop, with no cluster.
package dev

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/chokepoint-operator/chokepoint/internal/audit"
	"github.com/chokepoint-operator/chokepoint/internal/dev/demo"
	"github.com/chokepoint-operator/chokepoint/internal/dev/stack"
	"github.com/chokepoint-operator/chokepoint/internal/manifest"
)

// These keep a large import from burying the rest of the output.
const maxNotReadyShown, maxLine = 10, 500

type options struct {
	stack.Options
	paths []string
	empty bool
}

// Command returns the dev command.
func Command() *cobra.Command {
	var o options
	command := &cobra.Command{
		Use:   "dev",
		Short: "Run Chokepoint on this machine, with no cluster",
		Long: `Run a real kube-apiserver and etcd, and in this process the operator, the token service and a
proxy for each McpServer. Unless --empty is given, add a demo identity provider, a sample server
and sample resources, and show an allowed call, a denied call and the lookup of its code.

Objects and keys are kept in DIR, beside a kubeconfig and the audit log. /readyz answers 200 once
it can be used.`,
		Example: `  chokepoint dev
  chokepoint dev --empty --dir /tmp/try --listen 127.0.0.1:9000 -f manifests/`,
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			ctx, stop := signal.NotifyContext(command.Context(), endingSignals()...)
			defer stop()
			o.Progress = command.ErrOrStderr()
			if err := o.run(ctx, command.InOrStdin(), command.OutOrStdout()); ctx.Err() == nil {
				return err
			}
			return nil // It was told to end, perhaps while it was starting.
		},
	}
	flags := command.Flags()
	flags.StringVar(&o.Dir, "dir", "", "directory that keeps its state (default: chokepoint/dev in your cache directory)")
	flags.StringVar(&o.Listen, "listen", "127.0.0.1:8470", "loopback address of the origin; port 0 picks a free one")
	flags.StringArrayVarP(&o.paths, "filename", "f", nil, "file or directory of manifests to apply at start, or - for standard input; may be repeated")
	flags.BoolVar(&o.empty, "empty", false, "leave the demo out")
	return command
}

func endingSignals() []os.Signal {
	if signal.Ignored(syscall.SIGHUP) { // Under nohup.
		return []os.Signal{os.Interrupt, syscall.SIGTERM}
	}
	return []os.Signal{os.Interrupt, syscall.SIGTERM, syscall.SIGHUP}
}

func (o *options) run(ctx context.Context, in io.Reader, out io.Writer) error {
	objects, err := manifest.Read(in, o.paths...)
	if err != nil {
		return err
	}
	if o.Dir == "" {
		cache, err := os.UserCacheDir()
		if err != nil {
			return fmt.Errorf("give --dir: %w", err)
		}
		o.Dir = filepath.Join(cache, "chokepoint", "dev")
	}
	var sample *demo.Demo
	o.Seed = func(ctx context.Context, s *stack.Stack) (err error) {
		if !o.empty {
			if sample, err = demo.Start(ctx, s); err != nil {
				return err
			}
		}
		return s.Apply(ctx, metav1.NamespaceDefault, skipForeign(s, objects, o.Progress))
	}
	s, err := stack.Start(ctx, o.Options)
	if err != nil {
		return err
	}
	return errors.Join(serve(ctx, s, sample, out), s.Stop())
}

// serve runs until ctx ends. sample is nil with --empty.
func serve(ctx context.Context, s *stack.Stack, sample *demo.Demo, out io.Writer) error {
	notReady, err := s.Settle(ctx)
	if err != nil {
		return err
	}
	variables := map[string]string{"KUBECONFIG": s.Path(stack.KubeconfigFile)}
	if sample != nil {
		// An earlier run's experiments, such as a suspended agent, may spoil the tour. The rest still works.
		if err := sample.Tour(ctx, variables, out); ctx.Err() != nil {
			return ctx.Err()
		} else if err != nil {
			fmt.Fprintf(out, "The tour stopped: %v. For a fresh demo, choose a new --dir.\n\n", err)
		}
	}
	if err := writeShellSetup(s, variables); err != nil {
		return err
	}
	report(out, s, notReady)
	if sample != nil {
		sample.Suggest(out)
	}
	s.MarkReady()
	return s.Wait(ctx)
}

// skipForeign leaves out the kinds of other operators, which a GitOps directory is full of.
func skipForeign(s *stack.Stack, objects []*manifest.Object, notices io.Writer) []*manifest.Object {
	foreign := map[schema.GroupKind]bool{}
	return slices.DeleteFunc(objects, func(object *manifest.Object) bool {
		kind := object.GroupVersionKind().GroupKind()
		if _, seen := foreign[kind]; !seen {
			_, err := s.Client.RESTMapper().RESTMapping(kind)
			// Something that names Chokepoint is more likely misspelt than foreign.
			if foreign[kind] = meta.IsNoMatchError(err) && !strings.Contains(kind.Group, "chokepoint"); foreign[kind] {
				fmt.Fprintln(notices, audit.Printable(fmt.Sprintf("%s: skipping each %s, since only Kubernetes' and Chokepoint's kinds are installed", object.At(""), kind), maxLine))
			}
		}
		return foreign[kind]
	})
}

func report(out io.Writer, s *stack.Stack, notReady []string) {
	for i, line := range notReady {
		if i == maxNotReadyShown {
			fmt.Fprintf(out, "Not ready: %d more. See: chokepoint status -A\n", len(notReady)-i)
			break
		}
		fmt.Fprintln(out, "Not ready:", audit.Printable(line, maxLine))
	}
	fmt.Fprintf(out, `Chokepoint is running at %s. Ctrl-C stops it.
  kubeconfig  %s
  audit log   %s

In another terminal:
  . %s   # sets KUBECONFIG, and puts chokepoint and kubectl on PATH
  chokepoint status -A
`, s.Origin, s.Path(stack.KubeconfigFile), s.Path(stack.AuditFile), shellQuote(s.Path(setupFile)))
}
