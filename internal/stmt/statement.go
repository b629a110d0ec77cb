package stmt

import (
	"slices"
	"sync/atomic"

	"github.com/pqwire/pqwire/internal/sqltext"
	"github.com/pqwire/pqwire/protocol"
	"github.com/pqwire/pqwire/types"
)

// A Statement is an SQL text and what is known about it on one connection.
type Statement struct {
	// Fixed.
	SQL       string
	Info      sqltext.Info
	ParamOIDs []types.OID // the types that the caller chose, with 0 for the others
	name      string      // that the caller chose
	key       string      // in the cache
	escapes   bool        // the standard_conforming_strings that Info was read under
	explicit  bool        // the caller prepared it

	// These belong to the goroutine that sends.
	ranIn      uint64 // the Cache.group of its first run, or 0
	named      *Parse // outlives its sync group
	inGroup    *Parse // the latest one that does not
	lookedUpIn uint64 // the Cache.group for which its types were last asked for
	evicted    bool   // from the cache, so nothing would close a name that it got now

	// These are written by the goroutine that receives.
	remembered  atomic.Pointer[Description]
	confirmedAt atomic.Uint64 // 1 + State.Utilities when the server last bound or described it
	large       atomic.Bool   // its last result had at least largeResult bytes
}

// A Description is what the server said about a statement. It never changes.
type Description struct {
	Params     []types.OID       // nil if only a portal was described
	Columns    []protocol.Column // nil if the statement returns no rows
	generation uint64            // of the State, when the statement was parsed
}

// Changes is what a run with these arguments may change in the session.
func (st *Statement) Changes(args []any) sqltext.Change {
	changes := st.Info.Changes
	for _, n := range st.Info.SettingParams {
		name, known := "", false
		if 1 <= n && n <= len(args) {
			name, known = args[n-1].(string)
		}
		if !known {
			return sqltext.AnyChange
		}
		changes |= sqltext.SettingChange(name)
	}
	return changes
}

// Learn remembers the server's description, which was made in this generation of
// the State. It copies what it keeps. If nothing has changed,
// it returns the very Description that it returned before.
func (st *Statement) Learn(params []types.OID, columns []protocol.Column, generation uint64) *Description {
	d := st.remembered.Load()
	if d != nil && d.generation == generation && same(d.Columns, columns) && (params == nil || same(d.Params, params)) {
		return d
	}
	d = &Description{Params: slices.Clone(params), Columns: slices.Clone(columns), generation: generation}
	st.remembered.Store(d)
	return d
}

func same[T comparable](a, b []T) bool { return (a == nil) == (b == nil) && slices.Equal(a, b) }

// Confirm says that the server has bound or described the statement, after this many
// of the State's Utilities. Its locks keep it true until the next one.
func (st *Statement) Confirm(utilities uint64) { st.confirmedAt.Store(utilities + 1) }

// largeResult is the size above which binary saves more than a round trip costs.
const largeResult = 256 << 10

// Returned says how many bytes of rows a run has brought.
func (st *Statement) Returned(bytes int) {
	if large := bytes >= largeResult; large != st.large.Load() {
		st.large.Store(large)
	}
}

// MarkStale forgets what the server said, and so has the statement parsed again.
func (st *Statement) MarkStale() { st.remembered.Store(nil) }

// A Parse is a statement as one Parse message left it on the server, for later
// Binds. The server keeps its parameter types, whatever happens to the tables.
type Parse struct {
	Name string // empty for the unnamed statement

	// These belong to the goroutine that sends.
	paramOIDs     []types.OID // the types that the message stated
	generation    uint64      // Cache.parseGeneration when it was sent
	formats       *ResultFormats
	chosenFormats *ResultFormats // the latest that the caller chose

	// firstFormats are those that the caller chose for the run that came with the Parse.
	// Later runs can share them before the description is in, which completes them.
	firstFormats *ResultFormats

	description atomic.Pointer[Description]
}

// Description is nil until the server's has been received, and if the Parse failed.
func (p *Parse) Description() *Description { return p.description.Load() }

// Described is how the receiver passes the description on.
func (p *Parse) Described(d *Description) {
	if p.firstFormats != nil {
		p.firstFormats.describe(d.Columns)
	}
	p.description.Store(d)
}

// states reports whether the Parse stated every type that these arguments need stated.
func (p *Parse) states(oids []types.OID) bool {
	for i, oid := range oids {
		if oid != 0 && (i >= len(p.paramOIDs) || p.paramOIDs[i] != oid) {
			return false
		}
	}
	return true
}
