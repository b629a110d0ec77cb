package stmt

import (
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/pqwire/pqwire/protocol"
	"github.com/pqwire/pqwire/types"
)

// Typed returns the statement to run with these arguments. That is st itself, unless
// they choose other types for its parameters.
func (c *Cache) Typed(st *Statement, args []any) *Statement {
	var oids []types.OID
	for i, arg := range args {
		if typed, ok := arg.(types.Typed); ok && typed.OID != 0 && typed.OID != st.chosenType(i) {
			if oids == nil {
				oids = slices.Clone(st.ParamOIDs)
			}
			oids = setType(oids, i, typed.OID)
		}
	}
	if oids == nil {
		return st
	}
	key := append([]byte(st.SQL), 0) // no text that can be sent has a zero byte
	for _, oid := range oids {
		key = binary.BigEndian.AppendUint32(key, oid)
	}
	return c.get(string(key), len(st.SQL), oids)
}

func setType(oids []types.OID, i int, oid types.OID) []types.OID {
	for len(oids) <= i {
		oids = append(oids, 0)
	}
	oids[i] = oid
	return oids
}

// chosenType is the type that the caller gave parameter i, or 0.
func (st *Statement) chosenType(i int) types.OID {
	if i < len(st.ParamOIDs) {
		return st.ParamOIDs[i]
	}
	return 0
}

// addRawBinary adds raw, one of count, without copying it.
func (a *Arguments) addRawBinary(raw types.RawBinary, count int) {
	a.add(raw, types.Binary, count)
	a.borrowed += len(raw)
}

// encodeOwn adds an argument that encodes itself, for a parameter of type oid. sure says
// that the type is not just remembered.
func (c *Cache) encodeOwn(st *Statement, e types.Encoder, oid types.OID, sure bool, count int) (Need, error) {
	a := &c.args
	base, baseKnown := c.BaseType(oid)
	switch {
	case oid == 0 && !sure:
		return Need{Description: true}, nil
	case !baseKnown:
		return Need{BaseType: oid}, nil
	case oid == 0: // the server leaves the type open
		base = types.TextOID
	case !sure && st.Info.Writes && e.NarrowedBy(base):
		oid, base = 0, 0
	}
	// The encoder gets only the free end of the arena, so it cannot harm the other values.
	free := a.arena[len(a.arena):]
	out, format, null, err := e.EncodeParam(free, base)
	switch {
	case err != nil && !sure:
		return Need{Description: true}, nil // the remembered type may be to blame
	case err != nil:
		return Need{}, err
	case null:
		a.Values = append(a.Values, nil)
	case format != types.Text && format != types.Binary:
		return Need{}, fmt.Errorf("%T gave the format %d: use types.Text or types.Binary", e, format)
	case len(a.arena)+a.borrowed+len(out) > maxArgumentBytes:
		return Need{}, errArgumentsTooLarge
	case len(out) > keptArena:
		a.add(out, format, count)
		a.borrowed += len(out)
	default:
		a.addFromArena(append(a.arena, out...), false, format, count)
	}
	if a.typed = true; oid != 0 {
		a.ParamOIDs = setType(a.ParamOIDs, len(a.Values)-1, oid)
	}
	return Need{}, nil
}

var errArgumentsTooLarge = fmt.Errorf("%w: a statement takes less than 1 GiB of arguments; use a large object", protocol.ErrTooLarge)
