package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/chokepoint-operator/chokepoint/test/bench/load"
	"github.com/chokepoint-operator/chokepoint/test/bench/process"
)

const (
	// probeRate is how many calls a second look for the first refusal.
	probeRate = 500
	// edits is how many people lose access by an edit. They are few, since each waits its turn.
	edits = 20
)

// leaver is a person who is about to lose their only Delegation.
type leaver struct {
	delegation client.Object
	calls      *load.Job
}

// revocations are the times from sending each request until its answer, and until the first refusal.
type revocations struct {
	answered, refused []time.Duration
	// operatorCPU and proxyCPU are for each one.
	operatorCPU, proxyCPU time.Duration
}

func (s *site) timeRevocations(ctx context.Context, count, others int) error {
	leavers, err := s.hire(ctx, "quiet", count)
	if err != nil {
		return err
	}
	remove := func(delegation client.Object) error { return s.rig.Client.Delete(ctx, delegation) }
	if s.quietRevocations, err = s.revoke(ctx, leavers, remove); err != nil {
		return err
	}
	if leavers, err = s.hire(ctx, "applied", count); err != nil {
		return err
	}
	s.applyRate, err = during(ctx, s.applying(others), func() (err error) {
		s.applyRevocations, err = s.revoke(ctx, leavers, remove)
		return err
	})
	if err != nil {
		return err
	}
	if leavers, err = s.hire(ctx, "busy", count+edits); err != nil {
		return err
	}
	s.floodRate, err = during(ctx, s.flooding(others), func() (err error) {
		if s.floodRevocations, err = s.revoke(ctx, leavers[:count], remove); err == nil {
			s.floodEdits, err = s.revoke(ctx, leavers[count:], func(delegation client.Object) error { return s.reassign(ctx, delegation, "nobody") })
		}
		return err
	})
	if err != nil {
		return err
	}
	s.rig.Operator.Stop() // Its backlog would slow the next fleet.
	return nil
}

func (s *site) hire(ctx context.Context, prefix string, count int) (leavers []leaver, err error) {
	var delegations []client.Object
	for i := range count {
		delegations = append(delegations, s.delegation(0, fmt.Sprintf("%s-%d", prefix, i)))
	}
	if err := s.rig.Create(ctx, delegations...); err != nil {
		return nil, err
	}
	for _, delegation := range delegations {
		calls, err := s.callAs(ctx, delegation.GetName())
		if err != nil {
			return nil, err
		}
		leavers = append(leavers, leaver{delegation, calls})
	}
	_, err = s.rig.Settle(ctx)
	return leavers, err
}

func (s *site) revoke(ctx context.Context, leavers []leaver, withdraw func(client.Object) error) (times revocations, err error) {
	processes := []process.PID{s.rig.Operator.PID, s.network.Proxies[s.server(0)].PID}
	before, err := cpuTimes(processes)
	if err != nil {
		return times, err
	}
	var previous *load.Pool
	for _, l := range leavers {
		pool, err := l.calls.Open(1)
		if err != nil {
			return times, err
		}
		defer pool.Close()
		// The call is still allowed, up to the moment of the request.
		if _, err := pool.Run(ctx, load.Limit{Count: 10, Rate: probeRate}); err != nil {
			return times, err
		}
		if previous != nil {
			if _, err := previous.Run(ctx, load.Limit{Count: 1}); !errors.Is(err, load.ErrRefused) {
				return times, errors.Join(fmt.Errorf("the revocation before that of %s did not last", l.delegation.GetName()), err)
			}
		}
		previous = pool
		start := time.Now()
		if err := withdraw(l.delegation); err != nil {
			return times, err
		}
		times.answered = append(times.answered, time.Since(start))
		if _, err := pool.Run(ctx, load.Limit{Duration: time.Minute, Rate: probeRate}); !errors.Is(err, load.ErrRefused) {
			return times, errors.Join(fmt.Errorf("%s was never refused", l.delegation.GetName()), err)
		}
		times.refused = append(times.refused, time.Since(start))
	}
	after, err := cpuTimes(processes)
	count := time.Duration(len(leavers))
	times.operatorCPU, times.proxyCPU = (after[0]-before[0])/count, (after[1]-before[1])/count
	return times, err
}
