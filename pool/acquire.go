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

// Acquire lends a connection until its Release: for batches, pipelines, COPY, large
// objects and session locks. ctx bounds only the wait for it.
func (p *Pool) Acquire(ctx context.Context) (*conn.Held, error) {
	pc, err := p.attempt(ctx, nil, "", func(pc *pooledConn) error { return pc.inner().Check(ctx) })
	if err != nil {
		return nil, err
	}
	return pc.lend(), nil
}

// AcquireIdle acquires the connections that are idle now, such as to run a statement on
// each. It opens none, and leaves out any that prove dead or that BeforeAcquire refuses.
func (p *Pool) AcquireIdle(ctx context.Context) []*conn.Held {
	var idle []*pooledConn
	p.conns.takeWhere(func(pc *pooledConn, _ time.Duration) bool {
		if !p.slots.tryAcquire() {
			return false
		}
		idle = append(idle, pc)
		return true
	})
	var held []*conn.Held
	for _, pc := range idle {
		p.acquired.Add(1)
		pc.used = true
		if _, err := p.try(ctx, pc, "", func(pc *pooledConn) error { return pc.inner().Check(ctx) }); err == nil {
			held = append(held, pc.lend())
		}
	}
	return held
}

// WithConn calls f with a connection of its own, and releases it afterwards.
// ctx bounds only the wait for it. f is called at most once, and must not keep the
// connection. If f leaves a transaction or a result open, the connection is closed
// rather than used again.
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
		dead, err := p.try(ctx, pc, sql, try)
		if err == nil {
			return pc, nil
		}
		// Every connection can be dead at once, after a restart.
		if !dead || !conn.SafeToRetry(err) || tries >= p.config.MaxConns {
			return nil, err
		}
	}
}

// try runs BeforeAcquire and f, and releases the connection if either fails or panics.
func (p *Pool) try(ctx context.Context, pc *pooledConn, sql string, f func(*pooledConn) error) (dead bool, err error) {
	if p.config.BeforeAcquire != nil {
		if dead, err = p.beforeAcquire(ctx, pc); err != nil {
			pc.release()
			return dead, err
		}
	}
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
		checking = pc
		// A new connection gets one use, however short its lifetime is.
		expired := pc.used && pc.expired()
		ok := !expired && p.ctx.Err() == nil && fit(pc)
		checking = nil
		if ok {
			if p.config.MinIdleConns > 0 && p.lacks(p.conns.counts()) {
				p.requestRefill()
			}
			p.acquired.Add(1)
			pc.used, releaseSlot = true, false
			return pc, nil
		}
		if expired {
			pc.closeReason = closedOld
		} else if !pc.used {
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

// release gives back a connection and its slot. Cleaning it up happens in the
// background, where it cannot hold its user past a deadline.
func (p *Pool) release(pc *pooledConn) {
	reusable := pc.inner().Reusable()
	if reusable && (p.config.ResetSession || p.config.AfterRelease != nil) {
		go func() { p.finishRelease(pc, p.afterRelease(pc)) }()
		return
	}
	p.finishRelease(pc, reusable)
}

func (p *Pool) finishRelease(pc *pooledConn, keep bool) {
	if keep {
		pc.lastUsed = time.Since(epoch)
		p.putIdle(pc)
	} else {
		p.discard(pc)
	}
	p.slots.release()
}
