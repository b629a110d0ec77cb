package result

import (
	"database/sql/driver"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/pqwire/pqwire/protocol"
	"github.com/pqwire/pqwire/types"
)

func BenchmarkSixSimpleColumns(b *testing.B) {
	r := Record{Settings: types.NewSettings(nil)}
	oids := []types.OID{types.Int4OID, types.Int8OID, types.TextOID, types.TimestamptzOID, types.Float8OID, types.BoolOID}
	for i, v := range []any{12345, 1234567, "label 12345", time.Unix(1.7e9, 0), 1.5, true} {
		value, _, err := r.Settings.EncodeBinary(nil, oids[i], v)
		require.NoError(b, err)
		r.Values = append(r.Values, value)
		r.Columns = append(r.Columns, protocol.Column{TypeOID: oids[i], Format: r.Settings.ResultFormat(oids[i])})
	}
	b.Run("native", func(b *testing.B) {
		dest := []any{new(int32), new(int64), new(string), new(time.Time), new(float64), new(bool)}
		for b.Loop() {
			if err := r.Scan(dest); err != nil {
				b.Fatal(err)
			}
		}
	})
	b.Run("driver values", func(b *testing.B) {
		dest := make([]driver.Value, len(oids))
		for b.Loop() {
			if err := r.DriverValues(dest); err != nil {
				b.Fatal(err)
			}
		}
	})
}
