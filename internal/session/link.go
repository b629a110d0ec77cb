package session

import (
	"errors"
	"io"
	"net"
	"os"
	"sync"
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

	mode     readMode
	wakeable bool      // a read timeout comes from wakeOn
	lastPoll time.Time // kept only without a peeker

	// backlog holds what was read beside a blocked write, and backlogErr what
	// ended that reading. The temporary reader owns both while it runs.
	backlog    *spool.Queue
	backlogErr error
	stallTimer *time.Timer
	readerDone chan struct{}
}

func newLink(conn, socket net.Conn, options *Options) *link {
	l := &link{
		original: conn, conn: conn, socket: socket,
		backlog: spool.New(options.SpoolMemory, options.SpoolLimit),
	}
	if conn.SetDeadline(time.Time{}) != nil {
		l.conn = bridge(conn)
	} else {
		l.peeker = newPeeker(socket)
	}
	return l
}

// bridge gives deadlines to a connection that has none, such as an SSH channel.
func bridge(conn net.Conn) net.Conn {
	near, far := net.Pipe()
	pump := func(dst io.Writer, src io.Reader) {
		_, _ = io.Copy(dst, src) // the session sees the pipe close
		_ = far.Close()
	}
	go pump(conn, far)
	go pump(far, conn)
	return near
}

// close closes the socket under TLS, since closing TLS itself writes and can block.
func (l *link) close() {
	_ = l.socket.Close()
	if l.conn != l.original {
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
	deadline, worthIt := l.pollDeadline()
	if !worthIt {
		return 0, errWouldBlock
	}
	l.setReadDeadline(deadline)
	n, err := l.conn.Read(p)
	l.setReadDeadline(time.Time{})
	if errors.Is(err, os.ErrDeadlineExceeded) {
		err = errWouldBlock
	}
	return n, err
}

func (l *link) pollDeadline() (deadline time.Time, worthIt bool) {
	if l.peeker == nil {
		// Only a read with a real deadline can tell. It costs a millisecond, so
		// it is rationed.
		now := time.Now()
		if now.Sub(l.lastPoll) < 50*time.Millisecond {
			if l.mode == glancing {
				l.lastPoll = now
			}
			return time.Time{}, false
		}
		l.lastPoll = now
		return now.Add(time.Millisecond), true
	}
	if l.peeker.readable() {
		return time.Now().Add(partialWait), true
	}
	// An expired deadline still yields the records that TLS has buffered.
	return longAgo, l.mode == polling && l.conn != l.socket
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
		if err != nil && errors.Is(l.backlogErr, spool.ErrFull) {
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
			err = werr
		}
		if errors.Is(err, os.ErrDeadlineExceeded) {
			return
		}
		l.backlogErr = err
	}
	l.close() // with nobody reading, the write might never end
}
