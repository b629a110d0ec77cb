package copyin

import (
	"database/sql/driver"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/pqwire/pqwire/internal/sqltext"
	"github.com/pqwire/pqwire/internal/valuer"
	"github.com/pqwire/pqwire/protocol"
	"github.com/pqwire/pqwire/types"
)

const (
	nullLength = math.MaxUint32 // -1
	maxField   = 1<<30 - 1
)

var errFieldTooLarge = fmt.Errorf("%w: a value must be under 1 GiB; use a large object", protocol.ErrTooLarge)

// An encoder turns values into rows. Package types decides what a value means;
// the short cuts here only spare the common cases its calls, and spare pointers
// an allocation.
type encoder struct {
	columns []protocol.Column
	binary  bool
	// resolved is the row with what its Valuers gave in their place, or empty if
	// none was called. Should binary fail, they must not be called again for text.
	resolved []any

	delimiter byte
	null      string
	quote     byte      // 0 unless the format is CSV
	escaper   byte      // the backslash, or CSV's escape
	escapes   [256]byte // what follows the escaper, or 0 for a byte that needs none
}

func (e *encoder) setMarks(statement *sqltext.Copy) {
	e.delimiter, e.null = statement.Delimiter, statement.Null
	if statement.CSV {
		e.quote, e.escaper = statement.Quote, statement.Escape
		e.escapes[e.quote], e.escapes[e.escaper] = e.quote, e.escaper
		return
	}
	e.escaper, e.escapes[e.delimiter] = '\\', e.delimiter
	e.escapes['\\'], e.escapes['\n'], e.escapes['\r'], e.escapes['\t'] = '\\', 'n', 'r', 't'
}

// appendBinary appends a row, and after an error says which value caused it.
func (e *encoder) appendBinary(dst []byte, s *types.Settings, values []any) (out []byte, at int, err error) {
	dst = binary.BigEndian.AppendUint16(dst, uint16(len(values)))
	for i, v := range values {
		oid := e.columns[i].TypeOID
		if out := binaryShortCut(dst, oid, v); out != nil {
			dst = out
			continue
		}
		if _, ok := v.(driver.Valuer); ok {
			if v, err = valuer.Resolve(v); err != nil {
				return dst, i, err
			}
			if len(e.resolved) == 0 {
				e.resolved = append(e.resolved, values...)
			}
			e.resolved[i] = v
		}
		start := len(dst) + 4
		var null bool
		if dst, null, err = s.EncodeBinary(appendLength(dst, nullLength), oid, v); err != nil {
			return dst, i, err
		}
		if len(dst)-start > maxField {
			return dst, i, errFieldTooLarge
		}
		if !null {
			binary.BigEndian.PutUint32(dst[start-4:], uint32(len(dst)-start))
		}
	}
	return dst, 0, nil
}

func appendLength(dst []byte, n uint32) []byte { return binary.BigEndian.AppendUint32(dst, n) }

func append4(dst []byte, v uint32) []byte { return binary.BigEndian.AppendUint64(dst, 4<<32|uint64(v)) }

func append8(dst []byte, v uint64) []byte {
	return binary.BigEndian.AppendUint64(appendLength(dst, 8), v)
}

// as returns v if it is a T, or what it points to if it is a pointer to one.
func as[T any](v any) (value T, ok bool) {
	if p, isPointer := v.(*T); isPointer && p != nil {
		return *p, true
	}
	value, ok = v.(T)
	return value, ok
}

func asInteger(v any) (int64, bool) {
	switch v := v.(type) {
	case int:
		return int64(v), true
	case int32:
		return int64(v), true
	case int64:
		return v, true
	case *int:
		if v != nil {
			return int64(*v), true
		}
	case *int16:
		if v != nil {
			return int64(*v), true
		}
	case *int32:
		if v != nil {
			return int64(*v), true
		}
	case *int64:
		if v != nil {
			return *v, true
		}
	}
	return 0, false
}

// binaryShortCut appends a field with its length, or returns nil.
func binaryShortCut(dst []byte, oid types.OID, v any) []byte {
	switch oid {
	case types.Int2OID:
		if n, ok := asInteger(v); ok && n == int64(int16(n)) {
			return binary.BigEndian.AppendUint16(appendLength(dst, 2), uint16(n))
		}
	case types.Int4OID:
		if n, ok := asInteger(v); ok && n == int64(int32(n)) {
			return append4(dst, uint32(n))
		}
	case types.Int8OID:
		if n, ok := asInteger(v); ok {
			return append8(dst, uint64(n))
		}
	case types.Float4OID:
		if f, ok := as[float32](v); ok && !math.IsNaN(float64(f)) {
			return append4(dst, math.Float32bits(f))
		}
	case types.Float8OID:
		if f, ok := as[float64](v); ok && !math.IsNaN(f) {
			return append8(dst, math.Float64bits(f))
		}
	case types.BoolOID:
		if b, ok := as[bool](v); ok && b {
			return append(dst, 0, 0, 0, 1, 1)
		} else if ok {
			return append(dst, 0, 0, 0, 1, 0)
		}
	case types.TextOID, types.VarcharOID, types.BPCharOID, types.JSONOID:
		if text, ok := as[string](v); ok && len(text) <= maxField && isPlain(text) {
			return append(appendLength(dst, uint32(len(text))), text...)
		}
	case types.ByteaOID:
		if raw, ok := as[[]byte](v); ok && raw != nil && len(raw) <= maxField {
			return append(appendLength(dst, uint32(len(raw))), raw...)
		}
	case types.UUIDOID:
		if id, ok := as[[16]byte](v); ok {
			return append(appendLength(dst, 16), id[:]...)
		}
	case types.TimestamptzOID:
		if t, ok := as[time.Time](v); ok {
			return appendInstant(dst, t)
		}
	}
	return nil
}

// isPlain reports whether text is ASCII without a zero byte, and so the same in
// every encoding.
func isPlain(text string) bool {
	const ones, highs = 0x0101010101010101, 0x8080808080808080
	var seen uint64
	for ; len(text) >= 8; text = text[8:] {
		word := binary.LittleEndian.Uint64([]byte(text[:8]))
		seen |= word | (word - ones)
	}
	for i := range len(text) {
		seen |= uint64(text[i] | (text[i] - 1))
	}
	return seen&highs == 0
}

// appendInstant leaves the ends of the range, and the server's way of rounding
// half a microsecond, to package types.
func appendInstant(dst []byte, t time.Time) []byte {
	const epoch, span = 946684800, 1 << 37 // 2000-01-01, give or take 4355 years
	seconds, nanos := t.Unix()-epoch, t.Nanosecond()
	if seconds < -span || seconds > span || nanos%1000 == 500 {
		return nil
	}
	return append8(dst, uint64(seconds*1e6+int64((nanos+500)/1000)))
}

// appendText appends a line, and after an error says which value caused it.
func (e *encoder) appendText(dst []byte, s *types.Settings, values []any) (out []byte, at int, err error) {
	for i, v := range values {
		if i > 0 {
			dst = append(dst, e.delimiter)
		}
		oid, start, null := e.columns[i].TypeOID, len(dst), false
		if out := textShortCut(dst, oid, v); out != nil {
			dst = out
		} else if dst, null, err = s.EncodeText(dst, oid, v); err != nil {
			return dst, i, err
		}
		switch {
		case null:
			dst = append(dst, e.null...)
		case e.quote != 0: // always quoted, so that no value reads as NULL or as the end
			dst = append(slices.Insert(e.escape(dst, start), start, e.quote), e.quote)
		default:
			dst = e.escape(dst, start)
		}
	}
	return append(dst, '\n'), 0, nil
}

// textShortCut appends a value's text, or returns nil.
func textShortCut(dst []byte, oid types.OID, v any) []byte {
	switch oid {
	case 0: // the column is not described
		if n, ok := asInteger(v); ok {
			return strconv.AppendInt(dst, n, 10)
		} else if f, ok := as[float64](v); ok && math.Abs(f) < 1<<53 {
			return strconv.AppendFloat(dst, f, 'f', -1, 64)
		} else if b, ok := as[bool](v); ok {
			return strconv.AppendBool(dst, b)
		}
	case types.Int2OID, types.Int4OID, types.Int8OID, types.NumericOID:
		if n, ok := asInteger(v); ok {
			return strconv.AppendInt(dst, n, 10)
		}
	case types.Float4OID:
		if f, ok := as[float32](v); ok {
			return strconv.AppendFloat(dst, float64(f), 'g', -1, 64)
		}
	case types.Float8OID:
		if f, ok := as[float64](v); ok {
			return strconv.AppendFloat(dst, f, 'g', -1, 64)
		}
	case types.BoolOID:
		if b, ok := as[bool](v); ok {
			return strconv.AppendBool(dst, b)
		}
	case types.ByteaOID:
		if raw, ok := as[[]byte](v); ok && raw != nil {
			return hex.AppendEncode(append(dst, `\x`...), raw)
		}
	case types.UUIDOID:
		if id, ok := as[[16]byte](v); ok {
			return hex.AppendEncode(dst, id[:])
		}
	}
	return nil
}

// escape rewrites dst[start:] in place, from its end.
func (e *encoder) escape(dst []byte, start int) []byte {
	extra := 0
	for _, b := range dst[start:] {
		if e.escapes[b] != 0 {
			extra++
		}
	}
	from := len(dst) - 1
	dst = append(dst, make([]byte, extra)...)
	for ; extra > 0; from-- {
		b := dst[from]
		if e.escapes[b] == 0 {
			dst[from+extra] = b
			continue
		}
		dst[from+extra] = e.escapes[b]
		extra--
		dst[from+extra] = e.escaper
	}
	return dst
}
