package parity_test

import (
	"testing"

	"github.com/pqwire/pqwire/internal/testing/pgtest"
)

func text(s string) *string { return &s }

// thrice gives a statement time to become a named one with binary results.
func thrice(statements ...string) func(client, func(...outcome)) {
	return func(c client, record func(...outcome)) {
		for range 3 {
			for _, sql := range statements {
				record(c.query(sql))
			}
		}
	}
}

func TestResultsAndTags(t *testing.T) {
	compare(t, thrice(
		"", ";", "-- nothing", "SELECT", "SELECT * FROM items ORDER BY id", "SELECT id FROM items WHERE false",
		"SELECT ''::text, NULL::text, true, -1::int2, 9e18::int8, 0.1::float4, 1e-7::float8, 'NaN'::float8, 1.50::numeric(5,2)",
		`SELECT date '0044-03-15 BC', timestamp 'infinity', timestamptz '2024-02-29 12:00:00.5+02', time '24:00', interval '1 mon -2 s'`,
		`SELECT '{"a": [1]}'::jsonb, 'a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11'::uuid, '{{1,NULL}}'::int[], ROW(1, 'a b'), '[1,3)'::int4range, '::1/64'::inet`,
		"INSERT INTO late VALUES (1), (2)", "UPDATE late SET n = n + 10 RETURNING n", "DELETE FROM late",
		"CREATE TEMP TABLE t AS SELECT 1", "DROP TABLE t", "VACUUM items", "SHOW TimeZone", "DO $$BEGIN RAISE NOTICE 'x'; END$$",
		"SELECT 1; SET application_name = a; SELECT 2, 3 UNION ALL SELECT 4, 5; RESET application_name",
	))
}

func TestErrorFields(t *testing.T) {
	compare(t, thrice(
		"SELEC", "SELECT 'é', nope FROM items", "SELECT lower(1)", "SELECT broken()",
		"INSERT INTO items VALUES (1, 'a')", "INSERT INTO items VALUES (3, NULL)", "INSERT INTO items VALUES (3, 'a', 0)",
		"INSERT INTO late VALUES (1), (1)", "SELECT 1 / (3 - n) FROM generate_series(1, 5) n",
		"SELECT 1; INSERT INTO late VALUES (7); SELECT 1/0; SELECT 2", "SELECT count(*) FROM late",
	))
}

func TestTransactionStatus(t *testing.T) {
	compare(t, thrice(
		"COMMIT", "BEGIN", "BEGIN", "SET LOCAL TimeZone = 'Asia/Tokyo'", "SELECT to_timestamp(0)", "SAVEPOINT a", "SELECT 1/0", "SELECT 1",
		"ROLLBACK TO a", "VACUUM", "COMMIT", "BEGIN; SELECT 1", "COMMIT AND CHAIN", "INSERT INTO late VALUES (1), (1)", "END",
		"SAVEPOINT b", "BEGIN READ ONLY", "DELETE FROM items", "ABORT",
	))
}

func TestArgumentsAndDescriptions(t *testing.T) {
	compare(t, func(c client, record func(...outcome)) {
		for range 3 {
			record(c.query("SELECT name FROM items WHERE id = $1", text("2")))
			record(c.query("SELECT $1::text, $2::text, $3, $4::text", text(""), nil, text("é"), text(`a\b`)))
			record(c.query("SELECT name FROM items WHERE id = $1", text("x")))
			record(c.query("INSERT INTO items VALUES (3, $1)", text("too long")))
			record(c.query("SELECT $1; SELECT 2", text("a")))
		}
		for _, sql := range []string{"SELECT * FROM items WHERE id = $1", "UPDATE items SET stock = $2 WHERE name = $1", "SELECT $2::int", "SELEC", ""} {
			record(c.describe(sql))
		}
	})
}

func TestCopy(t *testing.T) {
	compare(t, func(c client, record func(...outcome)) {
		for _, begin := range []string{"", "BEGIN"} {
			record(c.query(begin))
			record(c.copyIn("COPY items FROM STDIN", ""))
			record(c.copyIn("COPY late FROM STDIN (FORMAT csv, HEADER)", "n\r\n\r\n\r\n"))
			record(c.copyOut("COPY (TABLE items ORDER BY id) TO STDOUT"))
			record(c.copyOut("COPY (TABLE items ORDER BY id) TO STDOUT (FORMAT binary)"))
			record(c.copyIn("COPY items FROM STDIN", "3\tplum\t1\n4\tpear\tx\n"))
			record(c.copyIn("COPY late FROM STDIN", "1\n1\n"))
			record(c.copyIn("COPY missing FROM STDIN", "1\n"))
			record(c.copyOut("COPY (SELECT 1 / (3 - n) FROM generate_series(1, 5) n) TO STDOUT"))
		}
	})
}

func TestFastpath(t *testing.T) {
	const int4abs, loClose, missing = 1251, 953, 4000000
	compare(t, func(c client, record func(...outcome)) {
		for _, begin := range []string{"", "BEGIN"} {
			record(c.query(begin))
			record(c.call(int4abs, -5))
			record(c.call(int4abs, -1<<31))
			record(c.call(loClose, 7))
		}
		record(c.query("ROLLBACK"))
		record(c.call(missing, 1))
	})
}

func TestPipeline(t *testing.T) {
	compare(t, func(c client, record func(...outcome)) {
		record(c.pipeline(
			[]string{"INSERT INTO late VALUES (1)", "SELECT * FROM late"},
			[]string{"INSERT INTO late VALUES (2)", "SELECT 1/0", "INSERT INTO late VALUES (3)"},
			[]string{"INSERT INTO late VALUES (1)", ""},
			[]string{"SELECT 1", "VACUUM"},
			nil,
			[]string{"BEGIN", "SELEC", "ROLLBACK"},
		)...)
		record(c.pipeline([]string{"SELECT 1"}, []string{"ROLLBACK", "TABLE late"})...)
	})
}

func TestCancel(t *testing.T) {
	sleeping := func() {
		pgtest.SQL(t, `DO $$BEGIN
			WHILE NOT EXISTS (SELECT FROM pg_stat_activity WHERE wait_event = 'PgSleep') LOOP PERFORM pg_stat_clear_snapshot(); END LOOP;
		END$$`)
	}
	compare(t, func(c client, record func(...outcome)) {
		for _, begin := range []string{"", "BEGIN"} {
			record(c.query(begin))
			record(c.cancel("SELECT pg_sleep(600)", sleeping))
			record(c.query("SELECT 1"))
		}
	})
}
