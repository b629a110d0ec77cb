package pgcopy_test

import (
	"cmp"
	"errors"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pqwire/pqwire/conn"
	pgcopy "github.com/pqwire/pqwire/copy"
	"github.com/pqwire/pqwire/internal/testing/netfault"
	"github.com/pqwire/pqwire/internal/testing/pgtest"
)

func TestSessionLostInAWritersFlushHasOneVerdict(t *testing.T) {
	dsn := pgtest.Schema(t)
	other := open(t, dsn)
	run(t, other, "CREATE TABLE t (v text)")
	for name, flush := range map[string]func(*conn.Conn, *pgcopy.Writer) error{
		"Flush": func(_ *conn.Conn, w *pgcopy.Writer) error { return w.Flush() },
		"Close": func(_ *conn.Conn, w *pgcopy.Writer) error { return closeError(w) },
		"Exec":  func(c *conn.Conn, _ *pgcopy.Writer) error { _, err := c.Exec(t.Context(), "SELECT 1"); return err },
		"Ping":  func(c *conn.Conn, _ *pgcopy.Writer) error { return c.Ping(t.Context()) },
	} {
		for _, begin := range []string{"", "BEGIN"} {
			for _, lost := range []netfault.Direction{netfault.ToClient, netfault.ToServer} {
				proxy := netfault.Start(t, pgtest.Server(t).Addr)
				c := open(t, proxy.DSN(dsn))
				run(t, c, begin)
				w := newWriter(t, c, pgcopy.Table{Name: "t"})
				write(t, w, "last")
				proxy.CutAfter(lost, 1, netfault.RST)
				first, last := flush(c, w), closeError(w)
				require.Error(t, last, name)
				for _, err := range []error{cmp.Or(first, last), last} { // Flush does not wait for a reply
					assert.False(t, conn.SafeToRetry(err) && errors.Is(err, conn.ErrOutcomeUnknown), "%s %s: %v", begin, name, err)
					assert.False(t, conn.SafeToRetry(err) && strings.Contains(err.Error(), "may have"), "%s %s: %v", begin, name, err)
				}
				assert.True(t, c.IsClosed())
			}
		}
	}
	assert.Zero(t, value[int](t, other, "SELECT count(*) FROM t"))
}

func TestReaderTakesAnyEndingAndAnyConnection(t *testing.T) {
	for _, options := range []string{"", " replication=database"} {
		c := open(t, pgtest.DSN(t)+options)
		for _, query := range []string{"select 1; -- note", "select 1 -- note;", "select 1 /* ; */ ; ; /* a */\n", `select length('\'); -- '`} {
			r, err := pgcopy.NewReader(t.Context(), c, query)
			if !assert.NoError(t, err, query+options) {
				continue
			}
			var got int
			require.True(t, r.Next(), query+options)
			require.NoError(t, r.Scan(&got))
			assert.Equal(t, 1, got)
			assert.Len(t, r.Columns(), 1)
			require.NoError(t, r.Close())
		}
	}
}
