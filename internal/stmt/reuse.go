package stmt

// remembered returns the cached description, or nil if it may be stale. It also queues
// a Close for a named statement that is stale.
func (c *Cache) remembered(st *Statement, at *Place) *Description {
	known := st.remembered.Load()
	if known != nil && known.generation != c.state.Generation() {
		known = nil
	}
	if p := st.named; p != nil {
		if d := p.Description(); d != known && d != nil || d == nil && !at.Busy && (!at.Pipelined || !st.explicit) {
			c.Release(st)
		}
	}
	if at.Redefining {
		return nil
	}
	return known
}

// inGroup reports whether p was sent in the open sync group, and can still be bound.
func (c *Cache) inGroup(st *Statement, p *Parse) bool {
	return p != nil && p == st.inGroup && p.generation == c.parseGeneration && (p.Name != "" || p == c.unnamed)
}

// reusable returns an earlier Parse that this run can be bound to, or nil. verify says
// that it has to be verified under a savepoint first.
func (c *Cache) reusable(st *Statement, args []any, at *Place) (p *Parse, verify bool) {
	switch p = st.named; {
	case at.Once:
		return nil, false
	case c.inGroup(st, st.inGroup):
		return st.inGroup, false
	case p == nil || at.Redefining:
		return nil, false
	case p.Description() == nil: // its Parse is further ahead in the same pipeline or write
		if !at.Pipelined || !st.explicit || c.AwaitsDescription(st, args) {
			return nil, false
		}
	case c.mayNarrow(st, args), c.bindsComposite(p.Description().Params, args):
		return nil, false
	case at.Unguarded:
	case at.Pipelined:
		if !st.explicit {
			return nil, false
		}
	case at.StartsOver || p.Description().Columns == nil || c.locked(st):
	case at.CanGuard:
		return p, true
	default:
		at.WantsGuard = true
		return nil, false
	}
	return p, false
}

func (c *Cache) mayNarrow(st *Statement, args []any) bool {
	return st.Info.Writes && c.narrowsAny(st, st.named.Description().Params, args)
}

// locked reports whether st has run in the open transaction, whose locks keep other
// sessions from changing it. A function that ran since could have done so in this
// session, which is a risk taken only for what the caller prepared.
func (c *Cache) locked(st *Statement) bool {
	return st.confirmedAt.Load() == c.state.Utilities()+1 && (st.explicit || c.last == st)
}
