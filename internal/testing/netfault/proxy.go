package netfault

import (
	"context"
	"fmt"
	"net"
	"sync"
	"testing"
	"time"
)

// Proxy relays each connection that it accepts to one target address.
type Proxy struct {
	Addr string // for net.Dial
	Port int

	listener *net.TCPListener
	closing  context.Context
	close    context.CancelFunc
	workers  sync.WaitGroup

	// mu guards what follows, and the state of every link and pipe.
	mu            sync.Mutex
	statsChanged  sync.Cond
	target        string
	links         map[*link]struct{}
	toServer      lane
	toClient      lane
	newDelay      time.Duration
	cancelDelay   time.Duration
	bufferSize    int
	holdUntilSync bool
	recording     bool
	stats         Stats
}

// Start returns a proxy for target (host:port) that closes when the test ends.
func Start(t testing.TB, target string) *Proxy {
	t.Helper()
	p, err := Listen(target)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(p.Close)
	return p
}

// Listen returns a proxy for target (host:port). The caller closes it.
func Listen(target string) (*Proxy, error) {
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		return nil, fmt.Errorf("netfault: %w", err)
	}
	addr := listener.Addr().(*net.TCPAddr)
	p := &Proxy{Addr: addr.String(), Port: addr.Port, listener: listener, target: target, links: map[*link]struct{}{}}
	p.statsChanged.L = &p.mu
	p.closing, p.close = context.WithCancel(context.Background())
	p.workers.Go(func() {
		for {
			client, err := listener.AcceptTCP()
			if err != nil {
				return
			}
			p.workers.Go(func() { p.relay(client) })
		}
	})
	return p, nil
}

// DSN returns a keyword/value connection string redirected to the proxy.
func (p *Proxy) DSN(dsn string) string {
	return fmt.Sprintf("%s host=127.0.0.1 port=%d", dsn, p.Port)
}

// Close ends every connection, refuses new ones, and waits for the proxy's
// goroutines. It may be called more than once.
func (p *Proxy) Close() {
	p.close()
	_ = p.listener.Close() // fails only if already closed
	p.Cut(FIN)
	p.workers.Wait()
}

func (p *Proxy) relay(client *net.TCPConn) {
	p.mu.Lock()
	target := p.target
	p.mu.Unlock()
	server, err := new(net.Dialer).DialContext(p.closing, "tcp", target)

	p.mu.Lock()
	defer p.mu.Unlock()
	p.stats.Connections++
	p.statsChanged.Broadcast()
	if err != nil {
		hangUp(client, RST)
		return
	}
	l := newLink(p, client, server.(*net.TCPConn))
	p.links[l] = struct{}{}
	p.stats.Open++
	if p.closing.Err() != nil {
		l.cut(FIN)
	}
	for _, pipe := range l.pipes {
		p.workers.Go(pipe.read)
		p.workers.Go(pipe.write)
	}
}
