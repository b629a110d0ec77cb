//go:build go1.27

package sqldriver

import (
	"database/sql"
	"database/sql/driver"
	"reflect"
	"time"

	"github.com/pqwire/pqwire/types"
)

var _ driver.RowsColumnScanner = (*rows)(nil)

func (r *rows) NextRow() error {
	if !r.rows.Next() {
		return r.end()
	}
	return nil
}

// ScanColumn gives every destination that database/sql can fill the value that
// it would have given. Decoding directly only saves boxing, or fills the others.
func (r *rows) ScanColumn(scan driver.ScanContext, i int, dest any) error {
	record, err := r.rows.Record()
	if err != nil {
		return r.c.translate(err)
	}
	if same, decided := readsTheSame(record.Columns[i].TypeOID, dest); same && record.Values[i] != nil || !decided && beyondDatabaseSQL(dest) {
		return r.c.translate(record.ScanColumn(i, dest))
	}
	value, err := record.DriverValue(i)
	if err != nil {
		return r.c.translate(err)
	}
	return sql.ConvertAssign(scan, dest, value)
}

// readsTheSame decides for the common destinations, without reflection.
func readsTheSame(oid types.OID, dest any) (same, decided bool) {
	switch dest.(type) {
	case *int64, *int32, *int:
		return oid == types.Int8OID || oid == types.Int4OID || oid == types.Int2OID, true
	case *string:
		return oid == types.TextOID || oid == types.VarcharOID, true
	case *float64:
		return oid == types.Float8OID, true
	case *bool:
		return oid == types.BoolOID, true
	case *time.Time:
		return oid == types.TimestamptzOID, true
	case sql.Scanner, *any, *[]byte, *sql.RawBytes:
		return false, true
	}
	return false, false
}

// beyondDatabaseSQL reports whether dest is a slice, map, array or struct that
// database/sql has no conversion for.
func beyondDatabaseSQL(dest any) bool {
	t := reflect.TypeOf(dest)
	if t == nil || t.Kind() != reflect.Pointer {
		return false
	}
	for ; t.Kind() == reflect.Pointer; t = t.Elem() {
		if t.Implements(reflect.TypeFor[sql.Scanner]()) {
			return false
		}
	}
	switch t.Kind() {
	case reflect.Slice:
		return t.Elem().Kind() != reflect.Uint8
	case reflect.Struct:
		return t != reflect.TypeFor[sql.Rows]() && !t.ConvertibleTo(reflect.TypeFor[time.Time]())
	case reflect.Array:
		return t.PkgPath() != "uuid"
	default:
		return t.Kind() == reflect.Map
	}
}
