package controllers_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/chokepoint-operator/chokepoint/internal/names"
)

// The operator compiles only what has changed, so nothing may linger from an earlier version.
func TestPoliciesFollowAnySeriesOfChanges(t *testing.T) {
	t.Parallel()
	in := start(t)
	servers, agents := []string{"issues", "wiki"}, []string{"red", "green", "blue"}
	for _, name := range servers {
		in.applyReady(fmt.Sprintf(`{kind: McpServer, metadata: {name: %s}, spec: {url: "http://server/mcp"}}`, name))
	}
	agent := func(name, server string) string {
		return fmt.Sprintf(`{kind: Agent, metadata: {name: %s}, spec: {access: [{server: %s}]}}`, name, server)
	}
	type terms struct{ agent, person string }
	delegation := func(name string, t terms) string {
		return fmt.Sprintf(`{kind: Delegation, metadata: {name: %s}, spec: {agent: %s, subjects: [{kind: User, name: %s}]}}`, name, t.agent, t.person)
	}

	random := rand.New(rand.NewPCG(3, 4))
	pick := func(all ...string) string { return all[random.IntN(len(all))] }
	serverOf, delegations := map[string]string{}, map[string]terms{}
	change := func(step int) {
		switch agentName, name := pick(agents...), pick("a", "b", "c", "d", "e"); random.IntN(8) {
		case 0:
			if server, exists := serverOf[agentName]; exists {
				in.delete(in.parse(agent(agentName, server)))
				delete(serverOf, agentName)
			}
		case 1, 2:
			serverOf[agentName] = pick(servers...)
			in.apply(agent(agentName, serverOf[agentName]))
		case 3:
			if old, exists := delegations[name]; exists {
				in.delete(in.parse(delegation(name, old)))
				delete(delegations, name)
			}
		default:
			delegations[name] = terms{agentName, fmt.Sprint("person-", step)}
			in.apply(delegation(name, delegations[name]))
		}
	}

	for round := range 25 {
		for step := range 1 + random.IntN(8) {
			change(10*round + step)
		}
		for _, server := range servers {
			want := maps.Clone(delegations)
			maps.DeleteFunc(want, func(_ string, t terms) bool { return serverOf[t.agent] != server })
			in.view(server, func(v proxyView) bool {
				got := map[string]terms{}
				for _, agent := range v.Agents {
					for _, held := range agent.Delegations {
						got[held.Name] = terms{agent.ID[len(in.home)+1:], held.Subjects[0].Name}
					}
				}
				return len(v.delegations()) == len(want) && maps.Equal(got, want)
			})
		}
		for _, name := range slices.Sorted(maps.Keys(delegations)) {
			reason := "AgentNotFound"
			if serverOf[delegations[name].agent] != "" {
				reason = "InForce"
			}
			in.await(delegation(name, delegations[name]), "Ready", reason)
		}
	}
}

func TestAStatusIsWrittenThoughAnotherPolicyNeverIs(t *testing.T) {
	t.Parallel()
	in := start(t)
	in.applyReady(issuesServer, helperAgent)
	in.provesAlive("wiki")
	in.settle()

	defer in.holdWrites(names.PolicySecret("wiki"))()
	in.apply(`{kind: Delegation, metadata: {name: held}, spec: {agent: wiki, subjects: [{kind: User, name: bob}]}}`)
	in.eventually("the write to be held", func() bool { return len(matching(in.takeWrites(), names.PolicySecret("wiki"))) > 0 })
	in.applyReady(toAlice)
	require.NotContains(t, in.view("wiki").delegations(), "held")
}
