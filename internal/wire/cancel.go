package wire

import (
	"context"
	"net"
	"sync/atomic"
)

// exchangeContext is an Exchange's context. Nearly every one waits on just one connection, and a
// slot for that costs far less than context.AfterFunc.
type exchangeContext struct {
	context.Context
	cancel  context.CancelCauseFunc
	waitsOn atomic.Pointer[net.Conn]
}

func (c *exchangeContext) begin() {
	c.Context, c.cancel = context.WithCancelCause(context.Background())
}

// end cancels first, so that whoever fills the slot after it was emptied sees the end.
func (c *exchangeContext) end(cause error) {
	c.cancel(cause)
	if conn := c.waitsOn.Swap(nil); conn != nil {
		go closeSocket(*conn) // Closing waits for whoever is reading.
	}
}

// closeAtEnd closes a connection when ctx ends. disarm prevents that, or returns false if it is too late.
func closeAtEnd(ctx context.Context, conn *net.Conn) (disarm func() bool) {
	own, ok := ctx.(*exchangeContext)
	if !ok || !own.waitsOn.CompareAndSwap(nil, conn) {
		return context.AfterFunc(ctx, func() { closeSocket(*conn) })
	}
	if own.Err() != nil { // It ended before the slot was filled.
		own.end(nil)
	}
	return func() bool { return own.waitsOn.CompareAndSwap(conn, nil) }
}

func closeSocket(conn net.Conn) { _ = netConn(conn).Close() }
