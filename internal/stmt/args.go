package stmt

import (
	"bytes"
	"errors"
	"fmt"
	"time"

	"github.com/pqwire/pqwire/internal/sqltext"
	"github.com/pqwire/pqwire/types"
)

const (
	maxArguments     = 1<<16 - 1
	maxArgumentBytes = 1<<30 - 1
	minBorrowed      = 4 << 10
	keptArena        = 64 << 10

	unknownOID = 705 // as a parameter's type, it leaves the choice to the server
)

// Arguments are one statement's encoded arguments. Their buffers are reused, and a
// large value is the caller's own memory, so they must be copied before the call returns.
type Arguments struct {
	Values    [][]byte
	Formats   []types.Format // empty if all are text
	ParamOIDs []types.OID    // types that Parse must state, as the values were written for them

	// ServerParses is true if only the server can tell whether some value suits its parameter.
	ServerParses bool

	arena    []byte
	borrowed int  // bytes of Values that are not in the arena
	typed    bool // some encoding relied on a parameter's type
}

// Reset lets go of large values.
func (a *Arguments) Reset() {
	if cap(a.arena) > keptArena || a.arena == nil {
		a.arena = make([]byte, 0, 256)
	}
	clear(a.Values)
	a.borrowed, a.ServerParses = 0, false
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
func (c *Cache) encode(st *Statement, args []any, extras Extras, settings *types.Settings, known paramTypes) (Need, error) {
	c.args.Reset()
	c.args.ParamOIDs = append(c.args.ParamOIDs, st.ParamOIDs...)
	need, err := checkCount(st, len(args), known)
	for i := 0; i < len(args) && err == nil && need == (Need{}); i++ {
		if need, err = c.encodeArgument(st, args, i, settings, known); err != nil {
			err = fmt.Errorf("argument %s: %w", extras.label(i), err)
		} else if known.confirmed && need == (Need{}) && known.has() && i < len(known.known.Params) {
			c.args.ServerParses = c.args.ServerParses || c.args.serverParses(i, known.known.Params[i])
		}
	}
	return need, err
}

func (a *Arguments) serverParses(i int, oid types.OID) bool {
	isText := len(a.Formats) == 0 || a.Formats[i] == types.Text
	return a.Values[i] != nil && (oid >= firstUserOID || isText && oid != types.TextOID && oid != types.VarcharOID)
}

// encodeArgument adds args[i] to c.args. The server stores the same value whatever
// is known about the statement; only one that depends on its parameter's type
// makes that be found out.
func (c *Cache) encodeArgument(st *Statement, args []any, i int, settings *types.Settings, known paramTypes) (Need, error) {
	a, arg := &c.args, args[i]
	if typed, ok := arg.(types.Typed); ok {
		arg = typed.Arg
	}
	if len(a.arena)+a.borrowed+len(rawBytes(arg)) > maxArgumentBytes {
		return Need{}, errArgumentsTooLarge
	}
	var oid types.OID
	if known.has() && i < len(known.known.Params) {
		oid = known.known.Params[i]
	}
	if chosen := st.chosenType(i); chosen != 0 && chosen != unknownOID {
		oid, known.fresh, known.confirmed = chosen, true, true
	}
	switch arg := arg.(type) {
	case types.ResultFormats, types.ResultFormatFunc:
		return Need{}, fmt.Errorf("%T is no value: pass it once, after the last argument", arg)
	case types.RawBinary:
		a.addRawBinary(arg, len(args))
		return Need{}, nil
	case types.Encoder:
		return c.encodeOwn(st, arg, oid, known.fresh && (oid != 0 || known.has()), len(args))
	}
	if known.confirmed && a.addDirect(settings, oid, arg, len(args)) {
		return Need{}, nil
	}
	err := a.addEncoded(settings, 0, arg, len(args))
	if err != nil && errors.Is(err, types.ErrNeedsType) {
		base, baseKnown := c.BaseType(oid)
		switch {
		case oid == 0 && (!known.has() || !known.fresh):
			return Need{Description: true}, nil
		case !baseKnown:
			return Need{BaseType: oid}, nil
		case !known.fresh && c.isComposite(base, arg):
			return Need{Description: true, Shape: base}, nil
		case !known.fresh && st.Info.Writes && base != types.ByteaOID && narrows(base, arg):
			return Need{Description: true}, nil
		case oid == 0: // the server leaves the type open
			base = types.TextOID
		}
		if c.lacksShape(base, arg) {
			return Need{Shape: base}, nil
		}
		if a.addDirect(settings, base, arg, len(args)) {
			err = nil
		} else if err = a.addEncoded(settings, base, arg, len(args)); err != nil && !known.fresh {
			return Need{Description: true}, nil // the remembered type may be to blame
		}
		// Raw bytes read the same as bytea and as text, so they are left for the server
		// to type: that is right even if another session has altered the column.
		if a.typed = true; err == nil && (base != types.ByteaOID || a.Values[i] == nil) {
			a.ParamOIDs = setType(a.ParamOIDs, i, oid)
		}
	}
	return Need{}, err
}

// addEncoded adds arg, one of count, in the way that suits every value. An oid of 0
// says that its type is not known.
func (a *Arguments) addEncoded(settings *types.Settings, oid types.OID, arg any, count int) error {
	// Encode would find this out only after it had copied the value.
	if raw := rawBytes(arg); oid == 0 && len(raw) >= minBorrowed && bytes.IndexByte(raw, '\\') >= 0 {
		return types.ErrNeedsType
	}
	out, format, null, err := settings.Encode(a.arena, oid, arg)
	if err == nil {
		a.addFromArena(out, null, format, count)
	}
	return err
}

// addDirect adds arg, one of count, if there is a faster way for a parameter that is
// sure to have this type. What is wrong with a value is left for addEncoded and the
// server to find, so that the error is the same whichever way was tried.
func (a *Arguments) addDirect(settings *types.Settings, oid types.OID, arg any, count int) bool {
	if raw := rawBytes(arg); len(raw) >= minBorrowed {
		format, ok := formatAsItIs(settings, oid, raw)
		if ok {
			a.add(raw, format, count)
			a.borrowed += len(raw)
		}
		return ok
	}
	if !fasterInBinary(settings, oid, arg) {
		return false
	}
	out, null, err := settings.EncodeBinary(a.arena, oid, arg)
	if err == nil {
		a.addFromArena(out, null, types.Binary, count)
	}
	return err == nil
}

// addFromArena takes the value that has been appended to the arena.
func (a *Arguments) addFromArena(arena []byte, null bool, format types.Format, count int) {
	if null {
		a.Values = append(a.Values, nil)
		return
	}
	a.add(arena[len(a.arena):], format, count)
	a.arena = arena
}

func (a *Arguments) add(value []byte, format types.Format, count int) {
	if format != types.Text {
		for len(a.Formats) < count {
			a.Formats = append(a.Formats, types.Text)
		}
		a.Formats[len(a.Values)] = format
	}
	a.Values = append(a.Values, value)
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
	case count == max(st.Info.Params, len(st.ParamOIDs)), count < st.Info.Params && !takesParams, known.has() && count == len(known.known.Params):
		return Need{}, nil
	case !known.has() || !known.fresh:
		return Need{Description: true}, nil
	}
	return Need{}, fmt.Errorf("wrong number of arguments: the SQL has %d parameters ($1, $2, ...), but %d arguments were given", len(known.known.Params), count)
}
