package controllers_test

import (
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/chokepoint-operator/chokepoint/internal/names"
	"github.com/chokepoint-operator/chokepoint/internal/policy"
	"github.com/chokepoint-operator/chokepoint/internal/proxyconfig"
	"github.com/chokepoint-operator/chokepoint/test/largepolicy"
)

var issuesNotice = names.NoticeSecret("issues")

// awaitNotice waits for the list of what is revoked, which is empty if nothing is.
func (in *install) awaitNotice(revoked string) *corev1.Secret {
	in.Helper()
	return fetch(in, in.home, issuesNotice, func(secret *corev1.Secret) bool {
		return string(secret.Data[proxyconfig.NoticeRevokedKey]) == strings.ReplaceAll(revoked, "$HOME", in.home)
	})
}

func (in *install) awaitProxyReads(secrets ...string) {
	in.Helper()
	fetch(in, in.home, names.Proxy("issues"), func(role *rbacv1.Role) bool { return slices.Equal(role.Rules[0].ResourceNames, secrets) })
}

func TestOnlyALargePolicyGetsANoticeSecret(t *testing.T) {
	t.Parallel()
	in := start(t)
	in.applyReady(issuesServer, helperAgent, toAlice)
	in.delete(in.parse(toAlice))
	require.Empty(t, matching(in.settle(), issuesNotice))
	in.awaitProxyReads(names.PolicySecret("issues"))

	in.applyReady(largepolicy.Ballast(in.home, "helper"))
	in.awaitProxyReads(names.PolicySecret("issues"), issuesNotice)
	in.delete(in.awaitNotice(""))
	in.patch(in.awaitNotice(""), `{"stringData":{"revoked.json":"{}"}}`)
	in.patch(in.awaitNotice(""), `{"stringData":{"after":"99999999"}}`)
	fetch(in, in.home, issuesNotice, func(secret *corev1.Secret) bool { return string(secret.Data[proxyconfig.NoticeAfterKey]) != "99999999" })
	in.settle()

	release := in.holdWrites(names.PolicySecret("issues"))
	in.patch(in.parse(issuesServer), `{"spec":{"timeout":"1m"}}`)
	require.Empty(t, matching(in.settle(), issuesNotice), "a notice holds nothing of the server")
	release()
	in.applyReady(toAlice)
	in.applyReady(strings.Replace(toAlice, "name: alice}]", "name: bob}]", 1))
	require.Empty(t, matching(in.settle(), issuesNotice), "neither new access nor an edit is a revocation")
	in.restart()
	in.provesAlive("fresh")
	require.Empty(t, matching(in.settle(), "issues"))

	in.delete(in.parse(issuesServer))
	awaitGone[corev1.Secret](in, in.home, issuesNotice)
}

func TestANoticeDoesNotWaitForThePolicyAndLastsUntilThatIsWritten(t *testing.T) {
	t.Parallel()
	in := start(t)
	in.applyReady(issuesServer, helperAgent, strings.Replace(helperAgent, "helper", "bystander", 1), toAlice, largepolicy.Ballast(in.home, "helper"))
	in.awaitNotice("")
	in.settle()
	storedVersion := func() string { return fetch[corev1.Secret](in, in.home, names.PolicySecret("issues")).ResourceVersion }

	release := in.holdWrites(names.PolicySecret("issues"))
	in.delete(in.parse(toAlice))
	sent := in.awaitNotice(`{"delegations":["$HOME/alice"]}`)
	require.Equal(t, storedVersion(), string(sent.Data[proxyconfig.NoticeAfterKey]))
	excerpt, _, err := new(policy.Decoder).Decode(sent.Data[proxyconfig.PolicyKey])
	require.NoError(t, err)
	require.Len(t, excerpt.Agents, 1)
	require.Empty(t, excerpt.Agents[0].Delegations)
	in.patch(in.parse(helperAgent), `{"metadata":{"annotations":{"chokepoint.dev/suspended":"true"}}}`)
	in.awaitNotice(`{"agents":["$HOME/helper"],"delegations":["$HOME/alice"]}`)
	in.patch(in.parse(helperAgent), `{"metadata":{"annotations":{"chokepoint.dev/suspended":null}}}`)
	in.awaitNotice(`{"delegations":["$HOME/alice"]}`)
	release()
	require.Equal(t, string(in.awaitNotice("").Data[proxyconfig.NoticeAfterKey]), storedVersion())

	// A new operator that cannot write the policy does not know what it holds.
	in.refuseWrites(names.PolicySecret("issues"))
	in.delete(in.parse(helperAgent))
	sent = in.awaitNotice(`{"agents":["$HOME/helper"]}`)
	in.restart()
	in.provesAlive("fresh")
	require.Equal(t, sent.Data, fetch[corev1.Secret](in, in.home, issuesNotice).Data)

	// The policy is small now, and the notice is emptied all the same.
	in.intercept.Store(nil)
	in.awaitNotice("")
}

func TestAProxyMayNotReadAnothersSecretOfTheNoticesName(t *testing.T) {
	t.Parallel()
	in := start(t)
	in.apply(`{apiVersion: v1, kind: Secret, stringData: {password: mine}, metadata: {name: ` + issuesNotice +
		`, annotations: {chokepoint.dev/made-for: another},
		labels: {app.kubernetes.io/managed-by: chokepoint, app.kubernetes.io/component: proxy}}}`)
	theirs := fetch[corev1.Secret](in, in.home, issuesNotice)
	in.applyReady(issuesServer, helperAgent, toAlice, largepolicy.Ballast(in.home, "helper"))
	in.delete(in.parse(toAlice))
	in.view("issues", func(v proxyView) bool { return len(v.delegations()) == 1 })
	in.settle()
	in.awaitProxyReads(names.PolicySecret("issues"))
	require.Equal(t, theirs, fetch[corev1.Secret](in, in.home, issuesNotice))
	require.Contains(t, in.log(), issuesNotice+" exists, and Chokepoint did not make it")
	in.await(issuesServer, "Ready", "InForce")
}

func TestANoticeOutlastsASmallPolicyThatLacksItsRevocation(t *testing.T) {
	t.Parallel()
	in := start(t)
	ballast := largepolicy.Ballast(in.home, "helper")
	in.applyReady(issuesServer, helperAgent, toAlice, ballast)
	in.awaitNotice("")
	in.settle()
	arrived, turns := make(chan struct{}, 10), make(chan struct{}, 10)
	defer close(turns)
	in.intercept.Store(new(func(request *http.Request) *http.Response {
		if strings.HasSuffix(request.URL.Path, names.PolicySecret("issues")) {
			arrived <- struct{}{}
			<-turns
		}
		return nil
	}))

	in.delete(in.parse(ballast))
	in.eventually("the write to be held", func() bool { return len(arrived) > 0 })
	in.delete(in.parse(toAlice))
	in.awaitNotice(`{"delegations":["$HOME/alice","$HOME/ballast"]}`)
	turns <- struct{}{}
	in.awaitNotice(`{"delegations":["$HOME/alice"]}`)
	turns <- struct{}{}
	in.awaitNotice("")
}

func TestAServerIsNotReadyWhileItsNoticeCannotBeEmptied(t *testing.T) {
	t.Parallel()
	in := start(t)
	in.applyReady(issuesServer, helperAgent, toAlice, largepolicy.Ballast(in.home, "helper"))
	in.awaitNotice("")
	release := in.holdWrites(names.PolicySecret("issues"))
	in.delete(in.parse(toAlice))
	in.awaitNotice(`{"delegations":["$HOME/alice"]}`)
	in.refuseWrites(issuesNotice)
	release()
	require.Contains(t, in.await(issuesServer, "Ready", "WriteRefused").Message, issuesNotice)

	in.intercept.Store(nil)
	in.await(issuesServer, "Ready", "InForce")
	in.awaitNotice("")
}

func TestNoErrorIsLoggedForANoticeInANamespaceThatIsEnding(t *testing.T) {
	t.Parallel()
	in := start(t)
	in.applyReady(issuesServer, helperAgent, strings.Replace(toAlice, "name: alice", "name: ballast", 1))
	in.settle()
	in.delete(&corev1.Namespace{Name: in.home})
	in.eventually("the namespace to refuse new objects", func() bool {
		return apierrors.HasStatusCause(admin.Create(in.ctx, in.parse(toAlice), client.DryRunAll), corev1.NamespaceTerminatingCause)
	})

	in.applyReady(largepolicy.Ballast(in.home, "helper"))
	require.NotEmpty(t, matching(in.settle(), "POST /api/v1/namespaces/"+in.home+"/secrets"), "the notice's Secret was never tried")
	require.NotContains(t, in.log(), "revocations cannot go ahead")
}
