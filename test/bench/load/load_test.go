package load_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/chokepoint-operator/chokepoint/test/bench/load"
)

func TestOneWrongReplyAmongManyFailsTheRun(t *testing.T) {
	const right = `{"jsonrpc":"2.0","id":%d,"result":{"a":1,"b":2}}`
	for name, test := range map[string]struct {
		fiftieth string
		idShift  int
		failure  string
	}{
		"the same":       {fiftieth: right},
		"reordered":      {fiftieth: `{"result":{"b":2,"a":1},"id":%d,"jsonrpc":"2.0"}`},
		"as an event":    {fiftieth: "event: message\ndata: " + right + "\n\n"},
		"another result": {fiftieth: `{"jsonrpc":"2.0","id":%d,"result":{"a":1,"b":3}}`, failure: "the wrong result"},
		"an earlier id":  {fiftieth: right, idShift: -1, failure: "not an answer"},
		"a refusal":      {fiftieth: `{"jsonrpc":"2.0","id":%d,"error":{"code":-31001}}`, failure: "refused"},
	} {
		t.Run(name, func(t *testing.T) {
			var served atomic.Int64
			server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				var request struct{ ID int }
				_ = json.NewDecoder(r.Body).Decode(&request)
				if served.Add(1) == 50 {
					fmt.Fprintf(w, test.fiftieth, request.ID+test.idShift)
				} else {
					fmt.Fprintf(w, right, request.ID)
				}
			}))
			defer server.Close()
			call := load.RPC{Method: "ping", Params: "{}", Tokens: []string{"t"}, Result: `{"a":1,"b":2}`}
			pool, err := call.Job(load.Endpoint{URL: server.URL}).Open(1)
			require.NoError(t, err)
			defer pool.Close()

			result, err := pool.Run(t.Context(), load.Limit{Count: 100})
			if test.failure != "" {
				require.ErrorContains(t, err, test.failure)
				return
			}
			require.NoError(t, err)
			require.Len(t, result.Latencies, 100)
			require.EqualValues(t, 100, served.Load())
		})
	}
}
