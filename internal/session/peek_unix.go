//go:build unix

package session

import (
	"net"
	"syscall"
)

// A peeker asks the kernel whether a read would return at once.
type peeker struct {
	raw    syscall.RawConn
	peek   func(fd uintptr) // made once, so that readable does not allocate
	result bool
	buf    [1]byte
}

func newPeeker(socket net.Conn) *peeker {
	var raw syscall.RawConn
	// A wrapper might buffer or translate, so only plain sockets are trusted.
	switch socket := socket.(type) {
	case *net.TCPConn:
		raw, _ = socket.SyscallConn()
	case *net.UnixConn:
		raw, _ = socket.SyscallConn()
	}
	if raw == nil {
		return nil
	}
	p := &peeker{raw: raw}
	p.peek = func(fd uintptr) {
		_, _, err := syscall.Recvfrom(int(fd), p.buf[:], syscall.MSG_PEEK)
		p.result = err != syscall.EAGAIN //nolint:errorlint // a bare errno, on the hot path
	}
	return p
}

// readable reports whether data, an end of file or an error is waiting.
func (p *peeker) readable() bool {
	return p.raw.Control(p.peek) != nil || p.result
}
