package access_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/chokepoint-operator/chokepoint/api/v1alpha1"
	"github.com/chokepoint-operator/chokepoint/internal/access"
	"github.com/chokepoint-operator/chokepoint/internal/allowlist"
	"github.com/chokepoint-operator/chokepoint/internal/inventory"
)

// world allows alice to call the tool read.
func world() inventory.Objects {
	meta := func(name string) metav1.ObjectMeta { return metav1.ObjectMeta{Namespace: "team", Name: name} }
	return inventory.Objects{
		FromFiles: true,
		Providers: []*v1alpha1.IdentityProvider{{Name: "corp", Spec: v1alpha1.IdentityProviderSpec{Client: &v1alpha1.ProviderClient{}}}},
		Servers: []*v1alpha1.McpServer{{ObjectMeta: meta("issues"), Spec: v1alpha1.McpServerSpec{
			Credential: v1alpha1.Credential{Type: v1alpha1.CredentialTokenExchange, TokenExchange: &v1alpha1.TokenExchange{Audience: "issues"}},
		}}},
		Reviews: []*v1alpha1.ToolReview{{ObjectMeta: meta("issues"), Spec: v1alpha1.ToolReviewSpec{
			Server: "issues", Tools: []v1alpha1.ReviewedTool{{Name: "read", Decision: v1alpha1.DecisionApproved, Digest: "sha256:0"}},
		}}},
		Agents: []*v1alpha1.Agent{{ObjectMeta: meta("bot"), Spec: v1alpha1.AgentSpec{
			RateLimit: &v1alpha1.RateLimit{CallsPerMinute: 10},
			Access:    []v1alpha1.ServerAccess{{Server: "issues", Tools: []v1alpha1.ToolGrant{{Name: "read"}}}},
		}}},
		Delegations: []*v1alpha1.Delegation{{ObjectMeta: meta("bot"), Spec: v1alpha1.DelegationSpec{
			Agent: "bot", Subjects: []v1alpha1.Subject{{Kind: v1alpha1.SubjectUser, Name: "alice"}},
		}}},
	}
}

func reconsider(objects inventory.Objects, reason v1alpha1.Reason, subject string) *access.Remedy {
	incident := &v1alpha1.IncidentSpec{Reason: reason, Subject: subject, Provider: "corp", Agent: "team/bot", Server: "team/issues", Method: "tools/call", Tool: "read"}
	return access.Reconsider(inventory.New(objects), incident, access.Details{}, time.Now())
}

func onlyChange[Spec any](t *testing.T, remedy *access.Remedy) Spec {
	require.Len(t, remedy.Changes, 1, remedy.Obstacle)
	return remedy.Changes[0].Manifest.Spec.(Spec)
}

func TestTheChangeForAnUpstreamTokenSatisfiesTheAllowList(t *testing.T) {
	objects := world()
	require.Error(t, allowlist.Allowed(objects.Providers[0], objects.Servers[0]))
	spec := onlyChange[v1alpha1.IdentityProviderSpec](t, reconsider(objects, v1alpha1.ReasonUpstreamNotAllowed, "alice"))
	require.NoError(t, allowlist.Allowed(&v1alpha1.IdentityProvider{Spec: spec}, objects.Servers[0]))
}

func TestTheChangeForARateLimitRaisesIt(t *testing.T) {
	spec := onlyChange[v1alpha1.AgentSpec](t, reconsider(world(), v1alpha1.ReasonRateLimited, "alice"))
	require.EqualValues(t, 20, spec.RateLimit.CallsPerMinute)
}

func TestARenewalKeepsTheConditionAndHasAnEnd(t *testing.T) {
	objects := world()
	limit := []v1alpha1.ServerAccess{{Server: "issues", Tools: []v1alpha1.ToolGrant{{Name: "read", When: "args.id < 10"}}}}
	objects.Delegations[0].Spec.LimitTo, objects.Delegations[0].Spec.ExpiresAt = limit, &metav1.Time{Time: time.Unix(1e9, 0)}
	spec := onlyChange[v1alpha1.DelegationSpec](t, reconsider(objects, v1alpha1.ReasonDelegationExpired, "alice"))
	require.Equal(t, limit, spec.LimitTo)
	require.True(t, spec.ExpiresAt.After(time.Now()))
}

func TestNoChangeIsOfferedIfOneRuleCannotBeMet(t *testing.T) {
	otherStage := world()
	otherStage.Agents[0].Spec.Environment, otherStage.Agents[0].Spec.Published = "test", new(false)
	for want, remedy := range map[string]*access.Remedy{
		"environment":          reconsider(otherStage, v1alpha1.ReasonAgentUnpublished, "alice"),
		"acts only for people": reconsider(world(), v1alpha1.ReasonNoDelegation, "service:job"),
		"hidden characters":    reconsider(world(), v1alpha1.ReasonNoDelegation, `bob\u200b`),
	} {
		require.Empty(t, remedy.Changes)
		require.Contains(t, remedy.Obstacle, want)
	}
}
