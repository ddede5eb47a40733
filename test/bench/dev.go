package main

import (
	"context"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"time"

	"github.com/chokepoint-operator/chokepoint/test/bench/process"
	"github.com/chokepoint-operator/chokepoint/test/bench/report"
	"github.com/chokepoint-operator/chokepoint/test/bench/rig"
)

// dev times `chokepoint dev` until /readyz answers, once for each case.
func (b *bench) dev(ctx context.Context) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	upstreamURL, err := rig.StartUpstream(ctx, 0)
	if err != nil {
		return err
	}
	manifests := filepath.Join(b.Scratch, "small-fleet.yaml")
	if err := (fleet{servers: smallFleetServers}).writeManifests(manifests, upstreamURL); err != nil {
		return err
	}
	address, err := freeAddress()
	if err != nil {
		return err
	}
	table := report.NewTable("`chokepoint dev`", "Start", "Until ready", "MiB, without the API server")
	for _, start := range []struct {
		name, dir string
		flags     []string
	}{
		{"`--empty`", "empty", []string{"--empty"}},
		{"With the demo", "demo", nil},
		{"Again, in the same directory", "demo", nil},
		{"With the small fleet's manifests", "fleet", []string{"--empty", "-f", manifests}},
	} {
		dir, began := filepath.Join(b.Scratch, "dev-"+start.dir), time.Now()
		p, err := process.Start(ctx, process.Spec{
			Command: append([]string{b.Program("chokepoint"), "dev", "--dir", dir, "--listen", address}, start.flags...),
			CPUs:    b.Cores.All, Output: dir, Gentle: true,
		})
		if err != nil {
			return err
		}
		var resident float64
		if err = p.Await(ctx, rig.Answers("http://"+address+"/readyz")); err == nil {
			resident, err = p.ResidentMiB()
		}
		table.Add(start.name, time.Since(began), resident)
		if p.Stop(); err != nil {
			return fmt.Errorf("%s: %w", start.name, err)
		}
	}
	table.Print(os.Stdout)
	return nil
}

func freeAddress() (string, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	return listener.Addr().String(), listener.Close()
}
