package pool

import (
	"cmp"
	"context"
	"errors"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/puddle/v2"

	"github.com/pqwire/pqwire/conn"
	"github.com/pqwire/pqwire/internal/engine"
	"github.com/pqwire/pqwire/internal/session"
)

// ErrClosed means that the pool was closed before the call got a connection.
var ErrClosed = errors.New("pool is closed")

// A Pool is safe for concurrent use.
type Pool struct {
	config     Config
	connConfig *conn.Config
	members    *puddle.Pool[*member]
	waiting    waitingList

	life    context.Context // ends at Close
	end     context.CancelFunc
	upkeep  sync.WaitGroup
	opened  atomic.Int64
	closed  atomic.Int64
	shared  atomic.Int64
	sharing atomic.Bool // Share is set, and no pooler has ruled it out
}

// A member is one connection of the pool.
type member struct {
	conn    *conn.Conn
	expires time.Time // zero for never
	lease   lease     // under which it is in use
	release func()    // gives that lease back; made once, to save an allocation a query
}

type lease = *puddle.Resource[*member]

func (m *member) engine() *engine.Conn { return (*engine.Conn)(m.conn) }

func (m *member) expired() bool { return !m.expires.IsZero() && time.Until(m.expires) <= 0 }

// New returns a pool for dsn, which is read as by [conn.ParseConfig]. It opens
// one connection under ctx, so that a wrong address or password shows at once.
func New(ctx context.Context, dsn string, config Config) (*Pool, error) {
	connConfig, err := conn.ParseConfig(dsn)
	if err != nil {
		return nil, err
	}
	return NewFromConfig(ctx, connConfig, config)
}

// NewFromConfig is New with typed connection settings, of which it keeps a copy.
func NewFromConfig(ctx context.Context, connConfig *conn.Config, config Config) (*Pool, error) {
	config, err := config.withDefaults()
	if err != nil {
		return nil, err
	}
	p := &Pool{config: config, connConfig: connConfig.Clone()}
	p.connConfig.ConnectTimeout = cmp.Or(p.connConfig.ConnectTimeout, connectTimeout)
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

func (p *Pool) connect(ctx context.Context) (*member, error) {
	config := p.connConfig
	if p.config.BeforeConnect != nil {
		config = config.Clone()
		if err := p.config.BeforeConnect(ctx, config); err != nil {
			return nil, err
		}
	}
	c, err := conn.ConnectConfig(ctx, config)
	if err != nil {
		return nil, err
	}
	m := &member{conn: c}
	if err := p.setUp(ctx, m); err != nil {
		_ = c.Close()
		return nil, err
	}
	m.release = func() { p.release(m) }
	if lifetime := p.config.MaxLifetime; lifetime > 0 {
		m.expires = time.Now().Add(lifetime - rand.N(lifetime/10+1))
	}
	p.opened.Add(1)
	return m, nil
}

func (p *Pool) setUp(ctx context.Context, m *member) error {
	if p.config.AfterConnect == nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, max(p.connConfig.ConnectTimeout, connectTimeout))
	defer cancel()
	if err := p.config.AfterConnect(ctx, m.conn); err != nil {
		return err
	}
	if !m.engine().Reusable() {
		return errors.New("AfterConnect left the connection closed, in a transaction or with rows open")
	}
	return nil
}

func (p *Pool) disconnect(m *member) {
	_ = m.conn.Close()
	p.closed.Add(1)
}

// acquire returns a connection for the caller alone. An error is safe to retry.
func (p *Pool) acquire(ctx context.Context) (*member, error) {
	for {
		if p.life.Err() != nil {
			return nil, session.NotRun(ErrClosed)
		}
		l, err := p.members.Acquire(ctx)
		switch {
		case errors.Is(err, puddle.ErrClosedPool):
			return nil, session.NotRun(ErrClosed)
		case err != nil:
			return nil, session.NotRun(cmp.Or(session.ContextError(ctx), err))
		}
		if m := p.admit(ctx, l); m != nil {
			return m, nil
		}
	}
}

// admit returns the leased connection, or else destroys it as unfit.
func (p *Pool) admit(ctx context.Context, l lease) *member {
	m := l.Value()
	// A new connection gets one use, however short its lifetime is.
	if m.lease != nil && m.expired() || !m.engine().Revalidate(ctx) {
		l.Destroy()
		return nil
	}
	m.lease = l
	return m
}

func (p *Pool) release(m *member) {
	if m.engine().Reusable() {
		m.lease.Release()
	} else {
		m.lease.Destroy()
	}
}

// WithConn calls f with a connection of its own, for COPY, large objects,
// pipelines and LISTEN. f must not keep it. If f leaves a transaction or a
// result open, the connection is closed rather than used again.
func (p *Pool) WithConn(ctx context.Context, f func(*conn.Conn) error) error {
	m, err := p.attempt(ctx, nil, func(m *member) error { return m.engine().Check(ctx) })
	if err != nil {
		return err
	}
	defer m.release()
	return f(m.conn)
}

// attempt calls try on m, or if that is nil on any connection, and again on
// another for as long as the connection proves dead before anything has run.
// Unless it returns an error, the caller has to release the connection.
func (p *Pool) attempt(ctx context.Context, m *member, try func(*member) error) (*member, error) {
	for tries := 0; ; tries, m = tries+1, nil {
		var err error
		if m == nil {
			if m, err = p.acquire(ctx); err != nil {
				return nil, err
			}
		}
		dead, err := m.try(try)
		if err == nil {
			return m, nil
		}
		// Every connection can be dead at once, after a restart.
		if !dead || !conn.SafeToRetry(err) || tries >= p.config.MaxConns {
			return nil, err
		}
	}
}

// try releases the connection if f fails or panics.
func (m *member) try(f func(*member) error) (dead bool, err error) {
	succeeded := false
	defer func() {
		if !succeeded {
			dead = m.conn.IsClosed()
			m.release()
		}
	}()
	err = f(m)
	succeeded = err == nil
	return false, err
}

// Close closes the idle connections, and each of the others when its user is
// done with it. It does not wait for those. Closing twice does nothing.
func (p *Pool) Close() error {
	p.end()
	p.upkeep.Wait()
	for _, l := range p.members.AcquireAllIdle() {
		m := l.Value()
		l.Hijack()
		p.disconnect(m)
	}
	go p.members.Close()
	return nil
}
