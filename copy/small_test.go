package pgcopy_test

import (
	"database/sql/driver"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pqwire/pqwire/conn"
	pgcopy "github.com/pqwire/pqwire/copy"
	"github.com/pqwire/pqwire/internal/testing/netfault"
	"github.com/pqwire/pqwire/internal/testing/pgtest"
)

// A smallTable has had one small load, which has been deleted again.
type smallTable struct {
	t        *testing.T
	c, other *conn.Conn
	proxy    *netfault.Proxy
}

func newSmallTable(t *testing.T, columnType string) *smallTable {
	t.Parallel()
	dsn := pgtest.Schema(t)
	s := &smallTable{t: t, other: open(t, dsn), proxy: netfault.Start(t, pgtest.Server(t).Addr)}
	s.c = open(t, s.proxy.DSN(dsn))
	s.exec("CREATE TABLE t (id int UNIQUE DEFERRABLE INITIALLY DEFERRED, v " + columnType + ")")
	require.NoError(t, s.load(nil))
	s.exec("DELETE FROM t")
	return s
}

func (s *smallTable) exec(sql string) {
	_, err := s.other.Exec(s.t.Context(), sql)
	require.NoError(s.t, err)
}

func (s *smallTable) writer() *pgcopy.Writer {
	w, err := pgcopy.NewWriter(s.t.Context(), s.c, pgcopy.Table{Name: "t"})
	require.NoError(s.t, err)
	s.t.Cleanup(w.Abort)
	return w
}

func (s *smallTable) load(values ...any) error {
	w := s.writer()
	for i, v := range values {
		if err := w.Write(i, v); err != nil {
			return err
		}
	}
	rows, err := w.Close()
	if err == nil {
		assert.EqualValues(s.t, len(values), rows)
	}
	return err
}

func (s *smallTable) stored() (text string) {
	require.NoError(s.t, s.other.QueryRow(s.t.Context(), "SELECT coalesce(string_agg(v::text, ' ' ORDER BY id), '') FROM t").Scan(&text))
	return text
}

func TestARepeatedSmallLoadTakesOneRoundTrip(t *testing.T) {
	s := newSmallTable(t, "text")
	s.proxy.ResetStats()
	require.NoError(t, s.load("a\tb", 2, nil, "é"))
	assert.Equal(t, 1, s.proxy.Stats().RoundTrips)
	assert.Equal(t, "a\tb 2 é", s.stored())
}

func TestASmallLoadFollowsAnotherSessionsChange(t *testing.T) {
	s := newSmallTable(t, "timestamp")
	s.exec("ALTER TABLE t ALTER v TYPE timestamptz; SET timezone = 'UTC'")
	require.NoError(t, s.load(time.Date(2024, 1, 1, 12, 0, 0, 0, time.FixedZone("", 7200))))
	assert.Equal(t, "2024-01-01 10:00:00+00", s.stored())

	s.exec("DELETE FROM t; ALTER TABLE t ALTER v TYPE bytea USING NULL")
	once := &onlyOnce{value: []byte{0, '\\'}}
	require.NoError(t, s.load("a", once))
	assert.Equal(t, `\x61 \x005c`, s.stored())
}

type onlyOnce struct{ value driver.Value }

func (o *onlyOnce) Value() (v driver.Value, _ error) {
	v, o.value = o.value, nil
	return v, nil
}

func TestALoadThatTurnsOutLargeIsStillAllOrNothing(t *testing.T) {
	s := newSmallTable(t, "int")
	values := make([]any, 30000)
	for i := range values {
		values[i] = 7
	}
	err := s.load(append(values, "x")...)
	var line *pgcopy.LineError
	require.ErrorAs(t, err, &line)
	assert.EqualValues(t, len(values)+1, line.Line)
	assert.Empty(t, s.stored())
	assert.Equal(t, conn.TxIdle, s.c.TxStatus())
	require.NoError(t, s.load(values...))
	assert.Equal(t, len(values), strings.Count(s.stored(), "7"))
}

func TestAFailedSmallLoadStoresNothing(t *testing.T) {
	s := newSmallTable(t, "int")
	for name, fail := range map[string]func(*pgcopy.Writer){
		"abort":    (*pgcopy.Writer).Abort,
		"bad row":  func(w *pgcopy.Writer) { _ = w.Write(2, "x") },
		"deferred": func(w *pgcopy.Writer) { _ = w.Write(1, 1) },
	} {
		for _, meanwhile := range []bool{false, true} {
			w := s.writer()
			require.NoError(t, w.Write(1, 1))
			if meanwhile {
				tag, err := s.c.Exec(t.Context(), "INSERT INTO t SELECT 9, v FROM t")
				require.NoError(t, err)
				assert.EqualValues(t, 1, tag.RowsAffected(), "the statement sees the row")
			}
			fail(w)
			_, err := w.Close()
			require.Error(t, err, name)
			assert.Empty(t, s.stored(), fmt.Sprint(name, meanwhile))
			assert.Equal(t, conn.TxIdle, s.c.TxStatus())
		}
	}
	tx, err := s.c.Begin(t.Context())
	require.NoError(t, err)
	s.writer().Abort()
	require.ErrorIs(t, tx.Commit(t.Context()), conn.ErrTxRolledBack)
}
