package main

import (
	"fmt"
	"os"

	"github.com/chokepoint-operator/chokepoint/test/bench/report"
)

func (s *callSuite) print() {
	costs := report.NewTable("Calls", "Row", "Work", "Through", "CPU µs", "Of that, first hop", "Calls a second", "Core busy", "p50", "p99")
	for _, r := range s.rows {
		for _, via := range s.paths(r) {
			t := s.trials[r.name][via]
			var firstHop any = ""
			if len(t.processes) > 1 {
				firstHop = t.cpuOf(0)
			}
			p50, p99 := t.latency()
			busy := report.Median(t.samples, func(s sample) float64 { return s.busy })
			costs.Add(r.name, r.work, s.label(via), t.cpu(), firstHop, t.rate(), fmt.Sprintf("%.0f%%", 100*busy), p50, p99)
		}
	}
	costs.Print(os.Stdout)

	memory := report.NewTable("Resident memory, MiB", "Process", "Idle", "After the calls")
	for _, via := range s.paths(rows[0]) {
		name := s.label(via)
		if via == viaBoth {
			name = "token service"
		}
		memory.Add(name, s.idle[via], s.used[via])
	}
	memory.Print(os.Stdout)
	s.targets().Print(os.Stdout)
}

func (s *callSuite) label(via path) string {
	if via == viaPeer {
		return s.peer.name
	}
	return string(via)
}

func (s *callSuite) targets() report.Targets {
	targets := report.NewTargets("Targets for calls")
	for _, r := range s.rows {
		for _, goal := range r.targets {
			ours, theirs := s.trials[r.name][goal.of], s.trials[r.name][goal.against]
			if theirs == nil {
				continue
			}
			name, part := s.label(goal.of), sample.total
			if goal.router {
				name, part = "router", func(s sample) float64 { return s.micros[0] }
			}
			targets.AtMost(fmt.Sprintf("%s: %s ÷ %s", r.work, name, s.label(goal.against)), ours.ratio(part, theirs), goal.limit)
		}
	}
	if one := s.trials["small"][viaBoth]; one != nil {
		targets.AtMost("Small call: the router's share ÷ the proxy's", one.cpuOf(0)/one.cpuOf(1), 1)
		if many := s.trials["tokens"][viaBoth]; many != nil {
			targets.AtMost("Small call: 10,000 tokens ÷ one token", many.ratio(sample.total, one), 1.1)
		}
	}
	targets.AtMost("Idle proxy, MiB", s.idle[viaProxy], 30)
	return targets
}
