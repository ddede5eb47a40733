package proxy_test

// These tests measure the whole process, so they do not run in parallel with others.

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"runtime/pprof"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/chokepoint-operator/chokepoint/test/heap"
)

func TestAGibibyteStreamsThroughInConstantMemory(t *testing.T) {
	f := setUp(t, "")
	const head, tail = `data: {"jsonrpc":"2.0","id":1,"result":{"content":[{"type":"text","text":"`, "\"}]}}\n\n"
	mebibyte := strings.Repeat("0123456789abcd\\n", 1<<16)
	f.answer(func(w http.ResponseWriter, _ *message) {
		events(w, head)
		for range 1024 {
			events(w, mebibyte)
		}
		events(w, tail)
	})
	before, reply := heap.Live(), f.open(f.alice, callRead)
	for range 8 {
		_, err := io.CopyN(io.Discard, reply, 128<<20)
		require.NoError(t, err)
		require.Less(t, heap.Live()-before, int64(32<<20))
	}
	require.Len(t, reply.rest(), len(head+tail))
}

// busyGoroutines counts those that serve a request or watch its caller.
func busyGoroutines() int {
	var dump strings.Builder
	_ = pprof.Lookup("goroutine").WriteTo(&dump, 2)
	count := 0
	for stack := range strings.SplitSeq(dump.String(), "\n\n") {
		if strings.Contains(stack, "wire.(*Server).handle") || strings.Contains(stack, "wire.(*relayBody)") || strings.Contains(stack, "wire.(*callerConn).watch") {
			count++
		}
	}
	return count
}

func (f *fixture) dial(length int, body string) net.Conn {
	return f.dialAs(f.url, f.alice, length, body)
}

func (f *fixture) dialAs(url, token string, length int, body string) net.Conn {
	host, path, _ := strings.Cut(strings.TrimPrefix(url, "http://"), "/")
	conn, err := net.Dial("tcp", host)
	require.NoError(f.t, err)
	f.t.Cleanup(func() { _ = conn.Close() })
	_, err = fmt.Fprintf(conn, "POST /%s HTTP/1.1\r\nHost: %s\r\nAuthorization: Bearer %s\r\nContent-Length: %d\r\n\r\n%s", path, host, token, length, body)
	require.NoError(f.t, err)
	return conn
}

func TestVanishingClientsLeaveNothingBehind(t *testing.T) {
	f := setUp(t, "")
	var atServer sync.WaitGroup
	atServer.Add(90)
	f.answer(func(w http.ResponseWriter, m *message) {
		defer atServer.Done()
		for strings.Contains(m.Body, "flood") && m.Context().Err() == nil {
			events(w, strings.Repeat(event(progress), 100))
			time.Sleep(time.Millisecond)
		}
		if strings.Contains(m.Body, "stream") {
			events(w, "")
		}
		<-m.Context().Done()
	})
	var clients []net.Conn
	for range 30 {
		for _, mode := range []string{"silent", "stream", "flood"} {
			body := request("tools/call", `{"name":"read","arguments":{"mode":"`+mode+`"}}`)
			clients = append(clients, f.dial(len(body), body))
		}
		clients = append(clients, f.dial(1<<20, strings.Repeat(" ", 32<<10)))
	}
	f.Eventually("all calls have reached the server", func() bool { return len(f.got()) == 90 })
	require.GreaterOrEqual(t, busyGoroutines(), 180)
	for _, client := range clients {
		require.NoError(t, client.Close())
	}
	atServer.Wait()
	f.Eventually("no goroutine serves them", func() bool { return busyGoroutines() == 0 })
}

func TestLargeBodiesShareAMemoryCapWhileOthersAreServed(t *testing.T) {
	f := setUp(t, "")
	before := heap.Live()
	start := strings.Repeat(" ", 32<<10)
	for range 40 {
		f.dial(16<<20, start)
	}
	refused, err := io.ReadAll(f.dial(1<<30, start))
	require.NoError(t, err)
	require.Contains(t, string(refused), "larger than 16 MiB")

	endless, err := http.NewRequestWithContext(t.Context(), http.MethodPost, f.ProxyURL("server"), io.LimitReader(spaces{}, 1<<30))
	require.NoError(t, err)
	endless.Header.Set("Authorization", "Bearer "+f.Narrowed("agent", f.Provider.Token("bob"), "server"))
	require.Equal(t, http.StatusRequestEntityTooLarge, f.Do(endless).Status)

	require.Equal(t, done, string(f.Post(f.url, f.bob, callRead+strings.Repeat(" ", 1<<20)).Body))
	require.Less(t, heap.Live()-before, int64(96<<20))
}

func TestABodyIsNotKeptWhileItsReplyStreams(t *testing.T) {
	f := setUp(t, "")
	h, _ := hold()
	f.answer(func(w http.ResponseWriter, m *message) {
		m.Body = ""
		h(w, m)
	})
	before, large := heap.Live(), request("tools/call", `{"name":"read","arguments":{"a":"`+strings.Repeat("x", 4<<20)+`"}}`)
	for range 16 {
		f.open(f.alice, large)
	}
	require.Less(t, heap.Live()-before, int64(48<<20))
}

type spaces struct{}

func (spaces) Read(p []byte) (int, error) {
	for i := range p {
		p[i] = ' '
	}
	return len(p), nil
}
