package pqwire_test

import (
	"database/sql"
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pqwire/pqwire/conn"
	pgcopy "github.com/pqwire/pqwire/copy"
	"github.com/pqwire/pqwire/fastpath"
	"github.com/pqwire/pqwire/internal/testing/cluster"
	"github.com/pqwire/pqwire/internal/testing/netfault"
	"github.com/pqwire/pqwire/internal/testing/pgtest"
	"github.com/pqwire/pqwire/pipeline"
	"github.com/pqwire/pqwire/types"
)

type address struct {
	Street string
	Zip    *int
}

type audit struct {
	Created time.Time
	Took    time.Duration
}

type preferences struct {
	Theme string `json:"theme"`
}

type customer struct {
	Name string
	audit
	Mood    string
	Home    address
	Former  []address
	Work    *address
	Prefs   preferences
	Scores  []int // as JSON
	Raw     json.RawMessage
	Tags    []string
	Photo   []byte
	Balance types.Numeric
	Share   float64
	Active  bool
	ID      [16]byte
	Host    netip.Addr
	Nick    sql.NullString
	Cache   string `db:"-"`
}

const customerTypes = `
	CREATE TYPE mood AS ENUM ('sad', 'so so');
	CREATE DOMAIN settings AS jsonb;
	CREATE TYPE address AS (street text, zip int4);
	CREATE DOMAIN office AS address;
	CREATE TYPE customer AS (name text, created timestamptz, took interval, mood mood, home address, former address[], work office,
		prefs settings, scores jsonb, raw json, tags text[], photo bytea, balance numeric, share float8, active bool, id uuid, host inet, nick text);
	CREATE TABLE t (n int, one customer, many customer[])`

func customerNamed(text string) customer {
	zip := 7
	balance, _ := types.ParseNumeric("-12.500")
	raw, _ := json.Marshal([]string{text})
	return customer{
		Name: text, audit: audit{time.Date(2024, 2, 29, 1, 2, 3, 4000, time.UTC), 90 * time.Minute}, Mood: "so so",
		Home: address{text, &zip}, Former: []address{{text, nil}, {"", &zip}}, Work: &address{Street: text},
		Prefs: preferences{text}, Scores: []int{1, 2}, Raw: raw, Tags: []string{text, "NULL"}, Photo: []byte("\x00\xff" + text),
		Balance: balance, Share: 0.1, Active: true, ID: [16]byte{1, 15: 2}, Host: netip.MustParseAddr("::1"),
		Nick: sql.NullString{String: text, Valid: true},
	}
}

const awkward = `a "b", (c) {d} \x41 é` + "\n"

func TestStructsAreCompositesOnEveryRoute(t *testing.T) {
	t.Parallel()
	for name, start := range routes {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			dsn, other := quickSchema(t)
			execNative(t, other, customerTypes)
			do, want := start(t, dsn), customerNamed(awkward)
			for n := range 3 {
				require.NoError(t, do(nil, "INSERT INTO t VALUES ($1, $2, $3)", n, &want, []customer{want, want}))
				read := do
				if strings.HasPrefix(name, "sql") || strings.HasPrefix(name, "pq") { // before Go 1.27, database/sql scans no struct
					read = direct(t.Context(), other)
				}
				one, many := customer{Cache: "old"}, []*customer{}
				require.NoError(t, read(&one, "SELECT one FROM t WHERE n = $1", n))
				require.NoError(t, read(&many, "SELECT many FROM t WHERE n = $1", n))
				assert.Equal(t, want, one)
				assert.Equal(t, []*customer{&want, &want}, many)
			}
			assert.Equal(t, "3", textOf(t, other, `SELECT count(*) FROM t WHERE ((one).home).street = $1 AND (one).prefs ->> 'theme' = $1
				AND (many[2]).former[1].street = $1 AND (one).photo = '\x00ff' || convert_to($1, 'UTF8') AND (one).took = '90 min'`, awkward))
		})
	}
}

func TestAnyTextSurvivesNestedComposites(t *testing.T) {
	t.Parallel()
	_, c := quickSchema(t)
	execNative(t, c, customerTypes)
	random, pieces := rand.New(rand.NewPCG(1, 2)), []string{`"`, `\`, "(", ")", ",", "{", "}", " ", "NULL", "null", "é", "'", "[1]", "\t", "x"}
	for range 100 {
		var text string
		for range random.IntN(5) {
			text += pieces[random.IntN(len(pieces))]
		}
		want := []customer{customerNamed(text)}
		var got []customer
		var street string
		require.NoError(t, c.QueryRow(t.Context(), "SELECT $1::customer[], ($1)[1].former[1].street", want).Scan(&got, &street), "%q", text)
		require.Equal(t, want, got)
		require.Equal(t, text, street)
	}
}

func TestRecordsScanIntoStructs(t *testing.T) {
	t.Parallel()
	c := connectNative(t, pgtest.DSN(t))
	type Base struct{ ID int8 }
	type pair struct {
		*Base
		Name string
	}
	type group struct {
		Pairs []pair
		Size  float32
	}
	check := func(query string, dest, want any) {
		t.Helper()
		require.NoError(t, c.QueryRow(t.Context(), query).Scan(dest), query)
		assert.Equal(t, want, dest, query)
	}
	a, b := pair{&Base{1}, "n 1"}, pair{&Base{2}, "n 2"}
	check("SELECT row(1, 'n 1')", new(pair), &a)
	check("SELECT array_agg(row(i, 'n ' || i)) FROM generate_series(1, 2) i", new([]pair), &[]pair{a, b})
	check("SELECT row(ARRAY[row(1, 'n 1'::text)], 1.5)", new(group), &group{[]pair{a}, 1.5})
	check("SELECT ARRAY[[row(1, 'n 1'::text)], [row(2, 'n 2'::text)]]", new([][]pair), &[][]pair{{a}, {b}})
	check("SELECT ARRAY[row(1, 'n 1'::text), NULL]", new([]*pair), &[]*pair{&a, nil})
	check("SELECT ARRAY[row(1, 'n 1'::text)]", new(types.Array[pair]), &types.Array[pair]{Elements: []pair{a}, Dims: []types.Dimension{{Len: 1, Lower: 1}}})
	check("SELECT '{}'::record[]", new([]pair), &[]pair{})
	check("SELECT NULL::record", &sql.Null[pair]{Valid: true}, new(sql.Null[pair]))
	check("SELECT row()", new(struct{}), new(struct{}))
	check("SELECT row(NULL)", &struct{ P *int }{new(int)}, new(struct{ P *int }))
	check("SELECT point(1, '-Infinity')", new(struct{ X, Y float64 }), &struct{ X, Y float64 }{1, math.Inf(-1)})
	check("SELECT row(1500000000, interval '0')", new(struct{ A, B time.Duration }), &struct{ A, B time.Duration }{1500 * time.Millisecond, 0})
	check(`SELECT '{"ID": 1, "Name": "n 1"}'::jsonb`, new(pair), &a)

	all, err := conn.Collect[pair](c.Query(t.Context(), "SELECT row(i, 'n ' || i) FROM generate_series(1, 2) i"))
	require.NoError(t, err)
	assert.Equal(t, []pair{a, b}, all)

	for query, want := range map[string]string{
		"SELECT row(1, 'a', 3) AS p":        `column 1 ("p"): cannot scan record into *pqwire_test.pair: the composite has 3 fields, and pqwire_test.pair has 2 (ID, Name)`,
		"SELECT row(300, 'a')":              "field 1 (ID int8): the value is out of range",
		"SELECT row(1, NULL)":               "field 2 (Name string): the value is NULL; scan into a pointer",
		"SELECT NULL::record":               "the value is NULL",
		"SELECT numrange(1, 2, '()')":       "the types do not match",
		`SELECT '"(1,a)"'::jsonb`:           "reading it as JSON",
		"SELECT ARRAY[row(1, 'a'::text)]  ": "the types do not match",
	} {
		kept := b
		assert.ErrorContains(t, c.QueryRow(t.Context(), query).Scan(&kept), want)
		assert.Equal(t, pair{&Base{2}, "n 2"}, kept)
	}
	assert.ErrorContains(t, c.QueryRow(t.Context(), "SELECT ARRAY[row(1, 'a'::text), row(1.5, 'b'::text)]").Scan(new([]pair)),
		"element 2: field 1 (ID int8): the value is not a whole number")
}

func TestAByteSliceFieldKeepsItsBackslashes(t *testing.T) {
	c, _ := twoSessions(t, "")
	var got struct {
		Bytes   []byte
		Pointer *[]byte
	}
	for field, want := range map[string]string{
		`'\x5c5c00'::bytea`: "\\\\\x00", `'{"a": "x\"y"}'::jsonb`: `{"a": "x\"y"}`, `'C:\dir\\x'::text`: `C:\dir\\x`, `'\xAB'::text`: `\xAB`,
	} {
		require.NoError(t, c.QueryRow(t.Context(), "SELECT row(v, v) FROM (SELECT "+field+" v) s").Scan(&got), field)
		assert.Equal(t, want, string(got.Bytes))
		assert.Equal(t, want, string(*got.Pointer))
	}
	const ambiguous = `SELECT row('{"a": "x\\y"}'::jsonb, NULL)`
	assert.ErrorContains(t, c.QueryRow(t.Context(), ambiguous).Scan(&got), "json.RawMessage")
	var document struct{ A, B json.RawMessage }
	require.NoError(t, c.QueryRow(t.Context(), ambiguous).Scan(&document))
	assert.Equal(t, `{"a": "x\\y"}`, string(document.A))
}

func TestTimesInCompositesAreRightUnderEveryStyle(t *testing.T) {
	t.Parallel()
	c := connectNative(t, pgtest.DSN(t)+" timezone=Europe/Berlin")
	want := audit{time.Date(2024, 2, 1, 3, 4, 5, 0, time.UTC), -26 * time.Hour}
	for _, style := range [][2]string{{"ISO", "postgres"}, {"SQL, DMY", "sql_standard"}, {"German", "iso_8601"}, {"Postgres, MDY", "postgres_verbose"}} {
		execNative(t, c, "SELECT set_config('DateStyle', $1, false), set_config('IntervalStyle', $2, false)", style[0], style[1])
		var got audit
		require.NoError(t, c.QueryRow(t.Context(), "SELECT row($1::timestamptz, $2::interval)", want.Created, want.Took).Scan(&got), style)
		assert.Equal(t, want, audit{got.Created.UTC(), got.Took}, style)
	}
}

func TestAStructThatDoesNotFitIsRefusedAndTheTransactionGoesOn(t *testing.T) {
	t.Parallel()
	_, c := quickSchema(t)
	execNative(t, c, customerTypes+"; BEGIN")
	type node struct{ Next *node }
	loop := new(node)
	loop.Next = loop
	for _, test := range []struct {
		typeName string
		arg      any
		want     string
	}{
		{"address", struct{ Street string }{}, `the composite has 2 fields ("street", "zip"), and struct { Street string } has 1 (Street)`},
		{"address[]", []struct{ Zip, Street string }{{}}, `Zip is field 1 of struct { Zip string; Street string }, but "zip" is field 2`},
		{"address", struct{ A, B any }{"a", make(chan int)}, "field 2 (B interface {}): no conversion is known"},
		{"address", address{Street: "\x00"}, "zero byte"},
		{"address", []address{{}}, "not an array"},
		{"address[]", address{}, "pass a slice"},
		{"mood", address{}, "not a composite"},
		{"record", address{}, "cast the parameter to a composite type"},
		{"address", struct{ A, B *node }{loop, nil}, "cycle"},
	} {
		err := errOf(c.Exec(t.Context(), "SELECT $1::"+test.typeName, test.arg))
		assert.ErrorContains(t, err, fmt.Sprintf("argument $1: cannot encode %T as ", test.arg))
		assert.ErrorContains(t, err, test.want)
		assert.True(t, conn.SafeToRetry(err))
	}
	assert.Equal(t, "COMMIT", string(must(c.Exec(t.Context(), "COMMIT"))))
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func TestStructsAreStillJSONWhereTheTypeIsNoComposite(t *testing.T) {
	t.Parallel()
	_, c := quickSchema(t)
	execNative(t, c, customerTypes)
	dark := preferences{"dark"}
	assert.Equal(t, "dark", textOf(t, c, "SELECT ($1::settings[])[1] ->> 'theme'", []preferences{dark}))
	assert.Equal(t, `{"theme":"dark"}`, textOf(t, c, "SELECT ($1::address).street", types.Composite{dark, 1}))
	for _, arg := range []any{[]any{address{Street: "a"}}, types.Array[address]{Elements: []address{{Street: "a"}}}, [1]*address{{Street: "a"}}} {
		assert.Equal(t, `{"(a,)"}`, textOf(t, c, "SELECT $1::office[]", arg))
	}
}

func TestFieldsAreWrittenForTheTypesThatTheyHaveNow(t *testing.T) {
	t.Parallel()
	type blob struct {
		Data []byte
		Took time.Duration
	}
	onEachRoute(t, func(t *testing.T, do route, other *conn.Conn) {
		execNative(t, other, "CREATE TYPE blob AS (data bytea, took int8); CREATE TABLE t (n int, v text)")
		const insert = "INSERT INTO t SELECT $1, b.data || ' ' || b.took FROM unnest($2::blob[]) b"
		arg := []blob{{[]byte(`\é`), time.Second}}
		for range 3 {
			require.NoError(t, do(nil, "INSERT INTO t VALUES ($1, $2::blob)", 0, arg[0]))
		}
		assert.Equal(t, `("\\x5cc3a9",1000000000)`, textOf(t, other, "SELECT DISTINCT v FROM t"))
		execNative(t, other, "ALTER TYPE blob ALTER ATTRIBUTE data TYPE text, ALTER ATTRIBUTE took TYPE interval")
		require.NoError(t, do(nil, "INSERT INTO t VALUES ($1, $2::blob)", 1, arg[0]))
		require.NoError(t, do(nil, insert, 2, arg))
		assert.Equal(t, `("\\é",00:00:01) \é 00:00:01`, textOf(t, other, "SELECT string_agg(v, ' ' ORDER BY n) FROM t WHERE n > 0"))

		execNative(t, other, "ALTER TYPE blob DROP ATTRIBUTE took")
		require.NoError(t, do(nil, "INSERT INTO t VALUES ($1, $2::blob)", 3, struct{ Data string }{"new"}))
		assert.Equal(t, "(new)", textOf(t, other, "SELECT v FROM t WHERE n = 3"))
	})
}

func TestStructsBindByNameAndToAChosenType(t *testing.T) {
	t.Parallel()
	dsn, other := quickSchema(t)
	execNative(t, other, "CREATE TYPE address AS (street text, zip int4)")
	c, oid := connectNative(t, dsn), must(conn.One[types.OID](other.Query(t.Context(), "SELECT 'address'::regtype::oid")))
	assert.Equal(t, "a", textOf(t, c, "SELECT (@home::address).street", conn.Fields(struct{ Home address }{address{Street: "a"}})))
	assert.Equal(t, "(a,)", textOf(t, c, "SELECT $1", types.Typed{OID: oid, Arg: address{Street: "a"}}))
	execNative(t, other, "ALTER TYPE address DROP ATTRIBUTE zip")
	assert.Equal(t, "(b)", textOf(t, c, "SELECT $1", types.Typed{OID: oid, Arg: struct{ Street string }{"b"}}))
}

func TestARepeatedWriteOfStructsTakesTwoRoundTrips(t *testing.T) {
	t.Parallel()
	dsn, other := quickSchema(t)
	execNative(t, other, "CREATE TYPE address AS (street text, zip int4); CREATE TABLE t (one address, many address[])")
	for _, mode := range []string{"auto", "oneshot"} {
		proxy := netfault.Start(t, pgtest.Server(t).Addr)
		c := connectNative(t, proxy.DSN(dsn)+" statement_mode="+mode)
		for range 4 {
			proxy.ResetStats()
			execNative(t, c, "INSERT INTO t VALUES ($1, $2)", address{Street: `"a"`}, []address{{Street: "b c"}})
		}
		assert.Equal(t, 2, proxy.Stats().RoundTrips, mode)
	}
}

func TestABatchCanCreateACompositeAndBindIt(t *testing.T) {
	t.Parallel()
	_, c := quickSchema(t)
	var b pipeline.Batch
	b.Add("CREATE TYPE address AS (street text, zip int4)")
	b.Add("CREATE TABLE t (v address[])")
	b.Add("INSERT INTO t VALUES ($1)", []address{{Street: "a"}})
	b.Add("ALTER TYPE address DROP ATTRIBUTE zip")
	b.Add("INSERT INTO t VALUES ($1)", []struct{ Street string }{{"b"}})
	require.NoError(t, errOf(b.Exec(t.Context(), c)))
	assert.Equal(t, "{(a)} {(b)}", textOf(t, c, "SELECT string_agg(v::text, ' ' ORDER BY v) FROM t"))
}

func TestCopyTakesStructsWhereverTheyFirstCome(t *testing.T) {
	t.Parallel()
	_, c := quickSchema(t)
	execNative(t, c, customerTypes)
	want := customerNamed(awkward)
	for _, plainRows := range []int{0, 1, 1, 20_000} { // the last is enough to start the COPY
		w, err := pgcopy.NewWriter(t.Context(), c, pgcopy.Table{Name: "t"})
		require.NoError(t, err)
		for range plainRows {
			require.NoError(t, w.Write(0, nil, nil))
		}
		require.NoError(t, w.Write(1, want, nil))
		require.NoError(t, w.Write(2, &want, []customer{want}))
		assert.EqualValues(t, plainRows+2, must(w.Close()))
	}
	r, err := pgcopy.NewReader(t.Context(), c, "SELECT one, many FROM t WHERE n = 2")
	require.NoError(t, err)
	rows := 0
	for ; r.Next(); rows++ {
		var one customer
		var many []customer
		require.NoError(t, r.Scan(&one, &many))
		assert.Equal(t, []customer{want, want}, append(many, one))
	}
	require.NoError(t, r.Err())
	assert.Equal(t, 4, rows)

	w, err := pgcopy.NewWriter(t.Context(), c, pgcopy.Table{Name: "t"})
	require.NoError(t, err)
	var line *pgcopy.LineError
	require.ErrorAs(t, w.Write(3, address{}, nil), &line)
	assert.Equal(t, "one", line.Column)
	assert.ErrorContains(t, line, "the composite has 18 fields")
	assert.Equal(t, "0", textOf(t, c, "SELECT count(*) FROM t WHERE n = 3"))
}

func TestFunctionCallsTakeStructs(t *testing.T) {
	t.Parallel()
	dsn, other := quickSchema(t)
	c := connectNative(t, dsn)
	execNative(t, c, "CREATE TYPE address AS (street text, zip int4); CREATE FUNCTION head(a address[]) RETURNS address LANGUAGE sql AS 'SELECT a[1]'")
	var got address
	head := fastpath.ByOID(must(conn.One[types.OID](c.Query(t.Context(), "SELECT 'head'::regproc::oid"))))
	require.NoError(t, fastpath.Do(t.Context(), c, head, &got, []address{{Street: "a b"}}))
	assert.Equal(t, address{Street: "a b"}, got)

	execNative(t, other, "ALTER TYPE address DROP ATTRIBUTE street, ADD ATTRIBUTE street text")
	assert.ErrorContains(t, fastpath.Do(t.Context(), c, head, nil, []address{{Street: "1"}}), "same order")
}

// restrictedDatabase makes a database. Its guests come through a pooler, and can neither read
// the catalogs nor use the schema "closed".
func restrictedDatabase(t *testing.T, script string) (owner *conn.Conn, guest func(*types.Registry) *conn.Conn) {
	t.Helper()
	dsn := pgtest.Database(t, "") + " synchronous_commit=off"
	owner = connectNative(t, dsn)
	role := owner.Database() + "_guest"
	execNative(t, owner, "CREATE ROLE "+role+"; CREATE SCHEMA closed; "+script+
		"; GRANT ALL ON ALL TABLES IN SCHEMA public TO PUBLIC; REVOKE SELECT ON ALL TABLES IN SCHEMA pg_catalog FROM PUBLIC;"+
		"ALTER DATABASE "+owner.Database()+" SET role = "+role)
	pooled := pgtest.PgBouncer(t, cluster.PgBouncerOptions{}) + " dbname=" + owner.Database()
	return owner, func(registry *types.Registry) *conn.Conn {
		config := must(conn.ParseConfig(pooled))
		config.Types = registry
		c, err := conn.ConnectConfig(t.Context(), config)
		require.NoError(t, err)
		t.Cleanup(func() { c.Close() })
		require.ErrorContains(t, errOf(c.Exec(t.Context(), "SELECT FROM pg_type")), "42501")
		return c
	}
}
