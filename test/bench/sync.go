package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/chokepoint-operator/chokepoint/api/v1alpha1"
	"github.com/chokepoint-operator/chokepoint/test/bench/rig"
)

// syncer creates Delegations all over the fleet and then changes them, over and over, until ctx
// ends. It calls wrote after each.
type syncer func(ctx context.Context, wrote func()) error

// during runs work from a sync's first write on, and returns the sync's writes a second.
func during(ctx context.Context, sync syncer, work func() error) (float64, error) {
	syncing, stop := context.WithCancel(ctx)
	defer stop()
	var written atomic.Int64
	begun, ended := make(chan struct{}), make(chan error)
	go func() {
		ended <- sync(syncing, func() {
			if written.Add(1) == 1 {
				close(begun)
			}
		})
	}()
	select {
	case <-begun:
	case err := <-ended:
		return 0, errors.Join(errors.New("the sync wrote nothing"), err)
	}
	start := time.Now()
	err := work()
	rate := float64(written.Load()) / time.Since(start).Seconds()
	stop()
	return rate, errors.Join(err, <-ended)
}

// other is one of a sync's Delegations. None is to the first agent, which gets the calls.
func (s *site) other(prefix string, i int) *v1alpha1.Delegation {
	return s.delegation(1+i*7%(s.agents()-1), fmt.Sprint(prefix, i))
}

// applying has kubectl apply two versions of a file in turn.
func (s *site) applying(others int) syncer {
	return func(ctx context.Context, wrote func()) error {
		var files [2]string
		for version := range files {
			objects := make([]client.Object, others)
			for i := range objects {
				delegation := s.other("synced-", i)
				delegation.Spec.Subjects[0].Name += fmt.Sprint("-", version)
				objects[i] = delegation
			}
			files[version] = filepath.Join(s.rig.Dir, fmt.Sprintf("sync-%d.yaml", version))
			if err := writeYAML(files[version], objects); err != nil {
				return err
			}
		}
		for turn := 0; ; turn++ {
			if err := s.apply(ctx, files[turn%2], wrote); ctx.Err() != nil {
				return nil //nolint:nilerr // That is how it is stopped.
			} else if err != nil {
				return fmt.Errorf("kubectl apply: %w", err)
			}
		}
	}
}

func (s *site) apply(ctx context.Context, file string, wrote func()) error {
	kubectl := exec.CommandContext(ctx, s.rig.Kubectl(), "apply", "--server-side", "-f", file, "--kubeconfig", s.rig.Kubeconfig, "--cache-dir", s.rig.Dir)
	kubectl.Stderr = os.Stderr
	output, err := kubectl.StdoutPipe()
	if err != nil {
		return err
	}
	if err := kubectl.Start(); err != nil {
		return err
	}
	for lines := bufio.NewScanner(output); lines.Scan(); {
		wrote()
	}
	return kubectl.Wait()
}

// flooding has several writers take all that the API server can give.
func (s *site) flooding(others int) syncer {
	return func(ctx context.Context, wrote func()) error {
		group, writing := errgroup.WithContext(ctx)
		group.SetLimit(rig.Writers)
		finishing := context.WithoutCancel(ctx)
		for turn := 0; writing.Err() == nil; turn++ {
			delegation := s.other("other-", turn%others)
			group.Go(func() error {
				defer wrote()
				if turn < others {
					return s.rig.Client.Create(finishing, delegation)
				}
				return s.reassign(finishing, delegation, fmt.Sprint("other-", turn))
			})
		}
		return group.Wait()
	}
}

// reassign edits a Delegation to name only one person.
func (s *site) reassign(ctx context.Context, delegation client.Object, person string) error {
	patch := fmt.Appendf(nil, `{"spec":{"subjects":[{"kind":"User","name":%q}]}}`, person)
	return s.rig.Client.Patch(ctx, delegation, client.RawPatch(types.MergePatchType, patch))
}
