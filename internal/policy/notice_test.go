package policy_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	api "github.com/chokepoint-operator/chokepoint/api/v1alpha1"
	"github.com/chokepoint-operator/chokepoint/internal/policy"
)

// revoke deletes some Delegations, and takes others from another world, with its providers, its
// reviews and some of its agents, all of which may also widen access. It returns the notice of that.
func (w *world) revoke(t *testing.T, other *world) *policy.Notice {
	var revoked policy.Revoked
	w.Providers, w.Reviews = oneOf(w, w.Providers, other.Providers), oneOf(w, w.Reviews, other.Reviews)
	for i, agent := range other.Agents {
		if w.IntN(3) == 0 {
			w.Agents[i] = agent
			revoked.Agents = append(revoked.Agents, agent.Namespace+"/"+agent.Name)
		}
	}
	w.Delegations = slices.DeleteFunc(w.Delegations, func(d *api.Delegation) bool {
		deleted := w.IntN(3) == 0
		if deleted {
			revoked.Delegations = append(revoked.Delegations, d.Namespace+"/"+d.Name)
		}
		return deleted
	})
	excerpt := resources{Inputs: w.Inputs, Agents: w.Agents, Delegations: other.Delegations[:3]}
	for _, delegation := range excerpt.Delegations {
		delegation.Name += "-new"
	}
	w.Delegations = append(w.Delegations, excerpt.Delegations...)
	return policy.NewNotice(revoked, stored(t, excerpt).Policy, "ahead")
}

func TestANoticeAllowsOnlyWhatBothTheOldAndTheNewRulesDo(t *testing.T) {
	var allowed, widened int
	refused := map[api.Reason]int{}
	for seed := range uint64(1000) {
		was, is := newWorld(seed), newWorld(seed)
		notice := is.revoke(t, newWorld(seed+1))
		plain := stored(t, was.resources)
		engine := plain.Heeding(notice)
		for range 60 {
			q := was.question()
			verdict := engine.Decide(&q.caller, q.request(), now)
			require.Equal(t, was.naive(q) && is.naive(q), verdict.Allowed(), "seed %d: %+v got %+v", seed, q, verdict)
			require.Equal(t, was.naive(q) && (!is.naive(q) || strings.HasSuffix(verdict.Delegation, "-new")), verdict.Notice == notice, seed)
			switch {
			case verdict.Allowed():
				allowed++
				require.True(t, slices.ContainsFunc(is.Delegations, func(d *api.Delegation) bool { return d.Name == verdict.Delegation }), seed)
			case verdict.Notice != nil:
				refused[verdict.Reason]++
				require.True(t, verdict.Reason != api.ReasonToolRejected || verdict.Delegation != "", seed)
				require.True(t, plain.Decide(&q.caller, q.request(), now).Allowed(), seed)
				require.True(t, engine.Heeding(nil).Decide(&q.caller, q.request(), now).Allowed(), seed)
			case is.naive(q):
				widened++
			}
		}
	}
	require.Greater(t, min(allowed, widened), 200)
	for _, reason := range []api.Reason{
		api.ReasonNoDelegation, api.ReasonAgentSuspended, api.ReasonKeyRevoked, api.ReasonServerNotGranted, api.ReasonSubjectBlocked, api.ReasonToolRejected,
	} {
		require.Positive(t, refused[reason], reason)
	}
}

func TestADeletedDelegationIsKnownByItsNamespaceToo(t *testing.T) {
	in, _ := inputs(t, api.Grant{})
	addAgent(&in, "away", "bot", api.Grant{}, "alice")
	notice := policy.NewNotice(policy.Revoked{Delegations: []string{"away/bot"}}, stored(t, resources{Inputs: in.Inputs}).Policy, "ahead")
	engine := stored(t, in).Heeding(notice)
	require.True(t, engine.Decide(alice("home/bot"), &policy.Request{Object: policy.TheServer}, now).Allowed())
	require.Equal(t, api.ReasonNoDelegation, engine.Decide(alice("away/bot"), &policy.Request{Object: policy.TheServer}, now).Reason)
}

func TestWhatExpiresInANoticeCountsAsALapse(t *testing.T) {
	in, _ := inputs(t, api.Grant{})
	engine := stored(t, in)
	in.Delegations[0].Spec.ExpiresAt = &metav1.Time{Time: now}
	require.False(t, engine.LapsesBetween(now.Add(-time.Second), now))
	require.True(t, engine.Heeding(policy.NewNotice(policy.Revoked{}, stored(t, in).Policy, "ahead")).LapsesBetween(now.Add(-time.Second), now))
}
