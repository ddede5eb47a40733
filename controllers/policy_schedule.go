package controllers

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"

	"github.com/chokepoint-operator/chokepoint/api/v1alpha1"
	"github.com/chokepoint-operator/chokepoint/internal/policy"
	"github.com/chokepoint-operator/chokepoint/internal/proxyconfig"
)

// longestGathering is the most that new access waits for more to join it.
const longestGathering = 2 * time.Second

// effect is what a change may do to access.
type effect int

const (
	// revokes is a deletion, a suspension, a withdrawn key, or another change that is made one at a time.
	revokes effect = iota
	// edits is a new spec of an Agent or a Delegation. It may narrow access, but a sync brings thousands.
	edits
	// widens can take nothing away.
	widens
	// starts is a server's first policy.
	starts
)

func effectOf(before, after client.Object) effect {
	switch {
	case after == nil || after.GetDeletionTimestamp() != nil || before != nil && before.GetUID() != after.GetUID():
		return revokes
	case before == nil:
		switch after.(type) {
		case *v1alpha1.McpServer:
			return starts
		case *v1alpha1.Agent, *v1alpha1.Delegation, *corev1.Secret: // The operator has just made that Secret.
			return widens
		}
		return revokes
	}
	switch is := after.(type) {
	case *v1alpha1.Delegation:
		return edits
	case *v1alpha1.Agent:
		was := before.(*v1alpha1.Agent)
		if len(policy.AgentKeys(was)) == 0 {
			return widens
		}
		if was.Generation != is.Generation && policy.IsSuspended(was) == policy.IsSuspended(is) && !withdrawsKey(was, is) {
			return edits
		}
	}
	return revokes
}

func withdrawsKey(was, is *v1alpha1.Agent) bool {
	kept := policy.AgentKeys(is)
	return slices.ContainsFunc(policy.AgentKeys(was), func(old policy.AgentKey) bool {
		return !slices.ContainsFunc(kept, func(key policy.AgentKey) bool { return key.Thumbprint == old.Thumbprint })
	})
}

// schedulePolicy keeps a sync out of a revocation's way. Its changes queue behind revocations, and
// gather for a moment, so that a revocation seldom finds the server's worker busy. An edit on its
// own does not wait.
func (o *operator) schedulePolicy(server types.NamespacedName, before, after client.Object) priorityqueue.AddOpts {
	last := o.ledger.policyOf(server)
	switch effectOf(before, after) {
	case starts:
		return priorityqueue.AddOpts{}
	case widens:
		// In a long sync, one write can serve many more, and is still well ahead of their statuses.
		return priorityqueue.AddOpts{After: max(min(4*last.took, 400*time.Millisecond), min(o.agentCrew.backlog()/4, longestGathering))}
	case edits:
		return priorityqueue.AddOpts{Priority: new(*urgently.Priority / 2), After: last.breather()}
	}
	o.ledger.wakeNotice(server)
	// These come by the hundred. The notice carries them, and writing a large policy for each would slow the next.
	if _, isDelegation := before.(*v1alpha1.Delegation); isDelegation && after == nil && last.size >= proxyconfig.LargePolicyBytes {
		if wait := last.breather(); wait > 0 {
			// As urgent, it could take the spare worker that another revocation called.
			return priorityqueue.AddOpts{Priority: new(*urgently.Priority - 1), After: wait}
		}
	}
	return urgently
}

// breather is how long a change waits for others to join it, if the policy has only just been written.
func (w *writtenPolicy) breather() time.Duration {
	if time.Since(w.at) >= time.Second {
		return 0
	}
	return min(3*w.took, 250*time.Millisecond)
}
