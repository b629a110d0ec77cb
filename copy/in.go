package pgcopy

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/pqwire/pqwire/conn"
	"github.com/pqwire/pqwire/internal/copyin"
	"github.com/pqwire/pqwire/internal/result"
	"github.com/pqwire/pqwire/internal/session"
	"github.com/pqwire/pqwire/internal/sqltext"
	"github.com/pqwire/pqwire/protocol"
)

// maxEmptyReads is how often in a row a reader may return nothing.
const maxEmptyReads = 100

// From runs a COPY ... FROM STDIN with the bytes of r, as they are, and returns
// the number of rows stored. After an error none are, and an open transaction
// has failed. An error about the data is a [*LineError].
//
// r is read on another goroutine and must not use c. A panic in it reaches the
// caller. If ctx ends or the server fails while a Read is blocked, From returns
// without it, and drops what that Read later yields.
func From(ctx context.Context, c *conn.Conn, sql string, r io.Reader, options ...Option) (rows int64, err error) {
	return traced(ctx, c, sql, func() (int64, error) { return from(ctx, c, sql, r, gather(options)) })
}

func from(ctx context.Context, c *conn.Conn, sql string, r io.Reader, s settings) (rows int64, err error) {
	x, st, err := borrow(ctx, c, sql, in)
	if err != nil {
		return 0, err
	}
	if err := start(c, x, st, in); err != nil {
		return 0, err
	}
	u := &upload{transfer: transfer{x: x}, r: r, progress: s.progress, buffer: make([]byte, copyin.ChunkSize)}
	err = u.run(ctx, u.stream, u.send, func(err error) error {
		if err == nil {
			rows, err = u.complete()
		}
		if err = end(c, x, sql, err); err != nil && !u.readFailed && !c.IsClosed() {
			statement, _ := sqltext.ReadCopy(sql, backslashEscapes(c))
			return copyin.Locate(err, statement.Name, 0, lineError)
		}
		return err
	})
	if err != nil {
		return 0, err
	}
	if u.progress != nil {
		u.progress(Progress{Bytes: u.bytes, Rows: rows})
	}
	return rows, nil
}

// An upload gathers what its reader yields into chunks. A part of a chunk goes
// early if the reader stalls.
type upload struct {
	transfer
	r        io.Reader
	progress func(Progress)

	// Guarded by mu. The reader has the buffer from filled on.
	buffer       []byte
	sent, filled int
	bytes        int64
	readFailed   bool
}

func (u *upload) stream() error {
	var reported int64
	for empty := 0; ; {
		var n int
		var readErr error
		room := u.buffer[u.filled:]
		if err := u.callUser(func() { n, readErr = u.r.Read(room) }); err != nil {
			return err
		}
		if empty++; n != 0 {
			empty = 0
		}
		switch {
		case n < 0 || n > len(room):
			readErr = errors.New("the reader returned an impossible count")
		case readErr == nil && empty == maxEmptyReads:
			readErr = io.ErrNoProgress
		}
		if readErr != nil && readErr != io.EOF { //nolint:errorlint // a wrapped EOF is a failure, as for io.Copy
			u.readFailed = true
			return fmt.Errorf("reading the data for COPY: %w", session.MayHaveRun(readErr))
		}
		if u.filled += n; readErr != nil {
			return nil
		}
		if u.filled == len(u.buffer) {
			if err := u.send(); err != nil {
				return err
			}
			u.sent, u.filled = 0, 0
		}
		if reported != u.bytes {
			reported = u.bytes
			if err := u.report(u.progress, Progress{Bytes: reported}); err != nil {
				return err
			}
		}
	}
}

func (u *upload) stage() {
	if u.sent < u.filled {
		u.x.Append(&protocol.CopyData{Data: u.buffer[u.sent:u.filled]})
		u.bytes += int64(u.filled - u.sent)
		u.sent = u.filled
	}
}

// send writes what has been read, and looks for an error without waiting for one.
func (u *upload) send() error {
	u.stage()
	if err := u.x.Flush(); err != nil {
		return err
	}
	_, _, err := u.x.TryReceive() // the ledger allows no other reply here
	return err
}

func (u *upload) complete() (rows int64, err error) {
	u.stage()
	u.x.Append(&protocol.CopyDone{})
	if err := u.x.Flush(); err != nil {
		return 0, err
	}
	return receiveCount(u.x)
}

func receiveCount(x *session.Exchange) (int64, error) {
	typ, body, err := x.Receive()
	if err != nil {
		return 0, err
	}
	if typ != protocol.TypeCommandComplete {
		return 0, x.Malformed(fmt.Errorf("message %q came in place of the COPY's count", typ))
	}
	return result.TagOf(body).RowsAffected(), nil
}
