package controllers_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/chokepoint-operator/chokepoint/api/v1alpha1"
	"github.com/chokepoint-operator/chokepoint/controllers"
)

func TestIncidentsAreCappedAndExpire(t *testing.T) {
	t.Parallel()
	in := newInstall(t, func(c *controllers.Config) {
		c.Incidents.MaxPerNamespace, c.Incidents.SweepEvery.Duration = 5, 200*time.Millisecond
	})
	for namespace, count := range map[string]int{in.home: 8, in.other: 1, in.config.StateNamespace: 4} {
		for i := range count {
			in.create(&v1alpha1.Incident{
				Namespace: namespace, Name: fmt.Sprint("code", i),
				Spec: v1alpha1.IncidentSpec{FirstSeen: metav1.Now(), LastSeen: metav1.Now()},
			})
		}
	}
	awaitCounts := func(want ...int) {
		in.restart()
		in.eventually(fmt.Sprint(want, " Incidents"), func() bool {
			var counts []int
			for _, namespace := range []string{in.home, in.other, in.config.StateNamespace} {
				var list v1alpha1.IncidentList
				require.NoError(t, admin.List(in.ctx, &list, client.InNamespace(namespace)))
				counts = append(counts, len(list.Items))
			}
			return slices.Equal(counts, want)
		})
	}
	awaitCounts(5, 1, 4)
	in.config.Incidents.Max = 5
	awaitCounts(2, 1, 2)
	require.NotNil(t, find[v1alpha1.Incident](in, in.home, "code7"), "the newest stays")
	in.config.Incidents.TTL.Duration = time.Second
	awaitCounts(0, 0, 0)
}
