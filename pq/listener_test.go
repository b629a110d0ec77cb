package pq_test

import (
	"errors"
	"fmt"
	"net"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pqwire/pqwire/internal/testing/pgtest"
	"github.com/pqwire/pqwire/pq"
)

func TestListenerReconnectsAndMarksTheGap(t *testing.T) {
	db, addr := open(t, pgtest.DSN(t)), pgtest.Server(t).Addr
	var refuse atomic.Bool
	events := make(chan pq.ListenerEventType, 8)
	l := pq.NewDialListener(dialer(func() (net.Conn, error) {
		if refuse.Swap(false) {
			return nil, errors.New("refused")
		}
		return net.Dial("tcp", addr)
	}), pgtest.DSN(t)+" application_name=listener", time.Millisecond, time.Second, func(e pq.ListenerEventType, _ error) { events <- e })
	defer l.Close()
	require.NoError(t, errors.Join(l.Listen("Kept"), l.Listen("dropped"), l.Unlisten("dropped"), l.Ping()))
	assert.Same(t, pq.ErrChannelAlreadyOpen, l.Listen("Kept"))
	assert.Same(t, pq.ErrChannelNotOpen, l.Unlisten("dropped"))
	assert.IsType(t, &pq.Error{}, l.Listen(""))

	refuse.Store(true)
	run(t, db, `SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE application_name = 'listener'`)
	assert.Nil(t, <-l.Notify)
	assert.Equal(t, "[connected disconnected connectionAttemptFailed reconnected]", fmt.Sprint([]any{<-events, <-events, <-events, <-events}))
	run(t, db, `NOTIFY dropped; NOTIFY "Kept", 'é'`)
	assert.Equal(t, &pq.Notification{BePid: ask[int](t, db, `SELECT pg_backend_pid()`), Channel: "Kept", Extra: "é"}, <-l.Notify)

	require.NoError(t, l.Close())
	_, more := <-l.Notify
	assert.False(t, more)
	assert.ErrorIs(t, l.Close(), net.ErrClosed)
}

func TestUnreadNotificationsBlockNoCommandAndKeepTheirOrder(t *testing.T) {
	l := pq.NewListener(pgtest.DSN(t), time.Millisecond, time.Second, nil)
	defer l.Close()
	require.NoError(t, l.Listen("flood"))
	run(t, open(t, pgtest.DSN(t)), `SELECT pg_notify('flood', n::text) FROM generate_series(0, 299) n`)
	for n := range 300 {
		require.NoError(t, l.Ping())
		require.Equal(t, fmt.Sprint(n), (<-l.Notify).Extra)
	}
	require.NoError(t, errors.Join(l.UnlistenAll(), l.Listen("flood")))
}

func TestCloseEndsAListenThatWaitsForAConnection(t *testing.T) {
	l := pq.NewListener("nonsense", time.Hour, time.Hour, nil)
	result := make(chan error)
	go func() { result <- l.Listen("a") }()
	assert.Error(t, l.Ping())
	require.NoError(t, l.Close())
	assert.ErrorIs(t, <-result, net.ErrClosed)
}

func TestListenerConnTellsAFailedStatementFromALostConnection(t *testing.T) {
	notifications := make(chan *pq.Notification)
	l, err := pq.NewListenerConn(pgtest.DSN(t), notifications)
	require.NoError(t, err)
	defer l.Close()
	executed, err := l.ExecSimpleQuery(`x`)
	assert.True(t, executed)
	assert.EqualError(t, err, `pq: syntax error at or near "x" (42601)`)
	executed, _ = l.ExecSimpleQuery(`SELECT pg_terminate_backend(pg_backend_pid())`)
	assert.False(t, executed)
	_, more := <-notifications
	assert.False(t, more)
	assert.Error(t, l.Err())
}

// The goroutine that reads Notify is often the one that calls Listen.
func TestListenOutlivesAConnectionWhoseNotificationsAreUnread(t *testing.T) {
	db := open(t, pgtest.DSN(t))
	l := pq.NewListener(pgtest.DSN(t)+" application_name=unread", time.Millisecond, time.Second, nil)
	defer l.Close()
	defer time.AfterFunc(patience, func() { l.Close() }).Stop()
	require.NoError(t, l.Listen("flood"))
	run(t, db, `SELECT pg_notify('flood', n::text) FROM generate_series(0, 99) n`)
	require.Eventually(t, func() bool { return len(l.Notify) == cap(l.Notify) }, patience, time.Millisecond)
	for _, channel := range []string{"second", "third"} { // the second time, it is the marker that waits
		for ask[bool](t, db, `SELECT count(pg_terminate_backend(pid)) > 0 FROM pg_stat_activity WHERE application_name = 'unread'`) {
			if l.Ping() != nil {
				break
			}
		}
		require.NoError(t, l.Listen(channel))
	}
	run(t, db, `NOTIFY third`)
	var last *pq.Notification
	for n := range l.Notify {
		if n != nil && n.Channel == "third" {
			assert.Nil(t, last, "the gap is marked")
			return
		}
		last = n
	}
	t.Error("the notification never came")
}

const patience = 20 * time.Second

func TestCloseMayRaceWithEveryCall(t *testing.T) {
	for round := range 8 {
		l := pq.NewListener(pgtest.DSN(t), time.Millisecond, time.Second, nil)
		if round > 0 {
			require.NoError(t, l.Listen("race"))
		}
		var calls sync.WaitGroup
		for _, call := range []func() error{l.Ping, l.UnlistenAll, func() error { return l.Listen("race") }} {
			calls.Go(func() {
				for !errors.Is(call(), net.ErrClosed) {
					runtime.Gosched()
				}
			})
		}
		for range round {
			require.NoError(t, l.Ping())
		}
		require.NoError(t, l.Close())
		calls.Wait()
		_, more := <-l.Notify
		assert.False(t, more)
	}
}

func TestDroppedBacklogIsMarkedAsAGap(t *testing.T) {
	l := pq.NewListener(pgtest.DSN(t), time.Millisecond, time.Second, nil)
	defer l.Close()
	defer time.AfterFunc(patience, func() { l.Close() }).Stop()
	require.NoError(t, l.Listen("flood"))
	run(t, open(t, pgtest.DSN(t)), `SELECT pg_notify('flood', rpad(n::text, 7900)) FROM generate_series(1, 2400) n`)
	for range 50 { // a command takes in all that has arrived
		_ = l.Ping()
	}
	for n := range l.Notify {
		if n == nil {
			return
		}
	}
	t.Error("no gap was marked")
}
