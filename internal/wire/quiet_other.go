//go:build !unix

package wire

import "net"

// isQuiet cannot tell here, so a connection that sat idle is replaced.
func isQuiet(net.Conn) bool { return false }
