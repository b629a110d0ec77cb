package types

// ResultFormat returns the format in which to ask for a column: binary where
// that is faster and gives every destination the same value as text.
func (s *Settings) ResultFormat(oid OID) Format {
	if s.prefersBinary(oid) {
		return Binary
	}
	return Text
}

func (s *Settings) prefersBinary(oid OID) bool {
	switch oid {
	case BoolOID, Int2OID, Int4OID, Int8OID, Float4OID, Float8OID, ByteaOID, DateOID, TimestampOID, TimeOID, UUIDOID:
		return true
	case TimestamptzOID:
		// Only text tells the offset in a zone that Go does not know. But without
		// the ISO style it may not even tell the instant.
		return s.zone.loc != nil || (s.dateStyle != styleISO && s.zone.posix == nil)
	case IntervalOID:
		return s.prefersBinaryParts(oid)
	}
	if info := catalog[oid]; info.kind == kindArray || info.kind == kindRange {
		return s.prefersBinaryParts(info.elem)
	}
	return s.types().Lookup(oid).Binary != nil
}

// prefersBinaryParts is for the type of an array's elements or a range's bounds. A
// string gets a container as the server prints it, so the text that is made from
// binary has to be that very text. For bytea it cannot be: its style is not reported.
func (s *Settings) prefersBinaryParts(oid OID) bool {
	switch oid {
	case BoolOID, Int2OID, Int4OID, Int8OID, Float4OID, Float8OID, TimeOID, UUIDOID:
		return true
	case TextOID, VarcharOID, BPCharOID:
		return !s.isUnsettled() && s.utf8
	case DateOID, TimestampOID:
		return !s.isUnsettled() && s.dateStyle == styleISO
	case TimestamptzOID:
		return !s.isUnsettled() && s.dateStyle == styleISO && s.zone.loc != nil
	case IntervalOID:
		return !s.isUnsettled() && s.plainIntervals
	}
	return false
}
