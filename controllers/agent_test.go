package controllers_test

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	kstatus "sigs.k8s.io/cli-utils/pkg/kstatus/status"

	"github.com/chokepoint-operator/chokepoint/api/v1alpha1"
	"github.com/chokepoint-operator/chokepoint/internal/names"
	"github.com/chokepoint-operator/chokepoint/internal/token"
)

func helperWithKeys(keys string) string {
	return strings.Replace(helperAgent, "access:", "keys: "+keys+", access:", 1)
}

func TestTheKeyFileFollowsChangesWhileTheKeyStays(t *testing.T) {
	t.Parallel()
	in := start(t)
	in.applyReady(helperAgent)
	first := in.keyFile()
	require.Equal(t, in.home+"/helper", first.ClientID)
	require.Equal(t, origin+"/api/v1/oauth/token", first.TokenEndpoint)
	require.Equal(t, map[string]string{in.home + "/issues": origin + "/api/v1/mcp/" + in.home + "/default/issues"}, first.Servers)
	status := fetch[v1alpha1.Agent](in, in.home, "helper").Status
	require.Equal(t, "helper-chokepoint", status.KeySecret)
	require.Equal(t, first.KID, status.Keys[0].KID)
	require.Len(t, fetch[corev1.Secret](in, in.home, status.KeySecret).Data, 1)

	in.config.Origin = "https://moved.example.com"
	in.restart()
	in.applyReady(strings.Replace(helperAgent, "issues", "wiki", 1))
	second := in.keyFile()
	require.Equal(t, first.KID, second.KID)
	require.Equal(t, "https://moved.example.com/api/v1/oauth/token", second.TokenEndpoint)
	require.Equal(t, map[string]string{in.home + "/wiki": "https://moved.example.com/api/v1/mcp/" + in.home + "/default/wiki"}, second.Servers)
}

func TestARotatedKeyReachesTheFileOnlyOnceItIsAccepted(t *testing.T) {
	t.Parallel()
	in := start(t)
	in.applyReady(issuesServer, helperAgent)
	old := in.keyFile().KID

	release := in.holdWrites(names.PolicySecret("issues"))
	in.patch(in.parse(helperAgent), `{"metadata":{"annotations":{"chokepoint.dev/rotate-key":"now"}}}`)
	fetch(in, in.home, "helper", func(agent *v1alpha1.Agent) bool { return len(agent.Status.Keys) == 2 })
	in.settle()
	require.Equal(t, old, in.keyFile().KID)

	release()
	rotated := in.keyFile(old).KID
	require.ElementsMatch(t, []string{old, rotated}, in.view("issues").agentKeys())
	agent := fetch(in, in.home, "helper", func(agent *v1alpha1.Agent) bool { return agent.Status.Keys[0].KID == rotated })
	require.WithinDuration(t, time.Now().Add(time.Hour), agent.Status.Keys[1].ExpiresAt.Time, 5*time.Minute)
	in.awaitEvent("helper", "KeyRotated")

	// Dropping the annotation, as a sync may, is no request.
	in.patch(agent, `{"metadata":{"annotations":{"chokepoint.dev/rotate-key":null}}}`)
	in.applyReady(helperWithKeys("{overlap: 2s}"))
	in.view("issues", acceptsOnly(rotated))
	require.Equal(t, rotated, in.keyFile().KID)
}

// The Secret in testdata pins version 1 of the format, and is never changed.
func TestAStoredKeyOpensAndRotatesOnSchedule(t *testing.T) {
	t.Parallel()
	in := start(t)
	stored, err := os.ReadFile("testdata/agent-key-v1.yaml")
	require.NoError(t, err)
	in.apply(string(stored))
	in.applyReady(issuesServer, helperWithKeys("{overlap: 99999h99999h99999h99999h99999h}"))
	const current, previous = "aTzs3ihFHEaP4nL9DOXivWJw-d8POyYL0GnKorM9isc", "7-yT1yILejrq2krE7oTAWpmcnrq-UsFrylqVJmmeqNE"
	require.Equal(t, current, in.keyFile().KID)
	require.Equal(t, []string{current, previous}, in.view("issues").agentKeys())

	in.applyReady(helperWithKeys("{rotateEvery: 720h}"))
	in.view("issues", acceptsOnly(in.keyFile(current).KID, current))
}

func TestDeletingTheSecretRevokes(t *testing.T) {
	t.Parallel()
	in := start(t)
	in.applyReady(issuesServer, helperAgent)
	first := in.keyFile().KID
	in.delete(fetch[corev1.Secret](in, in.home, "helper-chokepoint"))
	second := in.keyFile(first).KID
	in.view("issues", acceptsOnly(second))

	in.refuseWrites("POST /api/v1/namespaces/" + in.home + "/secrets")
	in.delete(fetch[corev1.Secret](in, in.home, "helper-chokepoint"))
	in.view("issues", acceptsOnly())
	in.await(helperAgent, "Ready", "WriteRefused")
	in.intercept.Store(nil)
	in.view("issues", acceptsOnly(in.keyFile(first, second).KID))
}

func TestARecreatedAgentGetsANewKey(t *testing.T) {
	t.Parallel()
	in := start(t)
	in.applyReady(helperAgent)
	first := in.keyFile().KID

	in.stop()
	in.delete(in.parse(helperAgent))
	in.apply(helperAgent)
	in.restart()
	in.await(helperAgent, "Ready", "InForce")
	require.NotEqual(t, first, in.keyFile().KID)

	in.delete(in.parse(helperAgent))
	awaitGone[corev1.Secret](in, in.home, "helper-chokepoint")
}

func TestAnAgentsOwnKeys(t *testing.T) {
	t.Parallel()
	in := start(t)
	in.applyReady(issuesServer, helperAgent)
	own := token.NewKey()
	agent := helperWithKeys(fmt.Sprintf(`{generate: false, public: [{kid: own, publicKey: %q}, {kid: junk, publicKey: junk},
  {kid: old, publicKey: %[1]q, expiresAt: "2020-01-01T00:00:00Z"}]}`, token.FormatPublicKey(own)))
	in.applyReady(agent)
	awaitGone[corev1.Secret](in, in.home, "helper-chokepoint")
	require.Contains(t, in.await(agent, "PublicKeysUsable", "KeyUnreadable").Message, `"old" has expired`)
	status := fetch[v1alpha1.Agent](in, in.home, "helper").Status
	require.Empty(t, status.KeySecret)
	require.Equal(t, []v1alpha1.AcceptedKey{{KID: "own", PublicKey: token.FormatPublicKey(own)}}, status.Keys)

	in.apply(helperWithKeys("{generate: false}"))
	in.await(agent, "Ready", "NoKey")
	in.view("issues", acceptsOnly())
}

func TestAKeyFileRestoredWithNoMetadataIsAdopted(t *testing.T) {
	t.Parallel()
	in := start(t)
	key := token.NewKey()
	file := token.KeyFile{ClientID: in.home + "/helper", TokenEndpoint: origin, KID: key.KeyID, PrivateKey: key}
	secret := fmt.Sprintf(`{apiVersion: v1, kind: Secret, metadata: {name: helper-chokepoint}, stringData: {helper.chokepoint.json: %q}}`, file.Marshal())
	in.apply(strings.Replace(secret, "/helper", "/another", 1), helperAgent)
	in.await(helperAgent, "Ready", "NameTaken")

	in.apply(secret)
	in.applyReady(issuesServer, helperAgent)
	in.view("issues", acceptsOnly(key.KeyID))
}

func TestAnotherSecretOfThatNameIsLeftAlone(t *testing.T) {
	t.Parallel()
	in := start(t)
	in.apply(`{apiVersion: v1, kind: Secret, metadata: {name: helper-chokepoint}, stringData: {password: mine}}`, helperAgent)
	theirs := fetch[corev1.Secret](in, in.home, "helper-chokepoint")
	require.Contains(t, in.await(helperAgent, "Ready", "NameTaken").Message, "Secret "+in.home+"/helper-chokepoint")
	require.Equal(t, kstatus.FailedStatus, in.health(helperAgent))
	in.apply(helperWithKeys("{generate: false}"))
	in.await(helperAgent, "Ready", "NoKey")
	require.Equal(t, theirs, fetch[corev1.Secret](in, in.home, theirs.Name))

	in.apply(helperAgent)
	in.await(helperAgent, "Ready", "NameTaken")
	in.delete(theirs)
	in.await(helperAgent, "Ready", "InForce")
}
