package pgxcompat_test

import (
	"database/sql"
	"fmt"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pqwire/pqwire/internal/testing/pgtest"
	"github.com/pqwire/pqwire/pgxcompat"
)

var evening = time.Date(2024, 12, 31, 23, 59, 59, 5000, time.FixedZone("", -7*3600))

func TestEveryRunOfAWriteStoresWhatPgxStores(t *testing.T) {
	t.Parallel()
	dsn := pgtest.Schema(t) + " timezone=Asia/Tehran synchronous_commit=off"
	peer, own := connectPgx(t, dsn), connect(t, dsn)
	args := []any{
		[]byte("1234"), []byte("20240101"), []byte("{2024-01-01}"), 20240101, int64(1<<60 + 1<<36 + 1), 1 + math.Pow(2, -24), 20240101.0, evening,
		pgtype.Text{String: "12 ", Valid: true}, sql.NullString{String: "20240101", Valid: true}, mood("12"),
	}
	for i, name := range []string{"float4", "float8", "date", "timestamp", "time", "timetz", "bytea", "int4", "int8", "char(9)", "name", "money", "timestamp[]"} {
		exec(t, own, fmt.Sprintf("CREATE UNLOGGED TABLE t%d (v %s)", i, name))
		write := fmt.Sprintf("INSERT INTO t%d VALUES ($1) RETURNING v::text", i)
		exec(t, own, write, nil) // its type is remembered from now on
		for _, arg := range args {
			if f, ok := arg.(float64); ok && f != math.Trunc(f) && strings.HasPrefix(name, "int") {
				continue // pgx cuts the fraction off, which is refused here
			}
			var want, got string
			wanted := show(&want, peer.QueryRow(t.Context(), write, arg).Scan(&want))
			for range 3 {
				assert.Equal(t, wanted, show(&got, own.QueryRow(t.Context(), write, arg).Scan(&got)), "%#v to %s", arg, name)
			}
		}
	}
}

// writers store one value in the column v, each in its own way.
var writers = map[string]func(t *testing.T, d db, table string, arg any) error{
	"statement": func(t *testing.T, d db, table string, arg any) error {
		return errOf(d.Exec(t.Context(), "INSERT INTO "+table+" VALUES ($1)", arg))
	},
	"batch": func(t *testing.T, d db, table string, arg any) error {
		b := new(pgx.Batch)
		b.Queue("INSERT INTO "+table+" VALUES ($1)", arg)
		return d.SendBatch(t.Context(), b).Close()
	},
	"copy": func(t *testing.T, d db, table string, arg any) error {
		return errOf(d.CopyFrom(t.Context(), pgx.Identifier{table}, []string{"v"}, pgx.CopyFromRows([][]any{{arg}})))
	},
}

func TestAnAlteredColumnLosesNothing(t *testing.T) {
	t.Parallel()
	dsn := pgtest.Schema(t) + " timezone=UTC synchronous_commit=off"
	c, other := connect(t, dsn), connect(t, dsn)
	exec(t, other, "CREATE DOMAIN moment AS timestamp")
	require.NoError(t, c.LoadTypes(t.Context(), "moment"))
	const instant = "2025-01-01 06:59:59.000005+00"
	long := strings.Repeat("n", 70)
	for i, change := range []struct {
		from, to string
		arg      any
		want     string
	}{
		{"timestamp", "timestamptz", evening, instant},
		{"timestamp[]", "timestamptz[]", []time.Time{evening}, `{"` + instant + `"}`},
		{"moment[]", "timestamptz[]", []time.Time{evening}, `{"` + instant + `"}`},
		{"float4", "float8", 0.1234567890123, "0.1234567890123"},
		{"money", "numeric", 1.2345, "1.2345"},
		{"int4", "text", pgtype.Text{String: "007", Valid: true}, "007"},
		{"int4", "text", []byte("007"), "007"},
		{"int4[]", "text[]", []mood{"007"}, "{007}"},
		{"char(3)", "text", pgtype.Text{String: "a ", Valid: true}, "a "},
		{"char(3)[]", "text[]", []string{"a "}, `{"a "}`},
		{"name", "text", mood(long), long},
		{"bytea[]", "text[]", [][]byte{[]byte("A")}, "{A}"},
	} {
		for way, write := range writers {
			table := fmt.Sprint(way, i)
			exec(t, other, fmt.Sprintf("CREATE UNLOGGED TABLE %s (v %s)", table, change.from))
			for range 3 {
				require.NoError(t, write(t, c, table, change.arg), "%s: %v", way, change)
			}
			exec(t, other, fmt.Sprintf("DELETE FROM %s; ALTER TABLE %[1]s ALTER v TYPE %s", table, change.to))
			require.NoError(t, write(t, c, table, change.arg), "%s: %v", way, change)
			assert.Equal(t, change.want, value[string](t, other, "SELECT v::text FROM "+table), "%s: %v", way, change)
		}
	}
}

// A utcCodec stores a time's clock in UTC, where pgtype's stores it in the time's own zone.
type utcCodec struct{ pgtype.TimestampCodec }

func (c *utcCodec) PlanEncode(m *pgtype.Map, oid uint32, format int16, arg any) pgtype.EncodePlan {
	if _, ok := arg.(time.Time); !ok {
		return nil
	}
	return utcPlan{c.TimestampCodec.PlanEncode(m, oid, format, pgtype.Timestamp{})}
}

type utcPlan struct{ next pgtype.EncodePlan }

func (p utcPlan) Encode(arg any, buf []byte) ([]byte, error) {
	return p.next.Encode(pgtype.Timestamp{Time: arg.(time.Time).UTC(), Valid: true}, buf)
}

func TestAUsersCodecSeesEveryWrite(t *testing.T) {
	t.Parallel()
	c := pgxcompat.WrapConn(connect(t, pgtest.Schema(t)).Native(), pgxcompat.Options{Types: func(m *pgtype.Map) {
		m.RegisterType(&pgtype.Type{Name: "timestamp", OID: pgtype.TimestampOID, Codec: &utcCodec{}})
	}})
	exec(t, c, "CREATE UNLOGGED TABLE t (v timestamp)")
	for range 3 {
		for way, write := range writers {
			require.NoError(t, write(t, c, "t", evening))
			assert.Equal(t, "2025-01-01 06:59:59.000005", value[string](t, c, "DELETE FROM t RETURNING v::text"), way)
		}
	}
}
