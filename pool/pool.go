package pool

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/puddle/v2"

	"github.com/pqwire/pqwire/conn"
	"github.com/pqwire/pqwire/internal/session"
)

// ErrClosed means that the pool was closed before the call got a connection.
// Nothing was sent.
var ErrClosed = errors.New("pool is closed")

var errClosed = session.NotRun(ErrClosed)

// A Pool lends connections, each for one statement, one transaction or one call
// of WithConn. It is safe for concurrent use.
type Pool struct {
	config       Config
	connConfig   *conn.Config
	checkTimeout time.Duration
	members      *puddle.Pool[*member]
	line         line
	waiting      waitingList
	slow         slowList

	life    context.Context // ends at Close
	end     context.CancelFunc
	upkeep  sync.WaitGroup
	shrunk  chan struct{} // tells the upkeep that a connection was closed
	opened  atomic.Int64
	closed  atomic.Int64
	shared  atomic.Int64
	sharing atomic.Bool // Share is set, and no pooler has ruled it out
}

// New returns a pool for dsn, which is read as by [conn.ParseConfig]. It opens
// one connection under ctx, so that a wrong address or password shows at once.
// ctx has no effect on the pool afterwards.
func New(ctx context.Context, dsn string, config Config) (*Pool, error) {
	connConfig, err := conn.ParseConfig(dsn)
	if err != nil {
		return nil, err
	}
	return ConnectConfig(ctx, connConfig, config)
}

// ConnectConfig is [New] with the settings that [conn.ConnectConfig] takes, of
// which it keeps a copy.
func ConnectConfig(ctx context.Context, connConfig *conn.Config, config Config) (*Pool, error) {
	if connConfig == nil {
		return nil, errors.New("the conn.Config is nil: use conn.ParseConfig or a literal")
	}
	config, err := config.withDefaults()
	if err != nil {
		return nil, err
	}
	p := &Pool{config: config, connConfig: connConfig.Clone(), checkTimeout: checkTimeout, shrunk: make(chan struct{}, 1)}
	p.connConfig.ConnectTimeout = cmp.Or(p.connConfig.ConnectTimeout, connectTimeout)
	p.line.places = make(chan struct{}, config.MaxConns)
	p.slow.least = leastSlow
	p.sharing.Store(config.Share)
	p.members, err = puddle.NewPool(&puddle.Config[*member]{
		Constructor: p.connect, Destructor: p.disconnect, MaxSize: int32(config.MaxConns),
	})
	if err != nil {
		return nil, err
	}
	if err := p.members.CreateResource(ctx); err != nil {
		p.members.Close()
		return nil, err
	}
	p.life, p.end = context.WithCancel(context.Background())
	p.upkeep.Go(p.keepHealthy)
	return p, nil
}

// Reset replaces every connection: the idle ones now, and each of the others
// when its user is done with it. It suits a change that only new sessions see,
// such as a new address or role setting. It does not wait.
func (p *Pool) Reset() { p.members.Reset() }

// Close closes the idle connections, and each of the others when its user is
// done with it. It does not wait for those. Calls that are waiting for a
// connection fail with [ErrClosed]. Closing twice does nothing.
func (p *Pool) Close() error {
	p.end()
	p.waiting.mu.Lock()
	p.staff()
	p.waiting.mu.Unlock()
	p.upkeep.Wait()
	for _, l := range p.members.AcquireAllIdle() {
		p.discard(l)
	}
	go p.members.Close() // which waits for the connections in use
	return nil
}
