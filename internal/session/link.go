package session

import (
	"crypto/tls"
	"errors"
	"net"
	"os"
	"sync"
	"syscall"
	"time"

	"github.com/pqwire/pqwire/internal/spool"
)

const (
	// safeWindow is how much may be in flight with no risk that both sides
	// block writing: every socket buffers at least this.
	safeWindow = 4 << 10

	// stallDelay is how long a larger write may block before a reader starts
	// beside it. Most finish sooner and never pay for the goroutine.
	stallDelay = 2 * time.Millisecond

	// partialWait bounds a poll that has seen only the start of a TLS record.
	partialWait = 10 * time.Millisecond

	// blindInterval is the least time between two polls without a peeker.
	blindInterval = 50 * time.Millisecond
)

var (
	errWouldBlock = errors.New("no data has arrived")
	longAgo       = time.Unix(1, 0)
	readBuffers   = sync.Pool{New: func() any { return new([32 << 10]byte) }}
)

// A readMode says how long link.Read may wait.
type readMode int

const (
	blocking readMode = iota
	glancing          // do not wait; may overlook data that is held above the socket
	polling           // do not wait; overlook nothing that has arrived
)

// A link is the byte stream under the message reader.
type link struct {
	original net.Conn
	conn     net.Conn // original, or a bridge to it that has deadlines
	socket   net.Conn
	peeker   *peeker // nil where the socket cannot be asked
	plain    bool    // socket is the kernel's own, not a dialer's wrapper
	secure   bool    // original is TLS
	bridged  bool
	window   int // how much may be in flight before a write can block

	mode     readMode
	wakeable bool      // a read timeout comes from wakeOn
	lastPoll time.Time // kept only without a peeker

	// backlog holds what was read beside a blocked write, and backlogErr what
	// ended that reading. The temporary reader owns both while it runs.
	backlog    *spool.Queue
	backlogErr error
	overflowed bool // backlogErr is the backlog's own failure
	stallTimer *time.Timer
	readerDone chan struct{}
}

func newLink(conn, socket net.Conn, options *Options) *link {
	l := &link{
		original: conn, conn: conn, socket: socket,
		backlog: spool.New(options.SpoolMemory, options.SpoolLimit),
	}
	_, l.secure = conn.(*tls.Conn)
	switch socket.(type) {
	case *net.TCPConn, *net.UnixConn:
		// Anything else might buffer, translate, or like net.Pipe hold nothing.
		l.plain, l.peeker, l.window = true, newPeeker(socket.(syscall.Conn)), safeWindow
	default:
		l.conn, l.bridged = withDeadlines(conn)
	}
	return l
}

// sever closes the socket under conn, since closing TLS itself writes and can block.
func sever(conn net.Conn) {
	if secure, ok := conn.(*tls.Conn); ok {
		sever(secure.NetConn())
		return
	}
	_ = conn.Close()
}

func (l *link) close() {
	sever(l.socket)
	if l.bridged {
		_ = l.conn.Close()
	}
}

func (l *link) Read(p []byte) (int, error) {
	if l.backlog.Len() > 0 {
		n, err := l.backlog.Read(p)
		if l.backlog.Len() == 0 {
			l.backlog.Reset()
		}
		return n, err
	}
	if l.backlogErr != nil {
		return 0, l.backlogErr
	}
	if l.mode == blocking {
		return l.conn.Read(p)
	}
	if l.peeker == nil {
		return l.pollBlind(p)
	}
	for l.peeker.readable() {
		if !l.secure {
			return l.conn.Read(p)
		}
		if n, err := l.readBy(time.Now().Add(partialWait), p); err != errWouldBlock { //nolint:errorlint // returned bare
			return n, err
		}
	}
	if l.secure && l.mode == polling {
		// An expired deadline still yields the records that TLS has buffered.
		return l.readBy(longAgo, p)
	}
	return 0, errWouldBlock
}

// pollBlind polls a socket that cannot be asked. Only a read with a real
// deadline can tell, and that costs a millisecond, so it is rationed: a
// connection in steady use is never glanced at.
func (l *link) pollBlind(p []byte) (int, error) {
	now := time.Now()
	if now.Sub(l.lastPoll) < blindInterval {
		if l.mode == glancing {
			l.lastPoll = now
		}
		return 0, errWouldBlock
	}
	n, err := l.readBy(now.Add(time.Millisecond), p)
	if n == 0 { // after data there may be more
		l.lastPoll = now
	}
	return n, err
}

func (l *link) readBy(deadline time.Time, p []byte) (int, error) {
	l.setReadDeadline(deadline)
	n, err := l.conn.Read(p)
	l.setReadDeadline(time.Time{})
	if errors.Is(err, os.ErrDeadlineExceeded) {
		err = errWouldBlock
	}
	return n, err
}

func (l *link) setReadDeadline(t time.Time) {
	_ = l.conn.SetReadDeadline(t) // fails only on a closed socket, as the read will
}

// writeBesideReader writes p and, if that blocks, reads into the backlog
// meanwhile: the server may itself be blocked writing to us. A write deadline
// cannot serve here, as a timed-out write is fatal to TLS.
func (l *link) writeBesideReader(p []byte) (int, error) {
	if l.stallTimer == nil {
		l.readerDone = make(chan struct{})
		l.stallTimer = time.AfterFunc(time.Hour, l.readIntoBacklog)
	}
	l.stallTimer.Reset(stallDelay)
	n, err := l.conn.Write(p)
	if !l.stallTimer.Stop() {
		l.setReadDeadline(longAgo)
		<-l.readerDone
		l.setReadDeadline(time.Time{})
		if err != nil && l.overflowed {
			err = l.backlogErr
		}
	}
	return n, err
}

func (l *link) readIntoBacklog() {
	defer func() { l.readerDone <- struct{}{} }()
	buf := readBuffers.Get().(*[32 << 10]byte)
	defer readBuffers.Put(buf)
	for l.backlogErr == nil {
		n, err := l.conn.Read(buf[:])
		if _, werr := l.backlog.Write(buf[:n]); werr != nil {
			err, l.overflowed = werr, true
		}
		if errors.Is(err, os.ErrDeadlineExceeded) {
			return
		}
		l.backlogErr = err
	}
	l.close() // with nobody reading, the write might never end
}
