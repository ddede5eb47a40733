package policy_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	api "github.com/chokepoint-operator/chokepoint/api/v1alpha1"
	"github.com/chokepoint-operator/chokepoint/internal/policy"
	"github.com/chokepoint-operator/chokepoint/internal/token"
	"github.com/chokepoint-operator/chokepoint/internal/tooldef"
)

// question is one call, in terms that the naive reading can judge with no help from the package.
type question struct {
	caller token.Caller
	object policy.Object
	name   string
	digest string
	env    string
}

// conditions pairs each `when` with its meaning.
var conditions = map[string]func(question) bool{
	``:                       func(question) bool { return true },
	`args.env == "test"`:     func(q question) bool { return q.env == "test" },
	`args.env != "prod"`:     func(q question) bool { return q.env != "" && q.env != "prod" },
	`person.name == "alice"`: func(q question) bool { return q.caller.Subject == "alice" },
	`args.env ==`:            func(question) bool { return false },
}

type world struct {
	*rand.Rand
	resources
}

// usually returns the first value most of the time, so that many calls get past each rule.
func usually[T any](w *world, values ...T) T {
	if w.IntN(8) > 0 {
		return values[0]
	}
	return oneOf(w, values...)
}

func oneOf[T any](w *world, values ...T) T { return values[w.IntN(len(values))] }

func several[T any](w *world, most int, make func() T) (values []T) {
	for range 1 + w.IntN(most) {
		values = append(values, make())
	}
	return values
}

func (w *world) meta(namespace, name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{
		Namespace: namespace, Name: name, UID: types.UID(namespace + name),
		DeletionTimestamp: usually(w, nil, nil, &metav1.Time{Time: now}),
	}
}

func (w *world) expiry() *metav1.Time {
	return usually(w, nil, &metav1.Time{Time: now.Add(time.Hour)}, &metav1.Time{Time: now}, &metav1.Time{Time: now.Add(-time.Hour)})
}

func (w *world) grant() api.Grant {
	return api.Grant{
		Tools: several(w, 3, func() api.ToolGrant {
			return api.ToolGrant{Name: oneOf(w, "read", "wipe", "*"), When: oneOf(w, "", "", "", `args.env == "test"`, `args.env != "prod"`, `person.name == "alice"`, `args.env ==`)}
		}),
		Resources: oneOf(w, nil, []api.ResourceGrant{{URI: "docs://a/*"}}, []api.ResourceGrant{{URI: "docs://b/x"}}),
		Prompts:   oneOf(w, nil, []api.PromptGrant{{Name: "triage"}}, []api.PromptGrant{{Name: "*"}}),
	}
}

func (w *world) access() []api.ServerAccess {
	return several(w, 2, func() api.ServerAccess {
		return api.ServerAccess{Server: usually(w, "issues", "other"), Namespace: usually(w, "home", "", "away"), Grant: w.grant()}
	})
}

func newWorld(seed uint64) *world {
	w := &world{Rand: rand.New(rand.NewPCG(seed, 1))}
	w.NamespaceLabels = map[string]map[string]string{"home": {}, "away": {"team": oneOf(w, "a", "b")}}
	w.Server = &api.McpServer{Namespace: "home", Name: "issues"}
	w.Server.Spec.Environment, w.Server.Spec.RequirePerson = "prod", usually(w, false, true)
	w.Server.Spec.SharedWith = several(w, 2, func() api.Share {
		return oneOf(w,
			api.Share{Namespaces: []string{oneOf(w, "away", "third")}, Grant: w.grant()},
			api.Share{NamespaceSelector: &metav1.LabelSelector{MatchLabels: oneOf(w, map[string]string{"team": "a"}, nil)}, Grant: w.grant()})
	})
	w.Providers = []*api.IdentityProvider{{ObjectMeta: w.meta("", "corp"), Spec: api.IdentityProviderSpec{Blocked: usually(w, nil, []string{"alice"})}}}
	for _, namespace := range []string{"home", "away"} {
		agent := &api.Agent{ObjectMeta: w.meta(namespace, "bot"), Spec: api.AgentSpec{
			Environment: usually(w, "prod", "staging"), Published: usually(w, nil, new(true), new(false)),
			Access: w.access(), Clients: usually(w, nil, []string{"app"}, []string{}),
		}}
		agent.Annotations = usually(w, nil, map[string]string{api.SuspendedAnnotation: "true"}, map[string]string{api.SuspendedAnnotation: "false"})
		agent.Status.Keys = []api.AcceptedKey{{KID: "k", Generated: true, PublicKey: token.FormatPublicKey(agentKey), ExpiresAt: w.expiry()}}
		w.Agents = append(w.Agents, agent)
	}
	for i := range 8 {
		w.Delegations = append(w.Delegations, &api.Delegation{ObjectMeta: w.meta(oneOf(w, "home", "away"), fmt.Sprint("d", i)), Spec: api.DelegationSpec{
			Agent: usually(w, "bot", "other"), ExpiresAt: w.expiry(), LimitTo: oneOf(w, nil, w.access(), w.access(), []api.ServerAccess{}),
			Subjects: several(w, 3, func() api.Subject {
				return api.Subject{Kind: oneOf(w, api.SubjectUser, api.SubjectGroup, api.SubjectService, api.SubjectServiceAccount), Name: oneOf(w, "alice", "ops")}
			}),
		}})
	}
	for i := range 3 {
		w.Reviews = append(w.Reviews, &api.ToolReview{ObjectMeta: w.meta(usually(w, "home", "away"), fmt.Sprint("r", i)), Spec: api.ToolReviewSpec{
			Server: usually(w, "issues", "other"),
			Tools: several(w, 3, func() api.ReviewedTool {
				return api.ReviewedTool{Name: oneOf(w, "read", "wipe"), Decision: usually(w, api.DecisionApproved, api.DecisionRejected), Digest: usually(w, "one", "two")}
			}),
		}})
	}
	return w
}

func (w *world) question() question {
	namespace, name := oneOf(w, "home", "away"), oneOf(w, "alice", "ops")
	q := question{digest: usually(w, "one", "two", ""), env: oneOf(w, "test", "prod", "")}
	q.caller = token.Caller{Agent: namespace + "/bot", AgentUID: usually(w, namespace+"bot", "older"), AgentKey: usually(w, agentKey.KeyID, "revoked")}
	q.caller.Identity = oneOf(w,
		token.Identity{Kind: token.Person, Subject: name, Provider: "corp"},
		token.Identity{Kind: token.Person, Subject: "bob", Provider: usually(w, "corp", "gone")},
		token.Identity{Kind: token.Service, Subject: "service:" + name, Provider: "corp"},
		token.Identity{Kind: token.ServiceAccount, Subject: "system:serviceaccount:" + oneOf(w, "home", "away") + ":" + name})
	q.caller.Groups, q.caller.Client = oneOf(w, nil, []string{"ops"}, []string{"x", "alice"}), oneOf(w, "app", "other")
	q.object = oneOf(w, policy.Tool, policy.Tool, policy.Tool, policy.Resource, policy.Prompt)
	q.name = oneOf(w, map[policy.Object][]string{
		policy.Tool: {"read", "wipe"}, policy.Prompt: {"triage", "other"}, policy.Resource: {"docs://a/x", "docs://b/x", "docs://a/../b"},
	}[q.object]...)
	return q
}

func naiveGrantCovers(grant api.Grant, q question) bool {
	switch q.object {
	case policy.Tool:
		return slices.ContainsFunc(grant.Tools, func(t api.ToolGrant) bool { return (t.Name == q.name || t.Name == "*") && conditions[t.When](q) })
	case policy.Prompt:
		return slices.ContainsFunc(grant.Prompts, func(p api.PromptGrant) bool { return p.Name == q.name || p.Name == "*" })
	default:
		return slices.ContainsFunc(grant.Resources, func(r api.ResourceGrant) bool {
			prefix, wild := strings.CutSuffix(r.URI, "*")
			return r.URI == q.name || wild && strings.HasPrefix(q.name, prefix) && !strings.Contains(q.name, "..")
		})
	}
}

func naiveAccessCovers(entries []api.ServerAccess, namespace string, q question) bool {
	return slices.ContainsFunc(entries, func(e api.ServerAccess) bool {
		return e.Server == "issues" && (e.Namespace == "home" || e.Namespace == "" && namespace == "home") && naiveGrantCovers(e.Grant, q)
	})
}

func inForce(meta metav1.ObjectMeta, expiresAt *metav1.Time) bool {
	return meta.DeletionTimestamp == nil && (expiresAt == nil || expiresAt.After(now))
}

// naive reads the five rules straight off the objects.
func (w *world) naive(q question) bool {
	c := q.caller
	agent := w.Agents[slices.IndexFunc(w.Agents, func(a *api.Agent) bool { return a.Namespace+"/"+a.Name == c.Agent })]
	provider, isPerson := w.Providers[0], c.Kind == token.Person

	rule1 := inForce(agent.ObjectMeta, agent.Status.Keys[0].ExpiresAt) && string(agent.UID) == c.AgentUID && c.AgentKey == agentKey.KeyID &&
		!slices.Contains(provider.Spec.Blocked, strings.TrimPrefix(c.Subject, "service:")) &&
		(c.Kind == token.ServiceAccount || c.Provider == "corp" && inForce(provider.ObjectMeta, nil)) &&
		(!isPerson || agent.Spec.Clients == nil || slices.Contains(agent.Spec.Clients, c.Client))

	rule2 := (agent.Spec.Published == nil || *agent.Spec.Published) && agent.Spec.Environment == "prod" && agent.Annotations[api.SuspendedAnnotation] != "true"

	rule3 := slices.ContainsFunc(w.Delegations, func(d *api.Delegation) bool {
		names := slices.ContainsFunc(d.Spec.Subjects, func(s api.Subject) bool {
			return s.Kind == api.SubjectUser && isPerson && s.Name == c.Subject ||
				s.Kind == api.SubjectGroup && isPerson && slices.Contains(c.Groups, s.Name) ||
				s.Kind == api.SubjectService && "service:"+s.Name == c.Subject ||
				s.Kind == api.SubjectServiceAccount && "system:serviceaccount:"+d.Namespace+":"+s.Name == c.Subject
		})
		return names && d.Namespace == agent.Namespace && d.Spec.Agent == agent.Name && inForce(d.ObjectMeta, d.Spec.ExpiresAt) &&
			(d.Spec.LimitTo == nil || naiveAccessCovers(d.Spec.LimitTo, d.Namespace, q))
	})

	rule4 := naiveAccessCovers(agent.Spec.Access, agent.Namespace, q) && (isPerson || !w.Server.Spec.RequirePerson) &&
		(agent.Namespace == "home" || slices.ContainsFunc(w.Server.Spec.SharedWith, func(s api.Share) bool {
			selected := s.NamespaceSelector != nil && s.NamespaceSelector.MatchLabels["team"] == w.NamespaceLabels["away"]["team"]
			return (selected || slices.Contains(s.Namespaces, "away")) && naiveGrantCovers(s.Grant, q)
		}))

	approved, rejected := false, false
	for _, review := range w.Reviews {
		for _, tool := range review.Spec.Tools {
			if review.Namespace == "home" && review.Spec.Server == "issues" && tool.Name == q.name {
				approved = approved || tool.Decision == api.DecisionApproved && tool.Digest == q.digest && inForce(review.ObjectMeta, nil)
				rejected = rejected || tool.Decision == api.DecisionRejected
			}
		}
	}
	rule5 := q.object != policy.Tool || approved && !rejected

	return rule1 && rule2 && rule3 && rule4 && rule5
}

func (q question) request() *policy.Request {
	request := &policy.Request{Object: q.object, Name: q.name}
	if q.digest != "" {
		request.Offered = &tooldef.Tool{Name: q.name, Digest: q.digest}
	}
	if q.env != "" {
		request.Arguments = fmt.Appendf(nil, `{"env":%q}`, q.env)
	}
	return request
}

func TestCompiledPolicyEqualsANaiveReadingOfTheRules(t *testing.T) {
	reasons := map[api.Reason]int{}
	for seed := range uint64(1500) {
		w := newWorld(seed)
		engine := stored(t, w.resources)
		for range 60 {
			q := w.question()
			verdict := engine.Decide(&q.caller, q.request(), now)
			if w.naive(q) != verdict.Allowed() {
				t.Fatalf("seed %d: %+v got %+v", seed, q, verdict)
			}
			verdicts := engine.Explain(&q.caller, q.request(), now)
			require.Equal(t, verdict.Allowed(), !slices.ContainsFunc(verdicts[:], func(v policy.Verdict) bool { return !v.Allowed() }))
			if reasons[verdict.Reason]++; reasons[verdict.Reason] == 1 && !verdict.Allowed() {
				cause := engine.Describe(verdict, &q.caller, q.request())
				require.NotEmpty(t, cause.Message, verdict.Reason)
				require.NotEmpty(t, cause.Fix, verdict.Reason)
				require.NotContains(t, cause.Message+cause.Fix, "$")
			}
		}
	}
	require.Greater(t, reasons[""], 2000, "too few calls were allowed for the test to mean much")
	require.Len(t, reasons, 21, "every reason should occur: %v", reasons)
}

func TestOrderOfObjectsDoesNotChangeTheRevision(t *testing.T) {
	for seed := range uint64(50) {
		w := newWorld(seed)
		want := policy.Encode(w.compile(), 1<<20)
		slices.Reverse(w.Agents)
		slices.Reverse(w.Reviews)
		w.Shuffle(len(w.Delegations), func(i, j int) { w.Delegations[i], w.Delegations[j] = w.Delegations[j], w.Delegations[i] })
		require.Equal(t, want, policy.Encode(w.compile(), 1<<20))
	}
}
