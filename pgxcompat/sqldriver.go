package pgxcompat

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"reflect"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/pqwire/pqwire"
	"github.com/pqwire/pqwire/conn"
)

func init() { sql.Register("pgxcompat", Driver{}) }

// Driver is the database/sql driver that is registered as "pgxcompat". It is "pqwire"
// with the values and errors of pgx's stdlib. [pqwire.WithConn] works with it.
type Driver struct{}

// Open connects. database/sql uses OpenConnector instead.
func (d Driver) Open(dsn string) (driver.Conn, error) {
	connector, err := d.OpenConnector(dsn)
	if err != nil {
		return nil, err
	}
	return connector.Connect(context.Background())
}

// OpenConnector parses dsn, which may have pgx's keys.
func (Driver) OpenConnector(dsn string) (driver.Connector, error) {
	config, err := ParseConfig(dsn)
	if err != nil {
		return nil, err
	}
	return NewConnector(config, Options{}), nil
}

// NewConnector returns a connector for [sql.OpenDB] that uses a copy of config.
func NewConnector(config *conn.Config, options Options) driver.Connector {
	return &connector{pqwire.NewConnector(config), newAdapter(options)}
}

type connector struct {
	inner   driver.Connector
	adapter *adapter
}

func (*connector) Driver() driver.Driver { return Driver{} }

func (c *connector) Connect(ctx context.Context) (driver.Conn, error) {
	inner, err := c.inner.Connect(ctx)
	if err != nil {
		return nil, translateForSQL(err)
	}
	return &sqlConn{innerConn: inner.(innerConn), tracers: c.adapter.tracers, m: c.adapter.maps.get()}, nil
}

// An innerConn is a connection of the driver "pqwire".
type innerConn interface {
	driver.Conn
	driver.ConnBeginTx
	driver.ConnPrepareContext
	driver.ExecerContext
	driver.QueryerContext
	driver.NamedValueChecker
	driver.Pinger
	driver.SessionResetter
	driver.Validator
}

type sqlConn struct {
	innerConn
	tracers tracers
	m       *typeMap // database/sql makes one call at a time on a connection and its rows
}

func (c *sqlConn) Ping(ctx context.Context) error { return translateForSQL(c.innerConn.Ping(ctx)) }

func (c *sqlConn) ExecContext(ctx context.Context, text string, args []driver.NamedValue) (driver.Result, error) {
	return c.exec(ctx, text, args, c.innerConn.ExecContext)
}

func (c *sqlConn) QueryContext(ctx context.Context, text string, args []driver.NamedValue) (driver.Rows, error) {
	return c.query(ctx, text, args, c.innerConn.QueryContext)
}

// A sender is how a connection or a prepared statement runs a text.
type sender[T any] func(ctx context.Context, text string, args []driver.NamedValue) (T, error)

func (c *sqlConn) exec(ctx context.Context, text string, args []driver.NamedValue, send sender[driver.Result]) (result driver.Result, err error) {
	if len(args) == 1 && isPqwires(args[0].Value) {
		return send(ctx, text, args)
	}
	defer c.m.unbind()
	values := valuesOf(args)
	ctx = c.tracers.startQuery(ctx, text, values)
	s, err := readOptions(ctx, text, values)
	if err == nil {
		result, err = send(ctx, s.sql, numbered(c.m.bind(s.args, nil)))
		err = translateForSQL(err)
	}
	if c.tracers != nil {
		c.tracers.endQuery(ctx, tagOf(result), err)
	}
	return result, err
}

// tagOf returns a tag that has only the count, which is all that a result keeps.
func tagOf(result driver.Result) pgconn.CommandTag {
	if count, ok := result.(driver.RowsAffected); ok {
		return pgconn.NewCommandTag(strconv.FormatInt(int64(count), 10))
	}
	return pgconn.CommandTag{}
}

func (c *sqlConn) query(ctx context.Context, text string, args []driver.NamedValue, send sender[driver.Rows]) (driver.Rows, error) {
	defer c.m.unbind()
	values := valuesOf(args)
	ctx = c.tracers.startQuery(ctx, text, values)
	s, err := readOptions(ctx, text, values)
	if err == nil {
		var inner driver.Rows
		if inner, err = send(ctx, s.sql, numbered(c.m.bind(s.args, sqlFormats))); err == nil {
			return newSQLRows(ctx, c, inner), nil
		}
		err = translateForSQL(err)
	}
	c.tracers.endQuery(ctx, pgconn.CommandTag{}, err)
	return nil, err
}

var internalPath = reflect.TypeFor[pqwire.Driver]().PkgPath() + "/internal/"

// isPqwires reports whether arg is how pqwire.WithConn reaches the connection.
func isPqwires(arg any) bool {
	t := reflect.TypeOf(arg)
	return t != nil && t.Kind() == reflect.Pointer && strings.HasPrefix(t.Elem().PkgPath(), internalPath)
}

// valuesOf drops the names, as pgx binds a sql.Named by its position.
func valuesOf(args []driver.NamedValue) []any {
	values := make([]any, len(args))
	for i, arg := range args {
		values[i] = arg.Value
	}
	return values
}

func numbered(values []any) []driver.NamedValue {
	args := make([]driver.NamedValue, len(values))
	for i, value := range values {
		args[i] = driver.NamedValue{Ordinal: i + 1, Value: value}
	}
	return args
}

func (c *sqlConn) PrepareContext(ctx context.Context, text string) (driver.Stmt, error) {
	ctx = c.tracers.startPrepare(ctx, text, text)
	inner, err := c.innerConn.PrepareContext(ctx, text)
	err = translateForSQL(err)
	if c.tracers.endPrepare(ctx, err); err != nil {
		return nil, err
	}
	return &sqlStmt{innerStmt: inner.(innerStmt), c: c, text: text}, nil
}

type innerStmt interface {
	driver.Stmt
	driver.StmtExecContext
	driver.StmtQueryContext
}

type sqlStmt struct {
	innerStmt
	c    *sqlConn
	text string
}

func (s *sqlStmt) ExecContext(ctx context.Context, args []driver.NamedValue) (driver.Result, error) {
	return s.c.exec(ctx, s.text, args, prepared(s.text, s.innerStmt.ExecContext, s.c.innerConn.ExecContext))
}

func (s *sqlStmt) QueryContext(ctx context.Context, args []driver.NamedValue) (driver.Rows, error) {
	return s.c.query(ctx, s.text, args, prepared(s.text, s.innerStmt.QueryContext, s.c.innerConn.QueryContext))
}

// prepared sends the prepared statement, unless a rewriter has changed its text.
func prepared[T any](own string, send func(context.Context, []driver.NamedValue) (T, error), sendOther sender[T]) sender[T] {
	return func(ctx context.Context, text string, args []driver.NamedValue) (T, error) {
		if text != own {
			return sendOther(ctx, text, args)
		}
		return send(ctx, args)
	}
}

func (c *sqlConn) BeginTx(ctx context.Context, options driver.TxOptions) (driver.Tx, error) {
	if sql.IsolationLevel(options.Isolation) == sql.LevelSnapshot {
		options.Isolation = driver.IsolationLevel(sql.LevelRepeatableRead)
	}
	traced := c.tracers.startQuery(ctx, "begin", nil)
	inner, err := c.innerConn.BeginTx(ctx, options)
	err = translateForSQL(err)
	if c.tracers.endCommand(traced, "BEGIN", err); err != nil {
		return nil, err
	}
	return &sqlTx{inner, ctx, c.tracers}, nil
}

type sqlTx struct {
	inner   driver.Tx
	ctx     context.Context
	tracers tracers
}

func (t *sqlTx) Commit() error { return t.finish("commit", "COMMIT", t.inner.Commit) }

func (t *sqlTx) Rollback() error { return t.finish("rollback", "ROLLBACK", t.inner.Rollback) }

func (t *sqlTx) finish(command, tag string, end func() error) error {
	ctx := t.tracers.startQuery(t.ctx, command, nil)
	err := end()
	if !errors.Is(err, sql.ErrTxDone) {
		err = translate(err)
	}
	t.tracers.endCommand(ctx, tag, err)
	return err
}
