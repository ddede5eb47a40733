package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	"github.com/chokepoint-operator/chokepoint/test/bench/report"
	"github.com/chokepoint-operator/chokepoint/test/bench/rig"
)

const (
	commandRuns = 3
	// slowCommand is a time so long that one run tells enough.
	slowCommand = time.Second
	callLine    = "call server-0 --agent agent-0 --subject-token-file person.jwt "
)

// commands are run in a directory with person.jwt and fleet.yaml. $CODE is a refusal's reference.
var commands = []struct{ name, line string }{
	{"version", "version"},
	{"status -A", "status -A"},
	{"doctor", "doctor"},
	{"can-i", "can-i server-0 get_issue --agent agent-0 --person " + person},
	{"who-can", "who-can get_issue server-0"},
	{"review", "review server-0"},
	{"incident", "incident $CODE"},
	{"token", "token --agent agent-0 --subject-token-file person.jwt"},
	{"call", callLine + "get_issue owner=acme repo=payments number=4127"},
	{"check", "check -f fleet.yaml"},
	{"check --base", "check -f fleet.yaml --base fleet.yaml"},
	{"grants list", "grants list"},
	{"key list", "key list agent-1"},
	{"key get", "key get agent-1 --file -"},
	{"key create", "key create agent-1 --file -"},
	{"key rotate", "key rotate agent-2"},
	{"key revoke", "key revoke agent-3"},
	{"suspend", "suspend agent-4"},
	{"resume", "resume agent-4"},
}

var reference = regexp.MustCompile(`Reference ([a-z2-7]{12})`)

// timeCommands takes the wall-clock time of each command of the CLI.
func (s *site) timeCommands(ctx context.Context) error {
	token, err := s.rig.PersonToken(person)
	err = errors.Join(err, os.WriteFile(filepath.Join(s.rig.Dir, "person.jwt"), []byte(token), 0o600),
		s.writeManifests(filepath.Join(s.rig.Dir, "fleet.yaml"), s.rig.Upstream))
	if err != nil {
		return err
	}
	output, _ := s.runCommand(ctx, callLine+"delete_release") // It is refused.
	code := reference.FindSubmatch(output)
	if code == nil {
		return fmt.Errorf("a refused call gave no reference: %s", output)
	}
	s.commands = map[string]time.Duration{}
	for _, c := range commands {
		var times []time.Duration
		for len(times) == 0 || len(times) < commandRuns && times[0] < slowCommand {
			start := time.Now()
			if output, err := s.runCommand(ctx, strings.Replace(c.line, "$CODE", string(code[1]), 1)); err != nil {
				return fmt.Errorf("chokepoint %s: %w: %.2000s", c.line, err, output)
			}
			times = append(times, time.Since(start))
		}
		s.commands[c.name] = report.Quantile(times, 0.5)
	}
	return nil
}

func (s *site) runCommand(ctx context.Context, line string) ([]byte, error) {
	command := exec.CommandContext(ctx, s.rig.Program("chokepoint"), append(strings.Fields(line), "-n", rig.Workspace)...)
	command.Dir, command.Env = s.rig.Dir, append(os.Environ(), "KUBECONFIG="+s.rig.Kubeconfig, "KUBECACHEDIR="+s.rig.Dir)
	return command.CombinedOutput()
}
