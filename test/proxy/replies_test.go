package proxy_test

import (
	"compress/gzip"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/chokepoint-operator/chokepoint/api/v1alpha1"
	"github.com/chokepoint-operator/chokepoint/internal/audit"
)

func TestAnEventArrivesBeforeTheNextIsWritten(t *testing.T) {
	t.Parallel()
	f := setUp(t, "")
	for _, end := range []string{"\n\n", "\r\r", "\r\n\r\n"} {
		seen := make(chan struct{})
		f.answer(func(w http.ResponseWriter, _ *message) {
			events(w, "data: "+progress+end)
			<-seen
			events(w, event(done))
		})
		reply := f.open(f.alice, callRead)
		require.Equal(t, progress, reply.nextData())
		close(seen)
		require.Equal(t, done, reply.nextData())
	}
}

func TestListsAreFilteredInEveryForm(t *testing.T) {
	t.Parallel()
	f := setUp(t, "")
	padded := strings.Replace(listBoth, `"wipe",`, `"wipe","_meta":{"pad":"`+strings.Repeat("x", 70_000)+`"},`, 1)
	const sse = "text/event-stream"
	for name, c := range map[string]struct {
		contentType string
		parts       []string
		want        string
	}{
		"JSON":               {"application/json", []string{listBoth}, listRead},
		"JSON with charset":  {"Application/JSON; charset=utf-8", []string{listBoth}, listRead},
		"CRLF":               {sse, []string{"data: " + listBoth + "\r\n\r\n"}, event(listRead)},
		"bare CR":            {sse, []string{"data: " + listBoth + "\r\r"}, event(listRead)},
		"CR and LF apart":    {sse, []string{"data: " + listBoth + "\r", "\n\r", "\n"}, event(listRead)},
		"an empty event":     {sse, []string{"id: p0\ndata:\n\n", event(listBoth)}, "id: p0\ndata: \n\n" + event(listRead)},
		"a notification":     {sse, []string{event(progress), event(listBoth)}, event(progress) + event(listRead)},
		"one long line":      {sse, []string{event(padded)}, event(listRead)},
		"a page with no use": {"application/json", []string{`{"id":1,"result":{"tools":[` + wipeTool + `],"nextCursor":"2","cacheScope":"public"}}`}, `{"id":1,"result":{"tools":[],"nextCursor":"2","cacheScope":"private"}}`},
	} {
		f.answerWith(c.contentType, c.parts...)
		require.Equal(t, c.want, string(f.post(listTools).Body), name)
		require.Equal(t, c.want, string(f.post(request("ping", `{}`)).Body), "%s, in reply to another request", name)
	}

	f.answerWith(sse, event(listBoth))
	require.Equal(t, event(listRead), f.open(f.alice, "", "Last-Event-ID", "p0").rest(), "a resumed stream can replay a list")
	require.Equal(t, "p0", f.got()[0].Header.Get("Last-Event-ID"))
}

func TestAListThatCannotBeFilteredIsNotRelayed(t *testing.T) {
	t.Parallel()
	f := setUp(t, "")
	huge := strings.Replace(listBoth, `"wipe",`, `"wipe","title":"`+strings.Repeat("x", 17<<20)+`",`, 1)
	withStatus := func(status int, contentType string) handler {
		return func(w http.ResponseWriter, _ *message) {
			w.Header().Set("Content-Type", contentType)
			w.WriteHeader(status)
			_, _ = io.WriteString(w, listBoth)
		}
	}
	for name, h := range map[string]handler{
		"over the limit":              func(w http.ResponseWriter, _ *message) { write(w, "application/json", huge) },
		"over the limit, as an event": func(w http.ResponseWriter, _ *message) { events(w, event(progress), event(huge)) },
		"cut short":                   func(w http.ResponseWriter, _ *message) { write(w, "application/json", listBoth[:len(listBoth)-2]) },
		"no response":                 func(w http.ResponseWriter, _ *message) { events(w, event(progress)) },
		"plain text":                  withStatus(http.StatusOK, "text/plain"),
		"status 500":                  withStatus(http.StatusInternalServerError, "application/json"),
		"status 401":                  withStatus(http.StatusUnauthorized, "application/json"),
		"gzip": func(w http.ResponseWriter, _ *message) {
			w.Header().Set("Content-Type", "application/json")
			w.Header().Set("Content-Encoding", "gzip")
			packer := gzip.NewWriter(w)
			_, _ = io.WriteString(packer, listBoth)
			_ = packer.Close()
		},
	} {
		f.answer(h)
		response := f.post(listTools)
		require.NotContains(t, string(response.Body), "wipe", name)
		require.Equal(t, []any{http.StatusOK, -31002, "1"}, []any{response.Status, response.Error.Code, string(response.ID)}, name)
	}
	for status, want := range map[int]string{http.StatusNonAuthoritativeInfo: listRead, http.StatusBadRequest: listRead} {
		f.answer(withStatus(status, "application/json"))
		response := f.post(listTools)
		require.Equal(t, []any{status, want}, []any{response.Status, string(response.Body)})
	}
	f.answer(withStatus(http.StatusBadRequest, "text/html"))
	response := f.post(listTools)
	require.Equal(t, []any{http.StatusBadRequest, ""}, []any{response.Status, string(response.Body)})
}

func TestALargeResultArrivesIntactAndHeadersDoNot(t *testing.T) {
	t.Parallel()
	f := setUp(t, "")
	large := `{"jsonrpc":"2.0","id":1,"result":{"content":[{"type":"text","text":"` + strings.Repeat(`\"é\\\n `, 256<<10) + `"}]}}`
	for contentType, body := range map[string]string{"application/json": large, "text/event-stream": event(large)} {
		f.answer(func(w http.ResponseWriter, _ *message) {
			w.Header().Set("Set-Cookie", "a=b")
			w.Header().Set("Access-Control-Allow-Origin", "*")
			write(w, contentType, body)
		})
		response := f.post(callRead)
		require.True(t, body == string(response.Body), contentType)
		require.Equal(t, "nosniff", response.Header.Get("X-Content-Type-Options"))
		require.Empty(t, response.Header.Get("Set-Cookie")+response.Header.Get("Access-Control-Allow-Origin"))
	}
}

func TestASilentToolIsWaitedFor(t *testing.T) {
	t.Parallel()
	f := setUp(t, "")
	f.answer(func(w http.ResponseWriter, m *message) {
		time.Sleep(45 * time.Second)
		behave(w, m)
	})
	require.Equal(t, done, string(f.post(callRead).Body))
}

func TestATimeOutIsAnErrorWithTheRequestsID(t *testing.T) {
	t.Parallel()
	f := setUp(t, "timeout: 2s")
	streaming, _ := hold(event(progress))
	for _, h := range []handler{streaming, func(_ http.ResponseWriter, m *message) { <-m.Context().Done() }} {
		f.answer(h)
		response := f.post(callRead)
		f.requireRefused(response, http.StatusOK, -31002, v1alpha1.ReasonServerTimeout)
		require.Equal(t, "1", string(response.ID))
	}
}

func TestACallThatMayHaveRunIsNotSentAgain(t *testing.T) {
	t.Parallel()
	f := setUp(t, "")
	f.answer(func(http.ResponseWriter, *message) { panic(http.ErrAbortHandler) })
	response := f.post(callRead)
	f.requireRefused(response, http.StatusOK, -31002, v1alpha1.ReasonServerUnavailable)
	require.Len(t, f.got(), 1)
	require.Equal(t, audit.OutcomeInterrupted, f.auditLine(func(l audit.Line) bool { return l.Reference == response.Reference() }).Outcome)

	f.answer(behave)
	f.post(callRead)
	f.CloseClientConnections()
	time.Sleep(20 * time.Millisecond)
	require.Equal(t, done, string(f.post(callRead).Body), "a connection that the server closed while idle is not used")
}

func TestAuditTellsOutcomesApart(t *testing.T) {
	t.Parallel()
	f := setUp(t, "")
	for i, c := range []struct {
		call, reply string
		decision    audit.Decision
		outcome     audit.Outcome
	}{
		{callRead, done, audit.Allowed, audit.OutcomeSuccess},
		{callWipe, done, audit.Denied, audit.OutcomeNone},
		{callRead, `{"jsonrpc":"2.0","id":1,"error":{"code":-32602,"message":"no"}}`, audit.Allowed, audit.OutcomeRPCError},
		{callRead, `{"jsonrpc":"2.0","id":1,"result":{"content":[],"isError":true}}`, audit.Allowed, audit.OutcomeToolError},
	} {
		trace := strings.Repeat(string(rune('a'+i)), 32)
		f.answerWith("application/json", c.reply)
		f.post(c.call, "traceparent", "00-"+trace+"-00f067aa0ba902b7-01")
		line := f.auditLine(func(l audit.Line) bool { return l.TraceID == trace })
		require.Equal(t, []any{c.decision, c.outcome, "alice", "agent", "tools/call"}, []any{line.Decision, line.Outcome, line.Subject, line.Delegation, line.Method})
		require.NotEmpty(t, line.Digest)
		require.NotEmpty(t, line.PolicyRevision)
	}
}

func TestACallThatWasNeverDecidedIsNotAuditedAsAllowed(t *testing.T) {
	t.Parallel()
	f := setUp(t, "")
	f.allowTools(`[{"name":"*"}]`)
	f.Allowed(f.url, f.alice, "wipe", nil)
	var listing atomic.Bool
	f.answerDiscovery(func(_ http.ResponseWriter, m *message) {
		listing.Store(true)
		<-m.Context().Done()
	})
	body := request("tools/call", `{"name":"unheard-of"}`)
	caller := f.dial(len(body), body)
	f.Eventually("the proxy looks for the tool", listing.Load)
	require.NoError(t, caller.Close())
	line := f.auditLine(func(l audit.Line) bool { return l.Tool == "unheard-of" })
	require.Equal(t, []any{audit.Unavailable, audit.OutcomeNone}, []any{line.Decision, line.Outcome})
}

func TestANotificationIsAcceptedWhateverTheReplysBody(t *testing.T) {
	t.Parallel()
	f := setUp(t, "")
	for _, body := range []string{"null", "Accepted"} {
		f.answer(func(w http.ResponseWriter, _ *message) {
			w.Header().Set("Content-Type", "application/json")
			w.WriteHeader(http.StatusAccepted)
			_, _ = io.WriteString(w, body)
		})
		response := f.post(`{"jsonrpc":"2.0","method":"notifications/initialized"}`)
		require.Equal(t, []any{http.StatusAccepted, ""}, []any{response.Status, string(response.Body)})
	}
}
