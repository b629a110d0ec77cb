package differential

import (
	"database/sql"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pqwire/pqwire/internal/testing/pgtest"
)

// transcript tells all that a caller can see of a query.
func transcript(db *sql.DB, query string) string {
	rows, err := db.Query(query)
	if err != nil {
		return "Query failed"
	}
	defer rows.Close()
	var b strings.Builder
	for more := true; more; more = rows.NextResultSet() {
		names, _ := rows.Columns()
		fmt.Fprintf(&b, "%q:", names)
		for rows.Next() {
			var v any
			err := rows.Scan(&v)
			fmt.Fprintf(&b, " %v %t", v, err != nil)
		}
		b.WriteString("; ")
	}
	return fmt.Sprint(b.String(), rows.Err() != nil)
}

func affected(db *sql.DB, query string) string {
	result, err := db.Exec(query)
	if err != nil {
		return refused
	}
	n, _ := result.RowsAffected()
	return fmt.Sprint(n)
}

func TestScriptsHaveLibPQsResults(t *testing.T) {
	theirs, ours := open(t, "")
	see := func(db *sql.DB, query string) string {
		return fmt.Sprint(transcript(db, query), " | ", affected(db, query), " | ", read(db.QueryRow(query)))
	}
	ours["lib/pq"] = theirs
	for _, db := range ours {
		require.Equal(t, "0", affected(db, `CREATE TEMP TABLE t (n int)`))
	}
	for _, query := range []string{
		"", ";", "-- nothing", "SELECT", "SELECT 1;", "SELECT 1; SELECT 2 AS b", "SELECT 1 WHERE false; SELECT 2 AS b", "SELECT 1; SELECT 2 AS b WHERE false",
		"INSERT INTO t VALUES (1), (2)", "INSERT INTO t VALUES (1); SELECT 7", "SELECT 7; INSERT INTO t VALUES (1), (2)",
		"SELECT 1; SET work_mem = 4096; SELECT 2 AS b", "SET work_mem = 4096; INSERT INTO t VALUES (3) RETURNING n", "INSERT INTO t VALUES (1); SET work_mem = 4096",
		"SELECT 1/0", "SELECT 1; SELECT 1/0", "SELECT 1/(2-n) FROM generate_series(1, 2) n", "SELECT 1/(1-n) FROM generate_series(1, 2) n", "INSERT INTO t VALUES (1); SELECT 1/0",
		"BEGIN; DECLARE c CURSOR FOR VALUES (1), (2), (3); MOVE 1 IN c; FETCH 2 c; COMMIT", "SHOW work_mem", "SELECT '$1' -- $2",
		"PREPARE p(int) AS SELECT $1; EXECUTE p(4); DEALLOCATE p",
	} {
		want := see(theirs, query)
		for name, db := range ours {
			assert.Equal(t, want, see(db, query), "%s: %s", name, query)
		}
	}
}

func TestColumnTypesAreLibPQs(t *testing.T) {
	theirs, ours := open(t, "")
	// For the types left out, lib/pq has no name, or makes a size of a missing modifier.
	columns := pgtest.SQL(t, `SELECT string_agg(format('NULL::%I', typname), ',') FROM pg_type WHERE oid < 4000 AND typtype IN ('b', 'r')
		AND typname !~ '^(_?(numeric|pg_.*|xid8|macaddr8)|varchar|bpchar|bit|varbit)$'`)
	query := "SELECT " + columns + ", 1::numeric(5,2), '{}'::numeric(5,2)[], ''::varchar(3), ''::char(3), B'1'::bit(3), B'1'::varbit(3), ROW(1), pg_sleep(0)"
	describe := func(db *sql.DB) (lines []string) {
		rows, err := db.Query(query)
		require.NoError(t, err)
		defer rows.Close()
		columns, err := rows.ColumnTypes()
		require.NoError(t, err)
		for _, c := range columns {
			lines = append(lines, fmt.Sprintln(c.Name(), c.DatabaseTypeName(), c.ScanType(), fmt.Sprint(c.Length()), fmt.Sprint(c.DecimalSize()), fmt.Sprint(c.Nullable())))
		}
		require.NoError(t, rows.Err())
		return lines
	}
	want := describe(theirs)
	require.Greater(t, len(want), 100)
	for _, name := range []string{"pq/oneshot", "pqwire/auto"} {
		assert.Equal(t, strings.Join(want, ""), strings.Join(describe(ours[name]), ""), name)
	}
}
