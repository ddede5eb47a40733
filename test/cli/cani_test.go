package cli_test

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/chokepoint-operator/chokepoint/api/v1alpha1"
	"github.com/chokepoint-operator/chokepoint/internal/access"
	"github.com/chokepoint-operator/chokepoint/internal/cli"
	"github.com/chokepoint-operator/chokepoint/test/harness"
)

func pick[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

var randomTools = []string{"read", "write", "wipe", "fresh", "absent"}

func randomGrant(random *rand.Rand) string {
	entry := func(name string) string {
		return fmt.Sprintf("{name: %q%s}", name, pick(random, "", "", "", `, when: 'args.repo == "a"'`, `, when: 'args.n < 10'`, `, when: 'person.name == "alice"'`))
	}
	if random.IntN(2) == 0 {
		return "tools: [" + entry("*") + "]"
	}
	return "tools: [" + entry("read") + ", " + entry(pick(random, randomTools...)) + ", " + entry(pick(random, randomTools...)) + "]"
}

func TestCanIAgreesWithTheProxy(t *testing.T) {
	s := newShell(t)
	random := rand.New(rand.NewPCG(6, 2))
	guest := harness.New(t)
	upstream := s.NewServer("read", "write", "wipe")
	digests := upstream.Digests()
	upstream.SetTool("fresh", "Was never reviewed.")
	url := s.Register("issues", upstream.URL, fmt.Sprintf("sharedWith: [{namespaces: [%s], %s}]", guest.Namespace, randomGrant(random)))
	s.Apply(`
kind: ToolReview
metadata: {name: issues}
spec:
  server: issues
  tools: [{name: read, decision: Approved, digest: %q}, {name: write, decision: Approved, digest: %q}, {name: wipe, decision: Rejected}]`, digests["read"], digests["write"])

	type caller struct {
		flags []string
		token string
	}
	groups := map[string][]string{"alice": {"ops"}, "bob": nil, "carol": {"ops", "dev"}}
	var callers []caller
	for i := range 10 {
		home, name := pick(random, s.Env, s.Env, guest), fmt.Sprint("agent-", i)
		entry := func() string {
			return fmt.Sprintf("{server: issues, namespace: %s, %s}", s.Namespace, randomGrant(random))
		}
		// Everyone gets a token first, so that it is the proxy that refuses.
		home.Apply(`
kind: Agent
metadata: {name: %[1]s}
spec: {access: [%[2]s]}
---
kind: Delegation
metadata: {name: %[1]s}
spec: {agent: %[1]s, subjects: [{kind: User, name: alice}, {kind: User, name: bob}, {kind: Group, name: ops}, {kind: Group, name: dev}]}`, name, entry())
		for _, person := range []string{"alice", "bob", "carol"} {
			flags := []string{"--agent", home.Namespace + "/" + name, "--person", person}
			for _, group := range groups[person] {
				flags = append(flags, "--group", group)
			}
			callers = append(callers, caller{flags, home.Exchange(name, s.Provider.Token(person, groups[person]...))})
		}
		for _, delegation := range []string{name, name + "-more"} {
			home.Apply("kind: Delegation\nmetadata: {name: %s}\nspec: {agent: %s, subjects: [%s, %s]%s}", delegation, name,
				pick(random, "{kind: User, name: alice}", "{kind: User, name: bob}"), pick(random, "{kind: Group, name: ops}", "{kind: Group, name: dev}", "{kind: User, name: dan}"),
				pick(random, "", "", ", limitTo: ["+entry()+"]", ", limitTo: ["+entry()+"]", `, expiresAt: "2020-01-01T00:00:00Z"`))
		}
		if i == 0 {
			s.run("suspend", home.Namespace+"/"+name)
		}
	}
	// The proxy has every object once it has the last.
	s.Grant("last", "alice", "issues")
	s.Allowed(url, s.Exchange("last", s.Provider.Token("alice")), "read", nil)
	s.Eventually("status has the tools", func() bool {
		var server v1alpha1.McpServer
		s.Get("issues", &server)
		return len(server.Status.Tools) == 4
	})

	expected, outcomes := map[string]v1alpha1.Reason{}, map[v1alpha1.Reason]int{}
	for range 200 {
		c, tool := pick(random, callers...), pick(random, append([]string{"read", "read", "write"}, randomTools...)...)
		arguments := pick(random, `{}`, `{"repo":"a","n":1}`, `{"repo":"a","n":1}`, `{"repo":"b","n":9007199254740993}`, `{"Repo":"a"}`)
		command := slices.Concat([]string{"can-i", "issues", tool, "--args", arguments, "-o", "json"}, c.flags)
		var answer access.Answer
		r := s.try(command...)
		s.decode(r, &answer)
		response := s.Call(url, c.token, tool, json.RawMessage(arguments))
		require.Equal(t, response.Result != nil, answer.Allowed, "%s\n%s\n%s", command, r.stdout, response)
		require.Equal(t, answer.Allowed, r.code == cli.ExitOK)
		if outcomes[answer.Reason]++; !answer.Allowed {
			expected[response.Reference()] = answer.Reason
		}
	}
	s.Eventually("each refusal's audit line gives the reason that can-i gave", func() bool {
		for _, line := range s.Audit() {
			if reason, asked := expected[line.Reference]; asked {
				require.Equal(t, reason, line.Reason, line.Message)
				delete(expected, line.Reference)
			}
		}
		return len(expected) == 0
	})
	require.GreaterOrEqual(t, outcomes[""], 15, outcomes)
	require.GreaterOrEqual(t, len(outcomes), 9, outcomes)
}

func TestWhoCanListsEveryWayToATool(t *testing.T) {
	s := newShell(t)
	guest := harness.New(t)
	s.withIssues(fmt.Sprintf(`sharedWith: [{namespaces: [%s], tools: [{name: wipe, when: 'args.repo == "a"'}]}]`, guest.Namespace))
	guest.Apply(`
kind: Agent
metadata: {name: guest}
spec: {access: [{server: issues, namespace: %[1]s, tools: [{name: "*"}]}]}
---
kind: Delegation
metadata: {name: current}
spec: {agent: guest, subjects: [{kind: Group, name: ops}]}
---
kind: Delegation
metadata: {name: expired}
spec: {agent: guest, subjects: [{kind: User, name: bob}], expiresAt: "2020-01-01T00:00:00Z"}`, s.Namespace)

	rows := strings.Split(strings.TrimSpace(s.run("who-can", "wipe").stdout), "\n")
	require.Len(t, rows, 3)
	require.Regexp(t, `Group +ops +`+guest.Namespace+`/guest +current +never +args.repo == "a"$`, rows[1])
	require.Regexp(t, `User +alice +`+s.Namespace+`/bot +bot +never +always$`, rows[2])
	require.NotContains(t, s.run("who-can", "read").stdout, "ops")

	s.run("review", "issues", "--reject", "wipe", "--apply")
	require.Contains(t, s.exits(cli.ExitNo, "who-can", "wipe").stderr, "Rejected")
}
