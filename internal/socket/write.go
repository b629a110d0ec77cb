package socket

import (
	"errors"
	"os"
	"sync"
	"time"
)

const (
	// safeWindow is how much may be in flight with no risk that both sides
	// block writing: every socket buffers at least this.
	safeWindow = 4 << 10

	// stallDelay is how long a larger write may block before a reader starts
	// beside it. Most finish sooner and never pay for the goroutine.
	stallDelay = 2 * time.Millisecond
)

var readBuffers = sync.Pool{New: func() any { return new([32 << 10]byte) }}

// Write sends p for a caller that is also the only reader. caughtUp says that the
// server has answered all that was written before. After an error, none reports
// that not a byte has left.
func (l *Link) Write(p []byte, caughtUp bool) (none bool, err error) {
	if caughtUp {
		l.unanswered = 0
	}
	if l.unanswered = min(l.unanswered, safeWindow) + len(p); l.unanswered <= l.window {
		return l.WriteDuplex(p)
	}
	return l.judge(l.writeBesideReader(p))
}

// WriteDuplex is Write for a sender whose replies another goroutine is reading.
func (l *Link) WriteDuplex(p []byte) (none bool, err error) { return l.judge(l.conn.Write(p)) }

// judge trusts only the kernel's count, as a wrapper may have sent more than it says.
func (l *Link) judge(n int, err error) (none bool, _ error) { return n == 0 && l.plain, err }

// writeBesideReader writes p and, if that blocks, reads into the backlog
// meanwhile: the server may itself be blocked writing to us. A write deadline
// cannot serve here, as a timed-out write is fatal to TLS.
func (l *Link) writeBesideReader(p []byte) (int, error) {
	if l.stallTimer == nil {
		l.readerDone = make(chan struct{})
		l.stallTimer = time.AfterFunc(time.Hour, l.readIntoBacklog)
	}
	l.stallTimer.Reset(stallDelay)
	n, err := l.conn.Write(p)
	if !l.stallTimer.Stop() {
		l.SetReadDeadline(longAgo)
		<-l.readerDone
		l.SetReadDeadline(time.Time{})
		if err != nil && l.overflowed {
			err = l.backlogErr
		}
	}
	return n, err
}

func (l *Link) readIntoBacklog() {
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
	l.Close() // with nobody reading, the write might never end
}
