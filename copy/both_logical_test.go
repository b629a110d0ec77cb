package pgcopy_test

import (
	"context"
	"encoding/binary"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/pqwire/pqwire/conn"
	pgcopy "github.com/pqwire/pqwire/copy"
	"github.com/pqwire/pqwire/internal/testing/netfault"
	"github.com/pqwire/pqwire/internal/testing/pgtest"
)

// A logicalSlot is a lasting slot, and a replication connection that runs through a proxy.
type logicalSlot struct {
	name     string
	admin, c *conn.Conn
	proxy    *netfault.Proxy
}

func newLogicalSlot(t *testing.T, settings string) *logicalSlot {
	s := &logicalSlot{admin: open(t, pgtest.DSN(t))}
	s.name = fmt.Sprint("slot", s.admin.PID())
	run(t, s.admin, "set synchronous_commit = on")
	run(t, s.admin, "select pg_create_logical_replication_slot($1, 'test_decoding')", s.name)
	t.Cleanup(func() {
		const drop = "select pg_drop_replication_slot($1)"
		require.Eventually(t, func() bool { // the slot is busy until its server process has gone
			_, err := s.admin.Exec(context.Background(), drop, s.name)
			return err == nil
		}, time.Minute, time.Millisecond)
	})
	s.proxy = netfault.Start(t, pgtest.Server(t).Addr)
	s.c = open(t, s.proxy.DSN(pgtest.DSN(t))+" replication=database"+settings)
	t.Cleanup(s.proxy.Heal)
	return s
}

func (s *logicalSlot) start(t *testing.T) *pgcopy.Stream {
	stream, err := pgcopy.Both(t.Context(), s.c, "START_REPLICATION SLOT "+s.name+" LOGICAL 0/0")
	require.NoError(t, err)
	return stream
}

func (s *logicalSlot) emit(t *testing.T, content string) {
	run(t, s.admin, "select pg_logical_emit_message(true, 'test', $1::text)", content)
}

// receiveChange returns the position of the next change that holds text.
func receiveChange(t *testing.T, stream *pgcopy.Stream, text string) uint64 {
	for {
		message, err := stream.ReceiveContext(t.Context())
		require.NoError(t, err)
		if message[0] == 'w' && strings.Contains(string(message[25:]), text) {
			return binary.BigEndian.Uint64(message[1:])
		}
	}
}

func endedContext() context.Context {
	ctx, cancel := context.WithCancel(context.Background())
	cancel()
	return ctx
}

func TestShutdownStoresTheLastPosition(t *testing.T) {
	slot := newLogicalSlot(t, patient)
	for i, ctx := range []context.Context{t.Context(), endedContext()} {
		slot.c = open(t, pgtest.DSN(t)+" replication=database"+patient)
		stream := slot.start(t)
		handled := fmt.Sprint("handled", i)
		slot.emit(t, handled)
		slot.emit(t, "unread")
		receiveChange(t, stream, handled)
		position := receiveChange(t, stream, "COMMIT")
		require.NoError(t, stream.Shutdown(ctx, standbyStatus(position)))
		const confirmed = "select (confirmed_flush_lsn - '0/0')::int8 from pg_replication_slots where slot_name = $1"
		require.EqualValues(t, position, value[int64](t, slot.admin, confirmed, slot.name))
		run(t, slot.c, "IDENTIFY_SYSTEM")
		require.Error(t, stream.Shutdown(ctx, standbyStatus(position)), "this message was not sent")
	}
}

func TestReceiveThatTimesOutLosesNothing(t *testing.T) {
	slot := newLogicalSlot(t, patient)
	stream := slot.start(t)
	_, err := stream.ReceiveContext(endedContext())
	require.Equal(t, context.Canceled, err)

	long := strings.Repeat("0123456789", 20_000)
	slot.proxy.BlackHoleAfter(netfault.ToClient, len(long)/2)
	slot.proxy.ResetStats()
	slot.emit(t, long)
	require.NoError(t, slot.proxy.Wait(t.Context(), func(s netfault.Stats) bool { return int(s.BytesToClient) >= len(long)/4 }))
	for range 2 { // the deadline falls in the middle of the long message
		ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
		for err = nil; err == nil; {
			_, err = stream.ReceiveContext(ctx)
		}
		cancel()
		require.Equal(t, context.DeadlineExceeded, err)
		require.NoError(t, stream.Send(standbyStatus(0)))
	}
	slot.proxy.Heal()
	receiveChange(t, stream, long)
	require.NoError(t, stream.Shutdown(t.Context(), nil))
}

func TestSilentServerCannotHoldShutdown(t *testing.T) {
	slot := newLogicalSlot(t, " cancel_grace_period=50ms")
	stream := slot.start(t)
	slot.proxy.BlackHole(netfault.Both)
	received := drain(stream)
	err := stream.Shutdown(endedContext(), standbyStatus(0))
	require.ErrorIs(t, err, context.Canceled)
	require.ErrorIs(t, err, conn.ErrClosed)
	require.NotErrorIs(t, err, conn.ErrOutcomeUnknown)
	require.Error(t, <-received)
	require.True(t, slot.c.IsClosed())
}

func TestLostStreamLeavesNoOutcomeInDoubt(t *testing.T) {
	slot := newLogicalSlot(t, "")
	stream := slot.start(t)
	slot.proxy.Cut(netfault.RST)
	for _, err := range []error{<-drain(stream), stream.Send(standbyStatus(0)), stream.Close()} {
		require.ErrorIs(t, err, conn.ErrClosed)
		require.NotErrorIs(t, err, conn.ErrOutcomeUnknown)
		require.False(t, conn.SafeToRetry(err))
	}
}
