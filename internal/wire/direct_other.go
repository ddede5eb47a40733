//go:build !linux

package wire

import "net"

func direct(conn net.Conn) net.Conn { return conn }
