package controllers_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/chokepoint-operator/chokepoint/api/v1alpha1"
	"github.com/chokepoint-operator/chokepoint/internal/names"
	"github.com/chokepoint-operator/chokepoint/internal/policy"
	"github.com/chokepoint-operator/chokepoint/internal/proxyconfig"
)

// BenchmarkRevocation times the way from deleting a Delegation to the event of the narrower policy.
// delete-ms is the median of the delete request alone, which shows how busy the API server is.
// Run it with -benchtime=50x.
func BenchmarkRevocation(b *testing.B) {
	for _, size := range []struct{ servers, agents int }{{20, 200}, {200, 2000}, {1, 2000}} {
		b.Run(fmt.Sprintf("servers=%d,agents=%d,delegations=%d", size.servers, size.agents, 5*size.agents), func(b *testing.B) {
			in := start(b)
			require.NoError(b, in.createMany(size.servers, func(i int) client.Object {
				return &v1alpha1.McpServer{ObjectMeta: in.numbered("server", i), Spec: v1alpha1.McpServerSpec{URL: "http://server/mcp"}}
			}))
			require.NoError(b, in.createMany(size.agents, func(i int) client.Object {
				access := v1alpha1.ServerAccess{Server: fmt.Sprint("server-", i%size.servers), Tools: []v1alpha1.ToolGrant{{Name: "read"}}}
				return &v1alpha1.Agent{ObjectMeta: in.numbered("agent", i), Spec: v1alpha1.AgentSpec{Access: []v1alpha1.ServerAccess{access}}}
			}))
			delegation := func(prefix string, i int) client.Object {
				return &v1alpha1.Delegation{ObjectMeta: in.numbered(prefix, i), Spec: v1alpha1.DelegationSpec{
					Agent: fmt.Sprint("agent-", i%size.agents), Subjects: []v1alpha1.Subject{{Kind: v1alpha1.SubjectUser, Name: fmt.Sprint(prefix, i)}},
				}}
			}
			require.NoError(b, in.createMany(5*size.agents, func(i int) client.Object { return delegation("person", i) }))

			revoked := 0
			for _, others := range []int{0, 1000} {
				b.Run(fmt.Sprint("applying=", others), func(b *testing.B) {
					for len(in.takeWrites()) > 0 {
						time.Sleep(2 * time.Second)
					}
					var background errgroup.Group
					background.Go(func() error {
						return in.createMany(others, func(i int) client.Object { return delegation("other", i) })
					})
					var requests, delays []time.Duration
					for b.Loop() {
						request, delay := in.revoke(delegation("person", revoked), fmt.Sprint("server-", revoked%size.servers))
						requests, delays = append(requests, request), append(delays, delay)
						revoked++
					}
					require.NoError(b, background.Wait())
					slices.Sort(delays)
					slices.Sort(requests)
					b.ReportMetric(0, "ns/op")
					b.ReportMetric(requests[len(requests)/2].Seconds()*1000, "delete-ms")
					b.ReportMetric(delays[len(delays)/2].Seconds()*1000, "median-ms")
					b.ReportMetric(delays[len(delays)-1].Seconds()*1000, "worst-ms")
				})
			}
		})
	}
}

func (in *install) numbered(prefix string, i int) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: in.home, Name: fmt.Sprint(prefix, "-", i)}
}

func (in *install) createMany(count int, object func(int) client.Object) error {
	var group errgroup.Group
	group.SetLimit(4)
	for i := range count {
		group.Go(func() error { return admin.Create(in.ctx, object(i)) })
	}
	return group.Wait()
}

func (in *install) revoke(delegation client.Object, server string) (request, delay time.Duration) {
	watcher, err := client.NewWithWatch(controlPlane.Config, client.Options{Mapper: admin.RESTMapper()})
	require.NoError(in, err)
	changes, err := watcher.Watch(in.ctx, &corev1.SecretList{}, client.InNamespace(in.home),
		client.MatchingFields{"metadata.name": names.PolicySecret(server)}, &client.ListOptions{Raw: &metav1.ListOptions{ResourceVersion: "0"}})
	require.NoError(in, err)
	defer changes.Stop()
	<-changes.ResultChan()

	started := time.Now()
	in.delete(delegation)
	request = time.Since(started)
	for change := range changes.ResultChan() {
		delay = time.Since(started)
		written, _, err := new(policy.Decoder).Decode(change.Object.(*corev1.Secret).Data[proxyconfig.PolicyKey])
		require.NoError(in, err)
		if !slices.Contains(proxyView{Policy: written}.delegations(), delegation.GetName()) {
			return request, delay
		}
	}
	require.FailNow(in, "the watch ended")
	return 0, 0
}
