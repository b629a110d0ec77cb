package types

import (
	"strconv"
	"time"

	"github.com/pqwire/pqwire/internal/pqarg"
)

func appendPQDuration(dst []byte, oid OID, d pqarg.Duration) ([]byte, error) {
	if oid == untyped || oid == IntervalOID || isClock(oid) {
		return appendDuration(dst, oid, time.Duration(d))
	}
	return strconv.AppendInt(dst, int64(d), 10), nil
}

// isBinaryForm reports whether raw, which does not spell a number, can only be meant
// as the binary form of the type.
func (s *Settings) isBinaryForm(oid OID, raw pqarg.MaybeBinary) bool {
	switch oid {
	case ByteaOID:
		return true
	case TextOID, VarcharOID, BPCharOID, NameOID, JSONOID: // both forms are the same
		return false
	case TsvectorOID, TsqueryOID: // their text can start with any character
		return s.checkSent(raw) != nil
	case Int2OID:
		return len(raw) == 2
	case Int4OID, OIDOID, Float4OID:
		return len(raw) == 4
	case Int8OID, Float8OID:
		return len(raw) == 8
	case MacaddrOID, Macaddr8OID:
		return len(raw) == 6 || len(raw) == 8
	}
	return raw.StartsWithControl() || s.checkSent(raw) != nil
}
