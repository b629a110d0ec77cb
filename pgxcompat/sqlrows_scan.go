//go:build go1.27

package pgxcompat

import (
	"database/sql"
	"database/sql/driver"
	"reflect"
	"time"
)

var _ driver.RowsColumnScanner = (*sqlRows)(nil)

// ScanColumn leaves to pgtype the destinations that database/sql cannot fill.
func (r *sqlRows) ScanColumn(scan driver.ScanContext, i int, dest any) error {
	raw := r.native.RawValues()[i]
	if beyondDatabaseSQL(dest) {
		return r.c.m.planScan(r.columns[i].TypeOID, r.columns[i].Format, dest).Scan(raw, dest)
	}
	value, err := r.value(i, raw)
	if err != nil {
		return err
	}
	return sql.ConvertAssign(scan, dest, value)
}

// beyondDatabaseSQL reports whether dest is a slice, array, map or struct with no Scan method.
func beyondDatabaseSQL(dest any) bool {
	t := reflect.TypeOf(dest)
	for ; t != nil && t.Kind() == reflect.Pointer; t = t.Elem() {
		if t.Implements(reflect.TypeFor[sql.Scanner]()) {
			return false
		}
		switch target := t.Elem(); target.Kind() {
		case reflect.Slice:
			return target.Elem().Kind() != reflect.Uint8
		case reflect.Struct:
			return !target.ConvertibleTo(reflect.TypeFor[time.Time]())
		case reflect.Array, reflect.Map:
			return true
		}
	}
	return false
}
