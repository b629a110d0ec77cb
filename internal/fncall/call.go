package fncall

import (
	"fmt"

	"github.com/pqwire/pqwire/internal/query"
	"github.com/pqwire/pqwire/internal/session"
	"github.com/pqwire/pqwire/protocol"
)

// maxArgumentBytes leaves room in a message for everything but the values.
const maxArgumentBytes = 1<<30 - 1<<20

// A Function says how to reach a function both ways.
type Function struct {
	OID uint32

	// For fastpath=off: a SELECT of the function alone, and its parameters' types.
	SQL      string
	ArgTypes []uint32
}

// Append appends one call, or nothing if it fails.
func (f *Function) Append(c *query.Conn, x *session.Exchange, formats []int16, args [][]byte, result int16) error {
	var size int64
	for _, arg := range args {
		size += int64(len(arg))
	}
	if size > maxArgumentBytes {
		return fmt.Errorf("%w: a call takes at most %d bytes of arguments, not %d", protocol.ErrTooLarge, maxArgumentBytes, size)
	}
	if !c.Options().DisableFastpath {
		return x.AppendAll(&protocol.FunctionCall{OID: f.OID, ArgFormats: formats, Args: args, ResultFormat: result})
	}
	return f.AppendSQL(x, formats, args, result)
}

// AppendSQL appends one call as a statement, which joins the open sync group and ends it.
func (f *Function) AppendSQL(x *session.Exchange, formats []int16, args [][]byte, result int16) error {
	m := query.Messages{
		Parse: true, SQL: f.SQL, ParamOIDs: f.ArgTypes,
		Bind: true, Params: args, ParamFormats: formats, ResultFormats: []int16{result}, Execute: true, Sync: true,
	}
	return m.AppendTo(x)
}
