package proxy_test

import (
	"encoding/json"
	"maps"
	"net/http"
	"regexp"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/chokepoint-operator/chokepoint/api/v1alpha1"
	"github.com/chokepoint-operator/chokepoint/internal/names"
	"github.com/chokepoint-operator/chokepoint/internal/policy"
	"github.com/chokepoint-operator/chokepoint/internal/proxyconfig"
	"github.com/chokepoint-operator/chokepoint/internal/token"
)

const session = "Mcp-Session-Id"

func (f *fixture) initialize() string {
	f.answer(func(w http.ResponseWriter, m *message) {
		w.Header().Set(session, "s.1")
		behave(w, m)
	})
	return f.post(request("initialize", `{}`)).Header.Get(session)
}

func TestASessionBelongsToItsAgentAndPerson(t *testing.T) {
	t.Parallel()
	f := setUp(t, "")
	f.Grant("other", "alice", "server")
	throughOther := f.Exchange("other", f.Provider.Token("alice"))
	f.Allowed(f.url, throughOther, "read", nil)
	id := f.initialize()

	newer := f.Post(f.url, f.tokenOf("alice"), callRead, session, id)
	require.Equal(t, []string{done, id, "s.1"}, []string{string(newer.Body), newer.Header.Get(session), f.got()[1].Header.Get(session)})

	f.answer(behave)
	for _, c := range [][2]string{{f.bob, id}, {throughOther, id}, {f.alice, "s.1"}, {f.alice, "x" + id}} {
		f.requireRefused(f.Post(f.url, c[0], callRead, session, c[1]), 404, -31001, api.ReasonForeignSession)
	}
	require.Empty(t, f.got())

	f.answer(func(w http.ResponseWriter, _ *message) { http.Error(w, "session not found", http.StatusNotFound) })
	require.Equal(t, http.StatusNotFound, f.post(callRead, session, id).Status)
	require.Equal(t, done, string(f.post(callRead, session, f.initialize()).Body))
}

func TestASessionWorksOnEveryReplica(t *testing.T) {
	t.Parallel()
	f := setUp(t, "")
	id, narrowed := f.initialize(), f.Narrowed("agent", f.Provider.Token("alice"), "server")
	for range 2 {
		replica := f.StartProxy("server")
		require.Equal(t, done, string(f.Post(replica.URL, narrowed, callRead, session, id).Body))
		f.requireRefused(f.Post(replica.URL, f.alice, callRead), 401, -31001, api.ReasonWrongAudience)
		replica.Stop()
	}
}

func TestATaskBelongsToItsOwner(t *testing.T) {
	t.Parallel()
	f := setUp(t, "")
	f.answer(func(w http.ResponseWriter, m *message) {
		result(w, m, map[string]string{
			"tools/call": `{"task":{"taskId":"t1"}}`, "tasks/get": `{"taskId":"t1"}`, "tasks/list": `{"tasks":[{"taskId":"t0"},{"taskId":"t1"}]}`,
		}[m.Method])
	})
	var created struct{ Task struct{ TaskID string } }
	require.NoError(t, json.Unmarshal(f.post(callRead).Result, &created))
	id := created.Task.TaskID
	task := `{"taskId":"` + id + `"}`

	require.Equal(t, task, string(f.post(request("tasks/get", task), "Mcp-Name", id).Result))
	require.Equal(t, []string{request("tasks/get", `{"taskId":"t1"}`), "t1"}, []string{f.got()[1].Body, f.got()[1].Header.Get("Mcp-Name")})
	require.Equal(t, `{"tasks":[`+task+`]}`, string(f.post(request("tasks/list", `{}`)).Result))
	require.Equal(t, `{"tasks":[]}`, string(f.Post(f.url, f.bob, request("tasks/list", `{}`)).Result))

	f.answerWith("text/event-stream", event(`{"method":"notifications/tasks/status","params":{"taskId":"t1"}}`))
	require.Contains(t, f.open(f.alice, "").rest(), id)
	require.NotContains(t, f.open(f.bob, "").rest(), "t1")

	inSession, list := f.initialize(), event(`{"id":2,"result":{"tasks":[{"taskId":"t0"}]}}`)
	f.answerWith("text/event-stream", list)
	require.NotContains(t, f.open(f.alice, "", session, inSession, "Last-Event-ID", "1").rest(), "t0", "a list that is replayed gives away no task")
	require.NotContains(t, f.open(f.alice, request("ping", `{}`)).rest(), "t0", "nor does one in reply to another request")

	f.answer(behave)
	for _, body := range []string{
		request("tasks/get", task), request("tasks/result", task), request("tasks/cancel", `{"taskId":"t1"}`), request("tasks/update", task),
		request("ping", `{"_meta":{"io.modelcontextprotocol/related-task":{"taskId":"t1"}}}`),
		request("subscriptions/listen", `{"notifications":{"taskIds":["t1"]}}`),
	} {
		f.requireRefused(f.Post(f.url, f.bob, body), 200, -31001, api.ReasonForeignTask)
	}
	require.Empty(t, f.got())
}

func TestOpenStreamsEndWithAccess(t *testing.T) {
	t.Parallel()
	f := setUp(t, "")
	h, left := hold()
	f.answer(h)
	standing, running := f.open(f.alice, ""), f.open(f.alice, callRead)
	f.Delete("agent", &api.Delegation{})
	require.Empty(t, standing.rest())
	require.Contains(t, running.rest(), `"code":-31001`)
	<-left
	<-left
}

func TestAStandingStreamEndsWithItsTokenAndACallDoesNot(t *testing.T) {
	t.Parallel()
	f := setUp(t, "")
	h, left := hold()
	f.answer(func(w http.ResponseWriter, m *message) {
		if m.Method == "" {
			h(w, m)
			return
		}
		events(w, "")
		<-left
		time.Sleep(time.Second)
		events(w, event(done))
	})
	brief := f.Exchange("agent", f.Provider.Mint(map[string]any{"sub": "alice", "exp": time.Now().Add(8 * time.Second).Unix()}))
	standing, running := f.open(brief, ""), f.open(brief, callRead)
	require.Regexp(t, `^event: close\nid: chokepoint\.\w+\.\ndata: \n\n$`, standing.rest())
	require.Equal(t, done, running.nextData())
}

func TestStreamsHearWhenTheirToolsChange(t *testing.T) {
	t.Parallel()
	f := setUp(t, "")
	h, _ := hold(event(`{"jsonrpc":"2.0","method":"notifications/subscriptions/acknowledged"}`))
	f.answer(h)
	legacy, modern := f.open(f.alice, ""), f.open(f.alice, request("subscriptions/listen", `{"notifications":{"toolsListChanged":true}}`))
	legacy.nextData()
	modern.nextData()
	f.allowTools(`[{"name":"*"}]`)
	require.JSONEq(t, `{"jsonrpc":"2.0","method":"notifications/tools/list_changed"}`, legacy.nextData())
	require.JSONEq(t, `{"jsonrpc":"2.0","method":"notifications/tools/list_changed","params":{"_meta":{"io.modelcontextprotocol/subscriptionId":1}}}`, modern.nextData())
}

func TestAResumedStreamHearsOfAChangeThatCameInBetween(t *testing.T) {
	t.Parallel()
	f := setUp(t, "")
	h, _ := hold()
	f.answer(h)
	brief := f.Exchange("agent", f.Provider.Mint(map[string]any{"sub": "alice", "exp": time.Now().Add(8 * time.Second).Unix()}))
	bookmark := regexp.MustCompile(`chokepoint\.\S+`).FindString(f.open(brief, "").rest())
	resume := func() string {
		f.answerWith("text/event-stream", event(progress))
		return f.open(f.alice, "", "Last-Event-ID", bookmark).rest()
	}
	require.Equal(t, event(progress), resume())

	f.allowTools(`[{"name":"*"}]`)
	f.answer(behave)
	f.Allowed(f.url, f.alice, "wipe", nil)
	require.Contains(t, resume(), "list_changed")
}

func TestAStreamHearsWhenADelegationLapses(t *testing.T) {
	t.Parallel()
	f := setUp(t, "")
	f.Patch("agent", &api.Delegation{}, `{"spec":{"limitTo":[{"server":"server"}]}}`)
	f.Refused(f.url, f.alice, "read", nil, api.ReasonOutsideDelegation)
	h, _ := hold()
	f.answer(h)
	standing := f.open(f.alice, "")
	f.Apply("kind: Delegation\nmetadata: {name: brief}\nspec: {agent: agent, subjects: [{kind: User, name: alice}], expiresAt: %q}",
		time.Now().Add(15*time.Second).UTC().Format(time.RFC3339))
	require.Contains(t, standing.nextData(), "list_changed")
	require.Contains(t, standing.nextData(), "list_changed")
	f.requireRefused(f.post(callRead), 200, -31001, api.ReasonOutsideDelegation)
}

func TestAStandingStreamEndsWhenTheServerMoves(t *testing.T) {
	t.Parallel()
	f := setUp(t, "")
	h, left := hold()
	f.answer(h)
	standing := f.open(f.alice, "")
	f.Register("server", f.Server.URL+"/moved", "")
	standing.rest()
	<-left
}

func TestACallerWhoLeavesCancelsTheCall(t *testing.T) {
	t.Parallel()
	f := setUp(t, "")
	h, left := hold()
	f.answer(h)
	f.open(f.alice, callRead).leave()
	<-left
}

// The operator puts a policy back at once, so this one is a copy, for a server that the operator does not know.
func TestAPolicyThatIsDeletedOrNotUnderstoodRefusesEverything(t *testing.T) {
	t.Parallel()
	f := setUp(t, "")
	var original corev1.Secret
	f.Get(names.PolicySecret("server"), &original)
	copied := copyPolicy(f, &original, "orphan")
	replica := f.StartProxy("orphan")
	narrowed := narrowedFor(f, "orphan")
	f.Allowed(replica.URL, narrowed, "read", nil)

	f.Patch(copied.Name, &corev1.Secret{}, `{"stringData":{"settings.json":"{\"later\":true}"}}`)
	f.Refused(replica.URL, narrowed, "read", nil, api.ReasonPolicyUnavailable)
	f.Delete(copied.Name, &corev1.Secret{})
	copyPolicy(f, &original, "orphan")
	f.Allowed(replica.URL, narrowed, "read", nil)
	f.Delete(copied.Name, &corev1.Secret{})
	f.Refused(replica.URL, narrowed, "read", nil, api.ReasonPolicyUnavailable)
}

func copyPolicy(f *fixture, original *corev1.Secret, server string) *corev1.Secret {
	compiled, _, err := new(policy.Decoder).Decode(original.Data[proxyconfig.PolicyKey])
	require.NoError(f.t, err)
	compiled.Server.Name = server
	copied := &corev1.Secret{Data: maps.Clone(original.Data)}
	copied.Namespace, copied.Name = f.Namespace, names.PolicySecret(server)
	copied.Data[proxyconfig.PolicyKey] = policy.Encode(compiled, proxyconfig.MaxSecretBytes).Data
	require.NoError(f.t, f.Client.Create(f.t.Context(), copied))
	return copied
}

func narrowedFor(f *fixture, server string) string {
	var secret corev1.Secret
	require.NoError(f.t, f.Client.Get(f.t.Context(), client.ObjectKey{Namespace: names.DefaultSystemNamespace, Name: names.SigningKeysSecret}, &secret))
	keys, err := token.ParseKeySet(secret.Data[token.KeySetFile])
	require.NoError(f.t, err)
	claims, cause := (&token.Trust{Origin: f.Origin, Keys: keys.Public()}).Verify(f.alice)
	require.Nil(f.t, cause)
	signer, err := token.NewSigner(keys.Signing().Key, token.AccessTokenType)
	require.NoError(f.t, err)
	narrowed, err := signer.Sign(claims.Narrow(names.Server{Namespace: f.Namespace, Environment: "default", Name: server}.URL(f.Origin), false))
	require.NoError(f.t, err)
	return narrowed
}
