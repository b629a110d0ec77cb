package types_test

import (
	"database/sql"
	"flag"
	"fmt"
	"math"
	"net"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/pqwire/pqwire/types"
)

// check runs a property from a fixed seed, unless the command line names one.
func check(t *testing.T, property func(*rapid.T)) {
	t.Helper()
	if flag.Lookup("rapid.seed").Value.String() == "0" {
		require.NoError(t, flag.Set("rapid.seed", "1"))
	}
	rapid.Check(t, property)
}

var (
	dateStyles     = []string{"ISO, MDY", "ISO, DMY", "SQL, MDY", "SQL, DMY", "SQL, YMD", "Postgres, MDY", "Postgres, DMY", "German, DMY", "German, MDY"}
	intervalStyles = []string{"postgres", "postgres_verbose", "sql_standard", "iso_8601"}
	timeZones      = []string{"UTC", "America/New_York", "America/Sao_Paulo", "Asia/Kolkata", "UTC+3", "5.5", "+03:00", "AAA3BBB,M3.2.0,M11.1.0", "<+03>+5"}
)

func (s *session) drawSettings(t *rapid.T) {
	pick := func(name string, values ...string) string {
		return fmt.Sprintf("SET %s = '%s';", name, rapid.SampledFrom(values).Draw(t, name))
	}
	s.exec(t, pick("DateStyle", dateStyles...)+pick("IntervalStyle", intervalStyles...)+pick("TimeZone", timeZones...)+
		pick("bytea_output", "hex", "escape")+pick("standard_conforming_strings", "on", "off"))
}

// roundTrip sends values by a random route under random settings, and reads
// them back in both formats.
func roundTrip[T any](t *testing.T, s *session, typeName string, values *rapid.Generator[T]) {
	t.Run(typeName, func(t *testing.T) {
		oid := s.oid(t, typeName)
		require.True(t, s.HasBinary(oid))
		check(t, func(t *rapid.T) {
			s.drawSettings(t)
			want := values.Draw(t, "value")
			param, err := s.encode(rapid.SampledFrom(routes).Draw(t, "route"), oid, want)
			require.NoError(t, err)
			for _, format := range formats {
				var got T
				require.NoError(t, s.scan(t, "$1::"+typeName, format, &got, param), "format %d", format)
				if when, ok := any(&got).(*time.Time); ok {
					*when = when.UTC()
				}
				require.Equal(t, want, got, "format %d", format)
			}
		})
	})
}

func instants(first, last int64, step time.Duration) *rapid.Generator[time.Time] {
	return rapid.Custom(func(t *rapid.T) time.Time {
		seconds := rapid.OneOf(rapid.Int64Range(first, last), rapid.Int64Range(1.6e9, 1.8e9)).Draw(t, "seconds")
		return time.Unix(seconds, rapid.Int64Range(0, 1e9-1).Draw(t, "nanos")).UTC().Truncate(step)
	})
}

const (
	firstTimestamp = -210866803200 // 4714-11-24 BC
	lastTimestamp  = 9224318015999 // 294276-12-31 23:59:59
)

var (
	texts = rapid.OneOf(rapid.StringMatching(`[a"\\{},()\[\] \t\né']{0,6}|NULL|null`),
		rapid.Map(rapid.String(), func(s string) string { return strings.ReplaceAll(s, "\x00", "") }))
	octets   = rapid.SliceOf(rapid.Byte())
	decimals = rapid.StringMatching(`-?[0-9]{1,30}(\.[0-9]{1,30})?(e-?[0-9]{1,2})?`)
	doubles  = rapid.OneOf(rapid.Float64(), rapid.Map(decimals, func(s string) (f float64) {
		must(fmt.Sscan(s, &f))
		return f
	}))
	addresses = rapid.Custom(func(t *rapid.T) netip.Prefix {
		size := rapid.SampledFrom([]int{4, 16}).Draw(t, "size")
		addr, _ := netip.AddrFromSlice(rapid.SliceOfN(rapid.SampledFrom([]byte{0, 0, 0, 1, 255}), size, size).Draw(t, "bytes"))
		return netip.PrefixFrom(addr, rapid.IntRange(0, 8*size).Draw(t, "bits"))
	})
)

func intervals(version int) *rapid.Generator[types.Interval] {
	micros := rapid.Int64()
	if version < 15 { // whose parser keeps hours in 32 bits
		micros = rapid.Int64Range(-math.MaxInt32*3600e6, math.MaxInt32*3600e6)
	}
	// Older servers print the least int32 with two minus signs.
	part := rapid.OneOf(rapid.Just[int32](0), rapid.Int32Range(-math.MaxInt32, math.MaxInt32-1))
	return rapid.Custom(func(t *rapid.T) types.Interval {
		return types.Interval{Months: part.Draw(t, "months"), Days: part.Draw(t, "days"), Microseconds: micros.Draw(t, "micros")}
	})
}

func TestValuesRoundTripUnderEverySetting(t *testing.T) {
	s := open(t)
	roundTrip(t, s, "bool", rapid.Bool())
	roundTrip(t, s, "int2", rapid.Int16())
	roundTrip(t, s, "int4", rapid.Int32())
	roundTrip(t, s, "int8", rapid.Int64())
	roundTrip(t, s, "oid", rapid.Uint32())
	roundTrip(t, s, "float4", rapid.Float32())
	roundTrip(t, s, "float8", doubles)
	roundTrip(t, s, "numeric", rapid.Map(decimals, numeric))
	roundTrip(t, s, "text", texts)
	roundTrip(t, s, "bytea", octets)
	roundTrip(t, s, "uuid", rapid.Make[[16]byte]())
	roundTrip(t, s, "jsonb", rapid.MapOf(texts, rapid.Int64()))
	roundTrip(t, s, "date", instants(firstTimestamp, 185331706992000, 24*time.Hour))
	roundTrip(t, s, "timestamp", instants(firstTimestamp, lastTimestamp, time.Microsecond))
	roundTrip(t, s, "timestamptz", instants(firstTimestamp, lastTimestamp, time.Microsecond))
	roundTrip(t, s, "time", rapid.Map(rapid.Int64Range(0, 86400e6), func(n int64) types.TimeOfDay { return types.TimeOfDay(n * 1000) }))
	roundTrip(t, s, "interval", intervals(s.version))
	roundTrip(t, s, "inet", addresses)
	roundTrip(t, s, "cidr", rapid.Map(addresses, netip.Prefix.Masked))
	roundTrip(t, s, "macaddr8", rapid.Map(rapid.SliceOfN(rapid.Byte(), 8, 8), func(b []byte) net.HardwareAddr { return b }))
	roundTrip(t, s, "varbit", rapid.Map(rapid.StringMatching(`[01]{0,40}`), func(text string) (b types.Bits) {
		return *must(&b, b.Scan(text))
	}))
	roundTrip(t, s, "text[]", rapid.SliceOf(rapid.Ptr(texts, true)))
	roundTrip(t, s, "bytea[]", rapid.SliceOf(octets))
	roundTrip(t, s, "timestamp[]", rapid.SliceOf(instants(firstTimestamp, lastTimestamp, time.Microsecond)))
	roundTrip(t, s, "interval[]", rapid.SliceOf(intervals(s.version)))
	roundTrip(t, s, "int4[]", rapid.Custom(func(t *rapid.T) (a types.Array[int32]) {
		n := 1
		for range rapid.IntRange(1, 6).Draw(t, "rank") {
			d := types.Dimension{Len: rapid.IntRange(1, 2).Draw(t, "length"), Lower: rapid.IntRange(-2, 2).Draw(t, "lower")}
			a.Dims, n = append(a.Dims, d), n*d.Len
		}
		a.Elements = rapid.SliceOfN(rapid.Int32(), n, n).Draw(t, "elements")
		return a
	}))
	ranges := rapid.Custom(func(t *rapid.T) (r types.Range[time.Time]) {
		for i, bound := range []*types.Bound[time.Time]{&r.Lower, &r.Upper} {
			if bound.Kind = rapid.SampledFrom([]types.BoundKind{types.Unbounded, types.Inclusive, types.Exclusive}).Draw(t, "kind"); bound.Kind != types.Unbounded {
				bound.Value = morning.AddDate(0, 0, i*rapid.IntRange(1, 1000).Draw(t, "days"))
			}
		}
		return r
	})
	roundTrip(t, s, "tsrange", ranges)
	if s.version >= 14 {
		roundTrip(t, s, "int8multirange", rapid.Map(rapid.IntRange(0, 5), func(n int) types.Multirange[int] {
			m := types.Multirange[int]{}
			for i := range n {
				m = append(m, halfOpen(10*i, 10*i+n))
			}
			return m
		}))
	}
}

func TestCompositesRoundTrip(t *testing.T) {
	s := open(t)
	s.exec(t, "CREATE TYPE pg_temp.part AS (a text, b bytea); CREATE TYPE pg_temp.whole AS (p pg_temp.part, list text[])")
	oid := s.oid(t, "pg_temp.whole")
	check(t, func(t *rapid.T) {
		s.drawSettings(t)
		text, raw, list := rapid.Ptr(texts, true).Draw(t, "text"), octets.Draw(t, "raw"), rapid.SliceOf(texts).Draw(t, "list")
		param, err := s.encode("untyped", oid, types.Composite{types.Composite{text, raw}, list})
		require.NoError(t, err)
		var gotText *string
		var gotRaw []byte
		var gotList []string
		require.NoError(t, s.scan(t, "$1::pg_temp.whole", types.Text, types.Composite{types.Composite{&gotText, &gotRaw}, &gotList}, param))
		require.Equal(t, []any{text, raw, list}, []any{gotText, gotRaw, gotList})
	})
}

// The server's parser is the judge here: whatever it makes of the text, the
// binary form must store the same, and print the same when it comes back.
func TestBinaryAgreesWithTheServersText(t *testing.T) {
	s := open(t)
	times := rapid.Custom(func(t *rapid.T) any {
		when := instants(firstTimestamp-1e5, lastTimestamp+1e5, rapid.SampledFrom([]time.Duration{1, 500}).Draw(t, "step")).Draw(t, "instant")
		return when.In(time.FixedZone("", rapid.IntRange(-17*3600, 17*3600).Draw(t, "offset")))
	})
	numbers := rapid.OneOf(doubles.AsAny(), rapid.Float32().AsAny(), rapid.Int64().AsAny(), rapid.Uint64().AsAny(), decimals.AsAny(),
		rapid.StringMatching(`[-+ ]?[0-9]{0,3}[.e_x]?[0-9]{0,3}|NaN|-Infinity`).AsAny())
	const clock = `[0-2][0-49]:[056]0:[056]0(\.[059]{1,10})?(Z|[-+][01]?[056](:[036]0)?)?`
	dates := rapid.OneOf(times, rapid.StringMatching(`[02]0[02][014]-[01][0-3]-[0-3][019]([ T]`+clock+`)?( BC)?|`+clock).AsAny())
	for typeName, values := range map[string]*rapid.Generator[any]{
		"int2": numbers, "int8": numbers, "oid": numbers, "float4": numbers, "float8": numbers, "numeric": numbers,
		"date": dates, "time": dates, "timetz": dates, "timestamp": dates, "timestamptz": dates, "timestamptz(0)": dates,
		"interval": rapid.OneOf(intervals(s.version).AsAny(), rapid.Make[time.Duration]().AsAny()),
		"inet":     addresses.AsAny(), "cidr": addresses.AsAny(), "name": texts.AsAny(),
		"text[]":    rapid.OneOf(rapid.SliceOf(texts).AsAny(), rapid.StringMatching(`\{(a|NULL|"|\\|,| |\{|\}){0,6}\}`).AsAny()),
		"int4range": rapid.StringMatching(`[\[(]("?[12]"?| )?,("?[23]"?)?[\])]`).AsAny(),
	} {
		t.Run(typeName, func(t *testing.T) {
			oid := s.oid(t, typeName)
			check(t, func(t *rapid.T) {
				v := values.Draw(t, "value")
				if stored := s.stored(t, typeName, v); stored != refused {
					var printed string
					require.NoError(t, s.scan(t, "$1::"+typeName, types.Binary, &printed, must(s.encode("text", oid, v))))
					assert.Equal(t, stored, printed)
				}
			})
		})
	}
}

func TestFloatsAtTiesPrintAsOnTheServer(t *testing.T) {
	s := open(t)
	for _, array := range []string{
		"array_agg((m || 'e' || e)::float4) FROM generate_series(1, 199) m, generate_series(-8, 14) e",
		"array_agg((m || 'e' || e)::float8) FROM generate_series(1, 199) m, generate_series(13, 26) e",
		"array_agg((m * 2 ^ e)::float4) FROM generate_series(3, 299, 2) m, generate_series(-20, 40) e",
		"array_agg(m * 2::float8 ^ e) FROM generate_series(3, 99, 2) m, generate_series(-40, 80) e",
		"array_agg((2 ^ e)::float4) FROM generate_series(-149, 127) e",
		"array_agg(2::float8 ^ e) FROM generate_series(-1074, 1023) e",
	} {
		var fromText, fromBinary []string
		require.NoError(t, s.scan(t, array, types.Text, &fromText))
		require.NoError(t, s.scan(t, array, types.Binary, &fromBinary))
		for i := range fromText {
			assert.Equal(t, fromText[i], fromBinary[i])
		}
	}
}

func TestResultFormatCannotBeSeenInAValue(t *testing.T) {
	s := open(t)
	recent := instants(1.6e9, 1.8e9, time.Microsecond).AsAny()
	for typeName, values := range map[string]*rapid.Generator[any]{
		"int4": rapid.Int32().AsAny(), "float4": rapid.Float32().AsAny(), "float8": doubles.AsAny(),
		"bytea": octets.AsAny(), "date": recent, "timestamp": recent, "timestamptz": recent,
	} {
		t.Run(typeName, func(t *testing.T) {
			oid := s.oid(t, typeName)
			check(t, func(t *rapid.T) {
				s.drawSettings(t)
				param := must(s.encode("typed", oid, values.Draw(t, "value")))
				read := func(format types.Format) (results []any) {
					c := must(s.selectOne(t, "$1::"+typeName, format, param))
					for _, dest := range []any{new(any), new(string), new([]byte), new(int64), new(float32), new(types.Numeric), new(sql.NullString)} {
						results = append(results, s.Decode(oid, format, c.data, dest) == nil, dest)
					}
					return results
				}
				require.Equal(t, read(types.Text), read(s.ResultFormat(oid)))
			})
		})
	}
}
