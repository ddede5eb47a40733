package wire

import (
	"context"
	"net"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/require"
)

type closable struct {
	net.Conn
	closed atomic.Bool
}

func (c *closable) Close() error {
	c.closed.Store(true)
	return nil
}

func armed(ctx context.Context) (*closable, func() bool) {
	conn := &closable{}
	return conn, closeAtEnd(ctx, new(net.Conn(conn)))
}

func newExchangeContext() *exchangeContext {
	c := &exchangeContext{}
	c.begin()
	return c
}

func TestAnEndClosesTheConnectionsStillInUseAndNoOthers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx := newExchangeContext()
		derived, cancel := context.WithCancel(ctx)
		defer cancel()
		finished, disarmFinished := armed(ctx)
		require.True(t, disarmFinished())
		first, disarmFirst := armed(ctx)
		second, disarmSecond := armed(ctx)
		below, disarmBelow := armed(derived)
		synctest.Wait()
		require.False(t, first.closed.Load() || second.closed.Load() || below.closed.Load())

		ctx.end(ErrCallerGone)
		late, disarmLate := armed(ctx)
		synctest.Wait()
		require.Equal(t, ErrCallerGone, context.Cause(ctx))
		require.False(t, finished.closed.Load())
		for i, conn := range []*closable{first, second, below, late} {
			require.True(t, conn.closed.Load(), i)
			require.False(t, []func() bool{disarmFirst, disarmSecond, disarmBelow, disarmLate}[i](), i)
		}
	})
}

func TestAConnectionThatIsTakenUpJustBeforeTheEndIsClosed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var conn *closable
		ctx := newExchangeContext()
		cancel := ctx.cancel
		ctx.cancel = func(cause error) {
			conn, _ = armed(ctx)
			cancel(cause)
		}
		ctx.end(ErrCallerGone)
		synctest.Wait()
		require.True(t, conn.closed.Load())
	})
}

func TestAConnectionThatRacesAnEndIsClosedOrKeptButNotBoth(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for range 2_000 {
			ctx := newExchangeContext()
			go ctx.end(ErrCallerGone)
			conn, disarm := armed(ctx)
			kept := disarm()
			synctest.Wait()
			require.NotEqual(t, kept, conn.closed.Load())
		}
	})
}
