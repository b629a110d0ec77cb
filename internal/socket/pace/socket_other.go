//go:build !linux

package pace

import "net"

// Wrap returns conn.
func Wrap(conn net.Conn, _ bool) net.Conn { return conn }
