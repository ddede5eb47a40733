package wire_test

import (
	"bytes"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/chokepoint-operator/chokepoint/internal/buffer"
	"github.com/chokepoint-operator/chokepoint/internal/wire"
	"github.com/chokepoint-operator/chokepoint/test/heap"
)

// doubling passes all but a mark, which it doubles.
type doubling struct{}

const mark = "#"

func (doubling) Rewrite(out *buffer.Buffer, piece []byte) (unchanged, rest []byte, err error) {
	for ; bytes.HasPrefix(piece, []byte(mark)); piece = piece[len(mark):] {
		out.Append([]byte(mark + mark))
	}
	unchanged, _, _ = bytes.Cut(piece, []byte(mark))
	return unchanged, piece[len(unchanged):], nil
}

func (doubling) Finish(out *buffer.Buffer) error {
	out.Append([]byte("."))
	return nil
}

func (doubling) Interrupt(*buffer.Buffer, error) bool { return false }

// overBothSchemes runs a test against a relay of the server, with TLS and without.
func overBothSchemes(t *testing.T, server http.HandlerFunc, test func(t *testing.T, get func(query string) *http.Response)) {
	upstream := httptest.NewServer(server)
	defer upstream.Close()
	certified := httptest.NewTLSServer(nil)
	defer certified.Close()
	target, _ := url.Parse(upstream.URL)
	client := wire.NewClient(target, &net.Dialer{}, nil, time.Second)
	relay := func(x *wire.Exchange) {
		_, _ = x.ReadBody(0, wire.Owner{}) // From here on it notices a caller who leaves.
		request := wire.NewRequest(http.MethodGet)
		defer request.Release()
		request.Header.SetRequestURIBytes(x.HTTP.RequestURI())
		response, err := client.Do(x.Context(), request)
		if err != nil || new(wire.Relay).Start(x, response, response.MediaType(), doubling{}) != nil {
			x.Send(http.StatusBadGateway, nil)
		}
	}
	for scheme, config := range map[string]*tls.Config{"http": nil, "https": {Certificates: certified.TLS.Certificates}} {
		t.Run(scheme, func(t *testing.T) {
			address, _, _ := serve(t, &wire.Server{TLS: config, Handler: relay})
			caller := *certified.Client()
			caller.Timeout = 30 * time.Second
			test(t, func(query string) *http.Response {
				response, err := caller.Get(scheme + "://" + address + "/?" + query)
				require.NoError(t, err)
				return response
			})
		})
	}
}

// randomWrites has sizes around those at which a relay changes its ways, and no two parts alike.
func randomWrites(seed int) (writes [][]byte) {
	random := rand.New(rand.NewPCG(uint64(seed), 5))
	for range 1 + random.IntN(6) {
		write := make([]byte, []int{2, 1 << 10, 4 << 10, 17 << 10, 32 << 10, 64 << 10, 256 << 10, 512 << 10}[random.IntN(8)]+random.IntN(3)-1)
		for i := range write {
			write[i] = 'a' + byte(random.IntN(26))
		}
		for range random.IntN(3) {
			write[random.IntN(len(write))] = (mark + "\n")[random.IntN(2)]
		}
		writes = append(writes, write)
	}
	return writes
}

func TestAReplyArrivesWholeHoweverItIsWritten(t *testing.T) {
	overBothSchemes(t, func(w http.ResponseWriter, r *http.Request) {
		seed, _ := strconv.Atoi(r.URL.RawQuery)
		writes := randomWrites(seed)
		w.Header().Set("Content-Type", []string{wire.JSON, wire.EventStream}[seed%2])
		if seed%3 == 0 {
			w.Header().Set("Content-Length", strconv.Itoa(len(bytes.Join(writes, nil))))
		}
		for _, write := range writes {
			_, _ = w.Write(write)
			w.(http.Flusher).Flush()
		}
	}, func(t *testing.T, get func(string) *http.Response) {
		for seed := range 150 {
			response := get(strconv.Itoa(seed))
			got, err := io.ReadAll(response.Body)
			require.NoError(t, errors.Join(err, response.Body.Close()), "seed %d", seed)
			want := bytes.ReplaceAll(append(bytes.Join(randomWrites(seed), nil), '.'), []byte(mark), []byte(mark+mark))
			require.True(t, bytes.Equal(want, got), "seed %d: %d bytes for %d", seed, len(got), len(want))
		}
	})
}

func TestNothingWaitsBehindAnUnfinishedEvent(t *testing.T) {
	unfinished := "data: " + strings.Repeat("b", 3<<10)
	streams := make(chan chan []string, 1)
	overBothSchemes(t, func(w http.ResponseWriter, r *http.Request) {
		proceed := make(chan []string)
		streams <- proceed
		w.Header().Set("Content-Type", wire.EventStream)
		for writes := []string{unfinished}; ; {
			for _, write := range writes {
				_, _ = w.Write([]byte(write))
			}
			w.(http.Flusher).Flush()
			select {
			case writes = <-proceed:
			case <-r.Context().Done():
				return
			}
		}
	}, func(t *testing.T, get func(string) *http.Response) {
		response := get("")
		defer response.Body.Close()
		proceed := <-streams
		for _, lineEnd := range []string{"\n", "\r"} {
			for _, size := range []int{1, 3 << 10, 40 << 10, 512<<10 - 1, 512 << 10, 700 << 10} {
				rest := strings.Repeat("a", size) + lineEnd + lineEnd
				// Each write is a chunk of its own, if it is over net/http's buffer of 2 KiB.
				for _, writes := range [][]string{{rest, unfinished}, {rest + unfinished}} {
					proceed <- writes
					got := make([]byte, len(unfinished+rest))
					_, err := io.ReadFull(response.Body, got)
					require.NoError(t, err, "size %d", size)
					require.True(t, unfinished+rest == string(got), "size %d", size)
				}
			}
		}
	})
}

func TestALongReplyThatBreaksOffIsNotPassedAsWhole(t *testing.T) {
	overBothSchemes(t, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", wire.JSON)
		_, _ = w.Write(bytes.Repeat([]byte("a"), 600<<10))
		panic(http.ErrAbortHandler)
	}, func(t *testing.T, get func(string) *http.Response) {
		response := get("")
		defer response.Body.Close()
		_, err := io.ReadAll(response.Body)
		require.ErrorIs(t, err, io.ErrUnexpectedEOF)
	})
}

func TestCallersWhoDoNotReadHoldLittleMemory(t *testing.T) {
	// The first callers take the few large pieces. The limit covers this test's own client and server,
	// and is half way to what a caller would hold with a large piece.
	const first, further, eachAtMost = 64, 100, int64(400 << 10)
	var written atomic.Int64
	text := bytes.Repeat([]byte("a"), 1<<20)
	overBothSchemes(t, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", wire.JSON)
		for err := error(nil); err == nil; written.Add(1) {
			_, err = w.Write(text)
		}
	}, func(t *testing.T, get func(string) *http.Response) {
		var live [2]int64
		for i, callers := range []int{first, further} {
			for range callers {
				defer get("").Body.Close()
			}
			require.Eventually(t, func() bool { return written.Swap(0) == 0 }, time.Minute, 200*time.Millisecond)
			live[i] = heap.Live()
		}
		require.Less(t, (live[1]-live[0])/further, eachAtMost)
	})
}

// sendChunks sends an event stream's head and the query, as chunks that need not be complete.
func sendChunks(w http.ResponseWriter, r *http.Request) net.Conn {
	conn, _, _ := w.(http.Hijacker).Hijack()
	chunks, _ := url.QueryUnescape(r.URL.RawQuery)
	fmt.Fprintf(conn, "HTTP/1.1 200 OK\r\nContent-Type: %s\r\nTransfer-Encoding: chunked\r\n\r\n%s", wire.EventStream, chunks)
	return conn
}

const wholeEvent = "data: whole\n\n"

func TestAnEventDoesNotWaitForTheFramingBehindIt(t *testing.T) {
	overBothSchemes(t, func(w http.ResponseWriter, r *http.Request) {
		conn := sendChunks(w, r)
		defer conn.Close()
		_, _ = io.Copy(io.Discard, conn)
	}, func(t *testing.T, get func(string) *http.Response) {
		for _, next := range []string{"", "\r", "\r\n", "\r\n9", "\r\n9\r\n", "\r\n0\r\n", "\r\n0\r\n\r", "\r\n0\r\nX-Sum: 1\r\n"} {
			response, got := get(url.QueryEscape("d\r\n"+wholeEvent+next)), make([]byte, len(wholeEvent))
			_, err := io.ReadFull(response.Body, got)
			require.NoError(t, errors.Join(err, response.Body.Close()), "%q", next)
			require.Equal(t, wholeEvent, string(got))
		}
	})
}

func TestAnEventThatCameBeforeABreakIsPassedOn(t *testing.T) {
	overBothSchemes(t, func(w http.ResponseWriter, r *http.Request) {
		_ = sendChunks(w, r).Close()
	}, func(t *testing.T, get func(string) *http.Response) {
		for _, next := range []string{"", "\r\n", "\r\n9\r\n", "\r\n0\r\n\r"} {
			response := get(url.QueryEscape("d\r\n" + wholeEvent + next))
			got, err := io.ReadAll(response.Body)
			require.NoError(t, response.Body.Close())
			require.ErrorIs(t, err, io.ErrUnexpectedEOF, "%q", next)
			require.Equal(t, wholeEvent, string(got), "%q", next)
		}
	})
}
