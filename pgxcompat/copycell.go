package pgxcompat

import (
	"reflect"
	"strconv"
	"time"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/pqwire/pqwire/types"
)

// A cell holds one column's value of the row being copied. The Writer gets a pointer
// into it, which costs no allocation.
type cell struct {
	usersCodec bool // the column's, which has to see every value

	integer int64
	float   float64
	boolean bool
	text    string
	moment  time.Time
	uuid    [16]byte
	buffer  []byte
}

// native returns a value that the Writer stores as pgx stores this one, if it is one
// of the common pairs of a Go type and a column's.
func (c *cell) native(oid types.OID, value any) (_ any, ok bool) {
	isInteger := oid == pgtype.Int2OID || oid == pgtype.Int4OID || oid == pgtype.Int8OID
	switch v := value.(type) {
	case nil:
		return nil, true
	case int, int16, int32, int64:
		return value, isInteger || oid == pgtype.Float4OID || oid == pgtype.Float8OID
	case float32, float64:
		return value, oid == pgtype.Float4OID || oid == pgtype.Float8OID
	case bool:
		return value, oid == pgtype.BoolOID
	case string:
		return value, oid != pgtype.ByteaOID
	case []byte:
		return value, oid == pgtype.ByteaOID
	case [16]byte:
		return value, oid == pgtype.UUIDOID
	case time.Time:
		return c.setMoment(v), oid == pgtype.TimestamptzOID || oid == pgtype.TimestampOID || oid == pgtype.DateOID
	case []string:
		return value, oid == pgtype.TextArrayOID || oid == pgtype.VarcharArrayOID
	case []int, []int32, []int64:
		return value, oid == pgtype.Int4ArrayOID || oid == pgtype.Int8ArrayOID
	case pgtype.Int2:
		c.integer = int64(v.Int16)
		return orNull(&c.integer, v.Valid), isInteger
	case pgtype.Int4:
		c.integer = int64(v.Int32)
		return orNull(&c.integer, v.Valid), isInteger
	case pgtype.Int8:
		c.integer = v.Int64
		return orNull(&c.integer, v.Valid), isInteger
	case pgtype.Float8:
		c.float = v.Float64
		return orNull(&c.float, v.Valid), oid == pgtype.Float8OID
	case pgtype.Bool:
		c.boolean = v.Bool
		return orNull(&c.boolean, v.Valid), oid == pgtype.BoolOID
	case pgtype.Text:
		c.text = v.String
		return orNull(&c.text, v.Valid), oid == pgtype.TextOID || oid == pgtype.VarcharOID
	case pgtype.UUID:
		c.uuid = v.Bytes
		return orNull(&c.uuid, v.Valid), oid == pgtype.UUIDOID
	case pgtype.Timestamptz:
		return orNull(c.setMoment(v.Time), v.Valid), oid == pgtype.TimestamptzOID && v.InfinityModifier == pgtype.Finite
	case pgtype.Numeric:
		if oid == pgtype.NumericOID && v.Valid && !v.NaN && v.InfinityModifier == pgtype.Finite && v.Int != nil && v.Int.IsInt64() {
			c.buffer = strconv.AppendInt(append(strconv.AppendInt(c.buffer[:0], v.Int.Int64(), 10), 'e'), int64(v.Exp), 10)
			c.text = string(c.buffer)
			return &c.text, true
		}
	}
	return nil, false
}

func orNull(value any, valid bool) any {
	if valid {
		return value
	}
	return nil
}

// setMoment cuts the nanoseconds off, which pqwire would round.
func (c *cell) setMoment(t time.Time) *time.Time {
	if extra := t.Nanosecond() % 1000; extra != 0 {
		t = t.Add(-time.Duration(extra))
	}
	c.moment = t
	return &c.moment
}

// defaults reads what pgtype has written, which depends on no session.
var defaults = types.NewSettings(nil)

// encoded returns what the Writer needs to store what pgtype makes of value. The Writer
// chooses its own format, so that is text for most types.
func (c *cell) encoded(m *typeMap, oid types.OID, value any) (any, error) {
	if c.buffer == nil {
		c.buffer = make([]byte, 0, 64)
	}
	// pgtype takes bytes for the text of a value only where it cannot take them for the value.
	t := reflect.TypeOf(plain(value))
	isBytes := t != nil && t.Kind() == reflect.Slice && elementOf(t).Kind() == reflect.Uint8
	first := types.Text
	if oid == pgtype.ByteaOID || oid == pgtype.UUIDOID || isBytes && defaults.HasBinary(oid) {
		first = m.formatFor(oid, value)
	}
	out, format, err := m.encode(c.buffer[:0], oid, first, value)
	if err != nil || out == nil {
		return nil, err
	}
	switch c.buffer = out; {
	case oid == pgtype.ByteaOID:
		var raw []byte
		err := defaults.Decode(oid, format, out, &raw)
		return raw, err
	case format == types.Binary:
		return &c.text, defaults.Decode(oid, format, out, &c.text)
	}
	c.text = string(out)
	return &c.text, nil
}
