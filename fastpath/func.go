package fastpath

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/pqwire/pqwire/internal/fncall"
	"github.com/pqwire/pqwire/internal/query"
	"github.com/pqwire/pqwire/internal/result"
	"github.com/pqwire/pqwire/internal/session"
	"github.com/pqwire/pqwire/internal/sqltext"
	"github.com/pqwire/pqwire/types"
)

// ErrNotFound means that looking the function up found nothing. The call was not
// sent, and an open transaction goes on.
var ErrNotFound = errors.New("no such function")

// A Func names a server function. It belongs to no connection, so it can be a
// package-level variable.
type Func struct {
	oid       types.OID
	signature string
}

// ByOID names the function with this OID in pg_proc.
func ByOID(oid types.OID) Func { return Func{oid: oid} }

// BySignature names a function by its name and argument types, such as
// "lo_create(oid)" or "billing.total(billing.invoice, date)". Whatever
// search_path is, a name with no schema means one in pg_catalog.
func BySignature(signature string) Func { return Func{signature: signature} }

// String returns the signature or the OID that names f.
func (f Func) String() string {
	if f.signature != "" {
		return f.signature
	}
	return "function " + strconv.FormatUint(uint64(f.oid), 10)
}

// A definition is what pg_proc says of a function.
type definition struct {
	fncall.Function
	described bool        // false if only the OID is known
	argBases  []types.OID // ArgTypes, with each domain's base type in its place
	result    types.OID   // likewise
	epoch     uint64      // State.Definitions when it was looked up
}

// firstUserOID is where the objects that can be dropped begin.
const firstUserOID = 16384

// maxRemembered bounds the memory of a program that makes signatures up.
const maxRemembered = 1024

// A catalog is the definitions that one connection has looked up.
type catalog struct {
	mu    sync.Mutex
	known map[Func]*definition // guarded by mu
}

func (k *catalog) get(f Func) *definition {
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.known[f]
}

func (k *catalog) put(f Func, d *definition) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.known == nil || len(k.known) >= maxRemembered {
		k.known = map[Func]*definition{}
	}
	k.known[f] = d
}

// define returns f's definition. A user's function is looked up again once the
// session has run a command that may have replaced it.
func define(ctx context.Context, c *query.Conn, f Func) (*definition, error) {
	catalog := query.Attachment[catalog](c)
	d := catalog.get(f)
	if d != nil && d.OID < firstUserOID {
		return d, nil
	}
	if d != nil && d.epoch == c.State().Definitions() && !c.Session().Held() {
		return d, nil
	}
	x, err := c.Exchange(ctx) // which has whatever held the session finish first
	if err != nil {
		return nil, err
	}
	if d == nil || d.epoch != c.State().Definitions() {
		d, err = lookUp(c, x, f)
	}
	if err := x.Close(err); err != nil {
		return nil, err
	}
	catalog.put(f, d)
	return d, nil
}

// lookUpSQL reads the signature under a search_path of its own, since that
// governs the argument types' names too, and then puts the session's back. Each
// step reads the one before, which fixes their order.
const lookUpSQL = `WITH saved AS MATERIALIZED (
	SELECT pg_catalog.current_setting('search_path') AS path
), narrowed AS MATERIALIZED (
	SELECT path, pg_catalog.set_config('search_path', 'pg_catalog, pg_temp', true) FROM saved
), found AS MATERIALIZED (
	SELECT path, COALESCE(pg_catalog.to_regprocedure(%s::pg_catalog.text)::pg_catalog.oid, %d::pg_catalog.oid) AS oid FROM narrowed
), restored AS MATERIALIZED (
	SELECT oid, pg_catalog.set_config('search_path', path, true) FROM found
), proc AS MATERIALIZED (
	SELECT p.* FROM restored LEFT JOIN pg_catalog.pg_proc p ON p.oid OPERATOR(pg_catalog.=) restored.oid
)
SELECT proc.oid, n.nspname, proname, prokind OPERATOR(pg_catalog.=) 'f' AND NOT proretset, provariadic OPERATOR(pg_catalog.<>) 0,
	ARRAY(SELECT pg_catalog.unnest(proargtypes::pg_catalog.oid[])), prorettype
FROM proc JOIN pg_catalog.pg_namespace n ON n.oid OPERATOR(pg_catalog.=) pronamespace`

func lookUp(c *query.Conn, x *session.Exchange, f Func) (*definition, error) {
	signature := "NULL"
	if f.signature != "" {
		if !strings.Contains(f.signature, "(") {
			return nil, errors.New(`a signature needs its argument types, as in "length(text)"`)
		}
		signature = sqltext.QuoteLiteral(f.signature)
	}
	var (
		d               = &definition{epoch: c.State().Definitions()}
		schema, name    string
		plain, variadic bool
	)
	question := query.AppendCatalogQuery(x, fmt.Sprintf(lookUpSQL, signature, f.oid), c.Status() != session.StatusIdle)
	err := x.FlushInternal()
	if err == nil {
		err = question.Receive(c, x, func(row *result.Record) error {
			d.described = true
			return row.Scan([]any{&d.OID, &schema, &name, &plain, &variadic, &d.ArgTypes, &d.result})
		})
	}
	switch {
	case err != nil:
		return nil, fmt.Errorf("looking it up: %w", err)
	case !d.described && f.signature != "":
		return nil, fmt.Errorf("%w: check the argument types, and name the schema of anything outside pg_catalog", ErrNotFound)
	case !d.described:
		return nil, ErrNotFound
	case !plain:
		return nil, errors.New("a procedure, or an aggregate, window or set-returning function, can only be called in SQL: use Query")
	}
	bases, q := append(slices.Clone(d.ArgTypes), d.result), c.Queue(x)
	for i, oid := range bases {
		if bases[i], err = q.BaseType(oid); err != nil {
			return nil, fmt.Errorf("looking its types up: %w", err)
		}
	}
	d.argBases, d.result = bases[:len(d.ArgTypes)], bases[len(d.ArgTypes)]
	d.SQL = selectSQL(schema, name, len(d.ArgTypes), variadic)
	return d, nil
}

func selectSQL(schema, name string, args int, variadic bool) string {
	params := make([]string, args)
	for i := range params {
		params[i] = "$" + strconv.Itoa(i+1)
	}
	if variadic && args > 0 {
		params[args-1] = "VARIADIC " + params[args-1]
	}
	return "SELECT " + sqltext.QuoteIdentifier(schema, name) + "(" + strings.Join(params, ", ") + ")"
}
