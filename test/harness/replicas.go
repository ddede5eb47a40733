package harness

import (
	"context"
	"net"
	"sync"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/types"

	"github.com/chokepoint-operator/chokepoint/internal/dev/cluster"
	"github.com/chokepoint-operator/chokepoint/internal/names"
)

// Replica is one more token service or proxy, at an address of its own. It stops with the test.
type Replica struct {
	// URL takes the origin's place for a token service, and is the MCP URL of a proxy.
	URL string
	// Stop returns once the replica has ended.
	Stop func()
}

// StartTokenService starts a replica of the token service.
func (e *Env) StartTokenService() *Replica {
	e.t.Helper()
	return e.startReplica("", func(listener net.Listener) (cluster.Workload, error) {
		return shared.stack.NewTokenService(listener, nil)
	})
}

// StartProxy starts a replica of a server's proxy, which takes only narrowed tokens.
func (e *Env) StartProxy(server string) *Replica {
	e.t.Helper()
	return e.startReplica(names.ProxyPath, func(listener net.Listener) (cluster.Workload, error) {
		return shared.stack.NewProxy(types.NamespacedName{Namespace: e.Namespace, Name: server}, listener, nil)
	})
}

func (e *Env) startReplica(path string, build func(net.Listener) (cluster.Workload, error)) *Replica {
	e.t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(e.t, err)
	workload, err := build(listener)
	require.NoError(e.t, err)
	ctx, cancel := context.WithCancel(e.ctx())
	ended := make(chan error, 1)
	go func() { ended <- workload.Run(ctx) }()
	replica := &Replica{URL: "http://" + listener.Addr().String() + path, Stop: sync.OnceFunc(func() {
		cancel()
		if err := <-ended; err != nil {
			e.t.Errorf("the replica failed: %v", err)
		}
	})}
	e.t.Cleanup(replica.Stop)
	e.Eventually("the replica is ready", workload.Ready)
	return replica
}
