package types

import (
	"database/sql"
	"time"
)

// quickNullable fills the everyday destinations of a nullable column without
// reflection or boxing. If it reports false, dest is left to the general path.
func (s *Settings) quickNullable(oid OID, format Format, src []byte, dest any) bool {
	switch d := dest.(type) {
	case **string:
		return readPointer(s, oid, format, src, d)
	case **int64:
		return readPointer(s, oid, format, src, d)
	case **int32:
		return readPointer(s, oid, format, src, d)
	case **int:
		return readPointer(s, oid, format, src, d)
	case **float64:
		return readPointer(s, oid, format, src, d)
	case **bool:
		return readPointer(s, oid, format, src, d)
	case **time.Time:
		return readPointer(s, oid, format, src, d)
	case *sql.Null[string]:
		return d != nil && readNull(s, oid, format, src, &d.V, &d.Valid)
	case *sql.Null[int64]:
		return d != nil && readNull(s, oid, format, src, &d.V, &d.Valid)
	case *sql.Null[time.Time]:
		return d != nil && readNull(s, oid, format, src, &d.V, &d.Valid)
	// From other types, the Scan methods of these convert by database/sql's rules.
	case *sql.NullString:
		return d != nil && isString(oid) && readNull(s, oid, format, src, &d.String, &d.Valid)
	case *sql.NullInt64:
		return d != nil && isInteger(oid) && readNull(s, oid, format, src, &d.Int64, &d.Valid)
	case *sql.NullInt32:
		return d != nil && isInteger(oid) && readNull(s, oid, format, src, &d.Int32, &d.Valid)
	case *sql.NullFloat64:
		return d != nil && isFloat(oid) && readNull(s, oid, format, src, &d.Float64, &d.Valid)
	case *sql.NullBool:
		return d != nil && oid == BoolOID && readNull(s, oid, format, src, &d.Bool, &d.Valid)
	case *sql.NullTime:
		return d != nil && oid == TimestamptzOID && readNull(s, oid, format, src, &d.Time, &d.Valid)
	}
	return false
}

// isOrdinary reports whether a type has neither a null of its own nor a codec.
func isOrdinary(oid OID) bool {
	return isString(oid) || isNumber(oid) || isDated(oid) || oid == BoolOID || oid == UUIDOID
}

func readPointer[T any](s *Settings, oid OID, format Format, src []byte, dest **T) bool {
	if dest == nil || !isOrdinary(oid) {
		return false
	}
	var fresh *T
	if src != nil {
		if fresh = new(T); s.Decode(oid, format, src, fresh) != nil {
			return false
		}
	}
	*dest = fresh
	return true
}

func readNull[T any](s *Settings, oid OID, format Format, src []byte, value *T, valid *bool) bool {
	if !isOrdinary(oid) || (src != nil && s.Decode(oid, format, src, value) != nil) {
		return false
	}
	if *valid = src != nil; !*valid {
		var zero T
		*value = zero
	}
	return true
}
