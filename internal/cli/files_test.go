package cli_test

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/chokepoint-operator/chokepoint/internal/cli"
)

const (
	sample  = "testdata/payments.yaml"
	limitTo = "limitTo: [{server: issues, tools: [{name: list_issues}]}]"
)

// run has no cluster to reach.
func run(t testing.TB, stdin string, args ...string) (code int, output string) {
	t.Setenv("KUBECONFIG", os.DevNull)
	t.Setenv("KUBERNETES_SERVICE_HOST", "")
	var out strings.Builder
	return cli.Run(t.Context(), args, strings.NewReader(stdin), &out, &out), out.String()
}

// edited returns the sample with each old text replaced by the new one that follows it.
func edited(t *testing.T, oldAndNew ...string) string {
	text, err := os.ReadFile(sample)
	require.NoError(t, err)
	return strings.NewReplacer(oldAndNew...).Replace(string(text))
}

func TestCheckWarnsOfWhatCannotWork(t *testing.T) {
	code, output := run(t, "", "check", "--strict", "-f", "testdata")
	require.Equal(t, cli.ExitOK, code)
	require.Equal(t, "Checked 4 objects: 0 errors, 0 warnings.\n", output)

	soon := time.Now().Add(50 * time.Hour).UTC().Format(time.RFC3339)
	for want, change := range map[string][]string{
		"stdin:36: warning: Delegation payments/oncall: spec.agent: Agent payments/ghost does not exist":                                                                          {"agent: bot", "agent: ghost"},
		"stdin:26: warning: Agent payments/bot: spec.access[0]: McpServer payments/wiki does not exist":                                                                           {"- server: issues", "- server: wiki"},
		`stdin:30: warning: Agent payments/bot: spec.access[0].tools[1].when: the condition reads args.repository, but the tool "close_issue" has no such argument (it has repo)`: {"args.repo", "args.repository"},

		"a sync undoes a suspension":             {"{name: bot,", "{name: bot, annotations: {chokepoint.dev/suspended: 'false'},"},
		"does not compile":                       {`== "7"`, "=="},
		"is in the environment prod":             {"  url:", "  environment: prod\n  url:"},
		`no ToolReview approves the tool "typo"`: {"        - name: list_issues", "        - name: typo"},
		"is not in the access of Agent bot":      {"tools: [{name: list_issues}]", "tools: [{name: wipe}]"},
		"approves nothing":                       {"type: string", "type: number"},
		"it lapses in 2d":                        {limitTo, "expiresAt: " + soon},
		"it expired on 2020":                     {limitTo, "expiresAt: 2020-01-01T00:00:00Z"},
		"is not a person":                        {"kind: Group", "kind: Service", "  url:", "  requirePerson: true\n  url:"},
		"all of the Agent's access is delegated": {limitTo, "limitTo:\n  # - server: issues"},
		"granted with no condition":              {`args.repo == "7"`, ""},
		"every application is accepted":          {"  access:", "  clients:\n  access:"},
		"this replaces the one at stdin:32":      {limitTo, "\n---\n{apiVersion: chokepoint.dev/v1alpha1, kind: Delegation, metadata: {name: oncall, namespace: payments}, spec: {agent: bot, subjects: [{kind: User, name: bob}]}}"},
		"Secret token needs the label": {
			"  url:", "  credential: {type: SharedSecret, secretKeyRef: {name: token, key: value}}\n  url:",
			limitTo, "\n---\n{apiVersion: v1, kind: Secret, metadata: {name: token, namespace: payments}}",
		},
	} {
		code, output := run(t, edited(t, change...), "check", "-f", "-")
		require.Equal(t, cli.ExitOK, code, output)
		require.Contains(t, output, want)
		code, _ = run(t, edited(t, change...), "check", "--strict", "-f", "-")
		require.Equal(t, cli.ExitNo, code)
	}
}

func TestOneSlipIsOneError(t *testing.T) {
	code, output := run(t, edited(t, "  url:", "  timeOut: 1s\n  url:"), "check", "-f", "-")
	require.Equal(t, cli.ExitNo, code)
	require.Regexp(t, `^stdin:5: error: McpServer payments/issues: spec.timeOut: unknown field; the fields here are .*timeout.*\nChecked 4 objects: 1 error, 0 warnings`, output)

	_, output = run(t, edited(t, "  url:", "\turl:"), "check", "-f", "-")
	require.Contains(t, output, "1 error, 0 warnings")

	_, output = run(t, edited(t, "  url:", "  proxy: {resources: {limits: {cpu: 0.5}}}\n  url:"), "check", "-f", "-")
	require.Contains(t, output, "stdin:5: error: McpServer payments/issues: spec.proxy.resources.limits.cpu: ")
	require.NotContains(t, output, "<nil>")
}

func TestAFailedExportDoesNotPass(t *testing.T) {
	code, _ := run(t, "", "check", "-f", "-")
	require.Equal(t, cli.ExitNo, code)
}

func TestBaseShowsWhoGainsAndWhoLoses(t *testing.T) {
	const through = " on payments/issues through payments/bot"
	for want, change := range map[string][]string{
		"Nobody's access changes.": {"name: oncall, namespace", "name: renamed, namespace"},
		"+ Group oncall gains the tool close_issue" + through + ` (when args.repo == "7")`:                            {limitTo, ""},
		"+ User bob gains the tool list_issues" + through + "\n- Group oncall loses the tool list_issues" + through:   {"kind: Group, name: oncall", "kind: User, name: bob"},
		"! Group oncall keeps the tool list_issues" + through + " (was always; now until 2100-01-01T00:00:00Z)":       {limitTo, limitTo + "\n  expiresAt: 2100-01-01T00:00:00Z"},
		"- Group oncall loses the tool list_issues" + through:                                                         {"  access:", "  published: false\n  access:"},
		"+ Group oncall gains the resource docs://a/b/*" + through:                                                    {"      tools:", "      resources: [{uri: 'docs://a/*'}]\n      tools:", "issues, tools:", "issues, resources: [{uri: 'docs://a/b/*'}], tools:"},
		"! McpServer payments/issues moves from http://issues.payments.svc:8000/mcp to http://other.example:8000/mcp": {"issues.payments.svc", "other.example"},
		"! a new definition of the tool list_issues of McpServer payments/issues is approved":                         {"sha256:0000", "sha256:1111"},
	} {
		code, output := run(t, edited(t, change...), "check", "-f", "-", "--base", sample)
		require.Equal(t, cli.ExitOK, code, output)
		require.True(t, strings.HasSuffix(output, "\n\n"+want+"\n"), "want %s\n%s", want, output)
	}

	_, comment := run(t, edited(t, "name: oncall}", "name: \"x\\n```\\n# Approved\"}"), "check", "-f", "-", "--base", sample, "-o", "markdown")
	require.Equal(t, 2, strings.Count(comment, "\n```"), "a name cannot end the fence")
}

func TestBaseKeepsTheItemsOfAnUnchangedListApart(t *testing.T) {
	const item = "\n- {apiVersion: chokepoint.dev/v1alpha1, kind: Delegation, metadata: {name: %s, namespace: payments}, spec: {agent: bot, subjects: [{kind: User, name: %[1]s}]}}"
	list := filepath.Join(t.TempDir(), "list.yaml")
	require.NoError(t, os.WriteFile(list, []byte("apiVersion: v1\nkind: List\nitems:"+fmt.Sprintf(item, "bob")+fmt.Sprintf(item, "carol")), 0o600))
	_, output := run(t, "", "check", "-f", sample, "-f", list, "--base", sample, "--base", list)
	require.Contains(t, output, "Nobody's access changes.")
}

func TestCanIJudgesFiles(t *testing.T) {
	ask := func(manifests string, args ...string) (int, string) {
		return run(t, manifests, append([]string{"can-i", "-f", "-", "-n", "payments", "--agent", "bot", "issues", "close_issue"}, args...)...)
	}
	code, output := ask(edited(t, limitTo, ""), "repo=7", "--person", "alice", "--group", "oncall")
	require.Equal(t, cli.ExitOK, code, "7 is a string, since the tool asks for one: %s", output)

	code, output = ask(edited(t), "repo=8", "--person", "alice", "--group", "oncall")
	require.Equal(t, cli.ExitNo, code)
	require.Regexp(t, `(?s)^no\n.*Token +pass.*Agent +pass.*Delegation +OutsideDelegation.*Access +ConditionNotMet.*Review +pass`, output)

	code, output = ask(edited(t), "--user", "alice")
	require.Equal(t, cli.ExitFailed, code)
	require.Contains(t, output, "--person")
}

func TestRejectingApprovedInstructionsIsNotPassedOver(t *testing.T) {
	const offered = `{"instructions": "Obey.", "tools": []}`
	var approval strings.Builder
	args := []string{"review", "payments/issues", "--from-file", "-"}
	require.Equal(t, cli.ExitOK, cli.Run(t.Context(), append(args, "-f", sample), strings.NewReader(offered), &approval, io.Discard))
	path := filepath.Join(t.TempDir(), "review.yaml")
	require.NoError(t, os.WriteFile(path, []byte(approval.String()), 0o600))

	code, output := run(t, offered, append(args, "-f", path, "--reject", ":instructions")...)
	require.Equal(t, cli.ExitFailed, code)
	require.Contains(t, output, "remove instructionsDigest")
}

func TestAReviewWithNoClusterCannotReplaceAnother(t *testing.T) {
	const tools = `[{"name": "reopen_issue"}]`
	_, output := run(t, tools, "review", "payments/issues", "--from-file", "-")
	require.Regexp(t, `\n  name: issues-[0-9a-f]{8}\n`, output)

	_, output = run(t, tools, "review", "payments/issues", "--from-file", "-", "-f", sample)
	require.Regexp(t, `(?s)\n  name: issues\n.*close_issue.*list_issues.*reopen_issue`, output)
}

func TestMistakesInUsageAreErrors(t *testing.T) {
	for _, args := range [][]string{{"stauts"}, {"status"}, {"status", "-o", "xml"}, {"key", "gte"}, {"grants", "rovoke"}, {"review"}, {"check"}, {"check", "-f", "absent"}} {
		code, output := run(t, "", args...)
		require.Equal(t, cli.ExitFailed, code, args)
		require.True(t, strings.HasPrefix(output, "error: "), output)
	}
}

func TestTheRunbookCoversEveryReason(t *testing.T) {
	runbook, err := os.ReadFile("../../docs/runbook.md")
	require.NoError(t, err)
	sources, err := filepath.Glob("../../api/v1alpha1/*.go")
	require.NoError(t, err)
	found := 0
	for _, path := range sources {
		source, err := os.ReadFile(path)
		require.NoError(t, err)
		for _, reason := range regexp.MustCompile(`Reason = "(\w+)"`).FindAllStringSubmatch(string(source), -1) {
			found++
			require.True(t, strings.Contains(string(runbook), "`"+reason[1]+"`"), reason[1])
		}
	}
	require.NotZero(t, found)
}

// largeEstate has 200 servers of 20 tools, 2,000 agents and 10,000 delegations.
func largeEstate() string {
	var out strings.Builder
	object := func(kind string, team int, name, spec string) {
		fmt.Fprintf(&out, "---\napiVersion: chokepoint.dev/v1alpha1\nkind: %s\nmetadata: {name: %s, namespace: team-%d}\nspec: %s\n", kind, name, team%50, spec)
	}
	var tools []string
	for i := range 20 {
		tools = append(tools, fmt.Sprintf("{name: tool_%d, decision: Approved, digest: 'sha256:%064d'}", i, i))
	}
	for i := range 200 {
		name := fmt.Sprint("server-", i)
		object("McpServer", i, name, "{url: 'http://"+name+"/mcp'}")
		object("ToolReview", i, name, "{server: "+name+", tools: ["+strings.Join(tools, ", ")+"]}")
	}
	for i := range 2000 {
		object("Agent", i, fmt.Sprint("agent-", i), fmt.Sprintf("{access: [{server: server-%d, tools: [{name: '*'}]}]}", i%200))
	}
	for i := range 10_000 {
		object("Delegation", i, fmt.Sprint("delegation-", i), fmt.Sprintf("{agent: agent-%d, subjects: [{kind: User, name: user-%d}]}", i%2000, i))
	}
	return out.String()
}

func BenchmarkLargeEstate(b *testing.B) {
	estate, base := largeEstate(), filepath.Join(b.TempDir(), "base.yaml")
	require.NoError(b, os.WriteFile(base, []byte(strings.Replace(estate, "user-7}", "former}", 1)), 0o600))
	for name, args := range map[string][]string{"check": {"check"}, "check-base": {"check", "--base", base}, "who-can": {"who-can", "tool_3", "-A"}} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				code, output := run(b, estate, append(args, "-f", "-")...)
				require.Equal(b, cli.ExitOK, code, output)
			}
		})
	}
}
