package pqwire_test

import (
	"fmt"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pqwire/pqwire/conn"
)

var noonInAthens = time.Date(2024, 1, 2, 12, 0, 0, 0, time.FixedZone("", 2*3600))

type alteration struct {
	from, to string
	arg      any
	want     string
}

// checkAlterations writes each argument until its statement is remembered, has
// another session alter the column, and writes it again.
func checkAlterations(t *testing.T, write string, alterations []alteration) {
	onEachRoute(t, func(t *testing.T, do route, other *conn.Conn) {
		execNative(t, other, "CREATE DOMAIN stamp AS timestamp; CREATE DOMAIN ratio AS real; CREATE DOMAIN blob AS bytea")
		for i, a := range alterations {
			_, isTimes := a.arg.([]time.Time)
			if _, isFloats := a.arg.([]float64); (isTimes || isFloats) && strings.Contains(t.Name(), "/pq") {
				continue // lib/pq takes no slices
			}
			table := fmt.Sprint("t", i)
			query := fmt.Sprintf(write, table)
			execNative(t, other, fmt.Sprintf("CREATE TABLE %[1]s (v %s); INSERT INTO %[1]s VALUES (NULL)", table, a.from))
			for range 3 {
				require.NoError(t, do(nil, query, a.arg), a.from)
			}
			execNative(t, other, fmt.Sprintf("ALTER TABLE %s ALTER v TYPE %s USING NULL", table, a.to))
			if assert.NoError(t, do(nil, query, a.arg), "%s to %s", a.from, a.to) {
				assert.Equal(t, a.want, textOf(t, other, "SELECT max(v::text) FROM "+table), "%s to %s", a.from, a.to)
			}
		}
	})
}

func TestAlteredColumnGetsTheWholeArgument(t *testing.T) {
	type code string
	const instant = "2024-01-02 10:00:00+00"
	checkAlterations(t, "INSERT INTO %s VALUES ($1)", []alteration{
		{"timestamp", "timestamptz", noonInAthens, instant},
		{"timestamp", "timestamptz", &noonInAthens, instant},
		{"timestamp", "timestamptz", "2024-01-02 12:00+02", instant},
		{"date", "timestamptz", noonInAthens, instant},
		{"time", "timetz", noonInAthens, "12:00:00+02"},
		{"stamp", "timestamptz", noonInAthens, instant},
		{"stamp", "timestamptz", "2024-01-02 12:00+02", instant},
		{"timestamp[]", "timestamptz[]", []time.Time{noonInAthens}, `{"` + instant + `"}`},
		{"stamp[]", "timestamptz[]", []time.Time{noonInAthens}, `{"` + instant + `"}`},
		{"real", "float8", 0.1234567890123, "0.1234567890123"},
		{"ratio", "float8", 0.1234567890123, "0.1234567890123"},
		{"ratio", "float8", "0.1234567890123", "0.1234567890123"},
		{"real[]", "float8[]", []float64{0.1234567890123}, "{0.1234567890123}"},
		{"float8", "numeric", int64(1<<53 + 1), "9007199254740993"},
		{"bytea", "text", []byte("plain"), "plain"},
		{"bytea", "text", []byte(`C:\tmp`), `C:\tmp`},
		{"blob", "text", []byte(`C:\tmp`), `C:\tmp`},
		{"int", "text", "007", "007"},
		{"int", "text", code("007"), "007"},
		{"int[]", "text[]", []string{"007"}, "{007}"},
		{"char(4)", "text", "a ", "a "},
		{"char(4)[]", "text[]", []string{"a "}, `{"a "}`},
	})
}

func TestEveryKindOfWriteFollowsAnAlteredColumn(t *testing.T) {
	for name, write := range map[string]string{
		"update": "UPDATE %s SET v = $1",
		"with":   "WITH w AS (INSERT INTO %s VALUES ($1) RETURNING 1) SELECT count(*) FROM w",
	} {
		t.Run(name, func(t *testing.T) {
			checkAlterations(t, write, []alteration{{"timestamp", "timestamptz", noonInAthens, "2024-01-02 10:00:00+00"}})
		})
	}
}

func TestLiteralIsReadUnderTheCurrentSettings(t *testing.T) {
	onEachRoute(t, func(t *testing.T, do route, _ *conn.Conn) {
		for _, c := range []struct{ query, before, change, after string }{
			{"SELECT extract(epoch FROM interval '-1 2:03:04')::int", "-79016", "SET intervalstyle = sql_standard", "-93784"},
			{"SELECT extract(epoch FROM interval '-1 2:03:04')::int", "-93784", "SELECT set_config('IntervalStyle', 'postgres', false)", "-79016"},
			{"SELECT extract(day FROM date '1/2/2024')::int", "2", "SET datestyle = 'ISO, DMY'", "1"},
			{"SELECT extract(epoch FROM timestamptz '1970-01-01')::int", "0", "SET TIME ZONE -1", "3600"},
		} {
			var got string
			for range 3 {
				require.NoError(t, do(&got, c.query))
				assert.Equal(t, c.before, got, c.query)
			}
			require.NoError(t, do(nil, c.change))
			require.NoError(t, do(&got, c.query))
			assert.Equal(t, c.after, got, c.change)
		}
	})
}

func TestDateBesideAnUnrelatedSettingIsRead(t *testing.T) {
	onEachRoute(t, func(t *testing.T, do route, _ *conn.Conn) {
		require.NoError(t, do(nil, "SET datestyle = 'SQL, DMY'"))
		for name, args := range map[string][]any{"'app.user'": nil, "'work_mem'": nil, "$1": {"app.user"}, "$1::text": {"work_mem"}} {
			for range 3 {
				var day time.Time
				require.NoError(t, do(&day, "SELECT date '2024-01-02' FROM set_config("+name+", '8MB', true)", args...), name)
				assert.Equal(t, "2024-01-02", day.Format(time.DateOnly), name)
			}
		}
	})
}

func TestStatementHealsAfterItsEnumIsRecreated(t *testing.T) {
	onEachRoute(t, func(t *testing.T, do route, other *conn.Conn) {
		const create = "CREATE TYPE mood AS ENUM ('ok'); CREATE TABLE t (v mood)"
		const insert = "INSERT INTO t VALUES ($1)"
		execNative(t, other, create)
		for range 3 {
			require.NoError(t, do(nil, insert, "ok"))
		}
		execNative(t, other, "DROP TABLE t; DROP TYPE mood; "+create)
		// In a transaction or a pipeline, the run that finds out cannot be sent again.
		if err := do(nil, insert, "ok"); err != nil {
			require.Regexp(t, "/(tx|pipeline_prepared)$", t.Name(), err)
			require.NoError(t, do(nil, insert, "ok"))
		}
		assert.Equal(t, "1", textOf(t, other, "SELECT count(*) FROM t"))
	})
}

func TestGenericPlanIsExplainedWithoutArguments(t *testing.T) {
	// Only a simple query can leave a parameter unbound, and database/sql counts those of a Stmt.
	needsArguments := regexp.MustCompile("pipeline|batch|_prepared")
	onEachRoute(t, func(t *testing.T, do route, other *conn.Conn) {
		var plan string
		err := do(&plan, "EXPLAIN (GENERIC_PLAN) SELECT 1 FROM pg_class WHERE oid = $1")
		if other.ServerVersion() < 160000 || needsArguments.MatchString(t.Name()) {
			require.Error(t, err)
		} else {
			require.NoError(t, err)
			assert.Contains(t, plan, "pg_class")
		}
		require.NoError(t, do(&plan, "SELECT 'in step'"))
	})
}
