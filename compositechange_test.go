package pqwire_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pqwire/pqwire/conn"
)

// connAfter returns a connection, and another session in the same schema that has run setup.
func connAfter(t *testing.T, setup string) (c, other *conn.Conn) {
	t.Helper()
	dsn, other := quickSchema(t)
	execNative(t, other, setup)
	return connectNative(t, dsn), other
}

// alteredSale runs an insert of composites three times on each route, has another session alter
// their type, and calls check with the errors of three more runs.
func alteredSale(t *testing.T, alter string, check func(t *testing.T, other *conn.Conn, errs []error)) {
	type sale struct{ Quantity, Price int }
	for shape, test := range map[string]struct {
		sql string
		arg any
	}{
		"unnest": {"INSERT INTO t SELECT quantity, price FROM unnest($1::sale[])", []sale{{Quantity: 1, Price: 500}}},
		"fields": {"INSERT INTO t SELECT ($1::sale).quantity, ($1::sale).price", sale{Quantity: 1, Price: 500}},
	} {
		for name, start := range routes {
			t.Run(shape+" "+name, func(t *testing.T) {
				t.Parallel()
				dsn, other := quickSchema(t)
				execNative(t, other, "CREATE TYPE sale AS (quantity int, price int); CREATE TABLE t (quantity int8, price int8)")
				do := start(t, dsn)
				for range 3 {
					require.NoError(t, do(nil, test.sql, test.arg))
				}
				execNative(t, other, "DELETE FROM t; "+alter)
				var errs []error
				for range 3 {
					errs = append(errs, do(nil, test.sql, test.arg))
				}
				check(t, other, errs)
			})
		}
	}
}

func TestAStructIsNotWrittenToFieldsThatAnotherSessionHasMoved(t *testing.T) {
	t.Parallel()
	alteredSale(t, "ALTER TYPE sale DROP ATTRIBUTE quantity, ADD ATTRIBUTE quantity int8", func(t *testing.T, other *conn.Conn, _ []error) {
		const wrong = "SELECT coalesce(string_agg(t::text, ' '), '') FROM t WHERE (quantity, price) IS DISTINCT FROM (1, 500)"
		assert.Empty(t, textOf(t, other, wrong)) // a refusal, as a new connection gets, is right too
	})
}

func TestAStatementHealsAfterAnotherSessionWidensAField(t *testing.T) {
	t.Parallel()
	alteredSale(t, "ALTER TYPE sale ALTER ATTRIBUTE price TYPE int8", func(t *testing.T, _ *conn.Conn, errs []error) {
		assert.NoError(t, errs[len(errs)-1])
	})
}

func TestAFieldIsWrittenForItsNewTypeHoweverOftenTheStatementHasRun(t *testing.T) {
	t.Parallel()
	type inner struct{ A int }
	precise, at := 0.1234567890123, time.Date(2024, 1, 2, 3, 4, 5, 0, time.FixedZone("", 7200))
	for name, test := range map[string]struct {
		from, to string
		arg      any
	}{
		"uuid to bytea":     {"uuid", "bytea", struct{ V [16]byte }{[16]byte{1}}},
		"array to jsonb":    {"text[]", "jsonb", struct{ V []string }{[]string{}}},
		"composite to text": {"inner_type", "text", struct{ V inner }{inner{1}}},
		"real to float8":    {"real", "float8", struct{ V *float64 }{&precise}},
		"date to timestamp": {"date", "timestamptz", struct{ V *time.Time }{&at}},
		"interval to text":  {"interval", "text", struct{ V time.Duration }{time.Second}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c, other := connAfter(t, "CREATE TYPE inner_type AS (a int); CREATE TYPE box1 AS (v "+test.from+"); CREATE TABLE t (n int, v text)")
			const insert = "INSERT INTO t SELECT $1, $2::box1::text"
			for range 3 {
				_, err := c.Exec(t.Context(), insert, 0, test.arg)
				require.NoError(t, err)
			}
			execNative(t, other, "ALTER TYPE box1 ALTER ATTRIBUTE v TYPE "+test.to)
			_, err := c.Exec(t.Context(), insert, 1, test.arg)
			require.NoError(t, err)
			_, err = other.Exec(t.Context(), insert, 2, test.arg)
			require.NoError(t, err)
			assert.Equal(t, textOf(t, other, "SELECT v FROM t WHERE n = 2"), textOf(t, other, "SELECT v FROM t WHERE n = 1"))
		})
	}
}

func TestAQueryChecksItsStructHoweverOftenItHasRun(t *testing.T) {
	t.Parallel()
	onEachRoute(t, func(t *testing.T, do route, other *conn.Conn) {
		execNative(t, other, "CREATE TYPE sale AS (quantity int, price int)")
		const query = "SELECT ($1::sale).quantity"
		var got int
		for range 3 {
			require.NoError(t, do(&got, query, struct{ Quantity, Price int }{1, 500}))
		}
		execNative(t, other, "ALTER TYPE sale DROP ATTRIBUTE quantity, ADD ATTRIBUTE quantity int")
		require.ErrorContains(t, do(&got, query, struct{ Quantity, Price int }{1, 500}), "same order")
		require.NoError(t, do(&got, query, struct{ Price, Quantity int }{500, 2}))
		assert.Equal(t, 2, got)
	})
}

func TestAStatementWithoutStructsHealsAfterAFieldIsWidened(t *testing.T) {
	t.Parallel()
	onEachRoute(t, func(t *testing.T, do route, other *conn.Conn) {
		execNative(t, other, "CREATE TYPE sale AS (quantity int, price int); CREATE TABLE t (price int8)")
		const insert = "INSERT INTO t SELECT price FROM unnest($1::sale[])"
		for range 3 {
			require.NoError(t, do(nil, insert, `{"(1,500)"}`))
		}
		execNative(t, other, "ALTER TYPE sale ALTER ATTRIBUTE price TYPE int8")
		want := "4"
		if do(nil, insert, `{"(1,500)"}`) == nil { // any other session's DDL has the server plan it again
			want = "5"
		}
		require.NoError(t, do(nil, insert, `{"(1,500)"}`))
		assert.Equal(t, want, textOf(t, other, "SELECT count(*) FROM t"))
	})
}

func TestAStructIsWrittenAfterAnotherSessionMakesItsTypeAnew(t *testing.T) {
	t.Parallel()
	onEachRoute(t, func(t *testing.T, do route, other *conn.Conn) {
		execNative(t, other, "CREATE TYPE sale AS (quantity int); CREATE TABLE t (n int)")
		insert := func(n int) error {
			return do(nil, "INSERT INTO t SELECT ($1::sale).quantity", struct{ Quantity int }{n})
		}
		for range 3 {
			require.NoError(t, insert(0))
		}
		execNative(t, other, "DROP TYPE sale; CREATE TYPE sale AS (quantity int)")
		_ = insert(0) // a transaction fails once
		require.NoError(t, insert(7))
		assert.Equal(t, "7", textOf(t, other, "SELECT sum(n) FROM t"))
	})
}
