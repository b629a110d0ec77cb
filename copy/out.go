package pgcopy

import (
	"cmp"
	"context"
	"fmt"
	"io"

	"github.com/pqwire/pqwire/conn"
	"github.com/pqwire/pqwire/internal/copyin"
	"github.com/pqwire/pqwire/internal/query"
	"github.com/pqwire/pqwire/internal/session"
	"github.com/pqwire/pqwire/internal/sqltext"
	"github.com/pqwire/pqwire/protocol"
)

// To runs a COPY ... TO STDOUT, writes its bytes to w as they are, and returns
// the number of rows. After an error w may have got some of them. Whatever the
// statement changes, as with DELETE ... RETURNING, is committed only once w has
// accepted everything.
//
// w is written on another goroutine and must not use c. A panic in it reaches
// the caller. If ctx ends while a Write is blocked, To returns without it.
func To(ctx context.Context, c *conn.Conn, sql string, w io.Writer, options ...Option) (rows int64, err error) {
	return traced(ctx, c, sql, func() (int64, error) { return to(ctx, c, sql, w, gather(options)) })
}

func to(ctx context.Context, c *conn.Conn, sql string, w io.Writer, s settings) (rows int64, err error) {
	x, st, err := borrow(ctx, c, sql, out)
	if err != nil {
		return 0, err
	}
	// The server would commit a query's changes as soon as it has sent the last row.
	// A transaction block holds them back until w has them all.
	inner := (*query.Conn)(c)
	_, ofTable := sqltext.ReadCopy(sql, backslashEscapes(c))
	var tx *query.Tx
	if !ofTable && inner.Status() == session.StatusIdle {
		tx, err = inner.BeginOn(x, "BEGIN", false)
		defer tx.Rollback(ctx) // fails only if the session is closed, which rolls back too
		if err != nil {
			return 0, session.NotRun(x.Close(err))
		}
	}
	if inner.Status() != session.StatusIdle {
		x.CannotCommit()
	}
	if err := start(c, x, st, out); err != nil {
		return 0, err
	}
	x.SetUnfinished(!ofTable && tx == nil)
	d := &download{transfer: transfer{x: x}, w: w, progress: s.progress, buffer: make([]byte, 0, copyin.ChunkSize)}
	err = d.run(ctx, d.stream, func() error { return nil }, func(err error) error {
		if err == nil {
			rows, err = receiveCount(x)
		}
		if err == nil {
			x.SetUnfinished(false)
		}
		if d.writeFailed {
			return x.Abort(err)
		}
		return end(c, x, sql, err)
	})
	if err == nil && tx != nil {
		err = session.MayHaveRun(tx.Commit(ctx))
	}
	if err != nil {
		return 0, err
	}
	return rows, nil
}

// A download gathers rows for its writer, but never holds any while it waits.
type download struct {
	transfer
	w        io.Writer
	progress func(Progress)

	buffer      []byte
	delivered   Progress
	writeFailed bool
}

func (d *download) stream() error {
	var rows int64
	for {
		typ, body, err := d.x.Receive()
		if typ != protocol.TypeCopyData {
			if typ == 0 {
				return err
			}
			return cmp.Or(err, d.deliver(d.buffer, rows))
		}
		if len(body) > cap(d.buffer)-len(d.buffer) {
			if err := d.deliver(d.buffer, rows); err != nil {
				return err
			}
		}
		if rows++; len(body) > cap(d.buffer) {
			err = d.deliver(body, rows)
		} else {
			buffer, gathered, more := d.x.GatherCopyData(append(d.buffer, body...))
			if d.buffer, rows = buffer, rows+gathered; !more {
				err = d.deliver(d.buffer, rows)
			}
		}
		if err != nil {
			return err
		}
	}
}

func (d *download) deliver(data []byte, rows int64) error {
	if len(data) == 0 {
		return nil
	}
	var n int
	var writeErr error
	if err := d.callUser(func() { n, writeErr = d.w.Write(data) }); err != nil {
		return err
	}
	if writeErr == nil && n != len(data) {
		writeErr = io.ErrShortWrite
	}
	if writeErr != nil {
		d.writeFailed = true
		return fmt.Errorf("writing the data of COPY: %w", session.MayHaveRun(writeErr))
	}
	d.buffer = d.buffer[:0]
	d.delivered = Progress{Bytes: d.delivered.Bytes + int64(n), Rows: rows}
	return d.report(d.progress, d.delivered)
}
