package types_test

import (
	"errors"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pqwire/pqwire/types"
)

var samples = []struct {
	oid  types.OID
	text string
}{
	{types.BoolOID, "t"}, {types.Int8OID, "-12"}, {types.Float4OID, "1.5e+20"}, {types.NumericOID, "-12345.06700"},
	{types.ByteaOID, `a\\\001`}, {types.UUIDOID, uuidText}, {types.JSONBOID, `{"a": [1e400, "\""]}`},
	{types.DateOID, "0044-03-15 BC"}, {types.TimetzOID, "24:00:00+05:30"},
	{types.TimestamptzOID, "2024-01-02 03:04:05.6+01"}, {types.TimestamptzOID, "Tue Jan 02 03:04:05.6 2024 CET"},
	{types.TimestampOID, "01/02/2024 03:04:05"}, {types.IntervalOID, "P1Y-2M3DT4H5M6.7S"},
	{types.IntervalOID, "@ 1 year -3 days 6.7 secs ago"}, {types.IntervalOID, "-1-2 +3 -4:05:06.7"},
	{types.InetOID, "::1.2.3.4/100"}, {types.MacaddrOID, "01:02:03:04:05:06"}, {types.VarbitOID, "10101"},
	{types.TextArrayOID, `[0:1][1:1]={{"a\""},{NULL}}`}, {types.NumrangeArrayOID, `{"[1.5,)",empty}`},
	{types.TsrangeOID, `["2024-01-02 03:04:05",infinity)`}, {types.Int4multirangeOID, "{[1,2),(,5]}"},
	{types.RecordOID, `(1,"(""a"",)")`},
}

type (
	nestedList    []nestedList
	nestedPointer *nestedPointer
)

func FuzzDecodeBlamesTheServerOnlyForMalformedBytes(f *testing.F) {
	s := types.NewSettings(nil).With("DateStyle", "Postgres, MDY").With("TimeZone", "Europe/Berlin")
	for i, sample := range samples {
		f.Add(uint8(i), false, []byte(sample.text))
		if binary, _, err := s.EncodeBinary(nil, sample.oid, sample.text); err == nil {
			f.Add(uint8(i), true, binary)
		}
	}
	f.Fuzz(func(t *testing.T, sample uint8, binary bool, src []byte) {
		oid, format, before := samples[int(sample)%len(samples)].oid, types.Text, string(src)
		if binary {
			format = types.Binary
		}
		_, unreadable := s.Value(oid, format, src)
		for _, dest := range []any{
			new(string), new(uint64), new(float32), new(bool), new(time.Time), new(time.Duration), new([16]byte),
			new(netip.Prefix), new(map[string]any), new([][]*string), new(nestedList), new(nestedPointer),
			new(types.Numeric), new(types.Interval), new(types.TimeOfDay), new(types.Bits), new(types.Array[any]),
			new(types.Range[types.Timestamp]), new(types.Multirange[int]), types.Composite{new(int), types.Composite{new([]byte), nil}},
		} {
			if err := s.Decode(oid, format, src, dest); errors.Is(err, types.ErrMalformed) {
				require.Error(t, unreadable, "a readable value was called malformed: %v", err)
			}
		}
		require.Equal(t, before, string(src), "the source was changed")
	})
}

func FuzzEncodeBinaryCanBeDecoded(f *testing.F) {
	s := types.NewSettings(nil)
	for i, sample := range samples {
		f.Add(uint8(i), sample.text)
	}
	f.Fuzz(func(t *testing.T, sample uint8, text string) {
		oid := samples[int(sample)%len(samples)].oid
		if binary, _, err := s.EncodeBinary([]byte{}, oid, text); err == nil {
			require.NoError(t, s.Decode(oid, types.Binary, binary, new(string)))
		}
	})
}

func FuzzTimeZoneCannotMoveAnInstant(f *testing.F) {
	for _, zone := range timeZones {
		f.Add(zone)
	}
	f.Fuzz(func(t *testing.T, zone string) {
		var got time.Time
		s := types.NewSettings(nil).With("TimeZone", zone)
		require.NoError(t, s.Decode(types.TimestamptzOID, types.Text, []byte("2024-01-02 04:04:05.6+01"), &got))
		require.True(t, got.Equal(morning))
	})
}

func TestNestingIsBounded(t *testing.T) {
	s := types.NewSettings(nil)
	deep := strings.Repeat("{", 1<<20) + "1" + strings.Repeat("}", 1<<20)
	require.Error(t, s.Decode(types.Int4ArrayOID, types.Text, []byte(deep), new(nestedList)))
	assert.ErrorContains(t, s.Decode(types.Int4OID, types.Text, []byte("1"), new(nestedPointer)), "nested too deeply")

	list := nestedList{nil}
	list[0] = list
	_, _, err := s.EncodeText(nil, types.Int4ArrayOID, list)
	assert.ErrorContains(t, err, "at most 6 dimensions")
	fields := types.Composite{nil}
	fields[0] = fields
	_, _, err = s.EncodeText(nil, types.RecordOID, fields)
	assert.ErrorContains(t, err, "nested too deeply")
}
