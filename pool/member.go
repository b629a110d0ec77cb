package pool

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/jackc/puddle/v2"

	"github.com/pqwire/pqwire/conn"
	"github.com/pqwire/pqwire/internal/query"
)

// A member is one connection of the pool. Its fields belong to whoever has leased it.
type member struct {
	conn      *conn.Conn
	expires   time.Time     // zero for never
	roundTrip time.Duration // about the quickest of late; zero until one is timed
	lease     lease         // under which it is in use; nil until its first use
	release   func()        // gives that lease back; made once, to save an allocation a query
}

type lease = *puddle.Resource[*member]

func (m *member) inner() *query.Conn { return (*query.Conn)(m.conn) }

func (m *member) expired() bool { return !m.expires.IsZero() && time.Until(m.expires) <= 0 }

func (p *Pool) connect(ctx context.Context) (*member, error) {
	m := new(member)
	if err := query.Contain(func() error { return p.open(ctx, m) }); err != nil {
		if m.conn != nil {
			_ = m.conn.Close()
		}
		return nil, err
	}
	m.release = func() { p.release(m) }
	if lifetime := p.config.MaxLifetime; lifetime > 0 {
		m.expires = time.Now().Add(lifetime - rand.N(lifetime/10+1))
	}
	p.opened.Add(1)
	return m, nil
}

// open connects m, between the hooks.
func (p *Pool) open(ctx context.Context, m *member) (err error) {
	config, limit := p.connConfig, max(p.connConfig.ConnectTimeout, connectTimeout)
	if hook := p.config.BeforeConnect; hook != nil {
		config = config.Clone()
		ctx, cancel := context.WithTimeout(ctx, limit)
		defer cancel()
		if err := hook(ctx, config); err != nil {
			return fmt.Errorf("BeforeConnect: %w", err)
		}
	}
	if m.conn, err = conn.ConnectConfig(ctx, config); err != nil || p.config.AfterConnect == nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	if err := p.config.AfterConnect(ctx, m.conn); err != nil {
		return fmt.Errorf("AfterConnect: %w", err)
	}
	if !m.inner().Revalidate(ctx) {
		return errors.New("AfterConnect left the connection closed, in a transaction, with rows open or off its target_session_attrs")
	}
	return nil
}

// discard closes a leased connection and frees its place.
func (p *Pool) discard(l lease) {
	m := l.Value()
	_ = m.conn.Close() // first, to stay within MaxConns
	l.Hijack()
	p.disconnect(m)
}

// disconnect is the end of a connection that no longer counts towards the pool's size.
func (p *Pool) disconnect(m *member) {
	_ = m.conn.Close()
	p.closed.Add(1)
	select {
	case p.shrunk <- struct{}{}:
	default:
	}
}
