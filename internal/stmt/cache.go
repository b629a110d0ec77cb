package stmt

import (
	"cmp"
	"container/list"
	"slices"
	"strings"

	"github.com/pqwire/pqwire/internal/sqltext"
	"github.com/pqwire/pqwire/internal/state"
	"github.com/pqwire/pqwire/types"
)

const (
	defaultCacheSize = 256

	// The cache is bounded in bytes of SQL as well as in statements.
	maxCachedSQL  = 1 << 20
	maxCacheBytes = 8 << 20

	maxBaseTypes = 1024

	// firstUserOID is where the types that initdb did not hard-wire begin.
	firstUserOID = 10000
)

// A Mode says when statements get a name on the server.
type Mode int

// The statement modes.
const (
	Auto    Mode = iota // once they repeat, unless there may be a pooler
	OneShot             // only if the caller prepares them
	Named               // once they repeat
)

// A Cache holds one connection's most recently used statements. It belongs to
// the goroutine that sends, except for Release.
type Cache struct {
	Names

	state        *state.State
	mode         Mode
	size         int
	driverValues bool

	bySQL map[string]*list.Element
	order list.List // of *Statement, newest first
	bytes int

	baseTypes map[types.OID]types.OID
	args      Arguments
	codes     []types.Format // the result formats that the caller chose for the run being planned
	last      *Statement     // the one that was planned last, unless something else has run since

	// group counts the caller's sync groups. Within one, a Parse serves until
	// parseGeneration grows: the transaction's locks keep it true, a pooler keeps the
	// backend, and if it fails the server skips those that rely on it.
	group           uint64
	parseGeneration uint64
	unnamed         *Parse   // what the unnamed statement is, if it can be bound again
	groupNames      []string // to be closed when parseGeneration grows
}

// NewCache returns a cache of size statements: 0 for the default, negative for none.
func NewCache(s *state.State, mode Mode, size int) *Cache {
	return &Cache{state: s, mode: mode, size: cmp.Or(size, defaultCacheSize), group: 1}
}

// New returns a statement that is not in the cache.
func (c *Cache) New(sql string) *Statement {
	escapes := c.state.BackslashEscapes()
	return &Statement{SQL: sql, Info: sqltext.Analyze(sql, escapes), escapes: escapes}
}

// NewExplicit is New for a statement that the caller prepares, and has to Release.
func (c *Cache) NewExplicit(sql string) *Statement {
	st := c.New(sql)
	st.explicit = true
	return st
}

// Choose gives a new explicit statement its name, unless that is empty, and types for its parameters.
func (st *Statement) Choose(name string, paramOIDs []types.OID) {
	st.name, st.ParamOIDs = name, slices.Clone(paramOIDs)
}

// Release has the statement's name closed on the server, if it has one. A name that the
// caller chose stays, until it is parsed again or the caller has it closed.
func (c *Cache) Release(st *Statement) (name string) {
	if st.named != nil {
		if name, st.named = st.named.Name, nil; st.name == "" {
			c.QueueClose(name)
		}
	}
	return name
}

// Get returns the statement for sql, from the cache if it is there.
func (c *Cache) Get(sql string) *Statement { return c.get(sql, len(sql), nil) }

// get finds a statement by a key that starts with its text.
func (c *Cache) get(key string, textLength int, paramOIDs []types.OID) *Statement {
	e := c.order.Front()
	if e == nil || e.Value.(*Statement).key != key { // comparing is cheaper than hashing
		e = c.bySQL[key]
	}
	if e != nil {
		if st := e.Value.(*Statement); st.escapes == c.state.BackslashEscapes() {
			c.order.MoveToFront(e)
			return st
		}
		c.evict(e)
	}
	cached := len(key) <= maxCachedSQL && c.size >= 0
	if cached {
		key = strings.Clone(key) // it may be a small part of a huge string
	}
	st := c.New(key[:textLength])
	if st.key, st.ParamOIDs = key, paramOIDs; !cached {
		return st
	}
	for c.order.Len() >= c.size || c.bytes+len(key) > maxCacheBytes {
		c.evict(c.order.Back())
	}
	if c.bySQL == nil {
		c.bySQL = map[string]*list.Element{}
	}
	c.bySQL[key] = c.order.PushFront(st)
	c.bytes += len(key)
	return st
}

func (c *Cache) evict(e *list.Element) {
	st := c.order.Remove(e).(*Statement)
	delete(c.bySQL, st.key)
	c.bytes -= len(st.key)
	st.evicted = true
	c.Release(st)
}

// BaseType returns oid itself, or for a domain the type under it. known is false
// if the server has to be asked.
func (c *Cache) BaseType(oid types.OID) (base types.OID, known bool) {
	if oid < firstUserOID {
		return oid, true
	}
	base, known = c.baseTypes[oid]
	return base, known
}

// LearnBaseType remembers the server's answer, which holds for as long as the type exists.
func (c *Cache) LearnBaseType(oid, base types.OID) {
	if c.baseTypes == nil || len(c.baseTypes) >= maxBaseTypes {
		c.baseTypes = map[types.OID]types.OID{}
	}
	c.baseTypes[oid] = base
}

// LookedUp says that the statement was described for the open sync group.
func (c *Cache) LookedUp(st *Statement) { st.lookedUpIn = c.group }

// UnnamedReplaced says that something other than a Plan has parsed the unnamed statement.
func (c *Cache) UnnamedReplaced() { c.unnamed = nil }

// ScriptRuns says that something runs without a Plan.
func (c *Cache) ScriptRuns() { c.last = nil }

// EndGroup says that the caller's sync group is over.
func (c *Cache) EndGroup() {
	c.group++
	c.forgetParses()
}

// forgetParses has every text parsed again, other than those with a lasting name.
func (c *Cache) forgetParses() {
	c.parseGeneration++
	for _, name := range c.groupNames {
		c.QueueClose(name)
	}
	c.unnamed, c.groupNames = nil, c.groupNames[:0]
}
