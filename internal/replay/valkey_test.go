package replay

import (
	"crypto/tls"
	"io"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"k8s.io/client-go/util/cert"

	"github.com/chokepoint-operator/chokepoint/api/v1alpha1"
	"github.com/chokepoint-operator/chokepoint/internal/replay/valkeytest"
)

func eventually(t *testing.T, condition func() bool) {
	t.Helper()
	require.Eventually(t, condition, time.Minute, 50*time.Millisecond)
}

func TestNoAssertionWorksTwiceAfterValkeyLosesIt(t *testing.T) {
	// Each prepares a server, and returns what makes it lose the writes that follow.
	for name, prepare := range map[string]func(*testing.T, *valkeytest.Server) (lose func() *valkeytest.Server){
		"flush": func(_ *testing.T, s *valkeytest.Server) func() *valkeytest.Server {
			return func() *valkeytest.Server { s.Do("FLUSHALL"); return s }
		},
		"restart": func(_ *testing.T, s *valkeytest.Server) func() *valkeytest.Server {
			return func() *valkeytest.Server { s.Restart(); return s }
		},
		"old snapshot": func(_ *testing.T, s *valkeytest.Server) func() *valkeytest.Server {
			s.Do("SAVE")
			return func() *valkeytest.Server { s.Restart(); return s }
		},
		"eviction": func(t *testing.T, s *valkeytest.Server) func() *valkeytest.Server {
			return func() *valkeytest.Server {
				s.Do("CONFIG", "SET", "maxmemory-policy", "allkeys-lru", "maxmemory", "1")
				eventually(t, func() bool { return s.Do("DBSIZE") == int64(0) })
				s.Do("CONFIG", "SET", "maxmemory", "0")
				return s
			}
		},
		"failover to a replica that lags": func(t *testing.T, s *valkeytest.Server) func() *valkeytest.Server {
			replica := valkeytest.Start(t)
			replica.Do("REPLICAOF", "127.0.0.1", s.Port)
			eventually(t, func() bool {
				return strings.Contains(replica.Do("INFO", "replication").(string), "master_link_status:up")
			})
			marked := fresh()
			require.Empty(t, use(newValkey(t, s), marked))
			eventually(t, func() bool { return replica.Do("ZCARD", valkeyKeys[0]) == s.Do("ZCARD", valkeyKeys[0]) })
			replica.Do("REPLICAOF", "NO", "ONE")
			return func() *valkeytest.Server { return replica }
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			server := valkeytest.Start(t)
			store := newValkey(t, server)
			require.Empty(t, use(store, fresh()))
			lose := prepare(t, server)
			var used *Assertion
			eventually(t, func() bool { used = usableIn(0); return use(store, used) == "" })

			after := newValkey(t, lose())
			refused := after.Use(t.Context(), used)
			require.NotNil(t, refused)
			require.Contains(t, refused.Message, "may have lost records")
			require.Positive(t, refused.RetryAfter)
			eventually(t, func() bool { return use(after, usableIn(0)) == "" })
		})
	}
}

func TestValkeyMayComeUpLater(t *testing.T) {
	server := valkeytest.Start(t)
	server.Kill()
	store := newValkey(t, server)
	require.False(t, store.Up())
	require.Equal(t, v1alpha1.ReasonReplayStoreUnavailable, use(store, fresh()))
	server.Restart()
	go store.Run(t.Context())
	eventually(t, store.Up)
	require.Empty(t, use(store, fresh()))
}

func TestAFullValkeyPassesNothing(t *testing.T) {
	server := valkeytest.Start(t)
	store := newValkey(t, server)
	require.Empty(t, use(store, fresh()))
	server.Do("CONFIG", "SET", "maxmemory", "1")
	require.Equal(t, v1alpha1.ReasonReplayStoreUnavailable, use(store, fresh()))
}

func TestABadValkeyURLIsNotQuoted(t *testing.T) {
	_, err := NewValkey("valkey://:hunter2@host:port", "", "", quiet)
	require.ErrorContains(t, err, "valkey://host:6379")
	require.NotContains(t, err.Error(), "hunter2")
}

// behindTLS returns a valkeys:// URL that leads to the server, and the CA that vouches for it.
func behindTLS(t *testing.T, server *valkeytest.Server) (address, caBundle string) {
	chain, key, err := cert.GenerateSelfSignedCertKey("127.0.0.1", nil, nil)
	require.NoError(t, err)
	pair, err := tls.X509KeyPair(chain, key)
	require.NoError(t, err)
	listener, err := tls.Listen("tcp", "127.0.0.1:0", &tls.Config{Certificates: []tls.Certificate{pair}})
	require.NoError(t, err)
	t.Cleanup(func() { listener.Close() })
	go func() {
		for front, err := listener.Accept(); err == nil; front, err = listener.Accept() {
			if back, err := net.Dial("tcp", "127.0.0.1:"+server.Port); err == nil {
				go func() { _, _ = io.Copy(back, front); back.Close() }()
				go func() { _, _ = io.Copy(front, back); front.Close() }()
			}
		}
	}()
	return "valkeys://" + listener.Addr().String(), string(chain)
}

func TestValkeyUnderAPrivateCA(t *testing.T) {
	server := valkeytest.Start(t)
	address, caBundle := behindTLS(t, server)
	connect := func(caBundle string) *Valkey {
		store, err := NewValkey(address, valkeytest.Password, caBundle, quiet)
		require.NoError(t, err)
		t.Cleanup(store.client.Close)
		return store
	}
	trusting := connect(caBundle)
	eventually(t, func() bool { return use(trusting, fresh()) == "" })
	require.Equal(t, v1alpha1.ReasonReplayStoreUnavailable, use(connect(""), fresh()))

	_, err := NewValkey(server.URL, valkeytest.Password, caBundle, quiet)
	require.ErrorContains(t, err, "valkeys://")
}
