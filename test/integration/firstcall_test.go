package integration_test

import (
	"encoding/json"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/go-jose/go-jose/v4"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/chokepoint-operator/chokepoint/api/v1alpha1"
	"github.com/chokepoint-operator/chokepoint/test/harness"
)

// agentReport is what ../python/agent.py prints.
type agentReport struct {
	AccessToken string
	Servers     map[string]struct {
		Tools  []string
		Denial harness.RPCError
		Whoami struct{ Sub, Act, Token string }
	}
}

func TestPythonAgentCallsTwoFastMCPServersWithOneToken(t *testing.T) {
	t.Parallel()
	python, provider, e, dir := findPython(t), startOIDCProvider(t), harness.New(t), t.TempDir()
	for _, name := range []string{"issues", "wiki"} {
		address, stdin := startPeer(t, python, "../python/server.py", filepath.Join(dir, name+".log"))
		e.Register(name, address, "environment: prod")
		var server v1alpha1.McpServer
		e.Get(name, &server)
		require.NoError(t, json.NewEncoder(stdin).Encode(server.Status.UpstreamToken))
		e.Approve(name)
	}
	e.Apply(`
kind: IdentityProvider
metadata: {name: $NS}
spec: {issuer: %s, audiences: [chokepoint], prefix: "$NS:"}
---
kind: Agent
metadata: {name: issues-agent}
spec:
  environment: prod
  clients: [support-app]
  access:
    - {server: issues, tools: [{name: whoami}]}
    - {server: wiki, tools: [{name: whoami}]}
---
kind: Delegation
metadata: {name: alice}
spec: {agent: issues-agent, subjects: [{kind: User, name: "$NS:alice"}]}`, provider.issuer)
	person := provider.signIn("alice")

	var secret corev1.Secret
	e.Get("issues-agent-chokepoint", &secret)
	const keyFile = "issues-agent.chokepoint.json"
	require.NoError(t, os.WriteFile(filepath.Join(dir, keyFile), secret.Data[keyFile], 0o600))
	script, err := filepath.Abs("../python/agent.py")
	require.NoError(t, err)
	agent := exec.CommandContext(t.Context(), python, script)
	agent.Dir, agent.Stdin, agent.Stderr = dir, strings.NewReader(person), t.Output()
	output, err := agent.Output()
	require.NoError(t, err)
	var report agentReport
	require.NoError(t, json.Unmarshal(output, &report))

	for name, other := range map[string]string{"issues": "wiki", "wiki": "issues"} {
		seen := report.Servers[e.Namespace+"/"+name]
		require.Equal(t, []string{"whoami"}, seen.Tools)
		require.Equal(t, e.Namespace+":alice", seen.Whoami.Sub)
		require.Equal(t, e.Namespace+"/issues-agent", seen.Whoami.Act)
		require.Equal(t, -31001, seen.Denial.Code)
		code, _ := seen.Denial.Data["reference"].(string)
		require.Equal(t, "Access denied. Reference "+code+".", seen.Denial.Message)
		require.Equal(t, v1alpha1.ReasonNotGranted, e.Incident(code).Spec.Reason)

		received, err := os.ReadFile(filepath.Join(dir, name+".log"))
		require.NoError(t, err)
		require.Contains(t, string(received), seen.Whoami.Token)
		for _, never := range []string{person, report.AccessToken, "delete_repo"} {
			require.NotContains(t, string(received), never)
		}
		var server v1alpha1.McpServer
		e.Get(other, &server)
		require.Equal(t, http.StatusUnauthorized, e.Call(server.Spec.URL, seen.Whoami.Token, "whoami", nil).Status,
			"one server's token must be useless at another")
	}
}

func TestGroupsServicesAndServiceAccountsDelegate(t *testing.T) {
	t.Parallel()
	provider, w := startOIDCProvider(t), newWorking(t)
	w.Apply(`
kind: IdentityProvider
metadata: {name: $NS}
spec: {issuer: %s, audiences: [chokepoint], prefix: "$NS:"}
---
kind: Delegation
metadata: {name: others}
spec:
  agent: agent
  subjects:
    - {kind: Group, name: "$NS:payments-oncall"}
    - {kind: Service, name: "$NS:reporting-job"}
    - {kind: ServiceAccount, name: nightly}`, provider.issuer)

	for subject, subjectToken := range map[string]string{
		w.Namespace + ":bob":                                provider.signIn("bob"),
		"service:" + w.Namespace + ":reporting-job":         provider.serviceToken(),
		"system:serviceaccount:" + w.Namespace + ":nightly": w.ServiceAccountToken("nightly"),
	} {
		w.Allowed(w.url, w.Exchange("agent", subjectToken), "list_issues", nil)
		calls := w.server.Calls()
		signed, err := jose.ParseSignedCompact(strings.TrimPrefix(calls[len(calls)-1].Header.Get("Authorization"), "Bearer "), []jose.SignatureAlgorithm{jose.ES256})
		require.NoError(t, err)
		var claims struct{ Sub string }
		require.NoError(t, json.Unmarshal(signed.UnsafePayloadWithoutVerification(), &claims))
		require.Equal(t, subject, claims.Sub)
	}
	for _, stranger := range []string{provider.signIn("reporting-job"), provider.signIn("carol"), w.ServiceAccountToken("hourly")} {
		requireOAuthError(t, w.PostForm(w.TokenURL(), w.ExchangeForm("agent", stranger)), http.StatusBadRequest, "invalid_grant")
	}
}
