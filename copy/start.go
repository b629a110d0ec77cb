package pgcopy

import (
	"context"
	"errors"
	"fmt"

	"github.com/pqwire/pqwire/conn"
	"github.com/pqwire/pqwire/internal/copyin"
	"github.com/pqwire/pqwire/internal/query"
	"github.com/pqwire/pqwire/internal/session"
	"github.com/pqwire/pqwire/internal/sqltext"
	"github.com/pqwire/pqwire/protocol"
	"github.com/pqwire/pqwire/tracing"
)

// A direction is the message that starts a COPY.
type direction byte

const (
	in   direction = protocol.TypeCopyInResponse
	out  direction = protocol.TypeCopyOutResponse
	both direction = protocol.TypeCopyBothResponse
)

// admit refuses a statement of the wrong kind, which would otherwise run.
func (d direction) admit(info *sqltext.Info) error {
	switch {
	case info.Statements > 1:
		return errors.New("pgcopy runs one statement at a time: send the others with Exec")
	case d == in && info.CopyIn, d == out && info.CopyOut, d == both && info.Kind == sqltext.Foreign:
		return nil
	case info.CopyIn:
		return query.ErrCopyIn
	case info.CopyOut:
		return query.ErrCopyOut
	case d == in:
		return errors.New("pgcopy.From needs a COPY ... FROM STDIN: run other statements with Exec")
	case d == out:
		return errors.New("pgcopy.To needs a COPY ... TO STDOUT: run other statements with Exec")
	default:
		return errors.New("pgcopy.Both needs a replication command, such as START_REPLICATION")
	}
}

func trace(ctx context.Context, c *conn.Conn, sql string) query.Span {
	return (*query.Conn)(c).Trace(ctx, tracing.Copy, sql, nil)
}

// traced runs a stream as one operation, which a panic ends too.
func traced(ctx context.Context, c *conn.Conn, sql string, stream func() (int64, error)) (rows int64, err error) {
	span := trace(ctx, c, sql)
	err = errPanicked
	defer func() { _ = span.End(copyin.Tag(rows, err), err) }()
	return stream()
}

// borrow returns an exchange in which sql may be sent.
func borrow(ctx context.Context, c *conn.Conn, sql string, d direction) (*session.Exchange, error) {
	e := (*query.Conn)(c)
	x, err := e.Exchange(ctx)
	if err != nil {
		return nil, err
	}
	info := sqltext.Analyze(sql, x.History().BackslashEscapes)
	if err = d.admit(&info); err == nil {
		err = e.Session().Settings().CheckText(sql)
	}
	if err != nil {
		return nil, x.Close(session.NotRun(err))
	}
	e.Sending(&info)
	return x, nil
}

// startSimple sends sql as a simple query and waits for its COPY to start.
func startSimple(x *session.Exchange, sql string, d direction) error {
	if err := x.Query(sql); err != nil {
		return session.NotRun(err)
	}
	return awaitStart(x, d)
}

// execute appends sql as the unnamed statement, without a Sync.
func execute(x *session.Exchange, sql string) error {
	if err := x.Parse(&protocol.Parse{SQL: sql}); err != nil {
		return session.NotRun(err)
	}
	_ = x.Bind(&protocol.Bind{})
	return x.Execute("", 0)
}

func awaitStart(x *session.Exchange, d direction) error {
	if err := x.Flush(); err != nil {
		return err
	}
	for x.Owed() {
		typ, _, err := x.Receive()
		switch got := direction(typ); {
		case err != nil, got == d:
			return err
		case got == in, got == out, got == both:
			return fmt.Errorf("the statement started a COPY of another direction (message %q)", typ)
		}
	}
	return errors.New("the statement ended without starting a COPY")
}

// end gives the connection back. After an error of the client's own, the server
// is stopped and not waited for.
func end(c *conn.Conn, x *session.Exchange, sql string, err error) error {
	if err != nil && session.ServerError(err) == nil {
		return x.Abort(err)
	}
	return (*query.Conn)(c).Annotate(x.Close(err), sql)
}

func backslashEscapes(c *conn.Conn) bool { return c.Parameter("standard_conforming_strings") == "off" }
