package pool

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/pqwire/pqwire/conn"
	"github.com/pqwire/pqwire/internal/session"
)

var errUnfit = errors.New("new connections keep closing, or missing their target_session_attrs, before their first use")

// WithConn calls f with a connection of its own, for COPY, large objects,
// batches, pipelines, LISTEN and session locks. ctx bounds only the wait for it.
// f is called at most once, and must not keep the connection. If f leaves a
// transaction or a result open, the connection is closed rather than used again.
func (p *Pool) WithConn(ctx context.Context, f func(*conn.Conn) error) error {
	m, err := p.attempt(ctx, nil, "", func(m *member) error { return m.inner().Check(ctx) })
	if err != nil {
		return err
	}
	defer m.release()
	return f(m.conn)
}

// attempt calls try on m, or if that is nil on any connection, and again on
// another for as long as the connection proves dead before anything has run.
// sql is the statement that try runs, if it runs one. Unless attempt returns an
// error, the caller has to release the connection.
func (p *Pool) attempt(ctx context.Context, m *member, sql string, try func(*member) error) (*member, error) {
	for tries := 0; ; tries, m = tries+1, nil {
		var err error
		if m == nil {
			if err = p.enter(ctx); err != nil {
				return nil, err
			}
			if m, err = p.lend(ctx); err != nil {
				return nil, err
			}
		}
		dead, err := p.try(m, sql, try)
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
func (p *Pool) try(m *member, sql string, f func(*member) error) (dead bool, err error) {
	succeeded := false
	defer func() {
		if !succeeded {
			dead = m.conn.IsClosed()
			m.release()
		}
	}()
	if sql != "" && p.sharing.Load() {
		start := time.Since(epoch)
		err = f(m)
		p.slow.note(m, sql, time.Since(epoch)-start, true, err)
	} else {
		err = f(m)
	}
	succeeded = err == nil
	return false, err
}

// lend finds a connection for a caller who has a place in the line.
func (p *Pool) lend(ctx context.Context) (*member, error) {
	return p.lendIf(ctx, func(m *member) bool { return m.inner().Revalidate(ctx) })
}

// lendIf returns a connection that is fit, and discards the others that it
// meets. After an error, which is safe to retry, the place in the line is gone.
func (p *Pool) lendIf(ctx context.Context, fit func(*member) bool) (lent *member, _ error) {
	var l lease
	defer func() {
		if lent != nil {
			return
		}
		if l != nil { // fit panicked
			p.discard(l)
		}
		p.line.leave()
	}()
	for unfitNew := 0; unfitNew <= p.config.MaxConns && p.life.Err() == nil; {
		var err error
		if l, err = p.members.Acquire(ctx); err != nil {
			return nil, p.refusal(ctx, err)
		}
		// A new connection gets one use, however short its lifetime is.
		m := l.Value()
		if (m.lease == nil || !m.expired()) && p.life.Err() == nil && fit(m) {
			m.lease = l
			return m, nil
		}
		if m.lease == nil {
			unfitNew++
		}
		p.discard(l)
		l = nil
	}
	return nil, p.refusal(ctx, errUnfit)
}

// refusal is the error of a call for which no connection could be opened.
func (p *Pool) refusal(ctx context.Context, err error) error {
	switch {
	case p.life.Err() != nil:
		return errClosed
	case ctx.Err() != nil:
		err = fmt.Errorf("%w, before the pool had a connection ready", session.ContextError(ctx))
	}
	return session.NotRun(err)
}

func (p *Pool) release(m *member) {
	if m.inner().Reusable() && p.life.Err() == nil {
		m.lease.Release()
	} else {
		p.discard(m.lease)
	}
	p.line.leave()
}
