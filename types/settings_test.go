package types_test

import (
	"errors"
	"fmt"
	"math"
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

func TestChosenClientEncodingPassesBytesBothWays(t *testing.T) {
	s := open(t)
	stale := s.Unsettled()
	s.exec(t, "SET client_encoding = LATIN1")
	s.assertReads(t, "chr(233)", "\xe9")
	s.assertReads(t, "chr(233)", []byte{0xe9})
	s.assertReads(t, `ARRAY[chr(233) || '\', chr(233)]`, []string{"\xe9\\", "\xe9"})
	assert.Equal(t, "\xe9", s.stored(t, "text", "\xe9"))
	assert.Equal(t, "{\"\xe9\\\\\"}", s.stored(t, "text[]", []string{"\xe9\\"}))
	assert.Equal(t, `\xc3a9`, s.stored(t, "bytea", "é"))
	require.NoError(t, s.CheckText("SELECT '\xe9'"))
	require.ErrorContains(t, s.scan(t, "json_build_object('name', chr(233))", types.Text, new(item)), "client_encoding")

	var text string
	require.NoError(t, stale.Decode(types.TextOID, types.Text, []byte{0xe9}, &text))
	assert.Equal(t, "\xe9", text)
}

func TestUnknownClientEncodingLeavesBytesToTheServer(t *testing.T) {
	s := types.NewSettings(nil).With("client_encoding", "changing")
	for _, text := range []string{"é", "\xe9"} {
		require.NoError(t, s.CheckText(text))
		_, _, _, err := s.Encode(nil, 0, text)
		require.ErrorIs(t, err, types.ErrNeedsType)
		out, _, _, err := s.Encode(nil, types.TextOID, text)
		require.NoError(t, err)
		assert.Equal(t, text, string(out))
	}
}

func TestSQLASCIIDatabaseHoldsAnyBytes(t *testing.T) {
	dsn := pgtest.Database(t, "ENCODING 'SQL_ASCII' LOCALE 'C'")
	database, _, _ := strings.Cut(dsn[strings.LastIndex(dsn, "dbname=")+len("dbname="):], " ")
	s := openDatabase(t, strings.Trim(database, "'"), nil)
	for _, encoding := range []string{"SQL_ASCII", "LATIN1"} {
		s.exec(t, "SET client_encoding = "+encoding)
		s.assertReads(t, `E'Ren\351'`, []byte("Ren\xe9"))
		s.assertReads(t, `E'Ren\351'::name`, "Ren\xe9")
		assert.Equal(t, "Ren\xe9", s.stored(t, "text", "Ren\xe9"))
	}
}

func TestBackslashInsideACharacterIsNeverAnEscape(t *testing.T) {
	for encoding, c := range map[string]struct{ point, risky, safe string }{
		"SJIS": {"8868", "\x95\\", "\x82\xa0\xb1\\"}, "BIG5": {"529F", "\xa5\\", "\xa4\xa4\\"},
		"GBK": {"4E57", "\x81\\", "\xd6\xd0\\"}, "GB18030": {"4E57", "\x81\\", "\x81\x30\x81\x30\\"},
	} {
		s := open(t)
		stale := s.Unsettled()
		s.exec(t, "SET client_encoding = "+encoding)
		risky := `U&'\` + c.point + ` n'`
		s.assertReads(t, risky, c.risky+" n")
		param, err := s.encode("untyped", types.TextOID, c.risky+" n")
		require.NoError(t, err)
		var same bool
		require.NoError(t, s.scan(t, "$1 = "+risky, types.Text, &same, param))
		assert.True(t, same, encoding)

		var list []string
		param, err = s.encode("typed", types.TextArrayOID, []string{c.safe})
		require.NoError(t, err)
		require.NoError(t, s.scan(t, "$1::text[]", types.Text, &list, param))
		assert.Equal(t, []string{c.safe}, list)

		array := s.exec(t, "SELECT ARRAY["+risky+"]")[0]
		_, _, _, asElement := s.Encode(nil, types.TextArrayOID, []string{c.risky})
		_, _, _, asField := s.Encode(nil, types.RecordOID, types.Composite{c.risky})
		_, _, forCopy := s.EncodeText(nil, types.TextOID, c.risky)
		_, detached := types.Composite{c.risky}.Value()
		for i, err := range []error{
			asElement, asField, forCopy, detached,
			s.Decode(array.oid, types.Text, array.data, &list),
			stale.Decode(array.oid, types.Text, array.data, &list),
			new(types.Array[string]).Scan(array.data),
			s.scan(t, "ROW("+risky+")", types.Text, types.Composite{new(string)}),
		} {
			assert.ErrorContains(t, err, "client_encoding", "%s, case %d", encoding, i)
		}
	}
}

func TestLatin1DatabaseConvertsTextButNotBytes(t *testing.T) {
	dsn := pgtest.Database(t, "ENCODING 'LATIN1' LOCALE 'C'")
	database, _, _ := strings.Cut(dsn[strings.LastIndex(dsn, "dbname=")+len("dbname="):], " ")
	s := openDatabase(t, strings.Trim(database, "'"), nil)
	s.assertReads(t, "chr(233)", "é")
	assert.Equal(t, "é", s.stored(t, "text", "é"))
	assert.Equal(t, `\xc3a9`, s.stored(t, "bytea", "é"))
}

func TestFloatsAreReadAsTheServerPrintsThem(t *testing.T) {
	s := open(t)
	s.exec(t, "SET extra_float_digits = 0")
	assert.Same(t, s.Settings, s.With("extra_float_digits", "0"))
	s.assertReads(t, "1.5::float8", 1.5)
	s.assertReads(t, "point(1.5, 0)", "(1.5,0)")
	s.assertReads(t, "1.7976931348623157e308::float8", math.MaxFloat64)
	s.exec(t, "SET extra_float_digits = -2")
	s.assertReads(t, "'-3.4028235e38'::float4", float32(-math.MaxFloat32))
	var pi float64
	require.NoError(t, s.scan(t, "ROW(pi())", types.Text, types.Composite{&pi}))
	assert.Equal(t, "3.14159265359", fmt.Sprint(pi))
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
