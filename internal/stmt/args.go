package stmt

import (
	"errors"
	"fmt"
	"time"

	"github.com/pqwire/pqwire/internal/sqltext"
	"github.com/pqwire/pqwire/protocol"
	"github.com/pqwire/pqwire/types"
)

const (
	maxArguments     = 1<<16 - 1
	maxArgumentBytes = 1<<30 - 1
	keptArena        = 64 << 10
)

// Arguments are one statement's encoded arguments. Their buffers are reused.
type Arguments struct {
	Values    [][]byte
	Formats   []types.Format // empty if all are text
	ParamOIDs []types.OID    // types that Parse must state, as the text was written for them

	arena []byte
	typed bool // some encoding relied on a parameter's type
}

// Reset lets go of large values.
func (a *Arguments) Reset() {
	if cap(a.arena) > keptArena || a.arena == nil {
		a.arena = make([]byte, 0, 256)
	}
	clear(a.Values)
	a.arena, a.Values, a.Formats, a.ParamOIDs, a.typed = a.arena[:0], a.Values[:0], a.Formats[:0], a.ParamOIDs[:0], false
}

// paramTypes is what is known of a statement's parameters.
type paramTypes struct {
	known     *Description // may be nil
	fresh     bool         // the server said so for this sync group
	confirmed bool         // they are those of the very Parse that will be bound
}

func (t paramTypes) has() bool { return t.known != nil && t.known.Params != nil }

// encode fills c.args, or says what it needs first.
func (c *Cache) encode(st *Statement, args []any, settings *types.Settings, known paramTypes) (Need, error) {
	c.args.Reset()
	need, err := checkCount(st, len(args), known)
	for i := 0; i < len(args) && err == nil && need == (Need{}); i++ {
		if need, err = c.encodeArgument(st, args, i, settings, known); err != nil {
			err = fmt.Errorf("argument $%d: %w", i+1, err)
		}
	}
	return need, err
}

// encodeArgument adds args[i] to c.args. The server stores the same value whatever
// is known about the statement; only one that depends on its parameter's type
// makes that be found out.
func (c *Cache) encodeArgument(st *Statement, args []any, i int, settings *types.Settings, known paramTypes) (Need, error) {
	a, arg := &c.args, args[i]
	if len(a.arena)+rawSize(arg) > maxArgumentBytes {
		return Need{}, fmt.Errorf("%w: a statement takes less than 1 GiB of arguments; use a large object", protocol.ErrTooLarge)
	}
	var oid types.OID
	if known.has() && i < len(known.known.Params) {
		oid = known.known.Params[i]
	}
	if known.confirmed && fasterInBinary(oid, arg) {
		// After an error the text fails in the usual way.
		if out, _, err := settings.EncodeBinary(a.arena, oid, arg); err == nil {
			a.add(out, types.Binary, len(args))
			return Need{}, nil
		}
	}
	out, format, null, err := settings.Encode(a.arena, 0, arg)
	if err != nil && errors.Is(err, types.ErrNeedsType) {
		base, baseKnown := c.BaseType(oid)
		switch {
		case oid == 0 && (!known.has() || !known.fresh):
			return Need{Description: true}, nil
		case !baseKnown:
			return Need{BaseType: oid}, nil
		case !known.fresh && st.Info.Writes && base != types.ByteaOID && narrows(base, arg):
			return Need{Description: true}, nil
		case oid == 0: // the server leaves the type open
			base = types.TextOID
		}
		if out, format, null, err = settings.Encode(a.arena, base, arg); err != nil && !known.fresh {
			return Need{Description: true}, nil // the remembered type may be to blame
		}
		// Raw bytes read the same as bytea and as text, so they are left for the server
		// to type: that is right even if another session has altered the column.
		if a.typed = true; format == types.Text {
			a.ParamOIDs = append(append(a.ParamOIDs, make([]types.OID, i-len(a.ParamOIDs))...), oid)
		}
	}
	switch {
	case err != nil:
		return Need{}, err
	case null:
		a.Values = append(a.Values, nil)
	default:
		a.add(out, format, len(args))
	}
	return Need{}, nil
}

// add takes the value that has been appended to the arena, as one of count.
func (a *Arguments) add(arena []byte, format types.Format, count int) {
	if format != types.Text {
		for len(a.Formats) < count {
			a.Formats = append(a.Formats, types.Text)
		}
		a.Formats[len(a.Values)] = format
	}
	a.Values, a.arena = append(a.Values, arena[len(a.arena):]), arena
}

// rawSize lets what can never fit be refused before it is copied.
func rawSize(arg any) int {
	switch arg := arg.(type) {
	case string:
		return len(arg)
	case []byte:
		return len(arg)
	}
	return 0
}

// fasterInBinary reports whether arg is the plain match of a type that the server
// reads faster in binary.
func fasterInBinary(oid types.OID, arg any) bool {
	switch arg.(type) {
	case int, int32, int64:
		return oid == types.Int4OID || oid == types.Int8OID
	case float64:
		return oid == types.Float8OID
	case bool:
		return oid == types.BoolOID
	case time.Time:
		return oid == types.TimestamptzOID
	}
	return false
}

// mayNeedType is false for the common arguments whose text suits every type.
func mayNeedType(arg any) bool {
	switch arg.(type) {
	case nil, int, int32, int64, float64, bool, time.Time:
		return false
	}
	return true
}

// checkCount refuses a wrong number of arguments before the server does, which
// would fail a transaction. The text only says when to ask: other servers have
// other placeholders.
func checkCount(st *Statement, count int, known paramTypes) (Need, error) {
	// Elsewhere a $1 may belong to a function or a PREPARE being defined.
	takesParams := st.Info.Kind == sqltext.Plannable || st.Info.Kind == sqltext.Call
	switch {
	case count > maxArguments:
		return Need{}, fmt.Errorf("too many arguments: %d, and the protocol allows %d; pass an array, or use COPY", count, maxArguments)
	case count == st.Info.Params, count < st.Info.Params && !takesParams, known.has() && count == len(known.known.Params):
		return Need{}, nil
	case !known.has() || !known.fresh:
		return Need{Description: true}, nil
	}
	return Need{}, fmt.Errorf("wrong number of arguments: the SQL has %d parameters ($1, $2, ...), but %d arguments were given", len(known.known.Params), count)
}
