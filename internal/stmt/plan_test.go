package stmt

import (
	"fmt"
	"strings"
	"testing"
	"time"
	"unsafe"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pqwire/pqwire/internal/state"
	"github.com/pqwire/pqwire/protocol"
	"github.com/pqwire/pqwire/types"
)

const (
	insert    = "INSERT INTO t VALUES ($1)"
	selectOne = "SELECT $1"
	userOID   = firstUserOID + 1
)

// play sends one run in a sync group of its own, and answers as a server would for a
// parameter of type param. It returns a letter for each step: d and b for questions
// about the statement and a base type, then U (unnamed), P (parsed with a name),
// N (bound by name) or V (the same, after a verification).
func play(t *testing.T, c *Cache, sql string, at Place, param types.OID, arg any) (steps string) {
	t.Helper()
	defer c.EndGroup()
	st := c.Get(sql)
	describe := func() *Description {
		var columns []protocol.Column
		if st.Info.ReturnsRows {
			columns = []protocol.Column{{Name: "v", TypeOID: param}}
		}
		return st.Learn([]types.OID{param}, columns, c.state.Generation())
	}
	for at.Settings = c.state.Settings(); len(steps) < 3; {
		plan, err := c.Plan(st, []any{arg}, &at)
		require.NoError(t, err)
		switch {
		case plan.Need.Description:
			describe()
			c.LookedUp(st)
			steps += "d"
		case plan.Need.BaseType != 0:
			c.LearnBaseType(param, param)
			steps += "b"
		case plan.Verifies:
			return steps + "V"
		case !plan.Parses:
			return steps + "N"
		case plan.Parse == nil || plan.Parse.Name == "":
			return steps + "U"
		default:
			plan.Parse.Described(describe())
			return steps + "P"
		}
	}
	return steps
}

func TestHowRepeatedRunsAreSent(t *testing.T) {
	direct, now := Place{Direct: true, StartsOver: true}, time.Now()
	for name, c := range map[string]struct {
		mode  Mode
		sql   string
		at    Place
		param types.OID
		arg   any
		want  string
	}{
		"direct":                {Auto, insert, direct, types.Int4OID, 1, "U P N"},
		"pooler":                {Auto, insert, Place{}, types.Int4OID, 1, "U U U"},
		"named, pooler":         {Named, insert, Place{}, types.Int4OID, 1, "U P N"},
		"one-shot":              {OneShot, insert, direct, types.Int4OID, 1, "U U U"},
		"pipelined":             {Auto, insert, Place{Direct: true, Pipelined: true}, types.Int4OID, 1, "U U U"},
		"portal":                {Auto, selectOne, Place{Direct: true, Once: true}, types.Int4OID, 1, "U U U"},
		"write in tx":           {Auto, insert, Place{Direct: true}, types.Int4OID, 1, "U P N"},
		"rows in tx":            {Auto, selectOne, Place{Direct: true}, types.Int4OID, 1, "U P U"},
		"rows in tx, guard":     {Auto, selectOne, Place{Direct: true, CanGuard: true}, types.Int4OID, 1, "U P V"},
		"rows in tx, unguarded": {Auto, selectOne, Place{Direct: true, Unguarded: true}, types.Int4OID, 1, "U P N"},
		"clock":                 {Auto, "SELECT $1, timestamp 'now'", direct, types.Int4OID, 1, "U U U"},
		"call":                  {Auto, "CALL p($1)", direct, types.Int4OID, 1, "U U U"},
		"own setting":           {Auto, "SELECT set_config($1, 'x', true)", direct, types.TextOID, "app.user", "U P N"},
		"search path":           {Auto, "SELECT set_config($1, 'x', true)", direct, types.TextOID, "search_path", "U U U"},
		"timestamptz":           {Auto, insert, direct, types.TimestamptzOID, now, "U P N"},
		"timestamp":             {Auto, insert, direct, types.TimestampOID, now, "U P U"},
		"timestamp, read":       {Auto, selectOne, direct, types.TimestampOID, now, "U P N"},
		"timestamp, NULL":       {Auto, insert, direct, types.TimestampOID, nil, "U P N"},
		"float32 to real":       {Auto, insert, direct, types.Float4OID, float32(0.5), "U P N"},
		"float64 to real":       {Auto, insert, direct, types.Float4OID, 0.1, "U P U"},
		"text to int":           {Auto, insert, direct, types.Int4OID, "007", "U P U"},
		"text to a user type":   {Auto, insert, direct, userOID, "0.1", "U P bN"},
		"bytes":                 {Auto, insert, direct, types.ByteaOID, []byte{0, 255}, "dU P U"},
		"times to timestamp[]":  {Auto, insert, direct, types.TimestampArrayOID, []time.Time{now}, "dU dP dU"},
		"times to a user type":  {Auto, insert, direct, userOID, []time.Time{now}, "dbU dP dU"},
	} {
		cache := NewCache(state.New(nil), c.mode, 0)
		var runs []string
		for range 3 {
			runs = append(runs, play(t, cache, c.sql, c.at, c.param, c.arg))
		}
		assert.Equal(t, c.want, strings.Join(runs, " "), name)
	}
}

func TestNameIsClosedOnceItCannotServe(t *testing.T) {
	for name, spoil := range map[string]func(*Cache){
		"stale":      func(c *Cache) { c.Get(insert).MarkStale() },
		"definition": func(c *Cache) { c.state.CommandCompleted([]byte("ALTER TABLE")) },
		"setting":    func(c *Cache) { c.state.ParameterChanged("IntervalStyle", "sql_standard") },
		"escapes":    func(c *Cache) { c.state.ParameterChanged("standard_conforming_strings", "off") },
		"eviction":   func(c *Cache) { c.Get("SELECT 1"); c.Get("SELECT 2") },
	} {
		c := NewCache(state.New(nil), Named, 2)
		for range 2 {
			play(t, c, insert, Place{}, types.Int4OID, 1)
		}
		old := c.Get(insert).named.Name
		spoil(c)
		assert.NotEqual(t, "N", play(t, c, insert, Place{}, types.Int4OID, 1), name)
		assert.Equal(t, []string{old}, c.ToClose(), name)
		c.Closed(1)
		assert.Empty(t, c.ToClose(), name)
	}
}

func TestOnlyTheServerSaysThatACountIsWrong(t *testing.T) {
	c := NewCache(state.New(nil), Auto, 0)
	assert.Equal(t, "dU", play(t, c, "SELECT ?", Place{}, types.Int4OID, 1))

	st, at := c.Get(insert), &Place{Settings: c.state.Settings()}
	plan, err := c.Plan(st, nil, at)
	require.NoError(t, err)
	require.True(t, plan.Need.Description)
	st.Learn([]types.OID{types.Int4OID}, nil, 0)
	c.LookedUp(st)
	_, err = c.Plan(st, nil, at)
	assert.ErrorContains(t, err, "wrong number of arguments")
}

func TestCacheKeepsOnlyItsOwnCopyOfTheText(t *testing.T) {
	c := NewCache(state.New(nil), Auto, 0)
	script := "SAVEPOINT a;" + strings.Repeat(" ", 1<<20)
	st := c.Get(script[:11])
	kept := []string{st.SQL, st.Info.TxCommands[0].Savepoint}
	for key := range c.bySQL {
		kept = append(kept, key)
	}
	for _, text := range kept {
		offset := uintptr(unsafe.Pointer(unsafe.StringData(text))) - uintptr(unsafe.Pointer(unsafe.StringData(script)))
		assert.GreaterOrEqual(t, offset, uintptr(len(script)), text)
	}
}

func TestCacheIsBoundedInBytes(t *testing.T) {
	c := NewCache(state.New(nil), Auto, 0)
	for i := range 20 {
		c.Get(fmt.Sprint("SELECT ", i, strings.Repeat(" ", maxCachedSQL/2)))
	}
	c.Get(strings.Repeat(" ", maxCachedSQL+1))
	assert.Len(t, c.bySQL, 15)
	assert.LessOrEqual(t, c.bytes, maxCacheBytes)
}
