package main

import (
	"bytes"
	"crypto/md5"
	"fmt"
	"math"
	"math/rand/v2"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/pqwire/pqwire/types"
)

const (
	dimensions = 1536
	anyKeys    = 1000
	megabyte   = 1 << 20
)

type product[UUID, Numeric any] struct {
	ID      UUID
	Price   Numeric
	Details []byte
	Tags    []string
	Related []int64
	Created time.Time
	Note    *string
}

type eight[T any] struct{ A, B, C, D, E, F, G, H T }

func init() {
	registerReads()
	registerKeyLists()

	vector := make([]float32, dimensions)
	for i := range vector {
		vector[i] = float32(math.Sin(float64(i+1)) / 10)
	}
	registerWrite(Workload{
		Name: "vector-write", About: "Inserts of a float4[] of 1,536", Unit: "insert", N: 200, RelayN: 40, Targets: beats(1.05, 0.7),
	}, "float4[]", "PLAIN", func() any { return vector })

	for typ, value := range map[string]func() any{"bytea": sync.OnceValue(randomMegabyte), "jsonb": sync.OnceValue(jsonMegabyte)} {
		n := map[string]int{"bytea": 20, "jsonb": 5}[typ]
		registerWrite(Workload{Name: typ + "-write", About: "Inserts of 1 MB of " + typ, Unit: "insert", N: n}, typ, "EXTERNAL", value)
		registerJob(job{
			Workload: Workload{
				Name: typ + "-read", About: "Reads of 1 MB of " + typ, Unit: "query", N: 2 * n,
				Setup: func(e *Env) error { return createSample(e, typ, "EXTERNAL", value()) },
			},
			statements: []statement{{"SELECT v FROM sample WHERE id = $1", only(1), 1, into[struct{ V []byte }]()}},
		})
	}
}

func only(arg any) func(int) []any { return func(int) []any { return []any{arg} } }

// registerReads adds the jobs that read a whole table, whose row i has the given columns.
func registerReads() {
	read := func(w Workload, columns string, rows destination) {
		w.Unit = "row"
		w.Setup = func(e *Env) error {
			return e.Exec(
				// A large value stays in its row as it is, so that the server does not uncompress it.
				"CREATE TABLE source WITH (toast_tuple_target = 8160) AS SELECT "+columns+fmt.Sprintf(" FROM generate_series(1, %d) i", e.N),
				"VACUUM (FREEZE, ANALYZE) source",
			)
		}
		// The argument makes each driver send the query as it sends an application's.
		registerJob(job{Workload: w, statements: []statement{{"SELECT * FROM source LIMIT $1", only(math.MaxInt32), allRows, rows}}})
	}
	wide := func(column string) string {
		var columns []string
		for k, name := range "abcdefgh" {
			columns = append(columns, fmt.Sprintf("%s AS %c", strings.ReplaceAll(column, "#", strconv.Itoa(k+2)), name))
		}
		return strings.Join(columns, ", ")
	}
	read(Workload{Name: "collect", About: "Structs of uuid, numeric, jsonb, text[], int8[], timestamptz and nullable text", N: 40_000, Targets: beats(1.2, 0.6)},
		`md5(i::text)::uuid AS id, (i * 1.37)::numeric(12, 2) AS price, jsonb_build_object('size', i % 50, 'colour', 'blue') AS details,
		ARRAY['new', 'sale', 'tag' || i % 100] AS tags, ARRAY[i, 1000003::int8 * i, 7, -i] AS related,
		timestamptz '2024-01-01 00:00:00.123456Z' + i * interval '1 s' AS created, CASE WHEN i % 3 > 0 THEN 'note ' || i END AS note`,
		collecting[product[[16]byte, types.Numeric], product[[16]byte, pgtype.Numeric], product[string, string]]())
	read(Workload{Name: "vector-read", About: "Rows with a float4[] of 1,536", N: 400, Targets: beats(tie, 0.7)},
		fmt.Sprintf("ARRAY(SELECT (sin(i + k) / 10)::float4 FROM generate_series(1, %d) k) AS v", dimensions),
		into[struct{ V []float32 }]())
	read(Workload{Name: "numeric", About: "Rows of eight numerics", N: 20_000},
		wide("(i * 12345.6789 * #)::numeric(20, 4)"),
		intoEach[eight[types.Numeric], eight[pgtype.Numeric], eight[string]]())
	read(Workload{Name: "interval", About: "Rows of eight intervals", N: 20_000},
		wide("make_interval(months => #, days => 2 + i % 28, secs => i % 80000 + 0.125 * #)"),
		intoEach[eight[types.Interval], eight[pgtype.Interval], eight[string]]())
}

// registerKeyLists adds the jobs that look for a list of keys. Their results are
// one row, so that the argument is what they measure.
func registerKeyLists() {
	ids, uuids := make([]int64, anyKeys), make([][16]byte, anyKeys)
	for i := range ids {
		ids[i] = 1000003 * int64(3*i)
		uuids[i] = md5.Sum([]byte(strconv.Itoa(3 * i)))
	}
	list := func(name, about, key string, keys any) {
		registerJob(job{
			Workload: Workload{
				Name: name, About: "= ANY($1) with 1,000 " + about, Unit: "query", N: 80, RelayN: 30,
				Setup: func(e *Env) error {
					return e.Exec(
						fmt.Sprintf("CREATE TABLE members AS SELECT %s AS id, i FROM generate_series(0, %d) i", key, 5*anyKeys),
						"ALTER TABLE members ADD PRIMARY KEY (id)", "VACUUM ANALYZE members",
					)
				},
			},
			statements: []statement{{
				fmt.Sprintf("SELECT sum(i) FROM members WHERE id = ANY($1) HAVING count(*) = %d", anyKeys), only(keys), 1, into[struct{ Sum int64 }](),
			}},
		})
	}
	list("any-ids", "ids", "1000003::int8 * i", ids)
	list("any-uuids", "UUIDs", "md5(i::text)::uuid", uuids)
}

// registerWrite adds a job that inserts one value over and over.
func registerWrite(w Workload, typ, storage string, value func() any) {
	w.Setup = func(e *Env) error {
		if err := createSample(e, typ, storage, value()); err != nil {
			return err
		}
		return e.Exec("CREATE UNLOGGED TABLE stored (LIKE sample INCLUDING STORAGE)")
	}
	w.Reset = func(e *Env) error { return e.Exec("TRUNCATE stored") }
	w.Check = func(e *Env) error {
		return e.Expect(int64(e.N), "SELECT count(*) FROM stored WHERE v = (SELECT v FROM sample)")
	}
	registerJob(job{Workload: w, statements: []statement{
		{sql: "INSERT INTO stored VALUES ($1, $2)", args: func(i int) []any { return []any{i, value()} }},
	}})
}

// createSample stores value uncompressed, or the server's work would hide the driver's.
func createSample(e *Env, typ, storage string, value any) error {
	err := e.Exec("CREATE UNLOGGED TABLE sample (id int4, v "+typ+")", "ALTER TABLE sample ALTER v SET STORAGE "+storage)
	if err == nil {
		_, err = e.Admin.Exec(e.Ctx, "INSERT INTO sample VALUES (1, $1)", value)
	}
	return err
}

func randomMegabyte() any {
	data := make([]byte, megabyte)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	return data
}

func jsonMegabyte() any {
	doc := []byte("[")
	for i := 0; len(doc) < megabyte; i++ {
		doc = fmt.Appendf(doc, `{"id": %d, "text": "Line %[1]d said \"hello\".\n%s"},`, i, strings.Repeat("And so it goes on. ", 10))
	}
	return append(bytes.TrimSuffix(doc, []byte(",")), ']')
}
