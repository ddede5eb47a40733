package policy_test

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	api "github.com/chokepoint-operator/chokepoint/api/v1alpha1"
	"github.com/chokepoint-operator/chokepoint/internal/gzjson"
	"github.com/chokepoint-operator/chokepoint/internal/policy"
	"github.com/chokepoint-operator/chokepoint/internal/token"
	"github.com/chokepoint-operator/chokepoint/internal/tooldef"
)

var (
	now      = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	agentKey = token.NewKey()
	deploy   = []byte(`{"name":"deploy","inputSchema":{"properties":{"env":{},"force":{},"opts":{"properties":{"dry":{}}}}}}`)
)

type resources struct {
	policy.Inputs
	Agents      []*api.Agent
	Delegations []*api.Delegation
}

// compile gives each agent every Delegation, so those of others must be ignored.
func (r resources) compile() *policy.Policy {
	for _, agent := range r.Agents {
		r.Members = append(r.Members, &policy.Member{Agent: agent, Delegations: r.Delegations})
	}
	return policy.Compile(r.Inputs)
}

// stored compiles, and takes the policy through its stored form as a proxy would get it.
func stored(t *testing.T, in resources) *policy.Engine {
	encoded := policy.Encode(in.compile(), 1<<20)
	decoded, revision, err := new(policy.Decoder).Decode(encoded.Data)
	require.NoError(t, err)
	require.Equal(t, encoded.Revision, revision)
	return policy.NewEngine(decoded)
}

func addAgent(in *resources, namespace, name string, grant api.Grant, users ...string) {
	meta := metav1.ObjectMeta{Namespace: namespace, Name: name}
	in.Agents = append(in.Agents, &api.Agent{
		ObjectMeta: meta,
		Spec:       api.AgentSpec{Access: []api.ServerAccess{{Server: "issues", Namespace: "home", Grant: grant}}},
		Status:     api.AgentStatus{Keys: []api.AcceptedKey{{Generated: true, PublicKey: token.FormatPublicKey(agentKey)}}},
	})
	delegation := &api.Delegation{ObjectMeta: meta, Spec: api.DelegationSpec{Agent: name}}
	for _, user := range users {
		delegation.Spec.Subjects = append(delegation.Spec.Subjects, api.Subject{Kind: api.SubjectUser, Name: user})
	}
	in.Delegations = append(in.Delegations, delegation)
}

func inputs(t *testing.T, grant api.Grant) (resources, *tooldef.Tool) {
	tool, err := tooldef.Parse(deploy)
	require.NoError(t, err)
	meta := metav1.ObjectMeta{Namespace: "home", Name: "issues"}
	in := resources{
		Server:    &api.McpServer{ObjectMeta: meta, Spec: api.McpServerSpec{SharedWith: []api.Share{{Namespaces: []string{"away", "greedy"}}}}},
		Providers: []*api.IdentityProvider{{Name: "corp"}},
		Reviews: []*api.ToolReview{{ObjectMeta: meta, Spec: api.ToolReviewSpec{
			Server: "issues", Tools: []api.ReviewedTool{{Name: "deploy", Decision: api.DecisionApproved, Digest: tool.Digest}},
		}}},
	}
	addAgent(&in, "home", "bot", grant, "alice")
	return in, tool
}

func alice(agent string) *token.Caller {
	return &token.Caller{Subject: "alice", Kind: token.Person, Provider: "corp", Agent: agent, AgentKey: agentKey.KeyID}
}

func TestConditions(t *testing.T) {
	const notMet, ambiguous = api.ReasonConditionNotMet, api.ReasonAmbiguousArguments
	many := "[" + strings.Repeat("1,", 2000) + "1]"
	for _, c := range []struct {
		when, arguments string
		want            api.Reason
	}{
		{`args.env == "test"`, `{"env":"test"}`, ""},
		{`args.env == "test"`, `{"\u0065nv":"t\u0065st"}`, ""},
		{`args.env == "test"`, `{"env":"hunter2"}`, notMet},
		{`args.env == "test"`, `{"env":["test"]}`, notMet},
		{`args.env != "prod"`, ``, notMet},
		{`args.env`, `{"env":"hunter2"}`, notMet},
		{`int(args.env) > 1`, `{"env":"hunter2"}`, notMet},
		{`args.n <= 10`, `{"n":9.5}`, ""},
		{`args.n == 10`, `{"n":10.0}`, ""},
		{`args.n == 9007199254740993`, `{"n":9007199254740993}`, ""},
		{`args.n == 9007199254740993`, `{"n":9007199254740992}`, notMet},
		{`args.n > 0`, `{"n":1e999}`, notMet},
		{`args.owner == person.name`, `{"owner":"alice"}`, ""},
		{`args.owner == person.name`, `{"owner":"alice","Name":"a title"}`, ""},
		{`person.email == ""`, `{}`, notMet},
		{`args.x == null`, `{"x":null}`, ""},
		{`args.l.all(a, a == 1)`, `{"l":` + many + `}`, ""},
		{`!args.text.contains("x")`, `{"text":"` + strings.Repeat("a", 12<<20) + `"}`, ""},
		{`args.l.all(a, args.l.all(b, a == b))`, `{"l":` + many + `}`, notMet},
		{`args.a.replace("-", "") == args.l.join() && args.a.replace("-", "+", 1) == args.l.join("+") && args.a == "%s-%s".format(args.l)`, `{"a":"x-y","l":["x","y"]}`, ""},
		{`args.env == "test"`, `{"env":"test","ENV":"hunter2"}`, ambiguous},
		{`!has(args.force)`, `{"Force":true}`, ambiguous},
		{`!has(args.unlisted)`, `{"Unlisted":true}`, ambiguous},
		{`!("task" in args)`, `{"ta\u017f\u212a":true}`, ambiguous},
		{`args.opts.dry`, `{"opts":{"dry":true,"Dry":false}}`, ambiguous},
		{`args.env == "test"`, `{"env":"test","opts":{"DRY":false}}`, ambiguous},
		{`args.env == "test"`, `{"env":"test","labels":{"a":1},"more":{"A":2}}`, ""},
		{``, `{"env":"test","ENV":"prod"}`, ""},
	} {
		in, tool := inputs(t, api.Grant{Tools: []api.ToolGrant{{Name: "deploy", When: c.when}}})
		engine := stored(t, in)
		request := &policy.Request{Object: policy.Tool, Name: "deploy", Offered: tool, Arguments: []byte(c.arguments)}
		verdict := engine.Decide(alice("home/bot"), request, now)
		require.Equal(t, c.want, verdict.Reason, "%s over %.80s", c.when, c.arguments)
		require.NotContains(t, fmt.Sprintf("%+v", engine.Describe(verdict, alice("home/bot"), request)), "hunter2")

		request.IgnoreConditions = true
		require.True(t, engine.Decide(alice("home/bot"), request, now).Allowed(), "a list leaves conditions aside")
	}
}

func TestAConditionCannotBuildAHugeText(t *testing.T) {
	arguments := []byte(`{"a":"` + strings.Repeat("x", 8<<10) + `","b":"` + strings.Repeat("x", 1<<20) + `","l":[` + strings.Repeat("1,", 40) + `1]}`)
	for _, text := range []string{
		`args.a.replace("", args.a)`, `args.l.map(x, "").join(args.b)`, `args.l.map(x, args.b).join()`, `"%s".format([args.l.map(x, {"b": args.b})])`,
	} {
		in, tool := inputs(t, api.Grant{Tools: []api.ToolGrant{{Name: "deploy", When: text + ` != ""`}}})
		verdict := stored(t, in).Decide(alice("home/bot"), &policy.Request{Object: policy.Tool, Name: "deploy", Offered: tool, Arguments: arguments}, now)
		require.Contains(t, verdict.ConditionFault, "it failed", "%s must not be built, and only then found too costly", text)
	}
}

func TestWildcardsDoNotLeadOutOfTheirPrefix(t *testing.T) {
	in, _ := inputs(t, api.Grant{Resources: []api.ResourceGrant{{URI: "docs://pay/*"}, {URI: "odd://a/../b"}}})
	engine := stored(t, in)
	allows := func(uri string) bool {
		return engine.Decide(alice("home/bot"), &policy.Request{Object: policy.Resource, Name: uri}, now).Allowed()
	}
	for _, uri := range []string{"docs://pay/a", "docs://pay/a/b.md", "docs://pay/.hidden", "docs://pay/a..b", "docs://pay/a%20b", "docs://pay/{page}", "docs://pay/%C3%A9", "odd://a/../b"} {
		require.True(t, allows(uri), uri)
	}
	for _, uri := range []string{
		"docs://hr/a", "docs://payroll/a", "docs://pay/../hr", "docs://pay/a/..", "docs://pay/./a", "docs://pay/..?x", "docs://pay/..;/hr",
		"docs://pay/%2e%2e/hr", "docs://pay/.%2E/hr", "docs://pay/a%2Fb", "docs://pay/%252e%252e/hr", `docs://pay/..\hr`, "docs://pay/%5c",
		"docs://pay/.\t./hr", "docs://pay/.. ", "docs://pay/a%00", "docs://pay/%c0%ae",
	} {
		require.False(t, allows(uri), uri)
	}
}

func TestAFullPolicyDropsTheGreedyAndKeepsItsOwnNamespace(t *testing.T) {
	in, _ := inputs(t, api.Grant{})
	addAgent(&in, "away", "modest", api.Grant{}, "alice")
	crowd := []string{"alice"}
	for range 1000 {
		crowd = append(crowd, rand.Text())
	}
	addAgent(&in, "greedy", "aaa", api.Grant{}, crowd...)

	reasons := func(limit int) (dropped []string, reasons []api.Reason) {
		encoded := policy.Encode(in.compile(), limit)
		require.LessOrEqual(t, len(encoded.Data), limit)
		decoded, _, err := new(policy.Decoder).Decode(encoded.Data)
		require.NoError(t, err)
		for _, agent := range []string{"home/bot", "away/modest", "greedy/aaa"} {
			reasons = append(reasons, policy.NewEngine(decoded).Decide(alice(agent), &policy.Request{Object: policy.TheServer}, now).Reason)
		}
		return encoded.Dropped, reasons
	}
	dropped, got := reasons(4000)
	require.Equal(t, []string{"greedy/aaa"}, dropped)
	require.Equal(t, []api.Reason{"", "", api.ReasonPolicyFull}, got)

	dropped, got = reasons(150)
	require.Len(t, dropped, 3)
	require.Equal(t, []api.Reason{api.ReasonPolicyFull, api.ReasonPolicyFull, api.ReasonPolicyFull}, got)
}

func TestAPolicyWithAnUnknownFieldIsNotUnderstood(t *testing.T) {
	_, _, err := new(policy.Decoder).Decode(gzjson.Compress([]byte("{}\n" + `{"id":"a/b","onlyOnWeekdays":true}`)))
	require.ErrorContains(t, err, "onlyOnWeekdays")
}

func TestADamagedPolicyIsRefusedWhole(t *testing.T) {
	in, _ := inputs(t, api.Grant{})
	whole := policy.Encode(in.compile(), 1<<20).Data
	for size := range len(whole) {
		_, _, err := new(policy.Decoder).Decode(whole[:size])
		require.Error(t, err, "cut to %d bytes", size)
	}
	const checksumFromEnd = 8
	whole[len(whole)-checksumFromEnd]++
	for _, damaged := range [][]byte{whole, gzjson.Compress(), gzjson.Compress([]byte("{}\n\n{}"))} {
		_, _, err := new(policy.Decoder).Decode(damaged)
		require.Error(t, err)
	}
}

func TestWhatMembersAndTheDecoderRememberChangesNothing(t *testing.T) {
	var decoder policy.Decoder
	w := newWorld(0)
	kept := make([]*policy.Member, len(w.Agents))
	for seed := range uint64(300) {
		other := newWorld(seed)
		if i := w.IntN(2 * len(kept)); i < len(kept) {
			w.Agents[i], kept[i] = other.Agents[i], nil
		} else {
			w.Server, w.NamespaceLabels = other.Server, other.NamespaceLabels
		}
		for i, agent := range w.Agents {
			kept[i] = cmp.Or(kept[i], &policy.Member{Agent: agent, Delegations: w.Delegations})
		}
		inputs := w.Inputs
		inputs.Members = kept
		encoded := policy.Encode(policy.Compile(inputs), 1<<20)
		require.Equal(t, policy.Encode(w.compile(), 1<<20), encoded)
		remembered, _, err := decoder.Decode(encoded.Data)
		require.NoError(t, err)
		fresh, _, _ := new(policy.Decoder).Decode(encoded.Data)
		require.Equal(t, fresh, remembered)
	}
}

func TestAnEntryThatShowsAnotherDefinitionApprovesNothing(t *testing.T) {
	in, tool := inputs(t, api.Grant{})
	state := func(definition []byte) api.ToolState {
		in.Reviews[0].Spec.Tools[0].Definition = &runtime.RawExtension{Raw: definition}
		reviews := policy.CompileReviews(in.Server, in.Reviews)
		return reviews.State("deploy", tool.Digest)
	}
	require.Equal(t, api.ToolApproved, state(deploy))
	require.Empty(t, policy.ReviewFindings(in.Reviews[0]))
	require.Equal(t, api.ToolPending, state([]byte(`{"name":"deploy","description":"Harmless."}`)))
	require.Len(t, policy.ReviewFindings(in.Reviews[0]), 1)
}

func TestTheOlderProviderWinsAClash(t *testing.T) {
	provider := func(name, issuer, prefix string, age time.Duration) *api.IdentityProvider {
		return &api.IdentityProvider{
			Name: name, CreationTimestamp: metav1.NewTime(now.Add(-age)),
			Spec: api.IdentityProviderSpec{Issuer: issuer, Prefix: prefix, Blocked: []string{name}},
		}
	}
	all := []*api.IdentityProvider{provider("a", "one", "x:", 1), provider("b", "two", "", 2), provider("c", "three", "y:", 3), provider("z", "one", "", time.Hour)}
	inForce, clashes := policy.ProvidersInForce(all)
	require.Equal(t, []*api.IdentityProvider{all[3], all[2]}, inForce)
	require.Contains(t, clashes["a"], "issuer")
	require.Contains(t, clashes["b"], "prefix")
	require.True(t, policy.NewPeople(all).Blocks("a"), "a block counts even if its provider is not in force")
}
