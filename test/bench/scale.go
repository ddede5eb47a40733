package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"time"

	"github.com/chokepoint-operator/chokepoint/test/bench/load"
	"github.com/chokepoint-operator/chokepoint/test/bench/process"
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

	quietRevocations, applyRevocations, floodRevocations, floodEdits revocations
	applyRate, floodRate                                             float64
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
	}
	if len(sites) == 0 {
		return fmt.Errorf("no fleet matches %s", b.fleets)
	}
	if err := b.repeatInstalls(ctx, sites); err != nil {
		return err
	}
	if err := b.interleave(ctx, calls); err != nil {
		return err
	}
	for _, s := range sites {
		log.Printf("Revoking in the %s fleet", s.name)
		if err := errors.Join(s.endRest(), s.timeRevocations(ctx, b.revocations, b.others)); err != nil {
			return fmt.Errorf("the %s fleet: %w", s.name, err)
		}
	}
	printScale(sites)
	return nil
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
		name: s.name + " fleet", limit: load.Limit{Duration: duration},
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
