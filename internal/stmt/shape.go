package stmt

import (
	"github.com/pqwire/pqwire/internal/usertype"
	"github.com/pqwire/pqwire/types"
)

// A struct is written as a composite by the order of its fields. Another session can alter
// the type at any time, and the server then neither refuses the old order nor plans a named
// statement again. So a run with such an argument is described, and parsed, every time.

// isComposite reports whether arg holds a struct, and base is known to be a composite or an array of them.
func (c *Cache) isComposite(base types.OID, arg any) bool {
	return base >= firstUserOID && c.state.Types().IsComposite(base) && usertype.NeedsShape(base, arg)
}

// bindsComposite reports whether isComposite holds for any argument.
func (c *Cache) bindsComposite(params []types.OID, args []any) bool {
	for i, arg := range args[:min(len(args), len(params))] {
		if params[i] < firstUserOID {
			continue
		}
		if typed, ok := arg.(types.Typed); ok {
			arg = typed.Arg
		}
		if base, _ := c.BaseType(params[i]); c.isComposite(base, arg) {
			return true
		}
	}
	return false
}

// lacksShape reports whether the server has to be asked about base before arg is written as it.
func (c *Cache) lacksShape(base types.OID, arg any) bool {
	var room [8]types.OID
	return usertype.NeedsShape(base, arg) && len(c.state.Types().AppendStale(room[:0], base, c.Version())) > 0
}

// StaleShapes lists the types to ask about for oid, which may be 0. It adds those for the
// other composite parameters of st, which may be nil, so that one round trip serves them all.
func (c *Cache) StaleShapes(st *Statement, oid types.OID) []types.OID {
	if oid == 0 {
		return nil
	}
	catalog, now := c.state.Types(), c.Version()
	stale := catalog.AppendStale(nil, oid, now)
	if st == nil {
		return stale
	}
	if last := st.LastDescription(); last != nil {
		for _, param := range last.Params {
			if base, _ := c.BaseType(param); catalog.IsComposite(base) {
				stale = catalog.AppendStale(stale, base, now)
			}
		}
	}
	return stale
}

// Version dates an answer that comes in the caller's open sync group.
func (c *Cache) Version() usertype.Version { return c.state.Version(c.group) }

// LastDescription is what the server last said of the statement, however long ago, or nil.
func (st *Statement) LastDescription() *Description { return st.remembered.Load() }
