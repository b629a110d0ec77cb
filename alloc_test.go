package pqwire_test

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/pqwire/pqwire/internal/testing/pgtest"
)

func TestLookupAllocatesLittleBeyondDatabaseSQL(t *testing.T) {
	for _, mode := range []string{"auto", "oneshot"} {
		db := open(t, pgtest.DSN(t)+" statement_mode="+mode)
		ctx, cancel := context.WithCancel(t.Context())
		id, name := 1000, ""
		lookUp := func() {
			id++
			if err := db.QueryRowContext(ctx, "SELECT 'name' || $1::int", id).Scan(&name); err != nil {
				t.Fatal(err)
			}
		}
		lookUp()
		lookUp()
		// Most are database/sql's, and their number varies with the release of Go.
		const limit = 18.0
		assert.LessOrEqual(t, testing.AllocsPerRun(500, lookUp), limit, mode)
		cancel()
	}
}
