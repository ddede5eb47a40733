package controllers

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"k8s.io/client-go/tools/events"

	"github.com/chokepoint-operator/chokepoint/api/v1alpha1"
)

func TestALongSyncLeavesOutOnlyTheReadyEventsThatFollowNoFault(t *testing.T) {
	starting, failing := waiting(reasonProgressing, "Soon"), stalled(reasonNoKey, "No key")
	for _, c := range []struct {
		backlog time.Duration
		history []*problem
		want    []string
	}{
		{0, []*problem{starting, nil}, []string{"Normal InForce In force"}},
		{time.Minute, []*problem{starting, nil}, nil},
		{time.Minute, []*problem{starting, failing, nil}, []string{"Warning NoKey No key", "Normal InForce In force"}},
	} {
		recorder := events.NewFakeRecorder(10)
		o, agent := &operator{recorder: recorder, agentCrew: behindBy(t, c.backlog)}, &v1alpha1.Agent{}
		for _, notReady := range c.history {
			before := agent.DeepCopy()
			setConditions(agent, notReady)
			o.recordEvents(before, agent)
		}
		close(recorder.Events)
		var got []string
		for event := range recorder.Events {
			got = append(got, event)
		}
		require.Equal(t, c.want, got)
	}
}
