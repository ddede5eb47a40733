// Package flood_test has a stack of its own, so that no other test wades through its audit lines.
package flood_test

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	api "github.com/chokepoint-operator/chokepoint/api/v1alpha1"
	"github.com/chokepoint-operator/chokepoint/internal/incident"
	"github.com/chokepoint-operator/chokepoint/test/harness"
	"github.com/chokepoint-operator/chokepoint/test/heap"
)

func TestMain(m *testing.M) { harness.Main(m) }

func TestAFloodOfRefusalsSparesTheAPIServerAndRealPeople(t *testing.T) {
	began, e := time.Now(), harness.New(t)
	e.Register("server", e.NewServer("read").URL, "")
	e.Grant("agent", "alice", "server")
	e.Apply("kind: Delegation\nmetadata: {name: bob}\nspec: {agent: agent, subjects: [{kind: User, name: bob}]}")
	e.Patch("agent", &api.Agent{}, `{"spec":{"access":[{"server":"server"}]}}`)
	url, flooder, person := e.URL("server"), e.Exchange("agent", e.Provider.Token("bob")), e.Exchange("agent", e.Provider.Token("alice"))
	e.Refused(url, flooder, "read", nil, api.ReasonNotGranted)

	client := &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 8}}
	flood := func(from, to int) {
		var senders errgroup.Group
		senders.SetLimit(8)
		for i := from; i < to; i++ {
			senders.Go(func() error {
				call, _ := http.NewRequest(http.MethodPost, url, strings.NewReader(fmt.Sprintf(`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"tool_%d"}}`, i)))
				call.Header.Set("Authorization", "Bearer "+[]string{flooder, fmt.Sprint("forged", i)}[i%2])
				response, err := client.Do(call)
				if err == nil {
					_, _ = io.Copy(io.Discard, response.Body)
					err = response.Body.Close()
				}
				return err
			})
		}
		require.NoError(t, senders.Wait())
	}

	flood(0, 50_000)
	midway := heap.Live()
	code := e.Call(url, person, "read", nil).Reference()
	flood(50_000, 100_000)
	require.Less(t, heap.Live()-midway, int64(16<<20))
	require.Equal(t, "alice", e.Incident(code).Spec.Subject)

	var written api.IncidentList
	require.NoError(t, e.Client.List(t.Context(), &written))
	allowed := incident.KnownWriteBurst + incident.UnknownWriteBurst + time.Since(began).Seconds()*(incident.KnownWritesPerSecond+incident.UnknownWritesPerSecond)
	require.Less(t, float64(len(written.Items)), allowed)
}
