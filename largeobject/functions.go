package largeobject

import (
	"encoding/binary"
	"fmt"

	"github.com/pqwire/pqwire/internal/fncall"
	"github.com/pqwire/pqwire/internal/query"
	"github.com/pqwire/pqwire/internal/session"
	"github.com/pqwire/pqwire/types"
)

// The flags of lo_open. A descriptor without invWrite sees the object as it was when opened.
const (
	invRead  = 0x40000
	invWrite = 0x20000
)

// The OIDs of built-in functions never change, so none needs looking up.
var (
	loCreate    = builtin(715, "lo_create($1)", types.OIDOID)
	loFromBytea = builtin(3457, "lo_from_bytea($1, $2)", types.OIDOID, types.ByteaOID)
	loOpen      = builtin(952, "lo_open($1, $2)", types.OIDOID, types.Int4OID)
	loClose     = builtin(953, "lo_close($1)", types.Int4OID)
	loRead      = builtin(954, "loread($1, $2)", types.Int4OID, types.Int4OID)
	loGet       = builtin(3459, "lo_get($1, $2, $3)", types.OIDOID, types.Int8OID, types.Int4OID)
	loWrite     = builtin(955, "lowrite($1, $2)", types.Int4OID, types.ByteaOID)
	loSeek      = builtin(3170, "lo_lseek64($1, $2, $3)", types.Int4OID, types.Int8OID, types.Int4OID)
	loTruncate  = builtin(3172, "lo_truncate64($1, $2)", types.Int4OID, types.Int8OID)

	allBinary = []int16{types.Binary}
)

func builtin(oid types.OID, call string, argTypes ...types.OID) *fncall.Function {
	return &fncall.Function{OID: oid, SQL: "SELECT pg_catalog." + call, ArgTypes: argTypes}
}

func be32(n uint32) []byte { return binary.BigEndian.AppendUint32(make([]byte, 0, 4), n) }
func be64(n int64) []byte  { return binary.BigEndian.AppendUint64(make([]byte, 0, 8), uint64(n)) }

// integer reads the result of any of the functions but loread and lo_get.
func integer(x *session.Exchange, value []byte) (int64, error) {
	switch {
	case len(value) == 4:
		return int64(binary.BigEndian.Uint32(value)), nil
	case len(value) == 8 && value[0] < 0x80:
		return int64(binary.BigEndian.Uint64(value)), nil
	}
	return 0, x.Malformed(fmt.Errorf("a large object function returned %x in place of a number", value))
}

// call makes one call that returns a number, with nothing else in flight.
func call(c *query.Conn, x *session.Exchange, f *fncall.Function, args ...[]byte) (int64, error) {
	value, err := callForBytes(c, x, f, args...)
	if err != nil {
		return 0, err
	}
	return integer(x, value)
}

func callForBytes(c *query.Conn, x *session.Exchange, f *fncall.Function, args ...[]byte) ([]byte, error) {
	if err := f.Append(c, x, allBinary, args, types.Binary); err != nil {
		return nil, err
	}
	if err := x.Flush(); err != nil {
		return nil, err
	}
	var reply fncall.Reply
	if err := reply.Receive(x); err != nil {
		return nil, err
	}
	return reply.Value, reply.Err
}
