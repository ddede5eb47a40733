package controllers_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/testutil"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	eventsv1 "k8s.io/api/events/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kstatus "sigs.k8s.io/cli-utils/pkg/kstatus/status"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/chokepoint-operator/chokepoint/api/v1alpha1"
	"github.com/chokepoint-operator/chokepoint/controllers"
	"github.com/chokepoint-operator/chokepoint/internal/catalog"
	"github.com/chokepoint-operator/chokepoint/internal/names"
	"github.com/chokepoint-operator/chokepoint/internal/tooldef"
)

// health is how Flux reads an object.
func (in *install) health(document string) kstatus.Status {
	object := in.parse(document)
	in.statusOf(object)
	result, err := kstatus.Compute(object)
	require.NoError(in, err)
	return result.Status
}

// offer stands in for a proxy that has listed its server's tools.
func (in *install) offer(server string, offered catalog.Catalog) {
	data, err := offered.Encode()
	require.NoError(in, err)
	stored := fetch[corev1.ConfigMap](in, in.home, names.Catalog(server))
	stored.BinaryData = map[string][]byte{catalog.Key: data}
	require.NoError(in, admin.Update(in.ctx, stored))
}

func (in *install) awaitEvent(name, reason string) {
	in.eventually("the event "+reason, func() bool {
		var events eventsv1.EventList
		require.NoError(in, admin.List(in.ctx, &events, client.InNamespace(in.home), client.MatchingFields{"regarding.name": name, "reason": reason}))
		return len(events.Items) > 0
	})
}

func TestMissingReferencesAreNamedAndHeal(t *testing.T) {
	t.Parallel()
	in := newInstall(t)
	in.apply(toAlice, issuesReview)
	require.Equal(t, kstatus.InProgressStatus, in.health(toAlice), "before the operator has seen it")

	in.restart()
	require.Contains(t, in.await(toAlice, "Ready", "AgentNotFound").Message, in.home+"/helper")
	require.Contains(t, in.await(issuesReview, "Ready", "ServerNotFound").Message, in.home+"/issues")
	require.Equal(t, kstatus.InProgressStatus, in.health(toAlice))

	in.applyReady(helperAgent)
	require.Contains(t, in.await(helperAgent, "Effective", "ServerNotFound").Message, in.home+"/issues")
	in.apply(issuesServer)
	in.await(issuesServer, "Ready", "Progressing")
	require.Equal(t, kstatus.InProgressStatus, in.health(issuesServer), "while no pod serves")

	in.applyReady(issuesServer, issuesReview, toAlice)
	in.await(helperAgent, "Effective", "AsWritten")
	for _, document := range []string{issuesServer, issuesReview, helperAgent, toAlice} {
		require.Equal(t, kstatus.CurrentStatus, in.health(document))
	}
	in.awaitEvent("alice", "AgentNotFound")
	in.awaitEvent("alice", "InForce")

	status, id := fetch[v1alpha1.McpServer](in, in.home, "issues").Status, in.home+"/default/issues"
	require.Equal(t, origin+"/api/v1/mcp/"+id, status.URL)
	require.Equal(t, "http://issues-chokepoint-proxy."+in.home+".svc:8443/mcp", status.ProxyURL)
	require.Equal(t, &v1alpha1.UpstreamToken{
		Issuer: origin + "/api/v1/servers/" + id, JWKSURL: origin + "/api/v1/servers/" + id + "/jwks", Audience: "http://issues:8000/mcp",
	}, status.UpstreamToken)
	require.Len(t, status.ProxyKeys, 1)
	require.NotContains(t, status.ProxyKeys[0], `"d"`)
}

func TestStatesThatWaitForAPersonStayReady(t *testing.T) {
	t.Parallel()
	registry := prometheus.NewRegistry()
	in := start(t, func(c *controllers.Config) { c.Metrics = registry })
	draft := `{kind: Agent, metadata: {name: helper}, spec: {published: false, access: [{server: issues, tools: [{name: read}, {name: wipe, when: "args.("}]}]}}`
	lapsing := strings.Replace(toAlice, "agent:", `expiresAt: "`+time.Now().Add(2*time.Second).UTC().Format(time.RFC3339)+`", agent:`, 1)
	lasting := `{kind: Delegation, metadata: {name: bob}, spec: {agent: helper, expiresAt: "2100-01-01T00:00:00Z", subjects: [{kind: User, name: bob}], limitTo: [{server: wiki}]}}`
	in.applyReady(issuesServer, issuesReview, draft, lapsing, lasting)
	in.await(draft, "Active", "Unpublished")
	in.await(draft, "Effective", "InvalidCondition")
	in.await(lapsing, "Active", "Expired")
	in.await(lasting, "Effective", "ServerNotGranted")
	in.patch(in.parse(draft), `{"metadata":{"annotations":{"chokepoint.dev/suspended":"true"}}}`)
	in.await(draft, "Active", "Suspended")
	require.True(t, in.view("issues").Agents[0].Suspended)

	in.offer("issues", catalog.Catalog{
		Tools:        []tooldef.Tool{{Name: "read", Digest: digestB}, {Name: "wipe\x1b[2J", Digest: digestA}},
		Instructions: "Be brief.",
		Discovery:    catalog.Health{Reason: "not a reason", Message: "The server refuses connections"},
		Credential:   catalog.Health{Reason: "CredentialRejected", Message: "The server answered 401"},
	})
	require.Equal(t, `Awaiting review: read (Changed), wipe\x1b[2J (Pending), the instructions (Pending)`, in.await(issuesServer, "ToolsReviewed", "ToolsChanged").Message)
	require.Equal(t, metav1.ConditionFalse, in.await(issuesServer, "Reachable", "Reported").Status)
	in.await(issuesServer, "CredentialWorks", "CredentialRejected")
	in.awaitEvent("issues", "ToolsChanged")
	for _, document := range []string{issuesServer, draft, lapsing, lasting} {
		require.Equal(t, kstatus.CurrentStatus, in.health(document))
	}

	in.applyReady(strings.Replace(issuesReview, digestA, digestB, 1))
	in.await(issuesServer, "ToolsReviewed", "ToolsPending")
	expected := fmt.Sprintf(`# HELP chokepoint_delegation_next_expiry_timestamp_seconds When the next Delegation of a namespace expires.
# TYPE chokepoint_delegation_next_expiry_timestamp_seconds gauge
chokepoint_delegation_next_expiry_timestamp_seconds{workspace=%[1]q} 4102444800
# HELP chokepoint_server_tools Tools that a server offers, by their state in review.
# TYPE chokepoint_server_tools gauge
chokepoint_server_tools{server="%[1]s/issues",state="Approved"} 1
chokepoint_server_tools{server="%[1]s/issues",state="Changed"} 0
chokepoint_server_tools{server="%[1]s/issues",state="Pending"} 1
chokepoint_server_tools{server="%[1]s/issues",state="Rejected"} 0
`, in.home)
	in.eventually("the metrics", func() bool {
		return testutil.GatherAndCompare(registry, strings.NewReader(expected), "chokepoint_server_tools", "chokepoint_delegation_next_expiry_timestamp_seconds") == nil
	})
	series, err := testutil.GatherAndCount(registry, "chokepoint_resources")
	require.NoError(t, err)
	require.Equal(t, 10, series)
}

func TestReadyWaitsForEveryPolicyThatAChangeTouches(t *testing.T) {
	t.Parallel()
	in := start(t)
	both := strings.Replace(helperAgent, "access: [", "access: [{server: wiki}, ", 1)
	wiki := strings.ReplaceAll(issuesServer, "issues", "wiki")
	in.applyReady(issuesServer, wiki, both)

	in.refuseWrites(names.PolicySecret("wiki"))
	in.apply(toAlice)
	require.Contains(t, in.await(toAlice, "Ready", "PolicyNotWritten").Message, in.home+"/wiki")
	require.Contains(t, in.await(wiki, "Ready", "WriteRefused").Message, "denied by a webhook")

	// The Agent no longer names wiki, but that policy still holds it.
	in.apply(helperAgent)
	in.await(helperAgent, "Ready", "PolicyNotWritten")
	require.Equal(t, []string{"alice"}, in.view("issues").delegations(), "other servers go on")

	in.intercept.Store(nil)
	in.await(helperAgent, "Ready", "InForce")
	require.Empty(t, in.view("wiki").Agents)
	in.await(toAlice, "Ready", "InForce")
	in.await(wiki, "Ready", "InForce")
}

func TestReadyMeansInForce(t *testing.T) {
	t.Parallel()
	in := start(t)
	in.applyReady(issuesServer)
	// Slow policy writes leave room for a status that does not wait.
	in.intercept.Store(new(func(request *http.Request) *http.Response {
		if strings.HasSuffix(request.URL.Path, names.PolicySecret("issues")) {
			time.Sleep(300 * time.Millisecond)
		}
		return nil
	}))
	in.applyReady(helperAgent)
	require.Equal(t, []string{in.keyFile().KID}, in.view("issues").agentKeys())
	in.applyReady(toAlice)
	require.Equal(t, []string{"alice"}, in.view("issues").delegations())
	in.applyReady(issuesReview)
	require.Equal(t, []string{digestA}, in.view("issues").Reviews.Approved["read"])
	in.applyReady(strings.Replace(toAlice, "User", "Group", 1))
	require.Equal(t, v1alpha1.SubjectGroup, in.view("issues").Agents[0].Delegations[0].Subjects[0].Kind)
}
