//go:build !unix

package socket

import "syscall"

// Sockets cannot be peeked at here, so a link polls with a short deadline.
type peeker struct{}

func newPeeker(syscall.Conn) *peeker { return nil }

func (*peeker) readable() bool { return true }
