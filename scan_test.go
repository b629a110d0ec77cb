//go:build go1.27

package pqwire_test

import (
	"database/sql"
	"net/netip"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pqwire/pqwire/internal/testing/pgtest"
)

func TestScanFillsSlicesMapsAndStructs(t *testing.T) {
	inEachMode(t, func(t *testing.T, db *sql.DB) {
		for range 3 {
			assert.Equal(t, []int64{1, 2}, value[[]int64](t, db, "SELECT ARRAY[1, 2]"))
			assert.Equal(t, map[string]int{"a": 1}, value[map[string]int](t, db, `SELECT '{"a": 1}'::jsonb`))
			assert.Equal(t, netip.MustParseAddr("::1"), value[netip.Addr](t, db, "SELECT '::1'::inet"))
			assert.Nil(t, value[*[]string](t, db, "SELECT NULL::text[]"))
		}
	})
}

func TestScanKeepsDatabaseSQLsConversions(t *testing.T) {
	inEachMode(t, func(t *testing.T, db *sql.DB) {
		for _, zone := range []string{"UTC", "Europe/Berlin", "<+03>-3"} {
			run(t, db, "SET TimeZone = '"+zone+"'")
			for range 3 {
				assert.Equal(t, "true", value[string](t, db, "SELECT true"))
				assert.InDelta(t, 1.0/3, value[float64](t, db, "SELECT 1/3::numeric"), 1e-15)
				assert.Equal(t, value[any](t, db, "SELECT to_timestamp(1)"), value[time.Time](t, db, "SELECT to_timestamp(1)"))
				require.ErrorContains(t, db.QueryRow("SELECT NULL::int").Scan(new(int)), "converting NULL")
			}
		}
	})
}

func TestScanDoesNotBoxIntegers(t *testing.T) {
	rows, err := open(t, pgtest.DSN(t)).Query("SELECT generate_series(1000, 9999)")
	require.NoError(t, err)
	defer rows.Close()
	var n int64
	dest := []any{&n}
	assert.Zero(t, testing.AllocsPerRun(5000, func() {
		if !rows.Next() || rows.Scan(dest...) != nil {
			t.Fatal("no row")
		}
	}))
}
