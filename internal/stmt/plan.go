package stmt

import (
	"fmt"
	"slices"

	"github.com/pqwire/pqwire/internal/sqltext"
	"github.com/pqwire/pqwire/types"
)

// maxGroupNames bounds the statements that are named for one sync group.
const maxGroupNames = 32

// A Place says where a statement is about to be sent.
type Place struct {
	// Settings are those that the server will read the arguments under.
	Settings *types.Settings
	// Direct is true if there is known to be no pooler.
	Direct bool
	// InTx is true in a transaction block, and BeginHeld if its BEGIN is yet to run.
	InTx, BeginHeld bool
	// Pipelined is true if a stale statement could not be sent again, because later
	// ones are behind it. Then only what the caller prepared is bound by a lasting name.
	Pipelined bool
	// Once is true if the statement is to be parsed for this run alone.
	Once bool
	// Busy is true if earlier requests are unanswered, and Doubt if one of them may
	// change what statements mean.
	Busy, Doubt bool
}

// A Need is what has to be asked of the server before there can be a Plan.
type Need struct {
	Description bool      // of the statement
	BaseType    types.OID // of this type, if it is not 0
}

// A Plan is how to send one run of a statement.
type Plan struct {
	// Need, unless it is zero, is all that the Plan holds.
	Need Need

	// Parse is what to bind. It is nil for an unnamed statement that runs only once.
	Parse *Parse
	// Parses is true if a Parse message comes first. Then either the statement or,
	// if its parameters' types are of no use, only its portal is described.
	Parses, DescribesStatement bool

	Args    *Arguments     // valid until the next Plan
	Formats *ResultFormats // nil for text
	Changes sqltext.Change

	// Remembers is true if the run relies on what the server said in an earlier sync
	// group, and so may fail for being stale.
	Remembers bool
	// WantsName is true if the statement would have got a name, were there known to be no pooler.
	WantsName bool
}

// WantsName reports whether the next run of st outside a pipeline would make a
// named statement, if there is no pooler.
func (c *Cache) WantsName(st *Statement, changes sqltext.Change) bool {
	// For anything else, such as FETCH, the server does not check that the columns
	// are still those that it described.
	if st.named != nil || st.Info.Kind != sqltext.Plannable {
		return false
	}
	return st.explicit || c.mode != OneShot && st.ran && !st.Info.ReadsClock && changes&sqltext.ChangesMeaning == 0
}

func (c *Cache) mayName(at *Place) bool { return c.mode == Named || at.Direct }

// PlanPrepare returns the Parse that gives an explicit statement its name, or nil
// if it does not get one.
func (c *Cache) PlanPrepare(st *Statement, at *Place) *Parse {
	if !st.explicit || !c.WantsName(st, 0) || !c.mayName(at) {
		c.unnamed = nil
		return nil
	}
	st.named = &Parse{Name: c.NewName(), generation: c.parseGeneration}
	return st.named
}

// AwaitsDescription reports whether st could be bound by its name, if only the
// reply to its Parse were in.
func (c *Cache) AwaitsDescription(st *Statement, args []any) bool {
	p := st.named
	return p != nil && p.Description() == nil && p.generation != c.parseGeneration && st.Info.Writes && len(args) > 0
}

// Plan decides how to send a run of st, and encodes its arguments. Unless it
// returns an error or a Need, the caller must send the run.
func (c *Cache) Plan(st *Statement, args []any, at *Place) (Plan, error) {
	known := c.remembered(st, at)
	fresh := known != nil && st.lookedUpIn == c.group
	plan := Plan{Parse: c.reusable(st, args, at), Args: &c.args, Changes: st.Changes(args)}
	confirmed := false
	if p := plan.Parse; p != nil && p.Description() != nil && p.Description().Params != nil {
		known, confirmed = p.Description(), true
		fresh = fresh || p == st.inGroup
	}
	need, err := c.encode(st, args, at.Settings, paramTypes{known: known, fresh: fresh, confirmed: confirmed})
	if err != nil || need != (Need{}) {
		return Plan{Need: need}, err
	}
	if p := plan.Parse; p != nil && !confirmed && !p.states(c.args.ParamOIDs) {
		plan.Parse = nil
	}
	plan.Remembers = c.args.typed && !fresh || plan.Parse != nil && plan.Parse == st.named
	switch {
	case plan.Parse == nil:
		if err := at.Settings.CheckText(st.SQL); err != nil {
			return Plan{}, err
		}
		c.planParse(&plan, st, at)
		plan.DescribesStatement = known != nil && known.Params != nil && !at.Once ||
			plan.Parse != nil && (len(args) > 0 || plan.Parse.Name != "")
	case !at.Pipelined:
		plan.Formats = plan.Parse.resultFormats(at.Settings)
	}
	st.ran = st.ran || !at.Pipelined
	if st.Info.Kind != sqltext.Plannable || plan.Changes != 0 {
		c.forgetParses()
	}
	return plan, nil
}

// Needs returns what Plan would need for st if it had to be parsed again. The error
// is for a wrong number of arguments; any other is left for Plan to find.
func (c *Cache) Needs(st *Statement, args []any, at *Place) (Need, error) {
	if len(args) == st.Info.Params && !slices.ContainsFunc(args, mayNeedType) {
		return Need{}, nil
	}
	description := c.remembered(st, at)
	known := paramTypes{known: description, fresh: description != nil && st.lookedUpIn == c.group}
	if need, err := checkCount(st, len(args), known); err != nil || need != (Need{}) {
		return need, err
	}
	need, _ := c.encode(st, args, at.Settings, known)
	return need, nil
}

// remembered returns the statement's description unless it is in doubt, and has a
// name that has gone stale closed.
func (c *Cache) remembered(st *Statement, at *Place) *Description {
	known := st.remembered.Load()
	if known != nil && known.generation != c.state.Generation() {
		known = nil
	}
	if p := st.named; p != nil {
		if d := p.Description(); d != known && d != nil || d == nil && !at.Busy && !at.Pipelined {
			c.Release(st)
		}
	}
	if at.Doubt {
		return nil
	}
	return known
}

// reusable returns an earlier Parse that this run can be bound to, or nil.
func (c *Cache) reusable(st *Statement, args []any, at *Place) *Parse {
	if at.Once {
		return nil
	}
	if p := st.inGroup; p != nil && p.generation == c.parseGeneration && (p.Name != "" || p == c.unnamed) {
		return p
	}
	p := st.named
	if p == nil || at.Doubt || at.Pipelined && !st.explicit {
		return nil
	}
	d := p.Description()
	switch {
	case d == nil:
		if !at.Pipelined || c.AwaitsDescription(st, args) {
			return nil
		}
	case st.Info.Writes && c.narrowsAny(d.Params, args):
		return nil
	case d.Columns != nil && at.InTx && !at.Pipelined:
		// A named statement fails if its result type has changed, and in a transaction
		// that cannot be retried. Once it has been parsed there, though, its locks keep
		// other sessions from changing it.
		if !st.explicit || at.BeginHeld || st.confirmedAt.Load() != c.state.Utilities()+1 {
			return nil
		}
	}
	return p
}

// planParse chooses the name for a statement that has to be parsed.
func (c *Cache) planParse(plan *Plan, st *Statement, at *Place) {
	plan.Parses = true
	var wantsName bool
	switch {
	case at.Once:
	case at.Pipelined:
		// A text that takes turns with others gets a name, unless it returns rows: a
		// function that ran in between could have changed their type, which only fails
		// a statement that was parsed before.
		last := st.inGroup
		wantsName = last != nil && last.generation == c.parseGeneration && last != c.unnamed &&
			!st.Info.ReturnsRows && c.mode != OneShot && len(c.groupNames) < maxGroupNames
	default:
		wantsName = c.WantsName(st, plan.Changes)
	}
	names := wantsName && c.mayName(at)
	plan.WantsName = wantsName && !names
	if !names && !at.Pipelined {
		c.unnamed = nil
		return
	}
	p := &Parse{generation: c.parseGeneration}
	if len(c.args.ParamOIDs) > 0 {
		p.paramOIDs = slices.Clone(c.args.ParamOIDs)
	}
	switch plan.Parse = p; {
	case !names:
		st.inGroup, c.unnamed = p, p
	case at.Pipelined:
		p.Name = c.NewName()
		st.inGroup, c.groupNames = p, append(c.groupNames, p.Name)
	default:
		p.Name, st.named = c.NewName(), p
	}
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
