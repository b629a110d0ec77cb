//go:build unix

package socket

import "syscall"

// A peeker asks the kernel whether a read would return at once.
type peeker struct {
	raw    syscall.RawConn
	peek   func(fd uintptr) // made once, so that readable does not allocate
	result bool
	buf    [1]byte
}

func newPeeker(socket syscall.Conn) *peeker {
	raw, err := socket.SyscallConn()
	if err != nil {
		return nil
	}
	p := &peeker{raw: raw}
	p.peek = func(fd uintptr) {
		_, _, err := syscall.Recvfrom(int(fd), p.buf[:], syscall.MSG_PEEK)
		p.result = err != syscall.EAGAIN && err != syscall.EINTR
	}
	return p
}

// readable reports whether data, an end of file or an error is waiting.
func (p *peeker) readable() bool {
	return p.raw.Control(p.peek) != nil || p.result
}
