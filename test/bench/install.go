package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"reflect"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/chokepoint-operator/chokepoint/api/v1alpha1"
	"github.com/chokepoint-operator/chokepoint/test/bench/process"
	"github.com/chokepoint-operator/chokepoint/test/bench/rig"
)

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
	log.Printf("Ready after %s and %d writes; the operator used %s of CPU", s.converged[0].Round(100*time.Millisecond), s.installWrites, s.operatorCPU.Round(time.Millisecond))
	return errors.Join(errs[:]...)
}

// repeatInstalls takes more samples of the time until Ready, which varies by half on a shared
// machine. The small fleet is installed before and after each large one.
func (b *bench) repeatInstalls(ctx context.Context, sites []*site) error {
	small, larger := sites[:0], sites
	if sites[0].servers == smallFleetServers {
		small, larger = sites[:1], sites[1:]
	}
	for range b.installs - 1 {
		for _, large := range larger {
			for _, s := range slices.Concat(small, []*site{large}, small) {
				if err := b.installAgain(ctx, s); err != nil {
					return fmt.Errorf("the %s fleet, again: %w", s.name, err)
				}
			}
		}
	}
	return nil
}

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

// untilReady is the mean. A median would leave out slow spells, which a long install cannot escape.
func (s *site) untilReady() (mean time.Duration) {
	for _, took := range s.converged {
		mean += took / time.Duration(len(s.converged))
	}
	return mean
}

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
