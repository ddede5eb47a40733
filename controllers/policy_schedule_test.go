package controllers

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/chokepoint-operator/chokepoint/api/v1alpha1"
	"github.com/chokepoint-operator/chokepoint/internal/proxyconfig"
	"github.com/chokepoint-operator/chokepoint/internal/token"
)

func TestARevocationGoesBeforeASync(t *testing.T) {
	o, server := &operator{ledger: newLedger(), agentCrew: behindBy(t, time.Minute)}, types.NamespacedName{Name: "issues"}
	o.ledger.record(server, &writtenPolicy{at: time.Now().Add(time.Minute), took: 10 * time.Millisecond})
	agent := &v1alpha1.Agent{Status: v1alpha1.AgentStatus{Keys: []v1alpha1.AcceptedKey{{Generated: true, PublicKey: token.FormatPublicKey(token.NewKey())}}}}
	suspended, edited, keyless := agent.DeepCopy(), agent.DeepCopy(), &v1alpha1.Agent{}
	suspended.Annotations, edited.Generation = map[string]string{v1alpha1.SuspendedAnnotation: "true"}, 2
	withOwnKey := agent.DeepCopy()
	withOwnKey.Spec.Keys = &v1alpha1.AgentKeys{Generate: new(true), Public: []v1alpha1.AgentPublicKey{{KID: "own", PublicKey: token.FormatPublicKey(token.NewKey())}}}
	delegation := &v1alpha1.Delegation{}
	finalizing := &v1alpha1.Delegation{DeletionTimestamp: new(metav1.Now())}

	for _, change := range [][2]client.Object{
		{delegation, nil}, {delegation, finalizing}, {agent, suspended}, {agent, keyless}, {withOwnKey, edited},
		{nil, &v1alpha1.ToolReview{}}, {nil, &v1alpha1.IdentityProvider{}},
	} {
		require.Equal(t, urgently, o.schedulePolicy(server, change[0], change[1]), "%T to %T", change[0], change[1])
	}
	for _, change := range [][2]client.Object{{delegation, delegation}, {agent, edited}} {
		inSync := o.schedulePolicy(server, change[0], change[1])
		require.Less(t, *inSync.Priority, *urgently.Priority)
		require.Positive(t, inSync.After)
		require.Zero(t, o.schedulePolicy(types.NamespacedName{Name: "quiet"}, change[0], change[1]).After)
	}
	require.Nil(t, o.schedulePolicy(server, nil, delegation).Priority)
}

func TestOnlyDeletedDelegationsWaitToShareAWriteOfALargePolicy(t *testing.T) {
	o, server := &operator{ledger: newLedger()}, types.NamespacedName{Name: "issues"}
	delegation := &v1alpha1.Delegation{}
	o.ledger.record(server, &writtenPolicy{at: time.Now().Add(time.Minute), took: time.Second, size: proxyconfig.LargePolicyBytes})
	shared := o.schedulePolicy(server, delegation, nil)
	require.Equal(t, 250*time.Millisecond, shared.After)
	require.Less(t, *shared.Priority, *urgently.Priority)
	require.Greater(t, *shared.Priority, *o.schedulePolicy(server, delegation, delegation).Priority)
	for _, change := range [][2]client.Object{
		{&v1alpha1.Agent{}, nil}, {&v1alpha1.ToolReview{}, nil}, {&v1alpha1.McpServer{}, &v1alpha1.McpServer{}}, {delegation, &v1alpha1.Delegation{UID: "another"}},
	} {
		require.Equal(t, urgently, o.schedulePolicy(server, change[0], change[1]), "%T to %T", change[0], change[1])
	}

	o.ledger.record(server, &writtenPolicy{at: time.Now().Add(-time.Minute), took: time.Second, size: proxyconfig.LargePolicyBytes})
	require.Equal(t, urgently, o.schedulePolicy(server, delegation, nil), "one on its own")
}

func TestNewAccessGathersLongerInALongSync(t *testing.T) {
	for backlog, want := range map[time.Duration]time.Duration{0: 0, 2 * time.Second: 500 * time.Millisecond, time.Minute: longestGathering} {
		o := &operator{ledger: newLedger(), agentCrew: behindBy(t, backlog)}
		require.Equal(t, want, o.schedulePolicy(types.NamespacedName{Name: "issues"}, nil, &v1alpha1.Delegation{}).After)
	}
}
