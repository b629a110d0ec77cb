package session_test

import (
	"bytes"
	"context"
	"errors"
	"net"
	"os"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgproto3/v2"
	"github.com/stretchr/testify/require"

	"github.com/pqwire/pqwire/internal/query"
	"github.com/pqwire/pqwire/internal/result"
	"github.com/pqwire/pqwire/internal/session"
	"github.com/pqwire/pqwire/internal/stmt"
	"github.com/pqwire/pqwire/internal/testing/fakeserver"
	"github.com/pqwire/pqwire/protocol"
)

// A recital is a server that says its bytes to any read without a deadline.
type recital struct {
	net.Conn
	bytes   *bytes.Reader
	polling atomic.Bool

	// end, if not nil, is called once fuse more bytes have been read.
	end  atomic.Pointer[context.CancelFunc]
	fuse atomic.Int32
}

func (r *recital) Read(p []byte) (int, error) {
	if r.polling.Load() {
		return 0, os.ErrDeadlineExceeded
	}
	if end := r.end.Load(); end != nil && r.fuse.Add(-1) < 0 {
		(*end)()
	}
	return r.bytes.Read(p[:min(len(p), 1)]) // reading ahead would show replies to an idle session
}

func (r *recital) SetReadDeadline(t time.Time) error { r.polling.Store(!t.IsZero()); return nil }
func (*recital) Write(p []byte) (int, error)         { return len(p), nil }
func (*recital) Close() error                        { return nil }

func FuzzSession(f *testing.F) {
	reply := fakeserver.Encode(&pgproto3.ParseComplete{}, &pgproto3.BindComplete{}, fakeserver.Columns("a"),
		fakeserver.Row("1"), fakeserver.Row("2"), fakeserver.Complete("SELECT 2"), fakeserver.Idle())
	failure := fakeserver.Encode(fakeserver.Error("ERROR", "57014", "no"), fakeserver.Idle())
	for call := range byte(10) {
		for fuse := byte(10); fuse <= 240; fuse += 30 {
			f.Add([]byte{call + fuse, 3, 0}, bytes.Repeat(reply, 3))
			f.Add([]byte{2, call + fuse, 3, 5}, bytes.Repeat(reply, 3))
		}
		f.Add([]byte{call, 0, 1}, bytes.Repeat(reply, 3))
		f.Add([]byte{2, call, 3}, bytes.Repeat(reply, 3))
		f.Add([]byte{call, 0}, append(failure[:len(failure):len(failure)], reply...))
		f.Add([]byte{call}, fakeserver.Encode(&pgproto3.CopyInResponse{}, fakeserver.Complete("COPY 0"), fakeserver.Idle()))
	}
	f.Fuzz(func(t *testing.T, calls, replies []byte) {
		server := &recital{bytes: bytes.NewReader(replies)}
		c := query.New(session.Established{
			Conn: server, Socket: server, Reader: protocol.NewReader(server),
			Parameters: map[string]string{"client_encoding": "UTF8"},
		}, query.Options{StatementMode: stmt.Named, Session: session.Options{CancelGracePeriod: time.Minute}}, query.Origin{})
		s := c.Session()
		one, two := query.Request{SQL: "SELECT 1"}, query.Request{SQL: "SELECT 1; SELECT 2"}
		rows, endRows := new(result.Rows), func() {}
		for _, call := range calls[:min(len(calls), 32)] {
			// The last digit is the call; the others say when its context ends.
			ctx, end := context.WithCancel(t.Context())
			t.Cleanup(end)
			if server.end.Store(nil); call >= 10 {
				server.fuse.Store(int32(call/10-1) * 4)
				server.end.Store(&end)
			}
			var err error
			switch call %= 10; call {
			case 0:
				_, err = c.Exec(ctx, one, nil)
			case 1:
				var row result.Row
				c.QueryRow(ctx, &row, one, nil)
				err = row.Scan([]any{new(any)})
			case 2, 4:
				rows, endRows = new(result.Rows), end
				err = c.Query(ctx, rows, map[byte]query.Request{2: one, 4: two}[call], nil)
			case 3:
				_ = rows.Next() || rows.NextResultSet()
			case 5:
				err = rows.Close()
			case 6:
				_, err = c.Prepare(ctx, "SELECT $1")
			case 7:
				var tx *query.Tx
				if tx, err = c.Begin(ctx, "BEGIN"); err == nil {
					err = tx.Commit(ctx)
				}
			case 8:
				endRows()
			case 9:
				err = c.Cancel(t.Context())
			}
			if call != 2 && call != 4 {
				end()
			}
			if err == nil && (call <= 1 || call == 6) {
				require.False(t, s.Held(), "a call that has finished holds the session")
			}
			require.NotErrorIs(t, err, session.ErrBusy)
			if errors.Is(err, session.ErrProtocol) || errors.Is(err, session.ErrOutcomeUnknown) {
				require.Error(t, s.Err(), "the session is open after: %v", err)
			}
		}
		s.Close()
		require.False(t, s.Held())
	})
}
