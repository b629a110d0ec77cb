package pool_test

import (
	"context"
	"runtime"
	"testing"
	"weak"

	"github.com/stretchr/testify/require"

	"github.com/pqwire/pqwire/conn"
	"github.com/pqwire/pqwire/internal/testing/pgtest"
	"github.com/pqwire/pqwire/pool"
)

// A heavyCaller gives up on a call with a large argument and a large value in its context.
type heavyCaller struct {
	argument, inContext weak.Pointer[byte]
	cancel              chan struct{}
	err                 chan error
}

func newHeavyCaller() *heavyCaller {
	return &heavyCaller{cancel: make(chan struct{}), err: make(chan error, 1)}
}

func (l *heavyCaller) call(p *pool.Pool) {
	type key struct{}
	argument, inContext := make([]byte, 64<<10), make([]byte, 64<<10)
	l.argument, l.inContext = weak.Make(&argument[0]), weak.Make(&inContext[0])
	ctx, cancel := context.WithCancel(context.WithValue(context.Background(), key{}, inContext))
	go func() { <-l.cancel; cancel() }()
	_, err := p.Exec(ctx, "SELECT $1::bytea", argument)
	l.err <- err
}

func (l *heavyCaller) leaveAndBeForgotten(t *testing.T) error {
	close(l.cancel)
	err := <-l.err
	until(t, func() bool {
		runtime.GC()
		return l.argument.Value() == nil && l.inContext.Value() == nil
	})
	return err
}

func TestCallerWhoLeavesWhileWaitingIsNotKeptInMemory(t *testing.T) {
	p := openShared(t, pgtest.DSN(t))
	require.NoError(t, p.WithConn(t.Context(), func(*conn.Conn) error {
		l := newHeavyCaller()
		go l.call(p)
		until(t, func() bool { return p.Waiting() == 1 })
		require.True(t, conn.SafeToRetry(l.leaveAndBeForgotten(t)))
		return nil
	}))
}

func TestCallerWhoLeavesBehindASlowStatementIsNotKeptInMemory(t *testing.T) {
	p := openShared(t, pgtest.DSN(t))
	for range 3 { // so that the connection knows the parameter's type
		run(t, p, "SELECT $1::bytea", []byte{0})
	}
	block, awaitWaiter, unlock := holdLock(t)
	l := newHeavyCaller()
	wait := together(t, p, func() { run(t, p, block) }, func() { l.call(p) })
	awaitWaiter()
	require.ErrorIs(t, l.leaveAndBeForgotten(t), conn.ErrOutcomeUnknown)
	unlock()
	wait()
}
