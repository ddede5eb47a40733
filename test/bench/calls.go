package main

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/chokepoint-operator/chokepoint/test/bench/load"
	"github.com/chokepoint-operator/chokepoint/test/bench/process"
	"github.com/chokepoint-operator/chokepoint/test/bench/rig"
	"github.com/chokepoint-operator/chokepoint/test/bench/upstream"
)

const accessDenied = -31001

// callSuite measures the cost of a call on each path.
type callSuite struct {
	*bench
	rows          []row
	rig           *rig.Rig
	plain, secure *rig.Network
	// The outer nginx relays to the other.
	nginx, outerNginx       *process.Process
	nginxURL, outerNginxURL string
	trials                  map[string]map[path]*trial
	// idle is resident MiB before any load, and used is that after all of it.
	idle, used map[path]float64
}

func (r row) key() rig.Key { return inWorkspace(cmp.Or(r.server, defaultServer)) }

func (b *bench) calls(ctx context.Context) (err error) {
	s := &callSuite{bench: b, trials: map[string]map[path]*trial{}}
	servers := []rig.Key{inWorkspace(defaultServer)}
	for _, r := range rows {
		if b.rows.MatchString(r.name) {
			if s.rows = append(s.rows, r); r.server != "" {
				servers = append(servers, r.key())
			}
		}
	}
	if len(s.rows) == 0 {
		return fmt.Errorf("no row matches %s", b.rows)
	}
	if s.rig, s.plain, err = b.startWorkspace(ctx, "calls", servers...); err != nil {
		return err
	}
	defer s.rig.Close()
	if err := s.startOthers(ctx); err != nil {
		return err
	}
	if s.idle, err = s.idleMemory(ctx); err != nil {
		return err
	}
	var trials []*trial
	for _, r := range s.rows {
		s.trials[r.name] = map[path]*trial{}
		for _, via := range s.paths(r) {
			s.trials[r.name][via] = s.newTrial(r, via)
			trials = append(trials, s.trials[r.name][via])
		}
	}
	if err := b.interleave(ctx, trials); err != nil {
		return err
	}
	if s.used, err = s.memory(); err != nil {
		return err
	}
	s.print()
	return nil
}

func (s *callSuite) startOthers(ctx context.Context) (err error) {
	if slices.ContainsFunc(s.rows, func(r row) bool { return r.tls }) {
		if s.secure, err = s.rig.StartNetwork(ctx, rig.NetworkOptions{Servers: []rig.Key{inWorkspace(defaultServer)}, TLS: true}); err != nil {
			return err
		}
	}
	if s.peer.url != "" {
		if err := process.PID(s.peer.pid).Pin(s.Cores.Measured); err != nil {
			return err
		}
	}
	if s.nginx, s.nginxURL, err = s.rig.StartNginx(ctx, s.rig.Upstream); err != nil {
		return err
	}
	s.outerNginx, s.outerNginxURL, err = s.rig.StartNginx(ctx, s.nginxURL)
	return err
}

func (s *callSuite) paths(r row) (paths []path) {
	if r.compared {
		paths = append(paths, viaNginx)
	}
	if r.chained {
		paths = append(paths, viaTwoNginx)
	}
	if r.compared && s.peer.url != "" {
		paths = append(paths, viaPeer)
	}
	return append(paths, viaProxy, viaBoth)
}

// locate gives a path's address and its processes, in the order that a call meets them.
func (s *callSuite) locate(r row, via path) (load.Endpoint, []process.PID) {
	network := s.plain
	if r.tls {
		network = s.secure
	}
	proxy := network.Proxies[r.key()].PID
	switch via {
	case viaNginx:
		return load.Endpoint{URL: s.nginxURL + upstream.Path}, []process.PID{s.nginx.PID}
	case viaTwoNginx:
		return load.Endpoint{URL: s.outerNginxURL + upstream.Path}, []process.PID{s.outerNginx.PID, s.nginx.PID}
	case viaPeer:
		return load.Endpoint{URL: s.peer.url}, []process.PID{process.PID(s.peer.pid)}
	case viaProxy:
		return network.Direct(r.key()), []process.PID{proxy}
	default:
		return network.Routed(r.key()), []process.PID{network.TokenService.PID, proxy}
	}
}

func (s *callSuite) newTrial(r row, via path) *trial {
	to, processes := s.locate(r, via)
	return &trial{
		name: r.name + " " + string(via), processes: processes, firstUses: r.people,
		limit: load.Limit{Duration: s.duration, Rate: r.rate},
		newJob: func(ctx context.Context) (*load.Job, error) {
			tokens, err := s.tokens(ctx, r, via)
			if err != nil {
				return nil, err
			}
			request := load.RPC{Method: "tools/list", Params: "{}", Result: upstream.List(via != viaNginx), Tokens: tokens}
			if r.call != nil {
				request = toolCall(r.call, tokens...)
			}
			if r.refused {
				request.ErrorCode = accessDenied
			}
			switch r.server {
			case sessionServer:
				request.Session, err = openSession(ctx, to, tokens[0])
			case consentServer:
				err = connectAccount(ctx, request, to)
			}
			if err != nil {
				return nil, err
			}
			return awaitAnswer(ctx, request, to)
		},
	}
}

func (s *callSuite) tokens(ctx context.Context, r row, via path) (_ []string, err error) {
	var token string
	switch via {
	case viaPeer:
		token, err = s.rig.PersonToken(person)
	case viaProxy:
		token, err = s.rig.AccessToken(ctx, r.key(), person, s.rig.Resource(r.key()))
	default:
		token, err = s.rig.AccessToken(ctx, r.key(), person, "")
	}
	if err != nil || r.people == 0 {
		return []string{token}, err
	}
	return s.rig.Crowd(ctx, token, r.people)
}

// idleMemory measures each path two seconds after its first call.
func (s *callSuite) idleMemory(ctx context.Context) (map[path]float64, error) {
	for _, via := range s.paths(rows[0]) {
		if _, err := s.newTrial(rows[0], via).newJob(ctx); err != nil {
			return nil, err
		}
	}
	time.Sleep(2 * time.Second)
	return s.memory()
}

// memory measures the first process of each path.
func (s *callSuite) memory() (resident map[path]float64, err error) {
	resident = map[path]float64{}
	for _, via := range s.paths(rows[0]) {
		_, processes := s.locate(rows[0], via)
		if resident[via], err = processes[0].ResidentMiB(); err != nil {
			return nil, err
		}
	}
	return resident, nil
}
