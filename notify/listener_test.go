package notify_test

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pqwire/pqwire/conn"
	"github.com/pqwire/pqwire/internal/testing/netfault"
	"github.com/pqwire/pqwire/internal/testing/pgtest"
	"github.com/pqwire/pqwire/notify"
)

func TestMain(m *testing.M) { pgtest.Main(m) }

var errRefused = errors.New("refused")

// A rig is a listener to the test's own channel behind a proxy, and a direct sender.
type rig struct {
	*notify.Listener
	t      *testing.T
	proxy  *netfault.Proxy
	sender *conn.Conn
	refuse atomic.Bool
	errs   chan error // what OnError was told, as far as there is room
}

func start(t *testing.T, options notify.Options) *rig {
	t.Helper()
	t.Parallel()
	r := &rig{t: t, proxy: netfault.Start(t, pgtest.Server(t).Addr), errs: make(chan error, 16)}
	config, err := conn.ParseConfig(r.proxy.DSN(pgtest.DSN(t)) + " cancel_grace_period=100ms")
	require.NoError(t, err)
	config.OnNotification = func(*conn.Notification) { t.Error("the config's handler took a notification") }
	config.Dialer = func(ctx context.Context, network, address string) (net.Conn, error) {
		if r.refuse.Load() {
			return nil, errRefused
		}
		return new(net.Dialer).DialContext(ctx, network, address)
	}
	options.MaxPause = 5 * time.Millisecond
	options.OnError = func(err error) {
		select {
		case r.errs <- err:
		default:
		}
	}
	r.Listener, err = notify.Listen(t.Context(), config, options, t.Name())
	require.NoError(t, err)
	r.sender, err = conn.Connect(t.Context(), pgtest.DSN(t))
	require.NoError(t, err)
	t.Cleanup(func() { r.Close(); r.sender.Close() })
	return r
}

func (r *rig) send(channel, payload string) notify.Event {
	r.t.Helper()
	_, err := r.sender.Exec(r.t.Context(), "SELECT pg_notify($1, $2)", channel, payload)
	require.NoError(r.t, err)
	return notify.Notification{Channel: channel, Payload: payload, PID: r.sender.PID()}
}

func (r *rig) next() notify.Event {
	ctx, cancel := context.WithTimeout(r.t.Context(), 30*time.Second)
	defer cancel()
	for event := range r.Events(ctx) {
		return event
	}
	return nil
}

func TestChannelsComeAndGo(t *testing.T) {
	r, ctx := start(t, notify.Options{}), t.Context()
	const odd = `Mixed "case"; é`
	for range 2 {
		require.NoError(t, errors.Join(r.Listen(ctx, odd), r.Listen(ctx, "*"), r.Unlisten(ctx, "*"), r.Unlisten(ctx, "never")))
	}
	r.send("*", "dropped")
	assert.Equal(t, r.send(odd, "é"), r.next())
	assert.Equal(t, r.send(t.Name(), ""), r.next())
	for _, bad := range []string{"", "a\x00b", strings.Repeat("n", 64)} {
		assert.ErrorContains(t, r.Listen(ctx, bad), "1 to 63 bytes")
	}
}

func TestAnOutageIsOneGapAndEveryChannelSurvivesIt(t *testing.T) {
	r := start(t, notify.Options{})
	require.NoError(t, errors.Join(r.Listen(t.Context(), "outage kept"), r.Listen(t.Context(), "outage dropped")))
	r.refuse.Store(true)
	r.proxy.Cut(netfault.RST)
	lost := <-r.errs
	assert.ErrorIs(t, lost, conn.ErrClosed)
	assert.ErrorIs(t, <-r.errs, errRefused)
	r.send(t.Name(), "missed")
	require.NoError(t, r.Unlisten(t.Context(), "outage dropped"))
	ctx, cancel := context.WithTimeout(t.Context(), 10*time.Millisecond)
	defer cancel()
	assert.ErrorIs(t, r.Listen(ctx, "outage late"), context.DeadlineExceeded)

	r.refuse.Store(false)
	assert.Equal(t, notify.Gap{Err: lost}, r.next())
	r.send("outage dropped", "")
	r.send("outage late", "")
	assert.Equal(t, r.send("outage kept", "a"), r.next())
	assert.Equal(t, r.send(t.Name(), "b"), r.next())
}

func TestASilentLossIsNoticed(t *testing.T) {
	r := start(t, notify.Options{PingPeriod: 200 * time.Millisecond})
	r.proxy.BlackHole(netfault.Both)
	assert.ErrorIs(t, <-r.errs, conn.ErrClosed)
	r.proxy.Heal()
	assert.IsType(t, notify.Gap{}, r.next())
}

func TestUnreadEventsBlockNoCommandAndKeepTheirOrder(t *testing.T) {
	r := start(t, notify.Options{})
	_, err := r.sender.Exec(t.Context(), "SELECT pg_notify($1, n::text) FROM generate_series(0, 99) n", t.Name())
	require.NoError(t, err)
	for n := range 100 {
		require.NoError(t, r.Listen(t.Context(), fmt.Sprint("unread ", n)))
		require.Equal(t, notify.Notification{Channel: t.Name(), Payload: fmt.Sprint(n), PID: r.sender.PID()}, r.next())
	}
}

func TestTheReaderMayListenWhileTheConnectionIsLost(t *testing.T) {
	r := start(t, notify.Options{})
	r.send(t.Name(), "unread")
	require.NoError(t, r.Listen(t.Context(), "reader first"))
	r.proxy.Cut(netfault.FIN)
	require.NoError(t, r.Listen(t.Context(), "reader second"))
	assert.IsType(t, notify.Gap{}, r.next())
	assert.Equal(t, r.send("reader second", ""), r.next())
}

func TestEventsEndWithTheContextOrTheListener(t *testing.T) {
	r := start(t, notify.Options{})
	sent := r.send(t.Name(), "kept")
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	for event := range r.Events(ctx) {
		t.Errorf("got %v after the context had ended", event)
	}
	for event := range r.Events(t.Context()) {
		assert.Equal(t, sent, event)
		require.NoError(t, r.Close())
	}
	assert.ErrorIs(t, r.Listen(t.Context(), "a"), notify.ErrClosed)
	assert.NoError(t, r.Close())
	assert.Empty(t, r.errs)
}

func TestListenFailsAtOnce(t *testing.T) {
	t.Parallel()
	config, err := conn.ParseConfig(pgtest.DSN(t) + " dbname=absent")
	require.NoError(t, err)
	_, err = notify.Listen(t.Context(), config, notify.Options{}, "a")
	assert.ErrorContains(t, err, `"absent" does not exist`)
	_, err = notify.Listen(t.Context(), config, notify.Options{MinPause: 2, MaxPause: 1})
	assert.ErrorContains(t, err, "MinPause 2ns and MaxPause 1ns")
	_, err = notify.Listen(t.Context(), nil, notify.Options{})
	assert.ErrorContains(t, err, "conn.Config is nil")
}
