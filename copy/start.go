package pgcopy

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/pqwire/pqwire/conn"
	"github.com/pqwire/pqwire/internal/copyin"
	"github.com/pqwire/pqwire/internal/query"
	"github.com/pqwire/pqwire/internal/result"
	"github.com/pqwire/pqwire/internal/session"
	"github.com/pqwire/pqwire/internal/sqltext"
	"github.com/pqwire/pqwire/internal/stmt"
	"github.com/pqwire/pqwire/tracing"
)

// A direction is the way in which a COPY's data goes. Its value is what the query
// layer reports when such a COPY starts.
type direction struct{ started error }

var (
	in   = direction{result.ErrCopyIn}
	out  = direction{result.ErrCopyOut}
	both = direction{result.ErrCopyBoth}
)

// admit refuses a statement of the wrong kind, which would otherwise run.
func (d direction) admit(info *sqltext.Info) error {
	switch {
	case info.Statements > 1:
		return errors.New("pgcopy runs one statement at a time: send the others with Exec")
	case d == in && info.CopyIn, d == out && info.CopyOut, d == both && info.Kind == sqltext.Foreign:
		return nil
	case info.CopyIn:
		return result.ErrCopyIn
	case info.CopyOut:
		return result.ErrCopyOut
	case d == in:
		return errors.New("pgcopy.From needs a COPY ... FROM STDIN: run other statements with Exec")
	case d == out:
		return errors.New("pgcopy.To needs a COPY ... TO STDOUT: run other statements with Exec")
	default:
		return errors.New("pgcopy.Both needs a replication command, such as START_REPLICATION")
	}
}

func trace(ctx context.Context, c *conn.Conn, sql string) result.Span {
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
func borrow(ctx context.Context, c *conn.Conn, sql string, d direction) (*session.Exchange, *stmt.Statement, error) {
	x, err := (*query.Conn)(c).Borrow(ctx)
	if err != nil {
		return nil, nil, err
	}
	st := (*query.Conn)(c).Statements().New(sql)
	if err := d.admit(&st.Info); err != nil {
		return nil, nil, x.Close(session.NotRun(err))
	}
	return x, st, nil
}

// start sends st as a simple query and waits for its COPY to start. After an error
// the exchange is closed.
func start(c *conn.Conn, x *session.Exchange, st *stmt.Statement, d direction) error {
	var r result.Result
	err := (*query.Conn)(c).StartSimple(x, &r, st)
	if err == nil {
		err = d.check(&r)
	}
	if err != nil {
		return end(c, x, st.SQL, err)
	}
	return nil
}

// check returns nil if r has started a COPY in this direction.
func (d direction) check(r *result.Result) error {
	switch (direction{r.Err}) {
	case d:
		return nil
	case in, out, both:
		return fmt.Errorf("the statement started a COPY of another direction: %w", r.Err)
	}
	return cmp.Or(r.Err, errors.New("the statement ended without starting a COPY"))
}

// end gives the connection back. After an error of the client's own, the server
// is stopped and not waited for.
func end(c *conn.Conn, x *session.Exchange, sql string, err error) error {
	if err != nil && session.ServerError(err) == nil {
		return x.Abort(err)
	}
	return (*query.Conn)(c).Annotate(x.Close(err), sql)
}

func backslashEscapes(c *conn.Conn) bool { return (*query.Conn)(c).State().BackslashEscapes() }
