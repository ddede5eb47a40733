package integration_test

import (
	"maps"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/chokepoint-operator/chokepoint/api/v1alpha1"
	"github.com/chokepoint-operator/chokepoint/internal/names"
	"github.com/chokepoint-operator/chokepoint/internal/proxyconfig"
	"github.com/chokepoint-operator/chokepoint/test/harness"
	"github.com/chokepoint-operator/chokepoint/test/largepolicy"
)

// freezeLargePolicy leaves a notice as the only way to the proxy, until thaw.
func (w *working) freezeLargePolicy(t *testing.T) (thaw func()) {
	w.Apply(largepolicy.Ballast(w.Namespace, "agent"))
	require.NoError(t, w.TryApply(largepolicy.Freeze(w.Namespace, "issues")))
	w.Eventually("the policy is frozen", func() bool {
		var secret corev1.Secret
		w.Get(names.PolicySecret("issues"), &secret)
		err := w.Client.Update(t.Context(), &secret, client.DryRunAll)
		return err != nil && strings.Contains(err.Error(), largepolicy.Frozen)
	})
	return func() { w.Delete(w.Namespace, &admissionv1.ValidatingAdmissionPolicyBinding{}) }
}

func (w *working) notice() map[string][]byte {
	var secret corev1.Secret
	w.Get(names.NoticeSecret("issues"), &secret)
	return secret.Data
}

func TestEachRevocationGoesAheadOfALargePolicy(t *testing.T) {
	t.Parallel()
	breaches := maps.Clone(revocations)
	breaches["review deleted"], breaches["provider deleted"] = otherBreaches["review deleted"], otherBreaches["provider deleted"]
	breaches["agent deleted"] = breach{v1alpha1.ReasonServerNotGranted, "spec.access", func(w *working, _ *harness.Provider) {
		w.Delete("agent", &v1alpha1.Agent{})
	}}
	for name, breach := range breaches {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			e := harness.New(t)
			provider := e.NewProvider("")
			w := newWorkingWith(e, provider)
			defer w.freezeLargePolicy(t)()
			breach.commit(w, provider)
			incident := requireRefusal(t, w, breach.reason)
			require.Contains(t, incident.Spec.Fix, breach.fix)
			require.NotContains(t, incident.Spec.Message, w.Namespace+"/ ", "a name is missing")
			require.Less(t, len(w.notice()[proxyconfig.PolicyKey]), proxyconfig.LargePolicyBytes/8)
		})
	}
}

func TestANoticeGrantsNothingAndGoesOnceThePolicyHoldsIt(t *testing.T) {
	t.Parallel()
	w := newWorking(t)
	w.Grant("other", w.alice, "issues")
	other := w.Exchange("other", w.person)
	w.Patch("other", &v1alpha1.Agent{}, `{"spec":{"access":[{"server":"issues","tools":[{"name":"list_issues"}]}]}}`)
	w.Refused(w.url, other, "close_issue", nil, v1alpha1.ReasonNotGranted)
	thaw := w.freezeLargePolicy(t)

	w.Patch("other", &v1alpha1.Agent{}, `{"metadata":{"annotations":{"chokepoint.dev/rotate-key":"1"}},"spec":{"access":[{"server":"issues","tools":[{"name":"*"}]}]}}`)
	w.Delete("agent", &v1alpha1.Delegation{})
	_, incident := w.Refused(w.url, w.token, "close_issue", nil, v1alpha1.ReasonNoDelegation)
	sentAhead := regexp.MustCompile("Revocations sent ahead.*" + incident.Spec.PolicyRevision)
	w.Eventually("the notice is logged", func() bool { return sentAhead.MatchString(w.Logs()) })
	requireDenied(t, w.Call(w.url, other, "close_issue", nil))
	require.NotNil(t, w.Call(w.url, other, "list_issues", nil).Result)

	thaw()
	w.Eventually("the notice is empty", func() bool { return w.notice()[proxyconfig.NoticeRevokedKey] == nil })
	requireDenied(t, w.Call(w.url, w.token, "close_issue", nil))
	w.Allowed(w.url, other, "close_issue", nil)
	w.Grant("agent", w.alice, "issues")
	w.Allowed(w.url, w.token, "close_issue", nil)
}

func TestRenamingADelegationOfALargePolicyRefusesNobodyWhoStays(t *testing.T) {
	t.Parallel()
	w := newWorking(t)
	w.Apply("kind: Delegation\nmetadata: {name: agent}\nspec: {agent: agent, subjects: [{kind: User, name: alice}, {kind: User, name: bob}]}")
	bob := w.Exchange("agent", w.Provider.Token("bob"))
	w.Allowed(w.url, bob, "close_issue", nil)
	defer w.freezeLargePolicy(t)()

	require.NoError(t, w.TryApply("kind: Delegation\nmetadata: {name: renamed}\nspec: {agent: agent, subjects: [{kind: User, name: alice}]}"))
	w.Delete("agent", &v1alpha1.Delegation{})
	w.Refused(w.url, bob, "close_issue", nil, v1alpha1.ReasonNoDelegation)
	require.NotNil(t, w.Call(w.url, w.token, "close_issue", nil).Result)
}
