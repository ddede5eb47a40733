//go:build unix

package tokenservice_test

import (
	"fmt"
	"regexp"
	"strconv"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/valyala/fasthttp"

	"github.com/chokepoint-operator/chokepoint/api/v1alpha1"
	"github.com/chokepoint-operator/chokepoint/internal/names"
	"github.com/chokepoint-operator/chokepoint/internal/replay/valkeytest"
	"github.com/chokepoint-operator/chokepoint/internal/token"
	"github.com/chokepoint-operator/chokepoint/internal/tokenservice"
)

const (
	connections = 16
	batch       = 500
)

// BenchmarkExchange compares the CPU time of whole exchanges, over HTTP and with Valkey, with that
// of the two verifications and one signature that each needs. The two take turns, a batch at a
// time. The exchange's figure includes the HTTP client's share, since that runs in this process.
func BenchmarkExchange(b *testing.B) {
	for _, delegations := range []int{1, 1000} {
		b.Run(fmt.Sprint("delegations=", delegations), func(b *testing.B) {
			in, valkey := install(b), valkeytest.Start(b)
			for i := 1; i < delegations; i++ {
				in.create(&v1alpha1.Delegation{ObjectMeta: in.meta(fmt.Sprint("d", i)), Spec: v1alpha1.DelegationSpec{
					Agent: "agent", Subjects: []v1alpha1.Subject{{Kind: v1alpha1.SubjectUser, Name: fmt.Sprint("user", i)}},
				}})
			}
			r := in.start(func(o *tokenservice.Options) { o.ValkeyURL, o.ValkeyPassword = valkey.URL, valkeytest.Password })
			r.await(in.alice, "")
			client := &fasthttp.Client{}
			defer client.CloseIdleConnections()

			var exchanges, cryptography time.Duration
			valkeyBefore := valkeyCPU(valkey)
			for b.Loop() {
				forms := make([]string, batch)
				for i := range forms {
					forms[i] = in.form(in.alice, time.Now().Add(token.ClockSkew)).Encode()
				}
				exchanges += cpuOfBatch(func(i int) { post(b, client, r.url+names.TokenPath, forms[i]) })
				cryptography += cpuOfBatch(in.cryptography())
			}
			inValkey, count := valkeyCPU(valkey)-valkeyBefore, float64(b.N*batch)
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(float64(exchanges.Microseconds())/count, "exchange-µs")
			b.ReportMetric(float64(inValkey.Microseconds())/count, "valkey-µs")
			b.ReportMetric(float64(cryptography.Microseconds())/count, "crypto-µs")
			b.ReportMetric(float64(exchanges+inValkey)/float64(cryptography), "ratio")
		})
	}
}

func post(b *testing.B, client *fasthttp.Client, url, form string) {
	request, response := fasthttp.AcquireRequest(), fasthttp.AcquireResponse()
	defer fasthttp.ReleaseRequest(request)
	defer fasthttp.ReleaseResponse(response)
	request.SetRequestURI(url)
	request.Header.SetMethod(fasthttp.MethodPost)
	request.Header.SetContentType("application/x-www-form-urlencoded")
	request.SetBodyString(form)
	if err := client.Do(request, response); err != nil || response.StatusCode() != fasthttp.StatusOK {
		b.Error(err, response.StatusCode())
	}
}

// cryptography returns the least that go-jose must do for an exchange.
func (in *installation) cryptography() func(int) {
	assertion, err := in.keyFile.Assertion(time.Now())
	require.NoError(in.t, err)
	signer, err := jose.NewSigner(jose.SigningKey{Algorithm: jose.ES256, Key: token.NewKey()}, nil)
	require.NoError(in.t, err)
	tokens := map[string]any{assertion: in.keyFile.PrivateKey.Public().Key, in.alice: in.provider.Keys()[0].Public().Key}
	return func(int) {
		var payload []byte
		for compact, key := range tokens {
			signed, err := jose.ParseSignedCompact(compact, []jose.SignatureAlgorithm{jose.ES256})
			assert.NoError(in.t, err)
			payload, err = signed.Verify(key)
			assert.NoError(in.t, err)
		}
		signed, err := signer.Sign(payload)
		assert.NoError(in.t, err)
		_, err = signed.CompactSerialize()
		assert.NoError(in.t, err)
	}
}

func cpuOfBatch(work func(int)) time.Duration {
	before := processCPU()
	var next atomic.Int64
	var workers sync.WaitGroup
	for range connections {
		workers.Go(func() {
			for i := next.Add(1); i <= batch; i = next.Add(1) {
				work(int(i - 1))
			}
		})
	}
	workers.Wait()
	return processCPU() - before
}

func processCPU() time.Duration {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // It fails only for a bad argument.
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

func valkeyCPU(server *valkeytest.Server) (total time.Duration) {
	for _, match := range regexp.MustCompile(`used_cpu_(?:sys|user):([0-9.]+)`).FindAllStringSubmatch(server.Do("INFO", "cpu").(string), -1) {
		seconds, _ := strconv.ParseFloat(match[1], 64)
		total += time.Duration(seconds * float64(time.Second))
	}
	return total
}
