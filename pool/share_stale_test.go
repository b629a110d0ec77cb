package pool_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/pqwire/pqwire/internal/testing/pgtest"
)

func TestSharedWriteFollowsAnAlteredColumn(t *testing.T) {
	dsn := pgtest.Schema(t) + " timezone=UTC"
	p, other := openShared(t, dsn), connect(t, dsn)
	noon := time.Date(2024, 1, 2, 12, 0, 0, 0, time.FixedZone("", 2*3600))
	for i, c := range []struct {
		from, to string
		arg      any
		want     string
	}{
		{"timestamp", "timestamptz", noon, "2024-01-02 10:00:00+00"},
		{"timestamp[]", "timestamptz[]", []time.Time{noon}, `{"2024-01-02 10:00:00+00"}`},
		{"real", "float8", 0.1234567890123, "0.1234567890123"},
		{"bytea", "text", []byte(`C:\tmp`), `C:\tmp`},
		{"text", "bytea", []byte(`a\\b`), `\x615c5c62`},
	} {
		table := fmt.Sprint("t", i)
		insert := func() {
			_, err := p.Exec(t.Context(), "INSERT INTO "+table+" VALUES ($1)", c.arg)
			assert.NoError(t, err, c.from)
		}
		run(t, other, "CREATE TABLE "+table+" (v "+c.from+")")
		for range 3 {
			insert()
		}
		together(t, p, insert, insert)()
		run(t, other, "ALTER TABLE "+table+" ALTER v TYPE "+c.to+" USING NULL")
		together(t, p, insert, insert)()
		assert.Equal(t, []string{c.want, c.want}, value[[]string](t, other, "SELECT array_agg(v::text) FROM "+table+" WHERE v IS NOT NULL"), c.from)
	}
}
