package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"reflect"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/chokepoint-operator/chokepoint/api/v1alpha1"
	"github.com/chokepoint-operator/chokepoint/test/bench/load"
	"github.com/chokepoint-operator/chokepoint/test/bench/process"
	"github.com/chokepoint-operator/chokepoint/test/bench/report"
	"github.com/chokepoint-operator/chokepoint/test/bench/rig"
	"github.com/chokepoint-operator/chokepoint/test/bench/upstream"
)

const shortestRest = 15 * time.Second

// site is a fleet in an installation of its own, and its figures.
type site struct {
	fleet
	rig     *rig.Rig
	network *rig.Network

	applied                                time.Duration
	converged                              []time.Duration
	operatorCPU, apiServerCPU              time.Duration
	installWrites                          int
	operatorMiB, tokenServiceMiB, proxyMiB float64
	rewritten, restartWrites, restWrites   int
	restartCPU, rested                     time.Duration
	restingSince                           time.Time
	commands                               map[string]commandTime
	call                                   *trial
	quietRevocations, busyRevocations      revocations
}

func (b *bench) scale(ctx context.Context) (err error) {
	var (
		sites []*site
		calls []*trial
	)
	large := smallFleetServers * b.growth
	// The installations run side by side, so that calls to them can be interleaved.
	for _, f := range []fleet{{"small", smallFleetServers, false}, {"large", large, false}, {"crowded", large, true}} {
		if !b.fleets.MatchString(f.name) {
			continue
		}
		log.Printf("Installing the %s fleet", f.name)
		s := &site{fleet: f}
		if s.rig, err = rig.Start(ctx, f.name, b.Options); err != nil {
			return err
		}
		defer s.rig.Close()
		for _, step := range []func(context.Context) error{s.install, s.changeOne, s.restartOperator, s.timeCommands, s.beginRest} {
			if err := step(ctx); err != nil {
				return fmt.Errorf("the %s fleet: %w", f.name, err)
			}
		}
		s.call = s.newCallTrial(b.duration)
		sites, calls = append(sites, s), append(calls, s.call)
		if small := sites[0]; s.servers > small.servers {
			if err := b.installAgain(ctx, small); err != nil {
				return fmt.Errorf("the %s fleet, again: %w", small.name, err)
			}
		}
	}
	if len(sites) == 0 {
		return fmt.Errorf("no fleet matches %s", b.fleets)
	}
	if err := b.interleave(ctx, calls); err != nil {
		return err
	}
	for _, s := range sites {
		log.Printf("Revoking in the %s fleet", s.name)
		if err := errors.Join(s.endRest(), s.timeRevocations(ctx, b.revocations)); err != nil {
			return fmt.Errorf("the %s fleet: %w", s.name, err)
		}
	}
	printScale(sites)
	return nil
}

// install times the fleet from its first object until every one is Ready.
func (s *site) install(ctx context.Context) (err error) {
	objects := s.objects(s.rig.Upstream)
	// The proxy that takes the calls follows the whole installation, so its server comes first.
	if err := errors.Join(s.rig.Create(ctx, s.namespaces()...), s.rig.Create(ctx, objects[0])); err != nil {
		return err
	}
	if s.network, err = s.rig.StartNetwork(ctx, rig.NetworkOptions{Servers: []rig.Key{s.server(0)}}); err != nil {
		return err
	}
	watching, stopWatching := context.WithCancel(ctx)
	defer stopWatching()
	ready, err := s.countReady(watching)
	if err != nil {
		return err
	}
	start := time.Now()
	if err := s.rig.Create(ctx, objects[1:]...); err != nil {
		return err
	}
	s.applied = time.Since(start)
	err = process.AwaitFor(ctx, 20*time.Minute, "every object to be Ready", func() error {
		if count := int(ready.Load()); count < len(objects) {
			return fmt.Errorf("%d of %d are", count, len(objects))
		}
		return nil
	})
	if s.converged = []time.Duration{time.Since(start)}; err != nil {
		return err
	}
	var errs [6]error
	s.installWrites, errs[0] = s.rig.Settle(ctx)
	s.operatorCPU, errs[1] = s.rig.Operator.CPU()
	s.operatorMiB, errs[2] = s.rig.Operator.ResidentMiB()
	s.tokenServiceMiB, errs[3] = s.network.TokenService.ResidentMiB()
	s.proxyMiB, errs[4] = s.network.Proxies[s.server(0)].ResidentMiB()
	s.apiServerCPU, errs[5] = s.rig.APIServer.CPU()
	log.Printf("Ready after %s and %d writes; the operator used %s of CPU", s.untilReady().Round(time.Second), s.installWrites, s.operatorCPU.Round(time.Millisecond))
	return errors.Join(errs[:]...)
}

// installAgain takes another sample of a fleet's time until Ready. A small one takes seconds, in
// which the machine's speed is far from its average.
func (b *bench) installAgain(ctx context.Context, s *site) (err error) {
	log.Printf("Installing the %s fleet again", s.name)
	again := &site{fleet: s.fleet}
	if again.rig, err = rig.Start(ctx, fmt.Sprint(s.name, len(s.converged)), b.Options); err != nil {
		return err
	}
	defer again.rig.Close()
	err = again.install(ctx)
	s.converged = append(s.converged, again.converged...)
	return err
}

func (s *site) untilReady() time.Duration { return report.Quantile(s.converged, 0.5) }

// countReady counts the objects that have been seen Ready.
func (s *site) countReady(ctx context.Context) (*atomic.Int64, error) {
	var (
		count atomic.Int64
		seen  sync.Map
	)
	return &count, s.rig.Watch(ctx, func(object client.Object) {
		status := reflect.ValueOf(object).Elem().FieldByName("Status").FieldByName("ObjectStatus").Interface().(v1alpha1.ObjectStatus)
		if !meta.IsStatusConditionTrue(status.Conditions, v1alpha1.ConditionReady) {
			return
		}
		if _, known := seen.LoadOrStore(object.GetUID(), true); !known {
			count.Add(1)
		}
	}, &v1alpha1.McpServer{}, &v1alpha1.ToolReview{}, &v1alpha1.Agent{}, &v1alpha1.Delegation{})
}

// changeOne counts the policies that one new Delegation rewrites.
func (s *site) changeOne(ctx context.Context) error {
	before, err := s.rig.PolicyVersions(ctx, s.serverKeys())
	if err := errors.Join(err, s.rig.Create(ctx, s.delegation(0, "newcomer"))); err != nil {
		return err
	}
	if _, err := s.rig.Settle(ctx); err != nil {
		return err
	}
	after, err := s.rig.PolicyVersions(ctx, s.serverKeys())
	for server := range after {
		if after[server] != before[server] {
			s.rewritten++
		}
	}
	return err
}

func (s *site) restartOperator(ctx context.Context) error {
	before, err := s.rig.Writes()
	if err := errors.Join(err, s.rig.StartOperator(ctx)); err != nil {
		return err
	}
	after, err := s.rig.Settle(ctx)
	if err != nil {
		return err
	}
	s.restartWrites = after - before
	s.restartCPU, err = s.rig.Operator.CPU()
	return err
}

func (s *site) beginRest(ctx context.Context) error {
	writes, err := s.rig.Settle(ctx)
	s.restWrites, s.restingSince = -writes, time.Now()
	return err
}

func (s *site) endRest() error {
	time.Sleep(time.Until(s.restingSince.Add(shortestRest)))
	writes, err := s.rig.Writes()
	s.restWrites, s.rested = s.restWrites+writes, time.Since(s.restingSince)
	return err
}

func (s *site) newCallTrial(duration time.Duration) *trial {
	return &trial{
		name: s.name + " fleet", warmUp: 4 * connections, limit: load.Limit{Duration: duration},
		processes: []process.PID{s.network.TokenService.PID, s.network.Proxies[s.server(0)].PID},
		newJob:    func(ctx context.Context) (*load.Job, error) { return s.callAs(ctx, person) },
	}
}

// callAs returns a small call through the first agent, once that is allowed.
func (s *site) callAs(ctx context.Context, person string) (*load.Job, error) {
	agent, _ := s.agent(0)
	token, err := s.rig.AccessToken(ctx, agent, person, "")
	if err != nil {
		return nil, err
	}
	return awaitAnswer(ctx, toolCall(&upstream.Small, token), s.network.Routed(s.server(0)))
}
