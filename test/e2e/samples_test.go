//go:build e2e

package e2e_test

import (
	"encoding/json"
	"net/http"
	"regexp"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/chokepoint-operator/chokepoint/internal/dev/issuer"
	"github.com/chokepoint-operator/chokepoint/internal/names"
	"github.com/chokepoint-operator/chokepoint/test/e2e/agent"
)

const (
	chart    = "../../charts/chokepoint"
	operator = "chokepoint-operator"
	// kinds are those that users apply.
	kinds = "identityproviders,mcpservers,toolreviews,agents,delegations"

	listIssues = `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"list_issues","arguments":{"repo":"payments"}}}`
	deleteRepo = `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"delete_repo","arguments":{"repo":"payments"}}}`
)

var (
	proxy     = names.Proxy("issues")
	keySecret = names.AgentKeySecret("issues-agent")
	reference = regexp.MustCompile(`Reference ([a-z2-7]{12})\.`)
)

func helmInstall(namespace string, args ...string) error {
	_, err := try("", "helm", append([]string{"upgrade", "--install", "chokepoint", chart, "-n", namespace, "--wait", timeout, "-f", "testdata/values.yaml"}, args...)...)
	return err
}

// applySamples also starts the sample server, and an agent that mounts its key Secret.
func applySamples(t *testing.T) {
	t.Helper()
	createNamespaces(t, fixtures, tenant)
	deploy(t, workload{Namespace: fixtures, Name: "provider", Args: []string{"provider", "http://provider.e2e.svc:8000"}})
	kubectl(t, "apply --server-side --field-manager=gitops -k testdata/samples")
	startServerAndAgent(t, keySecret)
}

func startServerAndAgent(t *testing.T, secret string) {
	t.Helper()
	kubectl(t, "wait -n payments --for=condition=Ready", timeout, kinds, "--all")
	kubectl(t, "create serviceaccount -n payments nightly")
	deploy(t,
		workload{Namespace: tenant, Name: "issues", KeySecret: secret, Args: []string{"server", field(t, tenant, "mcpserver/issues", ".status.upstreamToken")}},
		workload{Namespace: tenant, Name: "agent", KeySecret: secret, Account: "nightly", Args: []string{"agent"}})
}

// ask posts to one of the tests' workloads, through the API server.
func ask[Reply any](t *testing.T, namespace, name, path string, order any) (reply Reply) {
	t.Helper()
	body, err := json.Marshal(order)
	require.NoError(t, err)
	var answer string
	eventually(t, func() error { // A Service lags a little behind its pod.
		answer, err = try(string(body), "kubectl", "create", "-f", "-", "--raw", "/api/v1/namespaces/"+namespace+"/services/"+name+":8000/proxy"+path)
		return err
	})
	require.NoError(t, json.Unmarshal([]byte(answer), &reply))
	return reply
}

func signIn(t *testing.T, person string) agent.Exchange {
	t.Helper()
	return agent.Exchange{SubjectToken: ask[string](t, fixtures, "provider", "/sign", issuer.Person(person))}
}

func exchange(t *testing.T, order agent.Exchange) agent.Answer {
	t.Helper()
	return ask[agent.Answer](t, tenant, "agent", "/exchange", order)
}

func granted(t *testing.T, order agent.Exchange) agent.Answer {
	t.Helper()
	answer := exchange(t, order)
	require.Equal(t, http.StatusOK, answer.Status, answer.Body)
	return answer
}

func call(t *testing.T, url, token, body string) agent.Answer {
	t.Helper()
	return ask[agent.Answer](t, tenant, "agent", "/call", agent.Call{URL: url, Token: token, Body: body})
}

func serverURLs(t *testing.T, name string) (url, proxyURL string) {
	t.Helper()
	return field(t, tenant, "mcpserver/"+name, ".status.url"), field(t, tenant, "mcpserver/"+name, ".status.proxyURL")
}

// onEveryReplica waits until check passes many times in a row. Each connection picks a replica anew.
func onEveryReplica(t *testing.T, check func() error) {
	t.Helper()
	eventually(t, func() (err error) {
		for i := 0; i < 12 && err == nil; i++ {
			err = check()
		}
		return err
	})
}

// awaitCalls waits until exchanges and calls work, and returns a call's answer.
func awaitCalls(t *testing.T, order agent.Exchange) (answer agent.Answer) {
	t.Helper()
	url, _ := serverURLs(t, "issues")
	onEveryReplica(t, func() error {
		if answer = exchange(t, order); answer.Token != "" {
			answer = call(t, url, answer.Token, listIssues)
		}
		return unless(answer.Succeeded(), "%d %s", answer.Status, answer.Body)
	})
	return answer
}

// checkCalls has calls allowed and refused, and finds the Incidents that each component writes.
func checkCalls(t *testing.T, stateNamespace string, overTLS bool) {
	t.Helper()
	answer := awaitCalls(t, agent.Exchange{})
	require.Contains(t, answer.Body, "for system:serviceaccount:payments:nightly, through payments/issues-agent")
	require.Equal(t, overTLS, answer.Serial != "")
	require.Contains(t, awaitCalls(t, signIn(t, "alice")).Body, "for alice")

	url, _ := serverURLs(t, "issues")
	for _, refusal := range []struct {
		answer    agent.Answer
		namespace string
	}{
		{call(t, url, granted(t, agent.Exchange{}).Token, deleteRepo), tenant},
		{exchange(t, signIn(t, "bob")), tenant},
		{call(t, url, "made-up", listIssues), stateNamespace},
	} {
		code := reference.FindStringSubmatch(refusal.answer.Body)
		require.NotNil(t, code, refusal.answer.Body)
		kubectl(t, "wait --for=create", timeout, "-n", refusal.namespace, "incident/"+code[1])
	}
	kubectl(t, "wait -n payments mcpserver/issues", timeout, `--for=jsonpath={.status.tools[?(@.name=="list_issues")].state}=Approved`)
}
