package pgxcompat

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/pqwire/pqwire/conn"
)

// A tx is a pgx.Tx. Most are a native one. One that began with the caller's own SQL, or
// in a batch, is plain: it is a held connection, and SQL to end it.
type tx struct {
	querier
	native *conn.Tx // nil if it is plain
	nested bool

	closed bool

	// For a plain one.
	loan, held             *conn.Held // the second is lent by the first; both are nil if it never began
	commitSQL, rollbackSQL string
	outer                  *tx
	depth                  int
	inBatch                bool // the batch that begins it is still open
}

type beginner interface {
	BeginTx(context.Context, conn.TxOptions) (*conn.Tx, error)
}

var isolationLevels = map[pgx.TxIsoLevel]sql.IsolationLevel{
	"": sql.LevelDefault, pgx.Serializable: sql.LevelSerializable, pgx.RepeatableRead: sql.LevelRepeatableRead,
	pgx.ReadCommitted: sql.LevelReadCommitted, pgx.ReadUncommitted: sql.LevelReadUncommitted,
}

func (q *querier) begin(ctx context.Context, db beginner, options pgx.TxOptions) (_ pgx.Tx, err error) {
	modes := []string{"begin", string(options.IsoLevel), string(options.AccessMode), string(options.DeferrableMode)}
	if options.IsoLevel != "" {
		modes[0] = "begin isolation level"
	}
	beginSQL := cmp.Or(options.BeginQuery, strings.Join(strings.Fields(strings.Join(modes, " ")), " "))
	ctx = q.tracers.startQuery(ctx, beginSQL, nil)
	defer func() { q.tracers.endCommand(ctx, "BEGIN", err) }()

	isolation, known := isolationLevels[options.IsoLevel]
	if !known || options.BeginQuery != "" || options.CommitQuery != "" {
		return q.plainTx(options.CommitQuery).start(ctx, q.target, beginSQL)
	}
	readOnly, deferrable := options.AccessMode == pgx.ReadOnly, options.DeferrableMode == pgx.Deferrable
	native, err := db.BeginTx(ctx, conn.TxOptions{Isolation: isolation, ReadOnly: readOnly, Deferrable: deferrable})
	if err != nil {
		return nil, translate(err)
	}
	// Native options leave to the session's defaults what these overrule.
	if options.AccessMode != "" && !readOnly || options.DeferrableMode != "" && !deferrable {
		if _, err := native.Exec(ctx, "set transaction "+string(options.AccessMode)+" "+string(options.DeferrableMode)); err != nil {
			_ = native.Rollback(ctx) // fails only if the session is closed, which rolls back too
			return nil, translate(err)
		}
	}
	return &tx{querier: q.on(native), native: native}, nil
}

func (t *tx) Begin(ctx context.Context) (_ pgx.Tx, err error) {
	ctx = t.tracers.startQuery(ctx, "savepoint", nil)
	defer func() { t.tracers.endCommand(ctx, "SAVEPOINT", err) }()
	if t.native != nil {
		native, err := t.native.Begin(ctx)
		if err != nil {
			return nil, translate(err)
		}
		return &tx{querier: t.on(native), native: native, nested: true}, nil
	}
	name := "pgxcompat_" + strconv.Itoa(t.depth)
	inner := t.plainTx("release " + name)
	inner.rollbackSQL, inner.nested, inner.outer, inner.depth = "rollback to "+name+"; release "+name, true, t, t.depth+1
	return inner.start(ctx, t.target, "savepoint "+name)
}

func (t *tx) Commit(ctx context.Context) error {
	if t.nested {
		return t.finish(ctx, "release savepoint", "RELEASE", true)
	}
	return t.finish(ctx, "commit", "COMMIT", true)
}

func (t *tx) Rollback(ctx context.Context) error {
	if t.nested {
		return t.finish(ctx, "rollback to savepoint", "ROLLBACK", false)
	}
	return t.finish(ctx, "rollback", "ROLLBACK", false)
}

// finish ends the transaction. A tracer sees that as command, with this tag.
func (t *tx) finish(ctx context.Context, command, tag string, commit bool) (err error) {
	if t.closed {
		return pgx.ErrTxClosed
	}
	ctx = t.tracers.startQuery(ctx, command, nil)
	defer func() { t.tracers.endCommand(ctx, tag, err) }()
	switch {
	case t.native == nil:
		return t.finishPlain(ctx, commit)
	case commit:
		err = t.native.Commit(ctx)
	default:
		err = t.native.Rollback(ctx)
	}
	t.closed = err == nil
	return translate(err)
}

// Conn returns nil rather than panicking, as libraries such as River call it on every
// statement and carry on without it.
func (t *tx) Conn() *pgx.Conn { return nil }

func (t *tx) LargeObjects() pgx.LargeObjects {
	panic("pgxcompat: Tx.LargeObjects works only on pgx's own connections: pass pgxcompat.NativeConn(ctx, tx) to pqwire's package largeobject")
}

// NativeConn returns pqwire's connection under a transaction of this package, for large
// objects and all else that pgx reaches by Tx.Conn. It works until the transaction ends.
//
// Such a transaction's Conn returns nil, and its LargeObjects panics.
func NativeConn(ctx context.Context, transaction pgx.Tx) (*conn.Conn, error) {
	t, ok := transaction.(*tx)
	if !ok {
		return nil, fmt.Errorf("%T is not a transaction of pgxcompat's: pass the one that its Begin returned", transaction)
	}
	held, err := t.target.Acquire(ctx) // it needs no Release, as it ends with the transaction
	if err != nil {
		return nil, translate(err)
	}
	return held.Conn, nil
}

var _ pgx.Tx = (*tx)(nil)
