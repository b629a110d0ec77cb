package pq_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pqwire/pqwire/internal/testing/netfault"
	"github.com/pqwire/pqwire/internal/testing/pgtest"
	"github.com/pqwire/pqwire/pq"
)

func TestStatementWithoutArgumentsIsOneSimpleQuery(t *testing.T) {
	proxy := netfault.Start(t, pgtest.Server(t).Addr)
	db := open(t, proxy.DSN(pgtest.DSN(t)))
	require.NoError(t, db.Ping())
	for range 3 {
		proxy.Record()
		assert.EqualValues(t, 1.5, ask[float64](t, db, "SELECT 1.5::real"))
		wire, _ := proxy.Recorded()
		assert.Equal(t, "Q\x00\x00\x00\x15SELECT 1.5::real\x00", string(wire))
	}
}

func TestServerFindsFaultWithACopyFirst(t *testing.T) {
	db := open(t, pgtest.Schema(t))
	run(t, db, "CREATE TABLE t AS SELECT 1 AS v")
	for query, code := range map[string]string{
		"copy nosuch to stdout": "42P01", "copy nosuch from stdin": "42P01", "copy t (nosuch) to stdout": "42703",
		"copy t to stdout": "", "copy t from stdin": "", "copy (delete from t returning v) to stdout": "",
	} {
		_, err := db.Exec(query)
		require.Error(t, err, query)
		if code != "" {
			var e *pq.Error
			require.ErrorAs(t, err, &e, query)
			assert.EqualValues(t, code, e.Code, query)
		}
		assert.Equal(t, 1, ask[int](t, db, "SELECT count(*) FROM t"), query)
	}
}
