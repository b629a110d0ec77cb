package pgxcompat

import (
	"context"
	"fmt"
	"maps"
	"sync"
	"sync/atomic"

	"github.com/jackc/pgx/v5/pgconn"
)

// statementNames maps the names that Prepare gave to their texts.
type statementNames struct {
	outer *statementNames // the pool's, or nil

	mu    sync.Mutex                        // serialises change
	texts atomic.Pointer[map[string]string] // replaced, never changed
}

// text returns the SQL of that name, or else name itself.
func (n *statementNames) text(name string) string {
	for ; n != nil; n = n.outer {
		if texts := n.texts.Load(); texts != nil {
			if sql, ok := (*texts)[name]; ok {
				return sql
			}
		}
	}
	return name
}

func (n *statementNames) change(edit func(texts map[string]string)) {
	n.mu.Lock()
	defer n.mu.Unlock()
	texts := map[string]string{}
	if earlier := n.texts.Load(); earlier != nil {
		maps.Copy(texts, *earlier)
	}
	edit(texts)
	n.texts.Store(&texts)
}

// add reports false if name stands for another text.
func (n *statementNames) add(name, sql string) (added bool) {
	n.change(func(texts map[string]string) {
		if earlier, taken := texts[name]; !taken || earlier == sql {
			texts[name], added = sql, true
		}
	})
	return added
}

// Prepare checks sql, and lets name stand for it in later calls. On a pool that holds
// for all its connections; on one of those, until Release or the transaction's end.
// The server never sees the name: pqwire prepares what repeats, where that is safe.
func (q *querier) Prepare(ctx context.Context, name, sql string) (_ *pgconn.StatementDescription, err error) {
	ctx = q.tracers.startPrepare(ctx, name, sql)
	defer func() { q.tracers.endPrepare(ctx, err) }()
	held, err := q.target.Acquire(ctx)
	if err != nil {
		return nil, translate(err)
	}
	defer held.Release()
	d, err := held.Describe(ctx, sql)
	if err != nil {
		return nil, translate(err)
	}
	if name != "" && name != sql && !q.names.add(name, sql) {
		return nil, &pgconn.PgError{
			Severity: "ERROR", SeverityUnlocalized: "ERROR", Code: "42P05",
			Message: fmt.Sprintf("prepared statement %q already exists", name), Hint: "Deallocate it, or choose another name.",
		}
	}
	return &pgconn.StatementDescription{Name: name, SQL: sql, ParamOIDs: d.Params, Fields: fieldDescriptions(d.Columns)}, nil
}
