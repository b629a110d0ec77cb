package pgcopy_test

import (
	"bytes"
	"context"
	"encoding/binary"
	"io"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pqwire/pqwire/conn"
	pgcopy "github.com/pqwire/pqwire/copy"
	"github.com/pqwire/pqwire/internal/testing/pgtest"
)

func startReplication(ctx context.Context, t *testing.T, c *conn.Conn) *pgcopy.Stream {
	t.Helper()
	var position string
	require.NoError(t, c.QueryRow(ctx, "IDENTIFY_SYSTEM").Scan(nil, nil, &position, nil))
	s, err := pgcopy.Both(ctx, c, "START_REPLICATION PHYSICAL "+position)
	require.NoError(t, err)
	return s
}

// statusUpdate asks the server for a keepalive in reply.
func statusUpdate() []byte {
	message := binary.BigEndian.AppendUint64([]byte{'r'}, 0)
	return append(append(message, make([]byte, 3*8)...), 1)
}

func drain(s *pgcopy.Stream) <-chan error {
	ended := make(chan error, 1)
	go func() {
		for {
			if _, err := s.Receive(); err != nil {
				ended <- err
				return
			}
		}
	}()
	return ended
}

func TestStreamCarriesWALAndStatusUpdates(t *testing.T) {
	c, writer := open(t, pgtest.DSN(t)+" replication=true"), openItems(t)
	s := startReplication(t.Context(), t, c)
	require.ErrorContains(t, c.Ping(t.Context()), "middle of a COPY")

	const marker = "this text travels in the WAL"
	run(t, writer, "set synchronous_commit = on")
	run(t, writer, "insert into items select i, $1 from generate_series(1, 3) i", marker)
	var wal []byte
	for !bytes.Contains(wal, []byte(marker)) {
		message, err := s.Receive()
		require.NoError(t, err)
		if message[0] == 'w' {
			wal = append(wal, message[25:]...)
		}
	}
	sent := make(chan error, 1)
	go func() { sent <- s.Send(statusUpdate()) }()
	for kind := byte(0); kind != 'k'; {
		message, err := s.Receive()
		require.NoError(t, err)
		kind = message[0]
	}
	require.NoError(t, <-sent)

	require.NoError(t, s.CloseSend())
	assert.Equal(t, io.EOF, <-drain(s))
	require.NoError(t, s.Close())
	require.Error(t, s.Send(statusUpdate()))
	run(t, c, "IDENTIFY_SYSTEM")
}

func TestStreamEndsAndKeepsTheSession(t *testing.T) {
	dsn := pgtest.DSN(t) + patient + " replication=database"
	c := open(t, dsn)
	s := startReplication(t.Context(), t, c)
	ended := drain(s)
	require.NoError(t, s.Close())
	assert.Equal(t, io.EOF, <-ended)
	run(t, c, "IDENTIFY_SYSTEM")

	for _, receiving := range []bool{true, false} {
		c = open(t, dsn)
		ctx, cancel := context.WithCancel(t.Context())
		if s = startReplication(ctx, t, c); receiving {
			ended = drain(s)
		}
		if cancel(); receiving {
			require.ErrorIs(t, <-ended, context.Canceled)
		}
		require.ErrorIs(t, s.Close(), context.Canceled)
		run(t, c, "IDENTIFY_SYSTEM")
	}
	_, err := pgcopy.Both(t.Context(), c, "IDENTIFY_SYSTEM")
	require.ErrorContains(t, err, "without starting a COPY")
	_, err = pgcopy.Both(t.Context(), c, "START_REPLICATION SLOT missing 0/0")
	requireState(t, err, "42704")
	_, err = pgcopy.To(t.Context(), c, "copy (select 1) to stdout", io.Discard)
	require.NoError(t, err)
}
