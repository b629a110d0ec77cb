// Package raw speaks the protocol over a bare socket, with no context, state or
// recovery. It shows how much of a workload's time is not the driver's.
package raw

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"net"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/pqwire/pqwire/internal/socket/pace"
	"github.com/pqwire/pqwire/protocol"
)

// Conn is a socket, plain or TLS, that is logged in. After an error it is only
// fit to be closed.
type Conn struct {
	net.Conn
	Reader *protocol.Reader

	out []byte
	err error // of Queue
	row protocol.DataRow
}

// Connect logs in. pgx does that part because it can give up its socket.
func Connect(ctx context.Context, dsn string) (*Conn, error) {
	config, err := pgconn.ParseConfig(dsn)
	if err != nil {
		return nil, err
	}
	dial := config.DialFunc
	config.DialFunc = func(ctx context.Context, network, address string) (net.Conn, error) {
		socket, err := dial(ctx, network, address)
		if err != nil {
			return nil, err
		}
		return pace.Wrap(socket, false), nil // it gathers long results as pqwire does
	}
	pg, err := pgconn.ConnectConfig(ctx, config)
	if err != nil {
		return nil, err
	}
	if err := pg.SyncConn(ctx); err != nil {
		return nil, errors.Join(err, pg.Close(ctx))
	}
	taken, err := pg.Hijack()
	if err != nil {
		return nil, errors.Join(err, pg.Close(ctx))
	}
	return &Conn{Conn: taken.Conn, Reader: protocol.NewReader(taken.Conn)}, nil
}

// Queue adds messages to the next write. Build them outside a loop, or each
// costs an allocation.
func (c *Conn) Queue(messages ...protocol.Message) {
	for _, m := range messages {
		if c.err == nil {
			c.out, c.err = m.Append(c.out)
		}
	}
}

// Flush sends what is queued, in one write.
func (c *Conn) Flush() error {
	if c.err != nil || len(c.out) == 0 {
		return c.err
	}
	_, err := c.Write(c.out)
	c.out = c.out[:0]
	return err
}

// Take returns what is queued instead of sending it.
func (c *Conn) Take() []byte {
	queued := c.out
	c.out = nil
	return queued
}

// Next returns the next message, or the server's error.
func (c *Conn) Next() (typ byte, body []byte, err error) {
	typ, body, err = c.Reader.Next()
	if err == nil && typ == protocol.TypeErrorResponse {
		var refusal protocol.ErrorResponse
		if err = refusal.Decode(body); err == nil {
			err = fmt.Errorf("%s (SQLSTATE %s)", refusal.Message, refusal.Code)
		}
	}
	return typ, body, err
}

// RoundTrip flushes, then reads up to ReadyForQuery. It lends each row to onRow,
// if that is not nil.
func (c *Conn) RoundTrip(onRow func(values [][]byte)) error {
	if err := c.Flush(); err != nil {
		return err
	}
	for {
		typ, body, err := c.Next()
		if err != nil || typ == protocol.TypeReadyForQuery {
			return err
		}
		if typ == protocol.TypeDataRow && onRow != nil {
			if err := c.row.Decode(body); err != nil {
				return err
			}
			onRow(c.row.Values)
		}
	}
}

// Prepare makes a named statement.
func (c *Conn) Prepare(name, sql string) error {
	c.Queue(&protocol.Parse{Name: name, SQL: sql}, &protocol.Sync{})
	return c.RoundTrip(nil)
}

// Describe makes a named statement, and returns the types of its parameters.
func (c *Conn) Describe(name, sql string) ([]uint32, error) {
	c.Queue(&protocol.Parse{Name: name, SQL: sql}, &protocol.Describe{Kind: protocol.KindStatement, Name: name}, &protocol.Sync{})
	if err := c.Flush(); err != nil {
		return nil, err
	}
	for {
		typ, body, err := c.Next()
		if err != nil {
			return nil, err
		}
		if typ == protocol.TypeParameterDescription {
			var oids []uint32
			for at := 2; at+4 <= len(body); at += 4 {
				oids = append(oids, binary.BigEndian.Uint32(body[at:]))
			}
			return oids, c.RoundTrip(nil)
		}
	}
}
