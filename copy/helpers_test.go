package pgcopy_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/pqwire/pqwire/conn"
	pgcopy "github.com/pqwire/pqwire/copy"
	"github.com/pqwire/pqwire/internal/testing/pgtest"
)

func TestMain(m *testing.M) { pgtest.Main(m) }

var items = pgcopy.Table{Name: "items"}

const (
	createItems = "create table items (id int primary key, name text)"
	itemsIn     = "copy items from stdin"
	countItems  = "select count(*) from items"

	// On a busy machine a cancel can outlast the default, and cost the session.
	patient = " cancel_grace_period=20s"
)

func open(t testing.TB, dsn string) *conn.Conn {
	t.Helper()
	c, err := conn.Connect(t.Context(), dsn)
	require.NoError(t, err)
	t.Cleanup(func() { c.Close() })
	return c
}

// openItems connects to a schema of its own that holds the table items.
func openItems(t testing.TB) *conn.Conn {
	t.Helper()
	c := open(t, pgtest.Schema(t)+patient)
	run(t, c, createItems)
	return c
}

func run(t testing.TB, c conn.Querier, sql string, args ...any) {
	t.Helper()
	_, err := c.Exec(t.Context(), sql, args...)
	require.NoError(t, err)
}

func value[T any](t testing.TB, c conn.Querier, sql string, args ...any) (v T) {
	t.Helper()
	require.NoError(t, c.QueryRow(t.Context(), sql, args...).Scan(&v))
	return v
}

// requireNothingStored also checks that the session is idle and in step.
func requireNothingStored(t testing.TB, c *conn.Conn) {
	t.Helper()
	require.Equal(t, conn.TxIdle, c.TxStatus())
	require.Zero(t, value[int](t, c, countItems))
}

func requireState(t testing.TB, err error, sqlState string) {
	t.Helper()
	var e *conn.Error
	require.ErrorAs(t, err, &e)
	require.Equal(t, sqlState, e.Code, "%v", err)
}

func requireLine(t testing.TB, err error, line int64, column string) {
	t.Helper()
	var e *pgcopy.LineError
	require.ErrorAs(t, err, &e)
	require.Equal(t, line, e.Line, "%v", err)
	require.Equal(t, column, e.Column)
}

func newWriter(t testing.TB, c *conn.Conn, table pgcopy.Table, options ...pgcopy.Option) *pgcopy.Writer {
	t.Helper()
	w, err := pgcopy.NewWriter(t.Context(), c, table, options...)
	require.NoError(t, err)
	t.Cleanup(w.Abort)
	return w
}

func write(t testing.TB, w *pgcopy.Writer, values ...any) {
	t.Helper()
	require.NoError(t, w.Write(values...))
}

func requireClose(t testing.TB, w *pgcopy.Writer, want int) {
	t.Helper()
	rows, err := w.Close()
	require.NoError(t, err)
	require.EqualValues(t, want, rows)
}

func closeError(w *pgcopy.Writer) error {
	_, err := w.Close()
	return err
}

// scaled is n, or a tenth of it under -short.
func scaled(n int) int {
	if testing.Short() {
		return n / 10
	}
	return n
}

type readerFunc func([]byte) (int, error)

func (f readerFunc) Read(p []byte) (int, error) { return f(p) }

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(p []byte) (int, error) { return f(p) }
