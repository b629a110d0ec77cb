package pace

import (
	"net"
	"runtime"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

const (
	maxSpin = 100 * time.Microsecond

	// A reply is a stream once this many reads have each emptied the socket of
	// less than smallRead. By then, one gatherWait lost at its end is a few percent.
	streamAfter = 512
	smallRead   = 32 << 10

	// A stream's reader is woken for gatherSize bytes, or after gatherWait.
	gatherSize = 120 << 10
	gatherWait = 500 * time.Microsecond

	// A wait holds a thread and delays data. It pays only if it joins two of the
	// server's full buffers, which a trickle of notifications never does.
	leastGathered = 16 << 10
)

var epoch = time.Now()

// A socket allows one Read at a time, and one Write beside it.
type socket struct {
	net.Conn
	raw       syscall.RawConn
	spinLimit time.Duration // zero for no spinning
	tcp       bool          // poll ignores the low-water mark of a Unix socket
	asked     atomic.Bool

	spinner    spinner
	spinUntil  time.Duration // since epoch
	arrived    bool
	smallReads int

	// While raised, the kernel does not report less than gatherSize bytes, so
	// Read must not be left to block: unread bytes are known to be there.
	raised bool
	unread int

	spinFunc, gatherFunc func(fd uintptr) // bound once, so that Read does not allocate
}

// Wrap paces conn if it is a socket of the kernel's own. It spins only if
// busyWait is set, and never on the only processor.
func Wrap(conn net.Conn, busyWait bool) net.Conn {
	s := &socket{Conn: conn}
	var err error
	switch c := conn.(type) {
	case *net.TCPConn:
		s.raw, err = c.SyscallConn()
		s.tcp = true
	case *net.UnixConn:
		s.raw, err = c.SyscallConn()
	}
	if s.raw == nil || err != nil {
		return conn
	}
	if busyWait && runtime.GOMAXPROCS(0) > 1 {
		s.spinLimit = maxSpin
	}
	s.spinner.id, s.spinFunc, s.gatherFunc = lastID.Add(1), s.spin, s.gather
	return s
}

func (s *socket) Write(p []byte) (int, error) {
	s.spinner.wrote()
	s.asked.Store(true)
	return s.Conn.Write(p)
}

func (s *socket) Read(p []byte) (int, error) {
	first := s.asked.Swap(false)
	if first {
		s.smallReads, s.unread = 0, 0
	}
	if s.unread <= 0 && (s.raised || s.smallReads >= streamAfter) {
		_ = s.raw.Control(s.gatherFunc) // fails only on a closed socket, as the read will
	}
	if first && s.spinLimit > 0 && s.spinner.undisturbed() {
		return s.readReply(p)
	}
	n, err := s.Conn.Read(p)
	if s.raised {
		s.unread -= n
	} else if s.tcp && n > 0 && n < min(len(p), smallRead) {
		s.smallReads++
	}
	return n, err
}

// readReply reads the start of a reply, and notes how soon it came.
func (s *socket) readReply(p []byte) (int, error) {
	s.spinUntil, s.arrived = time.Since(epoch)+s.spinLimit, false
	spun := s.spinner.worthwhile()
	if spun {
		_ = s.raw.Control(s.spinFunc)
	}
	n, err := s.Conn.Read(p)
	s.spinner.record(spun, s.arrived || !spun && n > 0 && time.Since(epoch) < s.spinUntil)
	return n, err
}

func (s *socket) spin(fd uintptr) {
	for !s.arrived && time.Since(epoch) < s.spinUntil && s.spinner.undisturbed() {
		s.arrived = poll(fd, 0)
	}
}

// gather waits for more of a stream, or else puts the socket back to normal.
func (s *socket) gather(fd uintptr) {
	if s.smallReads >= streamAfter {
		if s.raised = s.raised || setLowWater(fd, gatherSize); s.raised {
			poll(fd, gatherWait)
			// IoctlGetInt would misread the kernel's 32 bits on a big-endian machine.
			if n, err := unix.IoctlGetUint32(int(fd), unix.SIOCINQ); err == nil && n >= leastGathered {
				s.unread = int(n)
				return
			}
		}
	}
	s.smallReads, s.unread = 0, 0
	s.raised = s.raised && !setLowWater(fd, 1)
}

func setLowWater(fd uintptr, size int) bool {
	return unix.SetsockoptInt(int(fd), unix.SOL_SOCKET, unix.SO_RCVLOWAT, size) == nil
}

// poll reports whether data, an end of file or an error came within wait.
func poll(fd uintptr, wait time.Duration) bool {
	fds := [1]unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}
	timeout := unix.NsecToTimespec(int64(wait))
	n, _ := unix.Ppoll(fds[:], &timeout, nil)
	return n > 0
}
