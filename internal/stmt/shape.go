package stmt

import "github.com/pqwire/pqwire/types"

// missingShape returns a type whose fields or elements have to be asked for before arg
// is written as base, or 0. Whatever has had the statement described again may have
// altered its composites too.
func (c *Cache) missingShape(st *Statement, base types.OID, arg any) types.OID {
	learnt := c.state.Types()
	if !learnt.NeedsShape(base, arg) {
		return 0
	}
	learnt.Relied() // forgets what other values have relied on
	return learnt.MissingShape(base, c.state.Moment(c.group), st.lookedUpIn == c.group)
}

// doubtedShape is for an argument that has just been encoded, or has failed to be. It
// returns a composite that was only remembered, if that may be to blame, or if the statement
// writes and a field's text would mean something else to another type. Otherwise it returns 0.
func (c *Cache) doubtedShape(st *Statement, base types.OID, arg any, failure error) types.OID {
	if learnt := c.state.Types(); learnt.NeedsShape(base, arg) && (failure != nil || st.Info.Writes && learnt.Relied()) {
		return learnt.MissingShape(base, c.state.Moment(c.group), true)
	}
	return 0
}

// narrows is the function of that name, but for a struct that is written as a composite.
// The server reads its text by the types that the fields have by then.
func (c *Cache) narrows(base types.OID, arg any) bool {
	_, encodesItself := arg.(types.Encoder)
	learnt := c.state.Types()
	return narrows(base, arg) && (encodesItself || !learnt.NeedsShape(base, arg) || !learnt.IsComposite(base))
}

// Group numbers the caller's open sync group.
func (c *Cache) Group() uint64 { return c.group }

// LastDescription is what the server last said of the statement, however long ago, or nil.
func (st *Statement) LastDescription() *Description { return st.remembered.Load() }
