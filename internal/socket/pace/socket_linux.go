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

	// maxThreadWait is how long a reply is awaited asleep on the caller's own thread.
	// Going through Go's poller instead wakes other threads, which can double the cost.
	// Where replies take longer, that is a small share, and the poller is the faster way.
	maxThreadWait = 50 * time.Microsecond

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
	mayHold   bool          // a wait may hold the thread
	tcp       bool          // poll ignores the low-water mark of a Unix socket
	asked     atomic.Bool
	hurried   atomic.Bool // a read deadline is set, which a wait on the thread would not see

	spinner    spinner
	askedAt    time.Duration // since epoch, when the wait for the reply began
	spins      bool          // this wait starts with a spin
	wonSpin    bool
	near       bool // the last reply came within maxThreadWait
	smallReads int

	// While raised, the kernel does not report less than gatherSize bytes, so
	// Read must not be left to block: unread bytes are known to be there.
	raised bool
	unread int

	waitFunc, gatherFunc func(fd uintptr) // bound once, so that Read does not allocate
}

// Wrap paces conn if it is a socket of the kernel's own. It spins only if
// busyWait is set, and never holds up the only processor.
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
	if s.mayHold = runtime.GOMAXPROCS(0) > 1; s.mayHold && busyWait {
		s.spinLimit = maxSpin
	}
	s.spinner.id, s.waitFunc, s.gatherFunc = lastID.Add(1), s.wait, s.gather
	return s
}

func (s *socket) Write(p []byte) (int, error) {
	s.spinner.wrote()
	s.asked.Store(true)
	return s.Conn.Write(p)
}

func (s *socket) SetReadDeadline(t time.Time) error {
	s.hurried.Store(!t.IsZero())
	return s.Conn.SetReadDeadline(t)
}

func (s *socket) Read(p []byte) (int, error) {
	first := s.asked.Swap(false)
	if first {
		s.smallReads, s.unread = 0, 0
	}
	if s.unread <= 0 && (s.raised || s.smallReads >= streamAfter) {
		_ = s.raw.Control(s.gatherFunc) // fails only on a closed socket, as the read will
	}
	if first && s.mayHold && s.spinner.undisturbed() {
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
	s.askedAt, s.spins, s.wonSpin = time.Since(epoch), s.spinLimit > 0 && s.spinner.worthwhile(), false
	if s.spins || s.near {
		_ = s.raw.Control(s.waitFunc) // fails only on a closed socket, as the read will
	}
	n, err := s.Conn.Read(p)
	took := time.Since(epoch) - s.askedAt
	s.near = n > 0 && took < maxThreadWait
	s.spinner.record(s.spins, s.wonSpin || !s.spins && n > 0 && took < s.spinLimit)
	return n, err
}

func (s *socket) wait(fd uintptr) {
	for s.spins && !s.wonSpin && time.Since(epoch) < s.askedAt+s.spinLimit && s.spinner.undisturbed() {
		s.wonSpin = poll(fd, 0)
	}
	if !s.wonSpin && s.near && !s.hurried.Load() && s.spinner.undisturbed() {
		poll(fd, maxThreadWait)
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
