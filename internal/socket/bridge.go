package socket

import (
	"errors"
	"io"
	"net"
	"os"
	"time"
)

// probeWait is how long a read with an expired deadline may take before the
// connection is taken to ignore deadlines.
const probeWait = 50 * time.Millisecond

// withDeadlines returns conn if its read deadlines work, and otherwise a bridge
// to it that has some. An SSH channel refuses them, and other tunnels accept
// them and do nothing, which only a read can show.
func withDeadlines(conn net.Conn) (_ net.Conn, bridged bool) {
	var early []byte // what the probe has read
	probed := make(chan struct{})
	if conn.SetReadDeadline(longAgo) != nil {
		close(probed)
		return bridge(conn, probed, &early), true
	}
	honoured := false
	go func() {
		defer close(probed)
		buf := make([]byte, 1)
		n, err := conn.Read(buf) // a real failure will show again
		_ = conn.SetReadDeadline(time.Time{})
		early, honoured = buf[:n], n == 0 && errors.Is(err, os.ErrDeadlineExceeded)
	}()
	select {
	case <-probed:
		if honoured {
			return conn, false
		}
	case <-time.After(probeWait):
	}
	return bridge(conn, probed, &early), true
}

// bridge relays conn through a pipe. Reading starts, with early, once probed closes.
func bridge(conn net.Conn, probed <-chan struct{}, early *[]byte) net.Conn {
	near, far := net.Pipe()
	go func() {
		defer far.Close() // which is how the session learns of any failure
		<-probed
		if len(*early) > 0 {
			_, _ = far.Write(*early)
		}
		_, _ = io.Copy(far, conn)
	}()
	go func() {
		// After a failed write, the other direction may still bring the reason.
		if _, err := io.Copy(conn, far); err != nil {
			time.AfterFunc(LastWordsWait, func() { _ = far.Close() })
		}
	}()
	return near
}
