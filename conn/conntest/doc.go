// Package conntest makes results for a fake [conn.Querier] to return, so that code which
// queries can be tested without a server.
//
// The values are encoded as a server would send them, and scanned by the driver's own
// rules: NULL needs a pointer, 300 does not fit an int8, and a column needs a field.
// A column's type follows from its Go values:
//
//	nil, or a nil pointer, slice or map    NULL
//	integers, floats                       int8, float4, float8; a uint or uint64 is numeric
//	string, bool, []byte                   text, bool, bytea
//	time.Time, time.Duration               timestamptz in UTC, interval
//	[16]byte; netip and net addresses      uuid; inet or macaddr
//	types.Numeric and the like             the type that it is for
//	json.RawMessage, maps                  json
//	structs, types.Composite               record
//	slices                                 an array of the above, or json if they are mixed
//	pointers, sql.Null, driver.Valuer      what they hold
//
// A row that cannot be encoded is reported by the result, as its error.
package conntest
