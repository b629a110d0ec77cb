package differential

import (
	"database/sql"
	"math"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pqwire/pqwire/pq"
)

// stored writes arg with a prepared statement, and reads the column as text.
func stored(t *testing.T, db *sql.DB, column, statement string, arg any) string {
	tx, err := db.Begin()
	require.NoError(t, err)
	defer tx.Rollback()
	_, err = tx.Exec(`CREATE TEMP TABLE t (v ` + column + `)`)
	require.NoError(t, err)
	stmt, err := tx.Prepare(statement)
	require.NoError(t, err)
	defer stmt.Close()
	if _, err := stmt.Exec(arg); err != nil || stmt.Close() != nil {
		return refused
	}
	row := tx.QueryRow(`SELECT v::text FROM t`)
	if row.Err() != nil { // database/sql does not pass on the error of a COPY's Close
		return refused
	}
	return read(row)
}

// lib/pq or pgx gets each of these wrong in one mode or another.
func TestKnownFaultsInArgumentsAreAbsentFromInsertAndCopy(t *testing.T) {
	const json, uuid = `{"a": "\n"}`, "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"
	_, ours := open(t, "timezone=UTC")
	for _, c := range []struct {
		column string
		arg    any
		want   string
	}{
		{"json", []byte(json), "string " + json},
		{"jsonb", []byte(json), "string " + json},
		{"text", []byte(json), "string " + json},
		{"text", []byte("hi"), "string hi"},
		{"bytea", []byte(nil), "<nil> <nil>"},
		{"int4", []byte("1234"), "string 1234"},
		{"uuid", []byte(uuid), "string " + uuid},
		{"bytea", `a\b`, `string \x615c62`},
		{"text", int64(42), "string 42"},
		{"int8", 1.9, refused},
		{"int8", math.NaN(), refused},
		{"numeric", uint64(math.MaxUint64), "string 18446744073709551615"},
		{"int8[]", [][]int64{{1}, {2, 3}}, refused},
		{"interval", time.Second, "string 00:00:01"},
		{"int8", time.Second, "string 1000000000"},
		{"timestamptz", time.Date(586600, 1, 1, 0, 0, 0, 0, time.UTC), refused},
		{"timestamptz", time.Date(2024, 1, 1, 23, 59, 59, 999999999, time.UTC), "string 2024-01-02 00:00:00+00"},
		{"time", time.Date(0, 1, 2, 0, 0, 0, 0, time.UTC), "string 24:00:00"},
	} {
		for name, db := range ours {
			for _, statement := range []string{`INSERT INTO t VALUES ($1)`, pq.CopyIn("t")} {
				assert.Equal(t, c.want, stored(t, db, c.column, statement, c.arg), "%s: %s: %T to %s", name, statement, c.arg, c.column)
			}
		}
	}
}
