package netfault

import "time"

// Direction selects the flow that a fault applies to.
type Direction int

// The directions.
const (
	ToServer Direction = 1 << iota
	ToClient
	Both = ToServer | ToClient
)

// CutMode is the way in which a connection ends.
type CutMode int

const (
	// FIN is an orderly close: the peers read an end of file.
	FIN CutMode = iota
	// RST is an abort: the peers get "connection reset".
	RST
)

// Forever is a delay that no test outlasts.
const Forever = 24 * time.Hour

// lane is the state of one direction, shared by all connections.
type lane struct {
	delay     time.Duration
	blackHole bool
	trickle   bool
	trap      *trap
	record    []byte
}

// trap is a fault that waits for a number of bytes to pass.
type trap struct {
	remaining int
	spring    func(*link) // runs with Proxy.mu held
}

// change runs f under the lock, and lets every pipe look at its faults again.
func (p *Proxy) change(f func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	f()
	for l := range p.links {
		l.wake()
	}
}

func (p *Proxy) changeLanes(d Direction, f func(*lane)) {
	p.change(func() {
		if d&ToServer != 0 {
			f(&p.toServer)
		}
		if d&ToClient != 0 {
			f(&p.toClient)
		}
	})
}

// Delay makes bytes arrive later, as distance does: bytes in flight overlap,
// so throughput is kept. Delay(Both, d) adds 2d to a round trip.
func (p *Proxy) Delay(d Direction, delay time.Duration) {
	p.changeLanes(d, func(l *lane) { l.delay = delay })
}

// DelayCancels holds each unencrypted CancelRequest for the given time. It
// arrives even if its sender has hung up by then. Zero ends the fault.
func (p *Proxy) DelayCancels(delay time.Duration) { p.change(func() { p.cancelDelay = delay }) }

// DelayNew holds the first bytes of each connection made from now on. With the
// session already open, this delays cancel requests under TLS too. Zero ends
// the fault.
func (p *Proxy) DelayNew(delay time.Duration) { p.change(func() { p.newDelay = delay }) }

// Trickle turns delivery of one byte at a time on or off.
func (p *Proxy) Trickle(d Direction, on bool) {
	p.changeLanes(d, func(l *lane) { l.trickle = on })
}

// BlackHole stops all delivery, even of a close, on open and new connections.
// A sender blocks once the buffers are full.
func (p *Proxy) BlackHole(d Direction) {
	p.changeLanes(d, func(l *lane) { l.blackHole = true })
}

// BlackHoleAfter starts a black hole in both directions once n more bytes have
// gone in direction d. It counts as CutAfter does, and replaces a pending cut.
func (p *Proxy) BlackHoleAfter(d Direction, n int) {
	p.setTrap(d, n, func(*link) { p.toServer.blackHole, p.toClient.blackHole = true, true })
}

// Cut ends every open connection now, on both sides. New ones work.
func (p *Proxy) Cut(mode CutMode) {
	p.change(func() {
		for l := range p.links {
			l.cut(mode)
		}
	})
}

// CutAfter delivers exactly n more bytes in direction d, counted over all
// connections, then cuts the one that carried the last of them. With n zero it
// cuts the next one to carry a byte, and delivers nothing. It acts once.
func (p *Proxy) CutAfter(d Direction, n int, mode CutMode) {
	p.setTrap(d, n, func(l *link) { l.cut(mode) })
}

func (p *Proxy) setTrap(d Direction, n int, spring func(*link)) {
	t := &trap{n, spring}
	p.changeLanes(d, func(l *lane) { l.trap = t })
}

// Heal ends every fault above. What a black hole held is delivered, as TCP
// would retransmit it; bytes that are already delayed keep their delay.
func (p *Proxy) Heal() {
	p.change(func() {
		p.toServer, p.toClient = lane{record: p.toServer.record}, lane{record: p.toClient.record}
		p.newDelay, p.cancelDelay = 0, 0
	})
}

// SetBuffers limits the proxy's socket buffers and its own queue to about size
// bytes each, for new connections, so that a sender soon feels a peer that does
// not read. Below 64 KiB, loopback TCP itself becomes very slow.
func (p *Proxy) SetBuffers(size int) { p.change(func() { p.bufferSize = size }) }

// SetTarget sends new connections to another address.
func (p *Proxy) SetTarget(target string) { p.change(func() { p.target = target }) }
