// Package stack runs all of Chokepoint in one process, around a real API server.
package stack

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/chokepoint-operator/chokepoint/controllers"
	"github.com/chokepoint-operator/chokepoint/internal/controlplane"
	"github.com/chokepoint-operator/chokepoint/internal/dev/cluster"
)

// Options say where a Stack keeps its state and listens.
type Options struct {
	Dir, Listen string
	// APIServerFlags are added to kube-apiserver's.
	APIServerFlags map[string]string
	// Progress hears of installs, which take a while.
	Progress io.Writer
	// Seed, if set, runs once there is an API server and before there is an operator. That then
	// finds restored keys, and compiles each policy once.
	Seed func(context.Context, *Stack) error
}

// Stack is a running Chokepoint. It takes over the loggers of the Kubernetes libraries, so a
// process should have only one.
type Stack struct {
	Dir, Origin string
	// Programs is the directory of kube-apiserver, etcd and kubectl.
	Programs string
	// Kube and Client have every right, and no rate limit.
	Kube   *rest.Config
	Client client.Client
	Log    *slog.Logger

	audit   io.Writer
	origin  *cluster.Service
	routes  *http.ServeMux
	ready   atomic.Bool
	network *cluster.Network
	kubelet *cluster.Kubelet

	// running ends when the stack is stopped, or with the error of a part that failed.
	running context.Context
	end     context.CancelCauseFunc
	parts   sync.WaitGroup
	closers []func() error
}

// Start returns once the token service answers. ctx bounds only the start.
func Start(ctx context.Context, options Options) (*Stack, error) {
	s := &Stack{routes: http.NewServeMux()}
	s.running, s.end = context.WithCancelCause(context.WithoutCancel(ctx))
	if err := s.start(ctx, options); err != nil {
		return nil, errors.Join(err, s.Stop())
	}
	return s, nil
}

func (s *Stack) start(ctx context.Context, options Options) error {
	if err := checkLoopback(options.Listen); err != nil {
		return err
	}
	if err := s.claimDirectory(options.Dir); err != nil {
		return err
	}
	if err := s.claimOrigin(options.Listen); err != nil {
		return err
	}
	if err := s.openLogs(); err != nil {
		return err
	}
	if err := s.startControlPlane(ctx, options); err != nil {
		return err
	}
	if options.Seed != nil {
		if err := options.Seed(ctx, s); err != nil {
			return err
		}
	}
	return s.startParts(ctx)
}

func (s *Stack) openLogs() error {
	logs, err := s.appendTo(LogFile)
	if err != nil {
		return err
	}
	s.Log = slog.New(slog.NewJSONHandler(logs, nil))
	ctrl.SetLogger(logr.FromSlogHandler(s.Log.Handler()))
	klog.SetSlogLogger(s.Log)
	s.audit, err = s.appendTo(AuditFile)
	return err
}

func (s *Stack) startControlPlane(ctx context.Context, options Options) error {
	plane, err := controlplane.Start(ctx, s.Path("control-plane"), options.APIServerFlags, options.Progress)
	if err != nil {
		return err
	}
	s.onStop(plane.Stop)
	s.Kube, s.Programs = plane.Config, plane.BinaryAssetsDirectory
	scheme := controllers.ManagerOptions(controllers.DefaultConfig()).Scheme
	if s.Client, err = client.New(s.Kube, client.Options{Scheme: scheme}); err != nil {
		return err
	}
	return s.WriteFile(KubeconfigFile, plane.KubeConfig)
}

// Handle adds a route to the origin.
func (s *Stack) Handle(pattern string, handler http.Handler) { s.routes.Handle(pattern, handler) }

// Wait returns when ctx ends, or with an error if a part fails first.
func (s *Stack) Wait(ctx context.Context) error {
	select {
	case <-ctx.Done():
		return nil
	case <-s.running.Done():
		return context.Cause(s.running)
	}
}

// Stop ends every part, and then the control plane.
func (s *Stack) Stop() (err error) {
	s.ready.Store(false)
	s.end(nil)
	s.parts.Wait()
	for _, closer := range slices.Backward(s.closers) {
		err = errors.Join(err, closer())
	}
	s.closers = nil
	return err
}

func (s *Stack) onStop(closer func() error) { s.closers = append(s.closers, closer) }

func (s *Stack) run(name string, part func(context.Context) error) {
	s.parts.Go(func() {
		if err := part(s.running); err != nil {
			s.end(fmt.Errorf("%s failed: %w; see %s", name, err, s.Path(LogFile)))
		}
	})
}

func (s *Stack) await(ctx context.Context, what string, ready func() bool) error {
	deadline := time.After(2 * time.Minute)
	for !ready() {
		select {
		case <-time.After(10 * time.Millisecond):
		case <-deadline:
			return fmt.Errorf("%s did not become ready; see %s", what, s.Path(LogFile))
		case <-s.running.Done():
			return context.Cause(s.running)
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}
