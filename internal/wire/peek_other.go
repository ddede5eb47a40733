//go:build !unix

package wire

import "net"

// peek cannot tell here, so a connection that sat idle is replaced, and a long event takes more writes.
func peek(net.Conn) (arrived, quiet bool) { return false, false }
