package integration_test

import (
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/chokepoint-operator/chokepoint/test/harness"
)

// BenchmarkRevocation reports the time from sending a change to the first refusal of a token that
// was already issued. Each round needs a new setup, so give it a count: -benchtime 20x.
func BenchmarkRevocation(b *testing.B) {
	for _, name := range slices.Sorted(maps.Keys(revocations)) {
		b.Run(name, func(b *testing.B) {
			var delays []time.Duration
			for b.Loop() {
				e := harness.New(b)
				provider := e.NewProvider("")
				w := newWorkingWith(e, provider)
				began := time.Now()
				revocations[name].commit(w, provider)
				response := w.Call(w.url, w.token, "close_issue", nil)
				for response.Result != nil && time.Since(began) < harness.Patience {
					time.Sleep(500 * time.Microsecond)
					response = w.Call(w.url, w.token, "close_issue", nil)
				}
				delays = append(delays, time.Since(began))
				require.Equal(b, revocations[name].reason, w.Incident(response.Reference()).Spec.Reason)
			}
			b.ReportMetric(0, "ns/op") // It would be mostly the setup's.
			b.ReportMetric(median(delays).Seconds()*1e3, "median-ms")
			b.ReportMetric(slices.Max(delays).Seconds()*1e3, "max-ms")
		})
	}
}

// BenchmarkCall reports the latency of a call to one server: directly, through its proxy, and
// through the router and the proxy. The three take turns, so that noise meets them alike.
func BenchmarkCall(b *testing.B) {
	w := newWorking(b)
	routes := []struct {
		name, url, token string
		latencies        []time.Duration
	}{
		{name: "direct", url: w.server.URL},
		{name: "proxy", url: w.ProxyURL("issues"), token: w.Narrowed("agent", w.person, "issues")},
		{name: "checked", url: w.url, token: w.token},
	}
	for b.Loop() {
		for i := range routes {
			began := time.Now()
			response := w.Call(routes[i].url, routes[i].token, "list_issues", map[string]string{"repo": "payments"})
			routes[i].latencies = append(routes[i].latencies, time.Since(began))
			require.NotNil(b, response.Result)
		}
	}
	b.ReportMetric(0, "ns/op")
	for _, route := range routes {
		b.ReportMetric(median(route.latencies).Seconds()*1e6, route.name+"-µs")
	}
	b.ReportMetric(float64(median(routes[2].latencies))/float64(median(routes[0].latencies)), "checked/direct")
}

func median(samples []time.Duration) time.Duration {
	slices.Sort(samples)
	return samples[len(samples)/2]
}
