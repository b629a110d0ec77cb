package faulttest

import (
	"bytes"
	"context"
	"fmt"
	"runtime"
	"testing"

	"github.com/jackc/pgproto3/v2"
	"github.com/stretchr/testify/require"

	"github.com/pqwire/pqwire/conn"
	"github.com/pqwire/pqwire/internal/testing/fakeserver"
	"github.com/pqwire/pqwire/internal/testing/pgtest"
	"github.com/pqwire/pqwire/internal/testing/race"
	"github.com/pqwire/pqwire/types"
)

func TestAHostileServerGetsAnErrorAndAClosedConnection(t *testing.T) {
	cases := map[string][]byte{
		"length below 4":        fakeserver.Header('D', 3),
		"negative length":       fakeserver.Header('D', -1),
		"negative field length": fakeserver.Frame('D', []byte{0, 1, 0xff, 0xff, 0xff, 0xfe}),
		"field past the end":    fakeserver.Frame('D', []byte{0, 1, 0, 0, 0, 9, 'x'}),
		"more fields":           fakeserver.Encode(fakeserver.Row("1", "2")),
		"fewer fields":          fakeserver.Encode(fakeserver.Row()),
		"unknown message":       fakeserver.Frame('?', nil),
		"early ReadyForQuery":   fakeserver.Encode(fakeserver.Idle()),
		"second BindComplete":   fakeserver.Encode(&pgproto3.BindComplete{}),
		"late authentication":   fakeserver.Encode(&pgproto3.AuthenticationOk{}),
	}
	eachWay(t, func(t *testing.T, w way) {
		try := func(name string, reply []byte, want error) {
			_, config := w.stage(t, nil, func(c *fakeserver.Conn) {
				c.SendRaw(reply)
				if want == conn.ErrClosed { //nolint:errorlint // the sentinel itself
					runtime.Goexit()
				}
				c.Drain()
			})
			c := w.open(t, config)
			var before, after runtime.MemStats
			runtime.ReadMemStats(&before)
			err := start(t, func() error { return c.scan(t.Context(), staged, new(string)) })(patience)
			runtime.ReadMemStats(&after)
			require.ErrorIs(t, err, want, name)
			require.True(t, c.native.IsClosed(), name)
			require.Less(t, after.TotalAlloc-before.TotalAlloc, uint64(64<<20), name)
		}
		for name, reply := range cases {
			try(name, reply, conn.ErrProtocol)
		}
		try("900 MiB that never arrive", append(fakeserver.Header('D', 900<<20), make([]byte, 1<<20)...), conn.ErrClosed)
	})
}

func TestAShortBinaryValueFailsOnlyItsScan(t *testing.T) {
	eachWay(t, func(t *testing.T, w way) {
		_, config := w.stage(t, nil, func(c *fakeserver.Conn) { c.Send(fakeserver.Row("12"), fakeserver.Complete("SELECT 1")) })
		c := w.open(t, config)
		require.ErrorIs(t, c.scan(t.Context(), stagedBinary, new(int)), types.ErrMalformed)
		require.NoError(t, c.exec(t.Context(), "SELECT 1"))
	})
}

func TestAnEnormousIterationCountIsRefused(t *testing.T) {
	s := fakeserver.Start(t, fakeserver.Options{Stage: fakeserver.Started}, func(c *fakeserver.Conn) {
		c.Send(&pgproto3.AuthenticationSASL{AuthMechanisms: []string{"SCRAM-SHA-256"}})
		_, nonce, _ := bytes.Cut(fakeserver.Expect[pgproto3.SASLInitialResponse](c).Data, []byte(",r="))
		c.Send(&pgproto3.AuthenticationSASLContinue{Data: fmt.Appendf(nil, "r=%smore,s=c2FsdA==,i=2000000000", nonce)})
		c.Drain()
	})
	login := func(ctx context.Context, options string) error {
		return start(t, func() error { return second(conn.Connect(ctx, s.DSN()+" password=p"+options)) })(slack)
	}
	require.ErrorContains(t, login(t.Context(), ""), "max_scram_iterations")
	require.ErrorIs(t, login(within(t, 5*brief), " max_scram_iterations=2000000000"), context.DeadlineExceeded)
}

func TestEndlessMessagesEndWithTheGracePeriod(t *testing.T) {
	flood := bytes.Repeat(fakeserver.Encode(
		&pgproto3.NoticeResponse{Severity: "NOTICE", Code: "00000", Message: "again"},
		&pgproto3.NotificationResponse{Channel: "c", Payload: string(bytes.Repeat([]byte("x"), 7000))},
	), 20)
	eachWay(t, func(t *testing.T, w way) {
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		_, config := w.stage(t, nil, func(c *fakeserver.Conn) {
			for sent := 0; ; sent += len(flood) {
				if sent > 80<<20 || sent > 0 && (testing.Short() || w != way{}) {
					cancel()
				}
				c.SendRaw(flood)
			}
		})
		config.CancelGracePeriod = brief
		c := w.open(t, config)
		require.ErrorIs(t, start(t, func() error { return c.exec(ctx, staged) })(patience), context.Canceled)
		require.True(t, c.native.IsClosed())
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		require.Less(t, stats.HeapAlloc, uint64(64<<20))
		runtime.KeepAlive(c)
	})
}

func TestALargeValueArrivesUnlessItIsOverTheLimit(t *testing.T) {
	size := 500_000_000
	if testing.Short() || race.Enabled {
		size = 20_000_000
	}
	text := fmt.Sprintf("SELECT repeat(repeat('x', 1000), %d)", size/1000)
	var value []byte
	require.NoError(t, observer(t).scan(t.Context(), text, &value))
	require.Equal(t, size, bytes.Count(value, []byte("x")))

	c := way{}.open(t, way{}.config(t, pgtest.DSN(t)+" max_message_size=100000"))
	require.ErrorContains(t, c.scan(t.Context(), "SELECT repeat('x', 100001)", &value), "max_message_size")
	require.True(t, c.native.IsClosed())
}
