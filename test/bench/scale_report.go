package main

import (
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/chokepoint-operator/chokepoint/test/bench/report"
)

func printScale(sites []*site) {
	var columns []string
	for _, s := range sites {
		columns = append(columns, s.name)
	}
	add := func(table *report.Table, label string, figure func(*site) any) {
		cells := []any{label}
		for _, s := range sites {
			cells = append(cells, figure(s))
		}
		table.Add(cells...)
	}

	figures := report.NewTable("Scale", append([]string{"Figure"}, columns...)...)
	add(figures, "Servers, agents, delegations", func(s *site) any {
		return fmt.Sprintf("%d, %d, %d", s.servers, s.agents(), s.agents()*delegationsPerAgent)
	})
	add(figures, "Until all are created", func(s *site) any { return s.applied })
	add(figures, "Until all are Ready", func(s *site) any { return s.untilReady() })
	add(figures, "Quickest install", func(s *site) any { return slices.Min(s.converged) })
	add(figures, "Median install", func(s *site) any { return report.Quantile(s.converged, 0.5) })
	add(figures, "Slowest install", func(s *site) any { return slices.Max(s.converged) })
	add(figures, "Writes for an install, the objects included", func(s *site) any { return s.installWrites })
	add(figures, "Operator's CPU for that", func(s *site) any { return s.operatorCPU })
	add(figures, "API server's CPU for that", func(s *site) any { return s.apiServerCPU })
	add(figures, "Operator, MiB", func(s *site) any { return s.operatorMiB })
	add(figures, "Token service, MiB", func(s *site) any { return s.tokenServiceMiB })
	add(figures, "First server's proxy, MiB", func(s *site) any { return s.proxyMiB })
	add(figures, "Small call, router and proxy, CPU µs", func(s *site) any { return s.call.cpu() })
	add(figures, "Revocation, p50", func(s *site) any { return report.Quantile(s.quietRevocations.refused, 0.5) })
	add(figures, "Revocation, p99", func(s *site) any { return report.Quantile(s.quietRevocations.refused, 0.99) })
	add(figures, "Operator's CPU for each", func(s *site) any { return s.quietRevocations.operatorCPU })
	add(figures, "Proxy's CPU for each", func(s *site) any { return s.quietRevocations.proxyCPU })
	add(figures, "Objects a second that kubectl applies", func(s *site) any { return s.applyRate })
	add(figures, "Revocation meanwhile, p50", func(s *site) any { return report.Quantile(s.applyRevocations.refused, 0.5) })
	add(figures, "Revocation meanwhile, p99", func(s *site) any { return report.Quantile(s.applyRevocations.refused, 0.99) })
	add(figures, "The delete request alone meanwhile, p99", func(s *site) any { return report.Quantile(s.applyRevocations.answered, 0.99) })
	add(figures, "Objects a second in a flood", func(s *site) any { return s.floodRate })
	add(figures, "Revocation in a flood, p50", func(s *site) any { return report.Quantile(s.floodRevocations.refused, 0.5) })
	add(figures, "Revocation in a flood, p99", func(s *site) any { return report.Quantile(s.floodRevocations.refused, 0.99) })
	add(figures, "The delete request alone in a flood, p99", func(s *site) any { return report.Quantile(s.floodRevocations.answered, 0.99) })
	add(figures, "Revocation by an edit in a flood, p50", func(s *site) any { return report.Quantile(s.floodEdits.refused, 0.5) })
	add(figures, "The same, worst", func(s *site) any { return slices.Max(s.floodEdits.refused) })
	add(figures, "Policies rewritten by one Delegation", func(s *site) any { return s.rewritten })
	add(figures, "Writes at rest", func(s *site) any { return fmt.Sprintf("%d in %s", s.restWrites, s.rested.Round(time.Second)) })
	add(figures, "Writes after an operator restart", func(s *site) any { return s.restartWrites })
	add(figures, "Operator's CPU for a restart", func(s *site) any { return s.restartCPU })
	figures.Print(os.Stdout)

	scaleTargets(sites).Print(os.Stdout)

	times := report.NewTable("Commands: time, and their own CPU", append([]string{"Command"}, columns...)...)
	for _, c := range commands {
		add(times, "`"+c.name+"`", func(s *site) any { return s.commands[c.name] })
	}
	times.Print(os.Stdout)
}

func scaleTargets(sites []*site) report.Targets {
	targets := report.NewTargets("Targets for scale")
	for _, s := range sites {
		_, touched := s.agent(0)
		targets.AtMost(s.name+": revocation, p99, ms", report.Quantile(s.quietRevocations.refused, 0.99).Seconds()*1e3, 250)
		targets.AtMost(s.name+": the same while kubectl applies", report.Quantile(s.applyRevocations.refused, 0.99).Seconds()*1e3, 250)
		targets.AtMost(s.name+": the same in a flood", report.Quantile(s.floodRevocations.refused, 0.99).Seconds()*1e3, 250)
		targets.AtMost(s.name+": policies rewritten ÷ those touched", float64(s.rewritten)/float64(len(touched)), 1)
		targets.AtMost(s.name+": writes at rest and after a restart", float64(s.restWrites+s.restartWrites), 0)
		if small := sites[0]; s.servers > small.servers {
			growth := float64(s.servers) / float64(small.servers)
			targets.AtMost(s.name+" ÷ small: CPU for a call", s.call.ratio(sample.total, small.call), 1.1)
			targets.AtMost(s.name+" ÷ small: time until Ready", s.untilReady().Seconds()/small.untilReady().Seconds(), growth)
			targets.AtMost(s.name+" ÷ small: writes for that", float64(s.installWrites)/float64(small.installWrites), growth)
			targets.AtMost(s.name+" ÷ small: operator's memory", s.operatorMiB/small.operatorMiB, growth)
			targets.AtMost(s.name+" ÷ small: token service's memory", s.tokenServiceMiB/small.tokenServiceMiB, growth)
		}
	}
	return targets
}
