package cli_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/chokepoint-operator/chokepoint/api/v1alpha1"
	"github.com/chokepoint-operator/chokepoint/internal/cli"
	"github.com/chokepoint-operator/chokepoint/test/harness"
)

// scene is an allowed call, which a test then breaks.
type scene struct {
	*shell
	server     *harness.Server
	url, token string
	provider   *harness.Provider
	person     string
}

var wipeArgs = map[string]any{"repo": "other"}

func newScene(t *testing.T, person string) *scene {
	s := &scene{shell: newShell(t)}
	s.server, s.url = s.withIssues("")
	s.provider = s.NewProvider("")
	s.person = s.provider.Prefix + person
	s.Grant("bot", s.person, "issues")
	s.token = s.Exchange("bot", s.provider.Mint(map[string]any{"sub": person, "azp": "portal"}))
	s.Allowed(s.url, s.token, "wipe", wipeArgs)
	return s
}

func (s *scene) agent(patch string)      { s.Patch("bot", &v1alpha1.Agent{}, patch) }
func (s *scene) delegation(patch string) { s.Patch("bot", &v1alpha1.Delegation{}, patch) }

const (
	onlyRead     = `[{"server": "issues", "tools": [{"name": "read"}]}]`
	onlyPayments = `[{"server": "issues", "tools": [{"name": "*", "when": "args.repo == 'payments'"}]}]`
)

func TestThePrintedChangeAllowsTheCall(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		reason v1alpha1.Reason
		breaks func(*scene)
	}{
		"blocked": {v1alpha1.ReasonSubjectBlocked, func(s *scene) {
			s.Apply("kind: IdentityProvider\nmetadata: {name: %s}\nspec: {issuer: %q, audiences: [chokepoint], prefix: %q, blocked: [someone, %q]}", s.provider.Name, s.provider.URL, s.provider.Prefix, s.person)
		}},
		"client":               {v1alpha1.ReasonClientNotAllowed, func(s *scene) { s.agent(`{"spec": {"clients": ["other"]}}`) }},
		"suspended":            {v1alpha1.ReasonAgentSuspended, func(s *scene) { s.run("suspend", "bot") }},
		"unpublished":          {v1alpha1.ReasonAgentUnpublished, func(s *scene) { s.agent(`{"spec": {"published": false}}`) }},
		"no delegation":        {v1alpha1.ReasonNoDelegation, func(s *scene) { s.Delete("bot", &v1alpha1.Delegation{}) }},
		"expired":              {v1alpha1.ReasonDelegationExpired, func(s *scene) { s.delegation(`{"spec": {"expiresAt": "2020-01-01T00:00:00Z"}}`) }},
		"outside limitTo":      {v1alpha1.ReasonOutsideDelegation, func(s *scene) { s.delegation(`{"spec": {"limitTo": ` + onlyRead + `}}`) }},
		"condition in limitTo": {v1alpha1.ReasonConditionNotMet, func(s *scene) { s.delegation(`{"spec": {"limitTo": ` + onlyPayments + `}}`) }},
		"condition in access":  {v1alpha1.ReasonConditionNotMet, func(s *scene) { s.agent(`{"spec": {"access": ` + onlyPayments + `}}`) }},
		"no server":            {v1alpha1.ReasonServerNotGranted, func(s *scene) { s.agent(`{"spec": {"access": null}}`) }},
		"not granted":          {v1alpha1.ReasonNotGranted, func(s *scene) { s.agent(`{"spec": {"access": ` + onlyRead + `}}`) }},
		"pending":              {v1alpha1.ReasonToolPending, func(s *scene) { s.Delete("issues", &v1alpha1.ToolReview{}) }},
		"rejected":             {v1alpha1.ReasonToolRejected, func(s *scene) { s.run("review", "issues", "--reject", "wipe", "--apply") }},
		"changed": {v1alpha1.ReasonToolChanged, func(s *scene) {
			s.server.SetTool("wipe", "Wipes more.")
			s.awaitState("wipe", v1alpha1.ToolChanged)
		}},
		"every rule at once": {v1alpha1.ReasonAgentSuspended, func(s *scene) {
			s.run("review", "issues", "--reject", "wipe", "--apply")
			s.delegation(`{"spec": {"expiresAt": "2020-01-01T00:00:00Z"}}`)
			s.agent(`{"spec": {"published": false, "access": ` + onlyRead + `}}`)
			s.run("suspend", "bot")
		}},
	} {
		t.Run(name, func(t *testing.T) {
			// A name that a shell would act on, if it were not quoted.
			s := newScene(t, `o'hara "$(touch pwned)" yes`)
			test.breaks(s)
			refusal, incident := s.Refused(s.url, s.token, "wipe", wipeArgs, test.reason)

			explained := s.run("incident", "McpError: "+strings.ToUpper(refusal.Error.Message)).stdout
			for _, fact := range []string{string(test.reason), s.person, s.Namespace + "/bot", "tools/call wipe", incident.Spec.Message, "kubectl"} {
				require.Contains(t, explained, fact)
			}
			if strings.Contains(name, " ") { // About half take each form.
				r := s.run("incident", incident.Name, "-o", "manifests")
				s.kubectlApply(r.stdout)
				if _, command, found := strings.Cut(r.stderr, "so run: "); found {
					s.sh(command)
				}
			} else {
				s.sh(s.run("incident", incident.Name, "-o", "script").stdout)
			}
			s.Allowed(s.url, s.token, "wipe", wipeArgs)
			require.NoFileExists(t, filepath.Join(s.dir, "pwned"))
			require.Contains(t, s.run("incident", incident.Name).stdout, "allow this request now")
		})
	}
}

// awaitState has the proxy list the server's tools until status shows a state.
func (s *scene) awaitState(tool string, state v1alpha1.ToolState) {
	s.Eventually(tool+" is "+string(state), func() bool {
		s.Tools(s.url, s.token)
		var server v1alpha1.McpServer
		s.Get("issues", &server)
		for _, offered := range server.Status.Tools {
			if offered.Name == tool {
				return offered.State == state
			}
		}
		return false
	})
}

func TestThePrintedChangeIsNoWiderThanTheCall(t *testing.T) {
	s := newScene(t, "alice")
	s.agent(`{"spec": {"access": ` + onlyPayments + `}}`)
	s.Apply("kind: Delegation\nmetadata: {name: bob}\nspec: {agent: bot, subjects: [{kind: User, name: bob}]}")
	s.Delete("bot", &v1alpha1.Delegation{})
	_, incident := s.Refused(s.url, s.token, "wipe", wipeArgs, v1alpha1.ReasonNoDelegation)
	require.Contains(t, s.run("incident", incident.Name).stdout, "must also meet the condition in access")

	s.sh(s.run("incident", incident.Name, "--args", `{"repo": "other"}`, "-o", "script").stdout)
	s.Allowed(s.url, s.token, "wipe", wipeArgs)
	s.Refused(s.url, s.token, "wipe", map[string]any{"repo": "third"}, v1alpha1.ReasonConditionNotMet)
	s.Refused(s.url, s.token, "read", map[string]any{"repo": "payments"}, v1alpha1.ReasonOutsideDelegation)
	s.Refused(s.url, s.Exchange("bot", s.Provider.Token("bob")), "wipe", wipeArgs, v1alpha1.ReasonConditionNotMet)
}

func TestManifestsForGitHoldNothingThatASyncWouldUndo(t *testing.T) {
	s := newScene(t, "alice")
	s.run("key", "rotate", "bot")
	s.run("suspend", "agent.chokepoint.dev/bot")
	_, incident := s.Refused(s.url, s.token, "read", nil, v1alpha1.ReasonAgentSuspended)
	r := s.exits(cli.ExitNo, "incident", incident.Name, "-A", "-o", "manifests")
	require.Empty(t, r.stdout)
	require.Contains(t, r.stderr, "kubectl")

	s.agent(`{"spec": {"published": false}}`)
	manifests := s.run("incident", incident.Name, "-o", "manifests").stdout
	require.Contains(t, manifests, "published: true")
	require.NotContains(t, manifests, v1alpha1.SuspendedAnnotation)
	require.NotContains(t, manifests, v1alpha1.RotateKeyAnnotation)
}

func TestAChangeForAnotherNamespacesAgent(t *testing.T) {
	s := newShell(t)
	_, url := s.withIssues("")
	guest := harness.New(t)
	guest.Apply(`
kind: Agent
metadata: {name: guest}
spec: {access: [{server: issues, namespace: %s, tools: [{name: "*"}]}]}`, s.Namespace)
	person := s.Provider.Token("carol")

	var code string
	s.Eventually("the token service knows the agent", func() bool {
		code = guest.PostForm(guest.TokenURL(), guest.ExchangeForm("guest", person)).Reference()
		return guest.Incident(code).Spec.Reason == v1alpha1.ReasonNoDelegation
	})
	s.sh(s.run("incident", code, "-o", "script").stdout)
	token := guest.Exchange("guest", person)

	_, incident := guest.Refused(url, token, "read", nil, v1alpha1.ReasonNotShared)
	s.sh(s.run("incident", incident.Name, "-o", "script").stdout)
	guest.Allowed(url, token, "read", nil)
	guest.Refused(url, token, "wipe", nil, v1alpha1.ReasonNotShared)
}

func TestARefusedExchangeIsAllowedForOneTool(t *testing.T) {
	s := newScene(t, "alice")
	bob := s.Provider.Token("bob")
	code := s.Incident(s.PostForm(s.TokenURL(), s.ExchangeForm("bot", bob)).Reference()).Name
	s.sh(s.run("incident", code, "--mcp-server", "issues", "--tool", "read", "-o", "script").stdout)
	token := s.Exchange("bot", bob)
	s.Allowed(s.url, token, "read", nil)
	s.Refused(s.url, token, "wipe", nil, v1alpha1.ReasonOutsideDelegation)
}

func TestAChangeForAPromptOrResource(t *testing.T) {
	s := newScene(t, "alice")
	for request, flags := range map[string][]string{
		`"prompts/get","params":{"name":"triage"}`:         nil,
		`"resources/read","params":{"uri":"docs://a/faq"}`: {"--uri", "docs://a/faq"},
	} {
		send := func() string {
			return s.Post(s.url, s.token, `{"jsonrpc":"2.0","id":1,"method":`+request+`}`).Reference()
		}
		code := s.Incident(send()).Name
		if flags != nil {
			require.Contains(t, s.exits(cli.ExitNo, "incident", code, "-o", "script").stderr, "--uri")
		}
		s.sh(s.run(append([]string{"incident", code, "-o", "script"}, flags...)...).stdout)
		s.Eventually("the request is allowed", func() bool { return send() == "" })
	}
}

func TestRefusalsThatNoChangeWouldAllowSaySo(t *testing.T) {
	s := newScene(t, "alice")
	explain := func(code string, reason v1alpha1.Reason, want string) {
		t.Helper()
		output := s.run("incident", s.Incident(code).Name).stdout
		require.Contains(t, output, string(reason))
		require.Contains(t, output, want)
		require.Empty(t, s.exits(cli.ExitNo, "incident", code, "-o", "script").stdout)
	}
	explain(s.Call(s.url, "forged", "read", nil).Reference(), v1alpha1.ReasonTokenInvalid, "No change of access would allow it")
	explain(s.Call(s.url, s.token, "absent", nil).Reference(), v1alpha1.ReasonToolNotOffered, "no change to print")

	s.agent(`{"spec": {"access": ` + onlyRead + `}}`)
	_, incident := s.Refused(s.url, s.token, "*", nil, v1alpha1.ReasonNotGranted)
	explain(incident.Name, v1alpha1.ReasonNotGranted, "wildcard")

	s.server.Close()
	_, incident = s.Refused(s.url, s.token, "read", nil, v1alpha1.ReasonServerUnavailable)
	explain(incident.Name, v1alpha1.ReasonServerUnavailable, "outage")

	s.run("key", "revoke", "bot")
	_, incident = s.Refused(s.url, s.token, "read", nil, v1alpha1.ReasonKeyRevoked)
	explain(incident.Name, v1alpha1.ReasonKeyRevoked, "chokepoint key get")
}

func TestAnIncidentInAStrangersNamespaceSteersNoChange(t *testing.T) {
	s := newScene(t, "alice")
	harness.New(t).Apply(`
kind: Incident
metadata: {name: forgedforged}
spec: {reason: NoDelegation, message: "\e[2J", subject: %[2]smallory, provider: %[3]s, agent: %[1]s/bot, count: 1, firstSeen: %[4]q, lastSeen: %[4]q}`,
		s.Namespace, s.provider.Prefix, s.provider.Name, time.Now().UTC().Format(time.RFC3339))
	r := s.run("incident", "forgedforged")
	require.NotContains(t, r.stdout, "kubectl")
	require.Contains(t, r.stdout, `\x1b[2J`)
}

func TestAnExpiredIncidentIsFoundInTheAuditLog(t *testing.T) {
	s := newScene(t, "alice")
	s.run("suspend", "bot")
	_, incident := s.Refused(s.url, s.token, "read", nil, v1alpha1.ReasonAgentSuspended)
	var log []byte
	s.Eventually("the audit line is written", func() bool {
		log, _ = os.ReadFile(s.AuditLog)
		return strings.Contains(string(log), incident.Name)
	})
	// Under another code, the lines have no Incident.
	const code = "gonegonegone"
	prefixed := "[pod/issues/proxy] " + strings.NewReplacer(incident.Name, code, "\n", "\r\n[pod/issues/proxy] ").Replace(string(log))

	require.Contains(t, s.exits(cli.ExitNo, "incident", code, "--wait", "0").stderr, "--logs")
	for _, r := range []result{
		s.run("incident", code, "--logs", s.file("audit.log", prefixed)),
		s.piping(prefixed).run("incident", "--logs", "-", code),
	} {
		require.Contains(t, r.stdout, "AgentSuspended")
		require.Contains(t, r.stdout, "kubectl")
	}
	s.exits(cli.ExitNo, "incident", code, "--logs")
	s.exits(cli.ExitFailed, "incident", "no code here")
}
