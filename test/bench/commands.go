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

type commandTime struct{ wall, cpu time.Duration }

func (t commandTime) String() string {
	return report.Duration(t.wall) + " (" + report.Duration(t.cpu) + ")"
}

// timeCommands runs each command of the CLI.
func (s *site) timeCommands(ctx context.Context) error {
	token, err := s.rig.PersonToken(person)
	err = errors.Join(err, os.WriteFile(filepath.Join(s.rig.Dir, "person.jwt"), []byte(token), 0o600),
		s.writeManifests(filepath.Join(s.rig.Dir, "fleet.yaml"), s.rig.Upstream))
	if err != nil {
		return err
	}
	output, _ := s.command(ctx, callLine+"delete_release").CombinedOutput() // It is refused.
	code := reference.FindSubmatch(output)
	if code == nil {
		return fmt.Errorf("a refused call gave no reference: %s", output)
	}
	s.commands = map[string]commandTime{}
	for _, c := range commands {
		var wall, cpu []time.Duration
		for len(wall) == 0 || len(wall) < commandRuns && wall[0] < slowCommand {
			command, start := s.command(ctx, strings.Replace(c.line, "$CODE", string(code[1]), 1)), time.Now()
			if output, err := command.CombinedOutput(); err != nil {
				return fmt.Errorf("chokepoint %s: %w: %.2000s", c.line, err, output)
			}
			wall, cpu = append(wall, time.Since(start)), append(cpu, command.ProcessState.UserTime()+command.ProcessState.SystemTime())
		}
		s.commands[c.name] = commandTime{report.Quantile(wall, 0.5), report.Quantile(cpu, 0.5)}
	}
	return nil
}

func (s *site) command(ctx context.Context, line string) *exec.Cmd {
	command := exec.CommandContext(ctx, s.rig.Program("chokepoint"), append(strings.Fields(line), "-n", rig.Workspace)...)
	command.Dir, command.Env = s.rig.Dir, append(os.Environ(), "KUBECONFIG="+s.rig.Kubeconfig, "KUBECACHEDIR="+s.rig.Dir)
	return command
}
