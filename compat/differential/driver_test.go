package differential

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"io"
	"testing"
	"time"

	libpq "github.com/lib/pq"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pqwire/pqwire/conn"
	"github.com/pqwire/pqwire/internal/testing/pgtest"
	"github.com/pqwire/pqwire/pq"
)

func TestInvalidTextHasLibPQsCode(t *testing.T) {
	theirs, ours := open(t, "")
	for _, c := range []struct {
		query string
		args  []any
	}{
		{"SELECT $1::text", []any{"a\x00b"}},
		{"SELECT $1::text", []any{"\xff"}},
		{"SELECT $1::text", []any{[]byte("a\x00")}},
		{"SELECT $1::text[]", []any{pq.Array([]string{"\xff"})}},
		{"SELECT '\xff'", nil},
	} {
		_, err := theirs.Exec(c.query, c.args...)
		want := libpq.As(err)
		_, err = ours["pq/oneshot"].Exec(c.query, c.args...)
		require.IsType(t, &pq.Error{}, err, "%q", c)
		got := pq.As(err)
		assert.Equal(t, want.Severity+string(want.Code), got.Severity+string(got.Code), "%q", c)
		for _, message := range []string{want.Message, got.Message} {
			assert.Contains(t, message, `invalid byte sequence for encoding "UTF8"`)
		}
	}
}

// lib/pq gets this error from database/sql when the call goes through a sql.DB or
// a sql.Tx. On a sql.Conn the driver has to give it.
func TestContextThatEndedBeforeTheCallGivesItsOwnError(t *testing.T) {
	theirs, ours := open(t, "")
	cancelled, cancel := context.WithCancelCause(t.Context())
	cancel(errors.New("a cause"))
	expired, stop := context.WithDeadline(t.Context(), time.Time{})
	defer stop()
	c, err := ours["pq/oneshot"].Conn(t.Context())
	require.NoError(t, err)
	defer c.Close()
	stmt, err := c.PrepareContext(t.Context(), "SELECT $1::int")
	require.NoError(t, err)
	defer stmt.Close()
	connector, err := pq.NewConnector(pgtest.DSN(t))
	require.NoError(t, err)
	failure := func(_ any, err error) error { return err }
	for _, ctx := range []context.Context{cancelled, expired} {
		want := theirs.PingContext(ctx)
		for name, err := range map[string]error{
			"Exec":       failure(c.ExecContext(ctx, "SELECT 1")),
			"Query":      c.QueryRowContext(ctx, "SELECT $1::int", 1).Scan(new(int)),
			"Prepare":    failure(c.PrepareContext(ctx, "SELECT 1")), //nolint:sqlclosecheck // it fails
			"Stmt.Exec":  failure(stmt.ExecContext(ctx, 1)),
			"Stmt.Query": stmt.QueryRowContext(ctx, 1).Scan(new(int)),
			"Begin":      failure(c.BeginTx(ctx, &sql.TxOptions{})),
			"Ping":       c.PingContext(ctx),
			"Connect":    failure(connector.Connect(ctx)),
		} {
			assert.Equal(t, want, err, name)
		}
	}
	require.NoError(t, c.PingContext(t.Context()))

	// Once a statement has been sent, the error must say what became of it.
	running, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	require.NoError(t, c.Raw(func(raw any) error {
		pq.SetNoticeHandler(raw.(driver.Conn), func(*pq.Error) { interrupt() })
		return nil
	}))
	_, err = c.ExecContext(running, "DO $$BEGIN RAISE NOTICE 'started'; PERFORM pg_sleep(60); END$$")
	assert.NotNil(t, pq.As(err, "57014"), "%v", err)
	assert.False(t, conn.SafeToRetry(err))
}

func TestDriverRowsHaveLibPQsTagAndResult(t *testing.T) {
	describe := func(open func(string) (driver.Conn, error)) (lines []string) {
		c, err := open(pgtest.DSN(t))
		require.NoError(t, err)
		defer c.Close()
		for _, query := range []string{
			"CREATE TEMP TABLE t (n int)", "INSERT INTO t VALUES (1), (2)", "INSERT INTO t VALUES (3) RETURNING n",
			"UPDATE t SET n = 0", "SELECT n FROM t", "SELECT 1 WHERE false", "SHOW work_mem", "",
		} {
			rows, err := c.(driver.QueryerContext).QueryContext(t.Context(), query, nil)
			require.NoError(t, err)
			for err == nil {
				err = rows.Next(make([]driver.Value, len(rows.Columns())))
			}
			require.ErrorIs(t, err, io.EOF)
			summary := rows.(interface {
				Tag() string
				Result() driver.Result
			})
			count, err := summary.Result().RowsAffected()
			lines = append(lines, fmt.Sprintf("%s: %q %d %t", query, summary.Tag(), count, err == nil))
			require.NoError(t, rows.Close())
		}
		return lines
	}
	assert.Equal(t, describe(libpq.Open), describe(pq.Open))
}
