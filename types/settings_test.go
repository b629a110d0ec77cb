package types_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pqwire/pqwire/internal/testing/pgtest"
	"github.com/pqwire/pqwire/types"
)

func TestWithKeepsThePointerUnlessAValueIsAffected(t *testing.T) {
	s := types.NewSettings(nil).With("TimeZone", "Asia/Tokyo")
	for name, value := range map[string]string{
		"TimeZone": "Asia/Tokyo", "DateStyle": "ISO, MDY", "client_encoding": "UNICODE", "extra_float_digits": "3", "application_name": "x",
	} {
		assert.Same(t, s, s.With(name, value), name)
	}
	assert.NotSame(t, s, s.With("DateStyle", "SQL, DMY"))
	assert.Same(t, s.Unsettled(), s.Unsettled().Unsettled())
}

func TestUnreportedDateStyleNeverSwapsDayAndMonth(t *testing.T) {
	s := open(t)
	for _, style := range []string{"SQL, MDY", "SQL, DMY", "Postgres, DMY"} {
		// Both a stale ISO and a stale opposite order must be caught.
		for _, stale := range []*types.Settings{types.NewSettings(nil), s.Unsettled()} {
			row := s.exec(t, "SET DateStyle = '"+style+"'; SELECT date '2024-01-02', date '2024-01-13', timestamptz '2024-01-13'")
			var day time.Time
			assert.ErrorContains(t, stale.Decode(row[0].oid, types.Text, row[0].data, &day), "DateStyle")
			require.NoError(t, stale.Decode(row[1].oid, types.Text, row[1].data, &day))
			assert.Equal(t, time.Date(2024, 1, 13, 0, 0, 0, 0, time.UTC), day)
			assert.ErrorContains(t, stale.Decode(row[2].oid, types.Text, row[2].data, &day), "TimeZone")
		}
	}
}

func TestUnreportedTimeZoneKeepsTheInstant(t *testing.T) {
	s := open(t)
	stale := s.Unsettled()
	c := s.exec(t, "SET TimeZone = 'Asia/Tokyo'; SELECT timestamptz '2024-01-02 03:04:05.6Z'")[0]
	var got time.Time
	require.NoError(t, stale.Decode(c.oid, types.Text, c.data, &got))
	assert.Equal(t, "2024-01-02T12:04:05.6+09:00", got.Format(time.RFC3339Nano))
}

func TestZoneAbbreviationsAreResolvedOrRefused(t *testing.T) {
	s := open(t)
	s.exec(t, "SET DateStyle = German; SET TimeZone = 'Europe/Berlin'")
	// Both read 02:30 on the clock.
	for _, utc := range []string{"2023-10-29T00:30:00Z", "2023-10-29T01:30:00Z"} {
		var got time.Time
		require.NoError(t, s.scan(t, "timestamptz '"+utc+"'", types.Text, &got))
		assert.Equal(t, utc, got.UTC().Format(time.RFC3339))
		assert.Equal(t, "Europe/Berlin", got.Location().String())
	}
	// Moscow set its clocks back and kept the name MSK.
	s.exec(t, "SET TimeZone = 'Europe/Moscow'")
	assert.ErrorContains(t, s.scan(t, "timestamptz '2014-10-25 22:30Z'", types.Text, new(time.Time)), "DateStyle")

	unknown := s.With("TimeZone", "Mars/Olympus")
	assert.ErrorContains(t, unknown.Decode(types.TimestamptzOID, types.Text, []byte("02.01.2024 03:04:05 MST"), new(time.Time)), "TimeZone")
	assert.Equal(t, types.Binary, unknown.ResultFormat(types.TimestamptzOID))
	assert.Equal(t, types.Text, unknown.With("DateStyle", "ISO, MDY").ResultFormat(types.TimestamptzOID))
}

func TestOtherClientEncodingsRefuseAllButASCII(t *testing.T) {
	s := open(t)
	stale := s.Unsettled()
	s.exec(t, "SET client_encoding = LATIN1")
	// The last is valid UTF-8 by accident.
	for _, expression := range []string{"chr(233)", "ARRAY[chr(233)]", "to_json(chr(233))", "chr(195) || chr(169)"} {
		for _, format := range formats {
			for _, dest := range []any{new(string), new([]byte), new(any)} {
				assert.ErrorContains(t, s.scan(t, expression, format, dest), "client_encoding", expression)
			}
		}
	}
	c := s.exec(t, "SELECT chr(233)")[0]
	assert.ErrorContains(t, stale.Decode(c.oid, c.format, c.data, new(string)), "client_encoding")
	s.assertReads(t, "'plain'", "plain")
	for _, route := range routes {
		_, err := s.encode(route, types.TextOID, "é")
		assert.ErrorContains(t, err, "client_encoding")
	}
	assert.Equal(t, `\xc3a9`, s.stored(t, "bytea", "é"))
	assert.ErrorContains(t, s.CheckText("SELECT 'é'"), "client_encoding")
	require.NoError(t, s.CheckText("SELECT 'e'"))

	s.exec(t, "SET client_encoding = SQL_ASCII")
	s.assertReads(t, "chr(233)", "é")
}

func TestLatin1DatabaseConvertsTextButNotBytes(t *testing.T) {
	dsn := pgtest.Database(t, "ENCODING 'LATIN1' LOCALE 'C'")
	database, _, _ := strings.Cut(dsn[strings.LastIndex(dsn, "dbname=")+len("dbname="):], " ")
	s := openDatabase(t, strings.Trim(database, "'"), nil)
	s.assertReads(t, "chr(233)", "é")
	assert.Equal(t, "é", s.stored(t, "text", "é"))
	assert.Equal(t, `\xc3a9`, s.stored(t, "bytea", "é"))
}

func TestRoundedFloatTextIsRefused(t *testing.T) {
	s := open(t)
	s.exec(t, "SET extra_float_digits = 0")
	s.Settings = s.With("extra_float_digits", "0")
	for _, expression := range []string{"pi()", "pi()::float4", "ARRAY[pi()]", "point(pi(), 0)", "ARRAY[point(pi(), 0)]"} {
		for _, dest := range []any{new(any), new(string)} {
			assert.ErrorContains(t, s.scan(t, expression, types.Text, dest), "extra_float_digits", expression)
		}
	}
	assert.ErrorContains(t, s.scan(t, "ROW(pi())", types.Text, types.Composite{new(float64)}), "extra_float_digits")
	var text string
	require.NoError(t, s.scan(t, "pi()", types.Binary, &text))
	assert.Equal(t, "3.141592653589793", text)
}

type vector []float32

type vectorCodec struct{}

func (vectorCodec) Encode(dst []byte, v any) ([]byte, error) {
	if v, ok := v.(vector); ok {
		return fmt.Appendf(dst, "(%g,%g)", v[0], v[1]), nil
	}
	return nil, errors.ErrUnsupported
}

func (vectorCodec) Decode(text []byte, dest any) error {
	v, ok := dest.(*vector)
	if !ok {
		return errors.ErrUnsupported
	}
	*v = make(vector, 2)
	_, err := fmt.Sscanf(string(text), "(%g,%g)", &(*v)[0], &(*v)[1])
	return err
}

func TestRegisteredTypesUseTheirCodecs(t *testing.T) {
	var registry types.Registry
	s := openDatabase(t, "postgres", &registry)
	s.exec(t, "CREATE TYPE pg_temp.vec AS (x real, y real); CREATE DOMAIN pg_temp.octets AS bytea")
	require.NoError(t, registry.Register(s.oid(t, "pg_temp.vec"), vectorCodec{}))
	require.NoError(t, registry.RegisterArray(s.oid(t, "pg_temp.vec[]"), s.oid(t, "pg_temp.vec")))
	require.NoError(t, registry.RegisterArray(s.oid(t, "pg_temp.octets[]"), types.ByteaOID))
	require.Error(t, registry.Register(types.Int4OID, vectorCodec{}))

	assert.Equal(t, "(1,2.5)", s.stored(t, "pg_temp.vec", vector{1, 2.5}))
	assert.Equal(t, `{"(1,2)"}`, s.stored(t, "pg_temp.vec[]", []vector{{1, 2}}))
	assert.Equal(t, `{"\\x5c"}`, s.stored(t, "pg_temp.octets[]", []string{`\`}))
	s.assertReads(t, "'(1,2)'::pg_temp.vec", vector{1, 2})
	s.assertReads(t, "'(1,2)'::pg_temp.vec", "(1,2)")
	s.assertReads(t, "ARRAY['(1,2)'::pg_temp.vec, NULL]", []*vector{{1, 2}, nil})
}
