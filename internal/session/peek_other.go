//go:build !unix

package session

import "net"

// Sockets cannot be peeked at here, so a link polls with a short deadline.
type peeker struct{}

func newPeeker(net.Conn) *peeker { return nil }

func (*peeker) readable() bool { return true }
