package pgxcompat

import (
	"context"
	"errors"
	"reflect"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/puddle/v2"

	"github.com/pqwire/pqwire/conn"
	"github.com/pqwire/pqwire/pool"
)

// translate returns pgx's error for pqwire's. Applications compare pgx's sentinels with
// == and assert the type of a server's error, so those are returned bare.
func translate(err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, conn.ErrTxDone):
		return pgx.ErrTxClosed
	case errors.Is(err, conn.ErrTxRolledBack):
		return pgx.ErrTxCommitRollback
	}
	return translateForSQL(err)
}

// translateForSQL leaves database/sql's own errors, and the application's, as they are.
func translateForSQL(err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, context.Canceled), errors.Is(err, context.DeadlineExceeded), errors.As(err, new(*conn.ConnectError)),
		errors.Is(err, conn.ErrClosed), errors.Is(err, conn.ErrOutcomeUnknown), errors.Is(err, pool.ErrClosed):
		return &bothError{err}
	}
	if server := pgError(err); server != nil {
		return server
	}
	return err
}

// pgError returns the server's error in err, or nil. pqwire refuses some text before
// the server can, and gives the same code.
func pgError(err error) *pgconn.PgError {
	var e *conn.Error
	if errors.As(err, &e) {
		return &pgconn.PgError{
			Severity: e.LocalizedSeverity, SeverityUnlocalized: e.Severity, Code: e.Code,
			Message: e.Message, Detail: e.Detail, Hint: e.Hint, Position: int32(e.Position),
			InternalPosition: int32(e.InternalPosition), InternalQuery: e.InternalQuery, Where: e.Where,
			SchemaName: e.Schema, TableName: e.Table, ColumnName: e.Column, DataTypeName: e.DataType, ConstraintName: e.Constraint,
			File: e.File, Line: int32(e.Line), Routine: e.Routine,
		}
	}
	var already *pgconn.PgError
	var coded interface{ SQLState() string }
	if !errors.As(err, &already) && errors.As(err, &coded) {
		return &pgconn.PgError{Severity: "ERROR", SeverityUnlocalized: "ERROR", Code: coded.SQLState(), Message: err.Error()}
	}
	return nil
}

// A bothError says more than a PgError can. It matches what pqwire's error does, and what pgx's would.
type bothError struct{ error }

func (e *bothError) Unwrap() error { return e.error }

func (e *bothError) Is(target error) bool {
	return target == pgconn.ErrConnClosed && errors.Is(e.error, conn.ErrClosed) ||
		target == puddle.ErrClosedPool && errors.Is(e.error, pool.ErrClosed)
}

func (e *bothError) As(target any) bool {
	if server, ok := target.(**pgconn.PgError); ok {
		// In pgx, a statement that its context stopped has no error of the server's.
		found := pgError(e.error)
		if found == nil || found.Code == "57014" {
			return false
		}
		*server = found
		return true
	}
	// pgconn.Timeout looks for a type that it does not export, and never uses the value.
	t := reflect.TypeOf(target).Elem()
	return t.Kind() == reflect.Pointer && t.Elem().Name() == "errTimeout" && t.Elem().PkgPath() == reflect.TypeFor[pgconn.PgError]().PkgPath() &&
		errors.Is(e.error, context.DeadlineExceeded)
}
