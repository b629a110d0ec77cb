package conn_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pqwire/pqwire/conn"
	"github.com/pqwire/pqwire/internal/testing/pgtest"
)

// The server plans a named statement again when its names come to mean other
// tables, but keeps its parameter types: "007" would be stored as "7".
func TestParameterTypesFollowWhatANameMeans(t *testing.T) {
	inEachMode(t, func(t *testing.T, c *conn.Conn) {
		home := value[string](t, c, "SELECT current_schema()")
		run(t, c, strings.ReplaceAll(`CREATE TABLE t (v text);
			CREATE SCHEMA away_$; CREATE TABLE away_$.t (v int);
			CREATE ROLE away_$ SUPERUSER`, "$", home))
		requireStored := func(want, after string) {
			t.Helper()
			for range 3 {
				run(t, c, "DELETE FROM t")
				run(t, c, "INSERT INTO t VALUES ($1)", "007")
				assert.Equal(t, want, value[string](t, c, "SELECT v::text FROM t"), after)
			}
		}
		for _, trip := range [][2]string{
			{"SET search_path = away_$", "SET search_path = $"},
			{"SET SCHEMA 'away_$'", "RESET ALL"},
			{"SELECT set_config('search_path', 'away_$', false)", `RESET "search_path"`},
			{"BEGIN; SET LOCAL search_path = away_$", "COMMIT"},
			{"BEGIN; SET LOCAL search_path = away_$", "COMMIT AND CHAIN"},
			{"SAVEPOINT s; SET search_path = away_$", "ROLLBACK TO s"},
			{"CREATE TEMP TABLE t ON COMMIT DROP AS SELECT 1 AS v", "COMMIT"},
			{"BEGIN; SELECT 1 AS v INTO TEMP t", "ROLLBACK"},
			{`SET search_path = "@user", $; SET ROLE away_$`, "RESET ROLE"},
			{"SET SESSION AUTHORIZATION away_$", "RESET SESSION AUTHORIZATION"},
		} {
			for i, want := range []string{"7", "007"} {
				run(t, c, strings.NewReplacer("$", home, "@", "$").Replace(trip[i]))
				requireStored(want, trip[i])
			}
		}
		run(t, c, fmt.Sprintf("DROP SCHEMA away_%s CASCADE; DROP ROLE away_%[1]s", home))
	})
}

func TestOtherSettingsKeepStatementsPrepared(t *testing.T) {
	c, proxy := openWatched(t, pgtest.DSN(t))
	for range 2 {
		run(t, c, "SELECT 1")
	}
	run(t, c, "BEGIN; SET LOCAL work_mem = '8MB'; SELECT set_config('app.role', 'x', true), 'role' AS role; COMMIT")
	messages, _ := sent(proxy, func() { run(t, c, "SELECT 1") })
	assert.Equal(t, "BES", messages)
}

// The server does not check that a prepared FETCH still returns what it described.
func TestPreparedFetchFollowsItsCursor(t *testing.T) {
	inEachMode(t, func(t *testing.T, c *conn.Conn) {
		fetch, err := c.Prepare(t.Context(), "FETCH 1 FROM cur")
		require.NoError(t, err)
		for _, typ := range []string{"int4", "float4", "text"} {
			run(t, c, "CLOSE ALL; DECLARE cur CURSOR WITH HOLD FOR SELECT 7::"+typ+" FROM generate_series(1, 3)")
			for range 3 {
				var got string
				require.NoError(t, fetch.QueryRow(t.Context()).Scan(&got), typ)
				assert.Equal(t, "7", got, typ)
			}
		}
	})
}

func TestSettingThatEndsMidScriptDoesNotSwapDayAndMonth(t *testing.T) {
	c := open(t, pgtest.DSN(t))
	run(t, c, "SET DateStyle = 'SQL, MDY'")
	for _, end := range []string{"COMMIT", "ROLLBACK", "ROLLBACK TO s"} {
		run(t, c, "BEGIN; SAVEPOINT s; SET LOCAL DateStyle = 'SQL, DMY'")
		rows, err := c.Query(t.Context(), end+"; SELECT date '2024-01-02'")
		require.NoError(t, err)
		require.True(t, rows.Next())
		var day string
		if err := rows.Scan(&day); err != nil {
			require.ErrorContains(t, err, "DateStyle", end)
		} else {
			assert.Equal(t, "2024-01-02", day, end)
		}
		require.NoError(t, rows.Close())
	}
}
