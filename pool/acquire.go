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
	pc, err := p.attempt(ctx, nil, "", func(pc *pooledConn) error { return pc.inner().Check(ctx) })
	if err != nil {
		return err
	}
	defer pc.release()
	return f(pc.conn)
}

// attempt calls try on pc, or if that is nil on any connection, and again on
// another for as long as the connection proves dead before anything has run.
// sql is the statement that try runs, if it runs one. Unless attempt returns an
// error, the caller has to release the connection.
func (p *Pool) attempt(ctx context.Context, pc *pooledConn, sql string, try func(*pooledConn) error) (*pooledConn, error) {
	for tries := 0; ; tries, pc = tries+1, nil {
		var err error
		if pc == nil {
			if err = p.acquireSlot(ctx); err != nil {
				return nil, err
			}
			if pc, err = p.take(ctx); err != nil {
				return nil, err
			}
		}
		dead, err := p.try(pc, sql, try)
		if err == nil {
			return pc, nil
		}
		// Every connection can be dead at once, after a restart.
		if !dead || !conn.SafeToRetry(err) || tries >= p.config.MaxConns {
			return nil, err
		}
	}
}

// try releases the connection if f fails or panics.
func (p *Pool) try(pc *pooledConn, sql string, f func(*pooledConn) error) (dead bool, err error) {
	succeeded := false
	defer func() {
		if !succeeded {
			dead = pc.conn.IsClosed()
			pc.release()
		}
	}()
	if sql != "" && p.sharing.Load() {
		start := time.Since(epoch)
		err = f(pc)
		p.slow.note(pc, sql, time.Since(epoch)-start, true, err)
	} else {
		err = f(pc)
	}
	succeeded = err == nil
	return false, err
}

// take finds a connection for a caller who holds a slot.
func (p *Pool) take(ctx context.Context) (*pooledConn, error) {
	return p.takeIf(ctx, func(pc *pooledConn) bool { return pc.inner().Revalidate(ctx) })
}

// takeIf returns an idle or new connection that fit accepts, and discards the others
// that it meets. After an error, which is safe to retry, the slot has been released.
func (p *Pool) takeIf(ctx context.Context, fit func(*pooledConn) bool) (*pooledConn, error) {
	var checking *pooledConn
	releaseSlot := true
	defer func() {
		if checking != nil { // fit panicked
			p.discard(checking)
		}
		if releaseSlot {
			p.slots.release()
		}
	}()
	for unfitNew := 0; unfitNew <= p.config.MaxConns && p.ctx.Err() == nil && ctx.Err() == nil; {
		pc := p.conns.takeOrReserve()
		if pc.conn == nil {
			if err := p.connectFor(ctx, pc); err != nil {
				releaseSlot = false
				return nil, p.connectError(ctx, err)
			}
		}
		p.acquired.Add(1)
		checking = pc
		// A new connection gets one use, however short its lifetime is.
		ok := (!pc.used || !pc.expired()) && p.ctx.Err() == nil && fit(pc)
		checking = nil
		if ok {
			pc.used, releaseSlot = true, false
			return pc, nil
		}
		if !pc.used {
			unfitNew++
		}
		p.discard(pc)
	}
	return nil, p.connectError(ctx, errUnfit)
}

// connectError is the error of a call for which no connection could be opened.
func (p *Pool) connectError(ctx context.Context, err error) error {
	switch {
	case p.ctx.Err() != nil:
		return errClosed
	case ctx.Err() != nil:
		err = fmt.Errorf("%w, before the pool had a connection ready", session.ContextError(ctx))
	}
	return session.NotRun(err)
}

// release gives back a connection and its slot.
func (p *Pool) release(pc *pooledConn) {
	if pc.inner().Reusable() {
		pc.lastUsed = time.Since(epoch)
		p.putIdle(pc)
	} else {
		p.discard(pc)
	}
	p.slots.release()
}
