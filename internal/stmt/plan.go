package stmt

import (
	"cmp"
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
	// StartsOver is true if a stale statement here would undo nothing of the caller's,
	// and could be sent again.
	StartsOver bool
	// CanGuard is true if a statement can be verified under a savepoint.
	CanGuard bool
	// Unguarded is true if the user would rather have a stale statement fail.
	Unguarded bool
	// Pipelined is true if later statements follow without waiting. Then only what the
	// caller prepared has a lasting name, unless Unguarded is true too.
	Pipelined bool
	// Once is true if the statement is to be parsed for this run alone.
	Once bool
	// Busy is true if earlier requests are unanswered, and Redefining if one of them may
	// change what statements mean.
	Busy, Redefining bool

	// WantsDirect and WantsGuard are set by the Cache, if a statement would have been
	// sent faster had Direct or CanGuard been true.
	WantsDirect, WantsGuard bool
}

// A Need is what has to be asked of the server before there can be a Plan.
type Need struct {
	Description bool      // of the statement
	BaseType    types.OID // of this type, if it is not 0
	Shape       types.OID // the fields or elements of this type, if it is not 0; may go with Description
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
	// Replaces is true if the server may still have a statement of the Parse's name.
	Replaces bool

	Args    *Arguments     // valid until the next Plan
	Formats *ResultFormats // nil for text
	Changes sqltext.Change

	// MayBeStale is true if the run relies on what the server said in an earlier sync
	// group, and so may fail for being stale.
	MayBeStale bool
	// Verifies is true if Parse has to be verified under a savepoint first.
	Verifies bool
}

// WantsName reports whether the next run of st would make a
// named statement, if there is no pooler.
func (c *Cache) WantsName(st *Statement, changes sqltext.Change) bool {
	// For anything else, such as FETCH, the server does not check that the columns
	// are still those that it described.
	if st.named != nil || st.evicted || st.Info.Kind != sqltext.Plannable {
		return false
	}
	return st.explicit || c.mode != OneShot && st.ranIn != 0 && st.ranIn != c.group &&
		!st.Info.ReadsClock && changes&sqltext.ChangesMeaning == 0
}

func (c *Cache) mayName(at *Place) bool { return c.mode == Named || at.Direct }

// PlanPrepare returns the Parse that gives an explicit statement its name, or nil
// if it does not get one.
func (c *Cache) PlanPrepare(st *Statement, at *Place) *Parse {
	binds := st.explicit && c.WantsName(st, 0) && c.mayName(at)
	if !binds && st.name == "" {
		c.unnamed = nil
		return nil
	}
	p := &Parse{Name: c.lastingName(st), paramOIDs: st.ParamOIDs, generation: c.parseGeneration}
	if binds {
		st.named = p
	}
	return p
}

func (c *Cache) lastingName(st *Statement) string {
	if st.name != "" {
		return st.name
	}
	return c.NewName()
}

// AwaitsDescription reports whether st could be bound by its name, if only the
// reply to its Parse were in.
func (c *Cache) AwaitsDescription(st *Statement, args []any) bool {
	p := st.named
	return p != nil && p.Description() == nil && p.generation != c.parseGeneration && st.Info.Writes && len(Values(args)) > 0
}

// Plan decides how to send a run of st, and encodes its arguments. Unless it
// returns an error or a Need, the caller must send the run.
func (c *Cache) Plan(st *Statement, list []any, at *Place) (Plan, error) {
	args, extras := Split(list)
	known := c.remembered(st, at)
	fresh := known != nil && st.lookedUpIn == c.group
	plan := Plan{Args: &c.args, Changes: st.Changes(args)}
	plan.Parse, plan.Verifies = c.reusable(st, args, at)
	if plan.Parse == nil && !at.Pipelined && !at.Once {
		if oid := c.unknownBase(st, args); oid != 0 {
			return Plan{Need: Need{BaseType: oid}}, nil
		}
	}
	asksBinary := plan.Parse == nil && extras.Formats == nil && c.worthDescribing(st, known, at)
	if asksBinary && !fresh {
		return Plan{Need: Need{Description: true}}, nil
	}
	var described *Description // read once, as it may arrive at any moment
	if plan.Parse != nil {
		described = plan.Parse.Description()
	}
	confirmed := described != nil && described.Params != nil
	if confirmed {
		known, fresh = described, fresh || c.inGroup(st, plan.Parse)
	}
	if extras.Formats != nil {
		if need, err := c.chooseFormats(st, extras.Formats, cmp.Or(described, known), fresh); err != nil || need != (Need{}) {
			return Plan{Need: need}, err
		}
	}
	chosen := extras.Formats != nil && len(c.codes) > 0
	need, err := c.encode(st, args, extras, at.Settings, paramTypes{known: known, fresh: fresh, confirmed: confirmed})
	if err != nil || need != (Need{}) {
		return Plan{Need: need}, err
	}
	if p := plan.Parse; p != nil && (!confirmed && !p.states(c.args.ParamOIDs) || chosen && described == nil && !p.firstFormats.asks(c.codes)) {
		plan.Parse = nil
	}
	plan.MayBeStale = (c.args.typed || chosen) && !fresh || asksBinary || plan.Parse != nil && !c.inGroup(st, plan.Parse)
	if plan.Parse == nil {
		if err := at.Settings.CheckText(st.SQL); err != nil {
			return Plan{}, err
		}
		c.planParse(&plan, st, at)
		plan.DescribesStatement = chosen || known != nil && known.Params != nil && !at.Once ||
			plan.Parse != nil && (len(args) > 0 || plan.Parse.Name != "")
	}
	switch {
	case chosen:
		plan.Formats = c.chosenFormats(&plan, described)
	case asksBinary:
		plan.Formats = c.newFormats(known, at.Settings)
	case !plan.Parses && extras.Formats == nil:
		plan.Formats = c.formatsOf(plan.Parse, at.Settings)
	}
	if c.last = st; st.ranIn == 0 && (!at.Pipelined || at.Unguarded) {
		st.ranIn = c.group
	}
	if st.Info.Kind != sqltext.Plannable || plan.Changes != 0 {
		c.forgetParses()
	}
	return plan, nil
}

// Needs returns what Plan would need for st if it had to be parsed again. The error
// is for a wrong number of arguments; any other is left for Plan to find.
func (c *Cache) Needs(st *Statement, list []any, at *Place) (Need, error) {
	args, extras := Split(list)
	if len(args) == st.Info.Params && extras.Formats == nil && !slices.ContainsFunc(args, mayNeedType) {
		return Need{}, nil
	}
	description := c.remembered(st, at)
	known := paramTypes{known: description, fresh: description != nil && st.lookedUpIn == c.group}
	if need, err := checkCount(st, len(args), known); err != nil || need != (Need{}) {
		return need, err
	}
	if extras.Formats != nil {
		if need, _ := c.chooseFormats(st, extras.Formats, description, known.fresh); need != (Need{}) {
			return need, nil
		}
	}
	need, _ := c.encode(st, args, extras, at.Settings, known)
	return need, nil
}

// planParse chooses the name for a statement that has to be parsed.
func (c *Cache) planParse(plan *Plan, st *Statement, at *Place) {
	plan.Parses = true
	lasting := !at.Once && (!at.Pipelined || at.Unguarded) && c.WantsName(st, plan.Changes)
	wantsName := lasting
	if at.Pipelined && !lasting {
		// A text gets a name if it repeats in this group after another has replaced the unnamed
		// statement. Not if it returns rows: a function that ran in between could have changed
		// their types, which would fail the Bind.
		last := st.inGroup
		wantsName = last != nil && last.generation == c.parseGeneration && last != c.unnamed &&
			!st.Info.ReturnsRows && c.mode != OneShot && len(c.groupNames) < maxGroupNames
	}
	names := wantsName && c.mayName(at)
	at.WantsDirect = at.WantsDirect || wantsName && !names
	at.WantsGuard = at.WantsGuard || lasting && !at.StartsOver && !at.Unguarded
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
	case !lasting:
		p.Name = c.NewName()
		st.inGroup, c.groupNames = p, append(c.groupNames, p.Name)
	default:
		if p.Name, st.named, plan.Replaces = c.lastingName(st), p, st.name != ""; at.Pipelined {
			st.inGroup = p
		}
	}
}
