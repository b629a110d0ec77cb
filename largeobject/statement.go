package largeobject

import (
	"context"
	"encoding/binary"
	"fmt"

	"github.com/pqwire/pqwire/conn"
	"github.com/pqwire/pqwire/internal/query"
	"github.com/pqwire/pqwire/internal/result"
	"github.com/pqwire/pqwire/internal/session"
	"github.com/pqwire/pqwire/protocol"
)

// A statement works on a set of objects. It is unnamed, and states all its types, so
// that arguments and results go in binary with no question first. It commits nothing:
// one that writes runs inside a transaction.
//
// It does not go through a query.Queue. That encodes Go values, which would copy each set
// once more, and it learns types and columns from the server, which for a statement that
// is not cached costs a round trip or results in text. Package result needs those columns.
type statement struct {
	sql     string
	columns []int // the length of each value, or anyLength
}

const anyLength = -1

// A sentStatement has rows that are yet to be read. Until then the connection is
// free for other calls, which set those rows aside.
type sentStatement struct {
	statement
	x *session.Exchange
}

// send runs the statement once for each list of arguments, in one write.
func (s statement) send(ctx context.Context, c *conn.Conn, runs ...[][]byte) (*sentStatement, error) {
	x, err := (*query.Conn)(c).Exchange(ctx)
	if err != nil {
		return nil, err
	}
	x.CannotCommit()
	for i, args := range runs {
		m := query.Messages{
			Parse: i == 0, SQL: s.sql, Bind: true, Params: args, ParamFormats: allBinary, ResultFormats: allBinary,
			Execute: true, Sync: i == len(runs)-1,
		}
		if err := m.AppendTo(x); err != nil {
			return nil, x.Close(err)
		}
	}
	if err := x.Flush(); err != nil {
		return nil, x.Close(err)
	}
	x.Suspend()
	return &sentStatement{s, x}, nil
}

// receive passes each row to onRow, which must not keep it. NULL is nil.
func (s *sentStatement) receive(rows int, onRow func([][]byte)) error {
	x := s.x
	x.Resume()
	var row protocol.DataRow
	for {
		typ, body, err := x.Receive()
		switch {
		case err != nil:
			return classify(x.Close(err))
		case typ == protocol.TypeReadyForQuery && rows == 0:
			return x.Close(nil)
		case typ == protocol.TypeReadyForQuery:
			return x.Close(x.Malformed(fmt.Errorf("%d rows about large objects are missing", rows)))
		case typ != protocol.TypeDataRow:
			continue
		}
		if rows--; rows < 0 || row.Decode(body) != nil || !s.fits(row.Values) {
			return x.Close(x.Malformed(fmt.Errorf("a row of %d bytes about a large object is not what was asked for", len(body))))
		}
		onRow(row.Values)
	}
}

func (s statement) fits(values [][]byte) bool {
	if len(values) != len(s.columns) {
		return false
	}
	for i, length := range s.columns {
		if length != anyLength && len(values[i]) != length {
			return false
		}
	}
	return true
}

// discard gives the connection back without the rows.
func (s *sentStatement) discard() {
	s.x.Resume()
	_ = s.x.Close(nil) // the caller has an error of its own
}

// run is send and receive.
func (s statement) run(ctx context.Context, c *conn.Conn, args [][]byte, rows int, onRow func([][]byte)) error {
	sent, err := s.send(ctx, c, args)
	if err != nil {
		return err
	}
	return sent.receive(rows, onRow)
}

// number runs a statement that returns one bigint.
func number(ctx context.Context, c *conn.Conn, sql string, args ...[]byte) (n int64, err error) {
	err = statement{sql, []int{8}}.run(ctx, c, args, 1, func(row [][]byte) { n = int64Of(row[0]) })
	return n, err
}

func int64Of(value []byte) int64 { return int64(binary.BigEndian.Uint64(value)) }

// internalSQL is a statement for the ordinary query path, which does not remember it.
func internalSQL(sql string) query.Request { return query.Request{SQL: sql, Internal: true} }

// eachRow runs a statement, and scans each row into dest before it calls onRow. It
// stops early if that returns false.
func eachRow(ctx context.Context, c *conn.Conn, sql string, args, dest []any, onRow func() bool) error {
	rows := new(conn.Rows)
	if err := (*query.Conn)(c).Query(ctx, (*result.Rows)(rows), internalSQL(sql), args); err != nil {
		return err
	}
	defer rows.Close()
	for rows.Next() {
		if err := rows.Scan(dest...); err != nil {
			return err
		}
		if !onRow() {
			return nil
		}
	}
	return rows.Err()
}

// scanRow runs a statement that returns one row.
func scanRow(ctx context.Context, c *conn.Conn, sql string, dest ...any) error {
	var row result.Row
	(*query.Conn)(c).QueryRow(ctx, &row, internalSQL(sql), nil)
	return row.Scan(dest)
}

func execute(ctx context.Context, c *conn.Conn, sql string, args ...any) error {
	_, err := (*query.Conn)(c).Exec(ctx, internalSQL(sql), args)
	return err
}
