package cli_test

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/chokepoint-operator/chokepoint/api/v1alpha1"
	"github.com/chokepoint-operator/chokepoint/internal/cli"
	"github.com/chokepoint-operator/chokepoint/internal/grant"
	"github.com/chokepoint-operator/chokepoint/internal/names"
)

func TestStatusShowsWhatWaitsForAPerson(t *testing.T) {
	s := newShell(t)
	s.withIssues("")
	s.Eventually("all is well", func() bool { return strings.Contains(s.run("status").stdout, "Nothing waits") })

	s.Register("wiki", s.NewServer("search").URL, "")
	s.run("suspend", "bot")
	s.Patch("bot", &v1alpha1.Delegation{}, `{"spec": {"expiresAt": "`+time.Now().Add(73*time.Hour).UTC().Format(time.RFC3339)+`"}}`)
	require.NoError(t, s.TryApply("kind: Delegation\nmetadata: {name: orphan}\nspec: {agent: ghost, subjects: [{kind: User, name: bob}]}"))
	for _, want := range []string{"Suspended", "It lapses in 3d", "McpServer " + s.Namespace + "/wiki", "chokepoint review wiki"} {
		s.Eventually("status says "+want, func() bool { return strings.Contains(s.run("status").stdout, want) })
	}
	require.Contains(t, s.run("status", "-A", "--all").stdout, s.Namespace+"/issues")

	diagnosis := s.exits(cli.ExitNo, "doctor").stdout
	require.Regexp(t, `ok +token-service`, diagnosis)
	require.Regexp(t, `ok +origin`, diagnosis)
	require.Regexp(t, `FAIL +Delegations`, diagnosis)
	require.Equal(t, "issues\nwiki\n:4\n", s.run("__complete", "review", "").stdout)
	require.Equal(t, "read\nwipe\n:4\n", s.run("__complete", "call", "issues", "").stdout)
}

func TestCommandsActWithTheUsersOwnPermissions(t *testing.T) {
	s := newShell(t)
	_, url := s.withIssues("")
	s.Apply(`
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: reader}
rules: [{apiGroups: [chokepoint.dev], resources: ["*"], verbs: [get, list]}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: reader}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: reader}
subjects: [{apiGroup: rbac.authorization.k8s.io, kind: User, name: reader}]`)
	token := s.Exchange("bot", s.Provider.Token("alice"))
	s.Patch("bot", &v1alpha1.Agent{}, `{"spec": {"access": `+onlyRead+`}}`)
	_, incident := s.Refused(url, token, "wipe", nil, v1alpha1.ReasonNotGranted)
	s.Eventually("the role is in force", func() bool { return s.try("status", "--as", "reader").code == cli.ExitOK })

	r := s.run("incident", incident.Name, "--as", "reader")
	require.Contains(t, r.stdout, "kubectl")
	require.Contains(t, r.stderr, "reader lacks the permission to list incidents.chokepoint.dev cluster-wide; looked only in "+s.Namespace)
	require.Contains(t, s.run("status", "-A", "--as", "reader").stdout, s.Namespace+"/bot")
	require.Contains(t, s.run("can-i", "issues", "read", "--agent", "bot", "--person", "alice", "--as", "reader").stderr, "identityproviders")

	for permission, command := range map[string][]string{
		"patch agents.chokepoint.dev in the namespace " + s.Namespace: {"suspend", "bot"},
		"get secrets in the namespace " + s.Namespace:                 {"key", "get", "bot"},
		"list secrets in the namespace chokepoint-state":              {"grants"},
	} {
		require.Contains(t, s.exits(cli.ExitForbidden, append(command, "--as", "reader")...).stderr, "reader lacks the permission to "+permission)
	}
	s.exits(cli.ExitForbidden, "incident", incident.Name, "--as", "stranger")
}

func TestGrantsAreListedAndRevoked(t *testing.T) {
	s := newShell(t)
	// Outside the real state namespace, the token service does not sweep these made-up grants away.
	for _, person := range []string{"alice", "bob"} {
		s.Apply(`
kind: Secret
metadata:
  name: grant-%[1]s-$NS
  namespace: %[2]s
  labels: {%[3]s: %[4]s, %[5]s: %[6]s}
  annotations: {chokepoint.dev/subject: %[1]s, chokepoint.dev/server: $NS/github, chokepoint.dev/scopes: repo}`,
			person, s.Namespace, names.ManagedByLabel, names.ManagedBy, names.ComponentLabel, grant.Labels()[names.ComponentLabel])
	}
	state := "--state-namespace=" + s.Namespace
	require.Regexp(t, `alice +`+s.Namespace+`/github +repo`, s.run("grants", state).stdout)
	s.exits(cli.ExitFailed, "grants", "revoke", state)
	s.run("grants", "revoke", "--person", "alice", "--mcp-server", "github", state)
	s.exits(cli.ExitNo, "grants", "revoke", "--person", "alice", state)

	var left []grant.Summary
	s.decode(s.run("grants", "list", "-o", "json", state), &left)
	require.Len(t, left, 1)
	require.Equal(t, "bob", left[0].Subject)
}
