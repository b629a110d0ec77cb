package pqwire_test

import (
	"context"
	"database/sql"
	"fmt"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestArgumentsAreStoredExactlyOrRefused(t *testing.T) {
	const refused, uuid = "", "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"
	json := []byte(`{"a": "\n"}`)
	cases := []struct {
		column string
		arg    any
		want   string
	}{
		{"json", json, string(json)},
		{"jsonb", json, string(json)},
		{"text", json, string(json)},
		{"int4", []byte("1234"), "1234"},
		{"uuid", []byte(uuid), uuid},
		{"bytea", `a\b`, `\x615c62`},
		{"text", int64(42), "42"},
		{"int8", 1.9, refused},
		{"int8", math.NaN(), refused},
		{"numeric", uint64(math.MaxUint64), "18446744073709551615"},
		{"int8[]", [][]int64{{1}, {2, 3}}, refused},
		{"int8[]", [][]int64{{1}, {2}}, "{{1},{2}}"},
		{"interval", time.Second, "00:00:01"},
		{"int8", time.Second, "1000000000"},
		{"timestamptz", time.Date(586600, 1, 1, 0, 0, 0, 0, time.UTC), refused},
		{"timestamptz", time.Date(2024, 1, 1, 23, 59, 59, 999999999, time.UTC), "2024-01-02 00:00:00+00"},
		{"text", sql.Named("a", "b"), refused},
		{"json", sql.Out{Dest: new(int)}, refused},
	}
	inEachMode(t, func(t *testing.T, db *sql.DB) {
		for i, tc := range cases {
			run(t, db, fmt.Sprintf("CREATE TEMP TABLE t%d (v %s)", i, tc.column))
			for range 3 {
				var got string
				err := db.QueryRow(fmt.Sprintf("INSERT INTO t%d VALUES ($1) RETURNING v::text", i), tc.arg).Scan(&got)
				assert.Equal(t, tc.want, got, "%T to %s: %v", tc.arg, tc.column, err)
			}
		}
	})
}

func TestEndOfDaySurvivesARoundTrip(t *testing.T) {
	inEachMode(t, func(t *testing.T, db *sql.DB) {
		for range 3 {
			read := value[any](t, db, "SELECT '24:00'::time")
			require.Equal(t, "24:00:00", value[string](t, db, "SELECT $1::time::text", read))
		}
	})
}

func TestAStringIsTheSameByteaAtAnySize(t *testing.T) {
	c, _ := twoSessions(t, "")
	for _, pairs := range []int{4, 4000} {
		for run := range 4 {
			var n int
			require.NoError(t, c.QueryRow(context.Background(), fmt.Sprint("select length($1::bytea) -- ", pairs), `\x`+strings.Repeat("41", pairs)).Scan(&n))
			assert.Equal(t, 2+2*pairs, n, "run %d", run)
		}
	}
}
