package netfault

import (
	"bytes"
	"errors"
	"io"
	"net"
	"sync"
	"time"
)

const (
	readSize = 64 << 10
	// delayWindow is how much a delayed pipe may hold in flight.
	delayWindow = 32 << 20
	// trickleGap gives the receiver time to read each byte by itself.
	trickleGap = 10 * time.Microsecond
)

// cancelCode follows the length in a CancelRequest.
var cancelCode = []byte{0x04, 0xd2, 0x16, 0x2e}

// link is one relayed connection. Proxy.mu guards its state and its pipes'.
type link struct {
	proxy      *Proxy
	pipes      [2]*pipe
	bufferSize int
	asked      bool // the last bytes delivered were the client's
	closed     bool
}

// pipe is one direction of a link. Its reader stamps each chunk with a time of
// arrival and its writer waits for that time, so that delays overlap.
type pipe struct {
	*link
	direction Direction
	lane      *lane
	src, dst  *net.TCPConn
	clock     *clock
	hold      time.Duration // extra delay for the first chunk
	gate      *syncGate     // nil unless the client's messages wait for Sync

	changed  sync.Cond
	queue    []chunk
	queued   int // bytes
	finished bool
}

// chunk holds either bytes or the error that ended the source.
type chunk struct {
	data []byte
	end  error
	due  time.Time
}

func newLink(p *Proxy, client, server *net.TCPConn) *link {
	l := &link{proxy: p, bufferSize: p.bufferSize}
	l.pipes = [2]*pipe{
		{link: l, direction: ToServer, lane: &p.toServer, src: client, dst: server, hold: p.newDelay},
		{link: l, direction: ToClient, lane: &p.toClient, src: server, dst: client},
	}
	if p.holdUntilSync {
		l.pipes[0].gate = new(syncGate)
	}
	for _, pipe := range l.pipes {
		pipe.changed.L = &p.mu
		pipe.clock = newClock()
		if l.bufferSize > 0 {
			// These fail only on a dead socket, which the next read reports.
			_ = pipe.src.SetReadBuffer(l.bufferSize)
			_ = pipe.src.SetWriteBuffer(l.bufferSize)
		}
	}
	return l
}

func (l *link) wake() {
	for _, pipe := range l.pipes {
		pipe.changed.Broadcast()
	}
}

func (l *link) cut(mode CutMode) {
	if l.closed {
		return
	}
	l.closed = true
	delete(l.proxy.links, l)
	for _, pipe := range l.pipes {
		hangUp(pipe.dst, mode)
		pipe.clock.stop()
	}
	l.wake()
}

// hangUp ignores errors: they mean that the peer has hung up first.
func hangUp(c *net.TCPConn, mode CutMode) {
	if mode == RST {
		_ = c.SetLinger(0)
	} else {
		// Close alone would send RST, not FIN, if any input were unread.
		_ = c.CloseWrite()
	}
	_ = c.Close()
}

func (p *pipe) read() {
	buffer := make([]byte, readSize)
	if p.bufferSize > 0 {
		buffer = buffer[:min(readSize, p.bufferSize)]
	}
	for count := 0; ; count++ {
		n, err := p.src.Read(buffer)
		data := bytes.Clone(buffer[:n])
		if p.gate != nil && err == nil {
			if data, err = p.gate.filter(data); len(data) == 0 && err == nil {
				continue
			}
		}
		p.enqueue(chunk{data: data, end: err, due: time.Now()}, count)
		if err != nil {
			return
		}
	}
}

// enqueue adds the pipe's next chunk, which has count chunks before it, and
// waits until there is room for another.
func (p *pipe) enqueue(c chunk, count int) {
	proxy := p.proxy
	proxy.mu.Lock()
	defer proxy.mu.Unlock()

	c.due = c.due.Add(p.lane.delay + p.hold)
	p.hold = 0
	if p.direction == ToServer {
		if c.end != nil {
			proxy.stats.Open--
		}
		// A cancel comes first, or second after a refused SSLRequest.
		if count < 2 && len(c.data) >= 8 && c.data[0] == 0 && bytes.Equal(c.data[4:8], cancelCode) {
			proxy.stats.Cancels++
			c.due = c.due.Add(proxy.cancelDelay)
		}
		proxy.statsChanged.Broadcast()
	}
	if p.finished {
		return
	}
	p.queue = append(p.queue, c)
	p.queued += len(c.data)
	p.changed.Broadcast()
	for p.queued >= p.window() && !p.closed && !p.finished {
		p.changed.Wait()
	}
}

func (p *pipe) window() int {
	switch {
	case p.bufferSize > 0:
		return p.bufferSize
	case p.lane.delay > 0:
		return delayWindow
	}
	return 4 * readSize
}

func (p *pipe) write() {
	p.proxy.mu.Lock()
	defer p.proxy.mu.Unlock()
	for !p.closed && !p.finished {
		if len(p.queue) == 0 || p.lane.blackHole {
			p.changed.Wait()
			continue
		}
		c := p.queue[0]
		switch wait := time.Until(c.due); {
		case wait > 0:
			p.unlocked(func() { p.clock.sleep(wait) })
		case c.end == nil:
			p.deliver(c.data)
		case errors.Is(c.end, io.EOF):
			_ = p.dst.CloseWrite() // if the peer has gone, the other pipe learns of it
			p.finished = true
		default:
			p.cut(RST)
		}
		p.changed.Broadcast()
	}
	if p.pipes[0].finished && p.pipes[1].finished {
		p.cut(FIN)
	}
}

// deliver writes as much of the first chunk as the faults allow at once.
func (p *pipe) deliver(data []byte) {
	n := len(data)
	trickle := p.lane.trickle
	if trickle {
		n = 1
	}
	var spring func(*link)
	if t := p.lane.trap; t != nil {
		n = min(n, t.remaining)
		if t.remaining -= n; t.remaining == 0 {
			spring = t.spring
			for _, pipe := range p.pipes {
				if pipe.lane.trap == t {
					pipe.lane.trap = nil
				}
			}
		}
	}
	p.count(data[:n])

	var err error
	if spring != nil {
		// The lock stays held, so that no answer to these bytes slips through
		// before the fault. The deadline keeps a full socket from holding it
		// for ever.
		_ = p.dst.SetWriteDeadline(time.Now().Add(5 * time.Second))
		_, err = p.dst.Write(data[:n])
		_ = p.dst.SetWriteDeadline(time.Time{})
		spring(p.link)
	} else {
		p.unlocked(func() {
			if _, err = p.dst.Write(data[:n]); trickle {
				p.clock.sleep(trickleGap)
			}
		})
	}
	// After a failed write the other pipe goes on: it may still hold the
	// peer's last words.
	p.finished = err != nil
	p.queued -= n
	if p.queue[0].data = data[n:]; n == len(data) {
		p.queue[0] = chunk{}
		p.queue = p.queue[1:]
	}
}

func (p *pipe) count(data []byte) {
	if len(data) == 0 {
		return
	}
	stats := &p.proxy.stats
	if p.direction == ToServer {
		stats.BytesToServer += int64(len(data))
	} else {
		stats.BytesToClient += int64(len(data))
		if p.asked {
			stats.RoundTrips++
		}
	}
	p.asked = p.direction == ToServer
	if p.proxy.recording {
		p.lane.record = append(p.lane.record, data...)
	}
	p.proxy.statsChanged.Broadcast()
}

func (p *pipe) unlocked(f func()) {
	p.proxy.mu.Unlock()
	defer p.proxy.mu.Lock()
	f()
}
