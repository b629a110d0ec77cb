package pq

import (
	"database/sql"
	"database/sql/driver"
	"encoding/hex"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/pqwire/pqwire/types"
)

// Array adapts a slice or array to be an argument, or a pointer to one to be a
// destination:
//
//	db.QueryRow(`SELECT tags FROM item WHERE id = ANY($1)`, pq.Array(ids)).Scan(pq.Array(&tags))
//
// An argument may have several dimensions. A result must have one;
// types.Array reads the others.
func Array(a any) interface {
	driver.Valuer
	sql.Scanner
} {
	switch a := a.(type) {
	case []bool:
		return (*BoolArray)(&a)
	case *[]bool:
		return (*BoolArray)(a)
	case []float32:
		return (*Float32Array)(&a)
	case *[]float32:
		return (*Float32Array)(a)
	case []float64:
		return (*Float64Array)(&a)
	case *[]float64:
		return (*Float64Array)(a)
	case []int32:
		return (*Int32Array)(&a)
	case *[]int32:
		return (*Int32Array)(a)
	case []int64:
		return (*Int64Array)(&a)
	case *[]int64:
		return (*Int64Array)(a)
	case []string:
		return (*StringArray)(&a)
	case *[]string:
		return (*StringArray)(a)
	case [][]byte:
		return (*ByteaArray)(&a)
	case *[][]byte:
		return (*ByteaArray)(a)
	}
	return GenericArray{a}
}

// BoolArray is a bool[] with no NULL element. A nil slice is NULL.
type BoolArray []bool

// Scan implements [sql.Scanner].
func (a *BoolArray) Scan(src any) error { return scanSlice(a, src, types.BoolOID) }

// Value implements [driver.Valuer].
func (a BoolArray) Value() (driver.Value, error) {
	return sliceValue(a, func(dst []byte, b bool) []byte { return append(dst, strconv.FormatBool(b)[0]) })
}

// ByteaArray is a bytea[]. A nil slice is NULL, and so is a nil element.
type ByteaArray [][]byte

// Scan implements [sql.Scanner].
func (a *ByteaArray) Scan(src any) error { return scanSlice(a, src, types.ByteaOID) }

// Value implements [driver.Valuer].
func (a ByteaArray) Value() (driver.Value, error) {
	return sliceValue(a, func(dst, b []byte) []byte {
		if b == nil {
			return append(dst, "NULL"...)
		}
		return append(hex.AppendEncode(append(dst, `"\\x`...), b), '"')
	})
}

// Float32Array is a float4[] with no NULL element. A nil slice is NULL.
type Float32Array []float32

// Scan implements [sql.Scanner]. Each number becomes the nearest float.
func (a *Float32Array) Scan(src any) error { return scanSlice(a, src, types.TextOID) }

// Value implements [driver.Valuer].
func (a Float32Array) Value() (driver.Value, error) {
	return sliceValue(a, func(dst []byte, f float32) []byte { return strconv.AppendFloat(dst, float64(f), 'f', -1, 32) })
}

// Float64Array is a float8[] with no NULL element. A nil slice is NULL.
type Float64Array []float64

// Scan implements [sql.Scanner]. Each number becomes the nearest float.
func (a *Float64Array) Scan(src any) error { return scanSlice(a, src, types.TextOID) }

// Value implements [driver.Valuer].
func (a Float64Array) Value() (driver.Value, error) {
	return sliceValue(a, func(dst []byte, f float64) []byte { return strconv.AppendFloat(dst, f, 'f', -1, 64) })
}

// Int32Array is an array of integers with no NULL element. A nil slice is NULL.
type Int32Array []int32

// Scan implements [sql.Scanner].
func (a *Int32Array) Scan(src any) error { return scanSlice(a, src, types.TextOID) }

// Value implements [driver.Valuer].
func (a Int32Array) Value() (driver.Value, error) { return sliceValue(a, appendInt) }

// Int64Array is an array of integers with no NULL element. A nil slice is NULL.
type Int64Array []int64

// Scan implements [sql.Scanner].
func (a *Int64Array) Scan(src any) error { return scanSlice(a, src, types.TextOID) }

// Value implements [driver.Valuer].
func (a Int64Array) Value() (driver.Value, error) { return sliceValue(a, appendInt) }

// StringArray is an array's elements as text, none NULL. A nil slice is NULL.
type StringArray []string

// Scan implements [sql.Scanner].
func (a *StringArray) Scan(src any) error { return scanSlice(a, src, types.TextOID) }

// Value implements [driver.Valuer].
func (a StringArray) Value() (driver.Value, error) {
	value, err := sliceValue(a, appendQuoted)
	if text, ok := value.(string); ok && strings.Contains(text, `\`) {
		if err := checkArray([]byte(text)); err != nil {
			return nil, err
		}
	}
	return value, err
}

func appendInt[T int32 | int64](dst []byte, n T) []byte { return strconv.AppendInt(dst, int64(n), 10) }

func sliceValue[S ~[]E, E any](slice S, appendElement func([]byte, E) []byte) (driver.Value, error) {
	if slice == nil {
		return nil, nil
	}
	text := append(make([]byte, 0, 2+8*len(slice)), '{')
	for i, element := range slice {
		if i > 0 {
			text = append(text, ',')
		}
		text = appendElement(text, element)
	}
	return string(append(text, '}')), nil
}

// scanSlice leaves dest alone on an error.
func scanSlice[S ~[]E, E any](dest *S, src any, oid types.OID) error {
	if dest == nil {
		return errors.New("pq: cannot scan an array into a nil pointer")
	}
	if src == nil {
		*dest = nil
		return nil
	}
	if text, ok := src.([]byte); ok && oid != types.ByteaOID && isPlainList(text) {
		// What this refuses may yet be read below, as lib/pq would read it.
		var slice []E
		if codec.Decode(types.TextArrayOID, types.Text, text, &slice) == nil {
			*dest = slice
			return nil
		}
	}
	elements, err := splitArray(src, ",")
	if err != nil {
		return fmt.Errorf("pq: scanning into %T: %w", *dest, err)
	}
	slice := make(S, len(elements))
	for i, text := range elements {
		if err := codec.Decode(oid, types.Text, text, &slice[i]); err != nil {
			return fmt.Errorf("pq: scanning into %T: element %d: %w", *dest, i+1, err)
		}
	}
	*dest = slice
	return nil
}
