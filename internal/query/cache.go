package query

import (
	"container/list"
	"crypto/rand"
	"slices"
	"strconv"
	"strings"

	"github.com/pqwire/pqwire/internal/session"
	"github.com/pqwire/pqwire/internal/sqltext"
	"github.com/pqwire/pqwire/protocol"
	"github.com/pqwire/pqwire/types"
)

// The cache is bounded in bytes of SQL as well as in statements.
const (
	maxCachedSQL  = 1 << 20
	maxCacheBytes = 8 << 20
)

// A statement is an SQL text and what is known about it on one connection.
type statement struct {
	sql      string
	info     sqltext.Info
	escapes  bool // the standard_conforming_strings that info was read under
	explicit bool // the caller prepared it
	ran      bool
	knowledge
}

// knowledge is what the server said about a statement, which can go stale.
type knowledge struct {
	epoch uint64 // History.Epoch when it was learnt
	name  string // on the server, if it is prepared there

	hasParams, hasColumns bool
	params                []uint32
	columns               []protocol.Column // all in text format; nil if it returns no rows

	// checked is 1 + History.Utilities when the server last confirmed the above.
	checked uint64

	// How a named statement asks for its columns, under formatsFor.
	formatsFor   *types.Settings
	formats      []int16
	boundColumns []protocol.Column
}

func newStatement(sql string, history *session.History) *statement {
	return &statement{
		sql:     sql,
		info:    sqltext.Analyze(sql, history.BackslashEscapes),
		escapes: history.BackslashEscapes,
	}
}

// chooseFormats asks for binary wherever that is faster and reads the same.
func (k *knowledge) chooseFormats(settings *types.Settings) {
	if k.formatsFor == settings {
		return
	}
	k.formatsFor, k.boundColumns = settings, slices.Clone(k.columns)
	k.formats = make([]int16, len(k.columns))
	for i, column := range k.columns {
		k.formats[i] = settings.ResultFormat(column.TypeOID)
		k.boundColumns[i].Format = k.formats[i]
	}
}

// A cache holds the most recently used statements.
type cache struct {
	bySQL map[string]*list.Element
	order list.List // of *statement, newest first
	bytes int
}

// lookup returns the statement for sql, from the cache if it is there.
func (c *Conn) lookup(sql string, history *session.History) *statement {
	cache := &c.cache
	if e := cache.bySQL[sql]; e != nil {
		cache.order.MoveToFront(e)
		return e.Value.(*statement)
	}
	size := c.session.Options().StatementCacheSize
	if len(sql) > maxCachedSQL || size < 0 {
		return newStatement(sql, history)
	}
	for cache.order.Len() >= size || cache.bytes+len(sql) > maxCacheBytes {
		oldest := cache.order.Remove(cache.order.Back()).(*statement)
		delete(cache.bySQL, oldest.sql)
		cache.bytes -= len(oldest.sql)
		c.forget(oldest)
	}
	if cache.bySQL == nil {
		cache.bySQL = map[string]*list.Element{}
	}
	st := newStatement(sql, history)
	cache.bySQL[sql] = cache.order.PushFront(st)
	cache.bytes += len(sql)
	return st
}

// refresh drops what events on the session have made doubtful.
func (c *Conn) refresh(st *statement, history *session.History) {
	if st.epoch == history.Epoch() {
		return
	}
	c.forget(st)
	st.epoch = history.Epoch()
	if st.escapes != history.BackslashEscapes {
		st.escapes = history.BackslashEscapes
		st.info = sqltext.Analyze(st.sql, st.escapes)
	}
}

// forget drops what the server said about st, and has its name closed.
func (c *Conn) forget(st *statement) {
	c.retire(st.name)
	st.knowledge = knowledge{epoch: st.epoch}
}

// retire has a statement closed by the next flight, which costs no round trip.
func (c *Conn) retire(name string) {
	if name == "" {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.retired = append(c.retired, name)
	c.anyRetired.Store(true)
}

// appendRetired appends a Close for each retired statement and returns how many.
// They stay listed until closed confirms them: closing twice does no harm.
func (c *Conn) appendRetired(x *session.Exchange) int {
	if !c.anyRetired.Load() {
		return 0
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, name := range c.retired {
		_ = x.Release(protocol.KindStatement, name) // our own names always encode
	}
	return len(c.retired)
}

func (c *Conn) closed(n int) {
	if n == 0 {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.retired = slices.Delete(c.retired, 0, n)
	c.anyRetired.Store(len(c.retired) > 0)
}

// A namer makes names that no other connection uses, so that a pooler which
// mixes up sessions causes an error and never runs another client's statement.
type namer struct {
	prefix string
	count  uint64
}

func (n *namer) next() string {
	if n.prefix == "" {
		n.prefix = "pqwire_" + strings.ToLower(rand.Text()[:10]) + "_"
	}
	n.count++
	return n.prefix + strconv.FormatUint(n.count, 10)
}
