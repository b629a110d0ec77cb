package pqwire_test

import (
	"database/sql"
	"fmt"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pqwire/pqwire/conn"
	"github.com/pqwire/pqwire/internal/testing/pgtest"
)

func TestValuesHaveDatabaseSQLsTypes(t *testing.T) {
	inEachMode(t, func(t *testing.T, db *sql.DB) {
		for range 3 {
			got := make([]any, 7)
			require.NoError(t, db.QueryRow("SELECT 1::int2, 0.5::float4, true, 'a', '\\x00'::bytea, 1.50, NULL").
				Scan(&got[0], &got[1], &got[2], &got[3], &got[4], &got[5], &got[6]))
			assert.Equal(t, []any{int64(1), 0.5, true, "a", []byte{0}, []byte("1.50"), nil}, got)
		}
	})
}

func TestSettingsNeverCorruptAValue(t *testing.T) {
	inEachMode(t, func(t *testing.T, db *sql.DB) {
		for _, style := range []string{"German", "'SQL, DMY'", "'SQL, MDY'", "Postgres"} {
			run(t, db, "SET DateStyle = "+style)
			for range 3 {
				assert.Equal(t, "2024-02-01", value[time.Time](t, db, "SELECT make_date(2024, 2, 1)").Format(time.DateOnly))
			}
		}
		run(t, db, "SET DateStyle = 'SQL, MDY'")
		require.ErrorContains(t, db.QueryRow("SET DateStyle = 'SQL, DMY'; SELECT make_date(2024, 2, 1)").Scan(new(time.Time)), "DateStyle")

		assert.Equal(t, "né", value[string](t, db, "SET client_encoding = 'UTF8'; SELECT 'né'"))
		for _, query := range []string{"SET client_encoding = LATIN1; SELECT chr(233)", "SELECT chr(233)", "SELECT '\xe9'"} {
			assert.Equal(t, "\xe9", value[string](t, db, query))
		}
	})
	assert.Equal(t, "é", value[string](t, open(t, pgtest.Database(t, "encoding 'LATIN1' locale 'C'")), "SELECT chr(233)"))
}

func TestRowsAffectedCountsEveryCommand(t *testing.T) {
	db := open(t, pgtest.Schema(t))
	assert.EqualValues(t, 2, run(t, db, "CREATE TABLE t AS VALUES (1), (2)"))
	update := "UPDATE t SET column1 = 0"
	if pgtest.Server(t).Version >= 15 {
		update = "MERGE INTO t USING (SELECT) s ON true WHEN MATCHED THEN UPDATE SET column1 = 0"
	}
	assert.EqualValues(t, 2, run(t, db, update))
}

func TestColumnTypes(t *testing.T) {
	rows, err := open(t, pgtest.DSN(t)).Query("SELECT 1::numeric, 1::numeric(5,2), ''::varchar, ''::varchar(7), now(), ARRAY[1]")
	require.NoError(t, err)
	defer rows.Close()
	columns, err := rows.ColumnTypes()
	require.NoError(t, err)
	var got []string
	for _, column := range columns {
		precision, scale, decimal := column.DecimalSize()
		length, variable := column.Length()
		got = append(got, fmt.Sprintln(column.DatabaseTypeName(), precision, scale, decimal, length, variable))
	}
	assert.Equal(t, []string{
		"NUMERIC 0 0 false 0 false\n", "NUMERIC 5 2 true 0 false\n",
		fmt.Sprintln("VARCHAR 0 0 false", int64(math.MaxInt64), true), "VARCHAR 0 0 false 7 true\n",
		"TIMESTAMPTZ 0 0 false 0 false\n", "_INT4 0 0 false 0 false\n",
	}, got)
	assert.Equal(t, "time.Time", columns[4].ScanType().String())
}

func TestColumnModifiers(t *testing.T) {
	db := open(t, pgtest.DSN(t))
	describe := func(typeName string) *sql.ColumnType {
		rows, err := db.Query("SELECT NULL::" + typeName)
		require.NoError(t, err)
		defer rows.Close()
		columns, err := rows.ColumnTypes()
		require.NoError(t, err)
		return columns[0]
	}
	for typeName, want := range map[string]int64{"char(2)": 2, "text": math.MaxInt64, "bit(5)": 5, "varbit": math.MaxInt64, "int4": 0} {
		length, ok := describe(typeName).Length()
		assert.Equal(t, []any{want, want != 0}, []any{length, ok}, typeName)
	}
	var version int
	require.NoError(t, db.QueryRow("SHOW server_version_num").Scan(&version))
	if version >= 150000 {
		precision, scale, ok := describe("numeric(3,-2)").DecimalSize()
		assert.Equal(t, []any{int64(3), int64(-2), true}, []any{precision, scale, ok})
	}
	assert.Equal(t, "int32", describe("int4").ScanType().String())
}

func TestScriptGivesSeveralResultSets(t *testing.T) {
	rows, err := open(t, pgtest.DSN(t)).Query("SELECT 1; SELECT 2, 'b'; SELECT 1/0")
	require.NoError(t, err)
	var a, b int
	require.True(t, rows.Next())
	require.NoError(t, rows.Scan(&a))
	require.False(t, rows.Next())
	require.True(t, rows.NextResultSet())
	require.True(t, rows.Next())
	require.NoError(t, rows.Scan(&b, new(string)))
	assert.Equal(t, []int{1, 2}, []int{a, b})
	require.False(t, rows.NextResultSet())
	var e *conn.Error
	require.ErrorAs(t, rows.Err(), &e)
	assert.Equal(t, "22012", e.Code)
}

func TestQueriesNestInATransaction(t *testing.T) {
	inEachMode(t, func(t *testing.T, db *sql.DB) {
		tx, err := db.Begin()
		require.NoError(t, err)
		defer tx.Rollback()
		rows, err := tx.Query("SELECT n::text::bytea FROM generate_series(1, 300) n")
		require.NoError(t, err)
		count := 0
		for rows.Next() {
			count++
			assert.Equal(t, count, value[int](t, tx, "SELECT $1::int FROM generate_series(1, 50)", count))
			var raw sql.RawBytes
			require.NoError(t, rows.Scan(&raw))
			assert.Equal(t, fmt.Sprint(count), string(raw))
		}
		require.NoError(t, rows.Err())
		assert.Equal(t, 300, count)
		require.NoError(t, tx.Commit())
	})
}

func TestLargeBytesOutliveTheirRow(t *testing.T) {
	c, _ := twoSessions(t, "")
	var kept [8][]byte
	for _, typ := range []string{"bytea", "text"} {
		for i := range kept {
			var after string
			require.NoError(t, c.QueryRow(t.Context(), "select repeat($1, 100000)::"+typ+", 'x'", fmt.Sprint(i)).Scan(&kept[i], &after))
			require.Equal(t, "x", after)
		}
		for i, value := range kept {
			require.True(t, string(value) == strings.Repeat(fmt.Sprint(i), 100000), "%s %d", typ, i)
		}
	}
}
