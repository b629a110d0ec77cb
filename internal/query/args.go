package query

import (
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/pqwire/pqwire/internal/session"
	"github.com/pqwire/pqwire/internal/sqltext"
	"github.com/pqwire/pqwire/protocol"
	"github.com/pqwire/pqwire/types"
)

const (
	maxArguments     = 1<<16 - 1
	maxArgumentBytes = 1<<30 - 1
	keptArena        = 64 << 10

	// firstUserOID is where the types that initdb did not hard-wire begin.
	firstUserOID = 10000
)

var errEncoderPanicked = errors.New("encoding an argument panicked")

// arguments holds one statement's encoded arguments. Its buffers are reused.
type arguments struct {
	arena   []byte
	values  [][]byte
	formats []int16  // empty if all are text
	pinned  []uint32 // types that Parse must state, as the text was written for them
	typed   bool     // some encoding relied on a parameter's type
}

func (a *arguments) reset() {
	if cap(a.arena) > keptArena || a.arena == nil {
		a.arena = make([]byte, 0, 256)
	}
	clear(a.values)
	a.arena, a.values, a.formats, a.pinned, a.typed = a.arena[:0], a.values[:0], a.formats[:0], a.pinned[:0], false
}

// checkArgumentCount refuses what the server would, without failing a transaction.
func checkArgumentCount(info *sqltext.Info, n int) error {
	// Elsewhere a $1 may belong to a function or a PREPARE being defined.
	exact := info.Statements == 1 && (info.Kind == sqltext.Plannable || info.Kind == sqltext.Call)
	switch {
	case n > maxArguments:
		return fmt.Errorf("too many arguments: %d, and the protocol allows %d; pass an array, or use COPY", n, maxArguments)
	case n > info.Params, n < info.Params && exact:
		return fmt.Errorf("wrong number of arguments: the SQL has %d parameters ($1, $2, ...), but %d arguments were given", info.Params, n)
	}
	return nil
}

// encode fills c.args. A value is sent the same way whatever is known about the
// statement; only one that depends on its parameter's type makes that be found out.
func (c *Conn) encode(x *session.Exchange, st *statement, args []any) error {
	a := &c.args
	a.reset()
	if len(args) == 0 {
		return nil
	}
	returned := false
	defer func() {
		if !returned { // a Valuer panicked
			_ = x.Close(c.endLookups(x, errEncoderPanicked))
		}
	}()
	var err error
	for i := 0; i < len(args) && err == nil; i++ {
		err = c.encodeOne(x, st, i, args)
	}
	returned = true
	return err
}

func (c *Conn) encodeOne(x *session.Exchange, st *statement, i int, args []any) error {
	a, settings := &c.args, c.session.Settings()
	if size := len(a.arena) + rawSize(args[i]); size > maxArgumentBytes {
		return fmt.Errorf("argument $%d: %w: a statement takes less than 1 GiB of arguments; use a large object", i+1, protocol.ErrTooLarge)
	}
	out, format, null, err := settings.Encode(a.arena, 0, args[i])
	if err != nil && errors.Is(err, types.ErrNeedsType) {
		var oid uint32
		if oid, err = c.paramType(x, st, i); err != nil {
			return err
		}
		a.typed = true
		out, format, null, err = settings.Encode(a.arena, oid, args[i])
		// Raw bytes read the same as bytea and as text, so they are better left
		// for the server to type.
		if format == types.Text {
			a.pinned = append(a.pinned, make([]uint32, i+1-len(a.pinned))...)
			a.pinned[i] = st.params[i]
		}
	}
	if err != nil {
		return fmt.Errorf("argument $%d: %w", i+1, err)
	}
	if null {
		a.values = append(a.values, nil)
		return nil
	}
	if format != types.Text {
		a.formats = append(a.formats, make([]int16, len(args)-len(a.formats))...)
		a.formats[i] = format
	}
	a.values = append(a.values, out[len(a.arena):])
	a.arena = out
	return nil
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

// paramType returns the type of a parameter, with a domain resolved to its base.
func (c *Conn) paramType(x *session.Exchange, st *statement, i int) (uint32, error) {
	if !st.hasParams {
		if c.sharing {
			return 0, errNeedsLookup
		}
		if err := c.describeFirst(x, st); err != nil {
			return 0, err
		}
	}
	if i >= len(st.params) {
		return 0, fmt.Errorf("wrong number of arguments: the statement has %d parameters", len(st.params))
	}
	oid := st.params[i]
	if oid < firstUserOID {
		return oid, nil
	}
	if base, ok := c.baseTypes[oid]; ok {
		return base, nil
	}
	if c.sharing {
		return 0, errNeedsLookup
	}
	return c.lookUpBaseType(x, oid, st.info.Kind != sqltext.Plannable)
}

// describeFirst asks for a statement's types. With no Sync, a pooler keeps the
// same backend for the flight that follows.
func (c *Conn) describeFirst(x *session.Exchange, st *statement) error {
	f := flight{c: c, x: x, st: st}
	f.appendBegin()
	if err := x.Parse(&protocol.Parse{SQL: st.sql}); err != nil {
		return err
	}
	_ = x.Describe(protocol.KindStatement, "")
	x.RequestFlush()
	if err := f.send(); err != nil {
		return err
	}
	return f.receiveDescription()
}

const baseTypeSQL = `WITH RECURSIVE chain(oid) AS (
	SELECT $1::pg_catalog.oid
	UNION ALL
	SELECT t.typbasetype FROM chain, pg_catalog.pg_type t
	WHERE t.oid OPERATOR(pg_catalog.=) chain.oid AND t.typtype OPERATOR(pg_catalog.=) 'd'
) SELECT oid FROM chain`

// lookUpBaseType resolves a domain. apart ends the sync group, for a statement
// that must be alone in its own, as the CALL of a procedure that commits.
func (c *Conn) lookUpBaseType(x *session.Exchange, oid uint32, apart bool) (uint32, error) {
	f := flight{c: c, x: x}
	f.appendBegin()
	appendUnnamed(x, baseTypeSQL, strconv.AppendUint(nil, uint64(oid), 10))
	last := byte(protocol.TypeCommandComplete)
	if apart {
		x.Sync()
		last = protocol.TypeReadyForQuery
	} else {
		x.RequestFlush()
	}
	if err := f.send(); err != nil {
		return 0, err
	}
	base := oid
	err := receiveUntil(x, last, func(row [][]byte) {
		if n, err := strconv.ParseUint(string(slices.Concat(row...)), 10, 32); err == nil {
			base = uint32(n)
		}
	})
	if err != nil {
		return 0, err
	}
	x.MarkRetrySafe()
	if c.baseTypes == nil || len(c.baseTypes) > 1024 {
		c.baseTypes = map[uint32]uint32{}
	}
	c.baseTypes[oid] = base
	return base, nil
}

// endLookups is for a statement that is refused after its types were asked for.
// Left without a Sync, those harmless requests would be taken for abandoned
// work and fail the transaction.
func (c *Conn) endLookups(x *session.Exchange, refusal error) error {
	x.Discard()
	if x.InGroup() {
		x.Sync()
		_ = x.Flush() // Close meets the same trouble, and reports it
	}
	if session.ServerError(refusal) != nil || c.session.Err() != nil {
		return refusal
	}
	return session.NotRun(refusal)
}
