//go:build !linux

package pace

import (
	"net"
	"time"
)

// Wrap returns conn.
func Wrap(conn net.Conn, _ time.Duration) net.Conn { return conn }
