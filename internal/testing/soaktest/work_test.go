package soaktest

import (
	"bytes"
	"context"
	"database/sql"
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"github.com/pqwire/pqwire/conn"
	pgcopy "github.com/pqwire/pqwire/copy"
	"github.com/pqwire/pqwire/largeobject"
	"github.com/pqwire/pqwire/pipeline"
	"github.com/pqwire/pqwire/pq"
)

// No key guards entries, so that what is sent twice is stored twice. Every
// balance starts at zero.
const (
	accounts = 50
	schema   = `
		CREATE TABLE accounts (id int PRIMARY KEY, balance int NOT NULL);
		INSERT INTO accounts SELECT generate_series(0, 49), 0;
		CREATE TABLE entries (call bigint, part int, payload bytea, account int, amount int)`
	insertEntry = "INSERT INTO entries (call, part, payload) VALUES ($1, $2, $3)"
)

var entries = pgcopy.Table{Name: "entries", Columns: []string{"call", "part", "payload"}}

// payload holds bytes that would not survive being taken for text.
func payload(call int64) []byte {
	return append(binary.BigEndian.AppendUint64(nil, uint64(call)), "\x00\xff\\\n"...)
}

// objectRepeats makes a large object of a payload. It fills several pages.
const objectRepeats = 2000

var errWrongAnswer = errors.New("wrong answer")

type work struct {
	name string
	run  func(context.Context, *route, *call) error
}

var works = []*work{
	{"transfer", transfer},
	{"insert", insert},
	{"insert without arguments", insertLiteral},
	{"prepared insert", insertPrepared},
	{"batch", batch},
	{"COPY of bytes", copyBytes},
	{"COPY of rows", copyRows},
	{"large object import", importObject},
	{"large object write", writeObject},
	{"sum of the balances", sumBalances},
	{"long result", longResult},
	{"ping", ping},
}

// inTransaction runs f and commits. A Commit that fails has rolled back, unless
// it says that it does not know.
func inTransaction(ctx context.Context, r *route, c *call, f func(*transaction) error) error {
	c.undone = true
	tx, err := r.begin(ctx)
	if err != nil {
		return err
	}
	defer func() { _ = tx.rollback() }() // the audit sees whether it worked
	if err := f(tx); err != nil {
		return err
	}
	err = tx.commit()
	c.undone = err != nil && !errors.Is(err, conn.ErrOutcomeUnknown)
	return err
}

func transfer(ctx context.Context, r *route, c *call) error {
	c.rows = 2
	// Locking the lower account first avoids deadlocks.
	low := c.rand.IntN(accounts - 1)
	high, amount := low+1+c.rand.IntN(accounts-1-low), c.rand.IntN(200)-100
	return inTransaction(ctx, r, c, func(tx *transaction) error {
		for part, account := range []int{low, high} {
			if err := tx.exec(ctx, "UPDATE accounts SET balance = balance + $1 WHERE id = $2", amount, account); err != nil {
				return err
			}
			if err := tx.exec(ctx, "INSERT INTO entries VALUES ($1, $2, $3, $4, $5)", c.id, part, payload(c.id), account, amount); err != nil {
				return err
			}
			amount = -amount
		}
		return nil
	})
}

// insert varies its text, so that statements enter and leave the cache.
func insert(ctx context.Context, r *route, c *call) error {
	c.rows = 1
	return r.exec(ctx, fmt.Sprint(insertEntry, " -- ", c.rand.IntN(cacheSize)), c.id, 0, payload(c.id))
}

func insertLiteral(ctx context.Context, r *route, c *call) error {
	c.rows = 1
	return r.exec(ctx, fmt.Sprintf(`INSERT INTO entries VALUES (%d, 0, '\x%x')`, c.id, payload(c.id)))
}

func insertPrepared(ctx context.Context, r *route, c *call) error {
	c.rows, c.undone = 1, true
	if r.db != nil {
		stmt, err := r.db.PrepareContext(ctx, insertEntry)
		if err != nil {
			return err
		}
		defer stmt.Close()
		c.undone = false
		return second(stmt.ExecContext(ctx, c.id, 0, payload(c.id)))
	}
	return r.withConn(ctx, func(native *conn.Conn) error {
		stmt, err := native.Prepare(ctx, insertEntry)
		if err != nil {
			return err
		}
		defer stmt.Close()
		c.undone = false
		return second(stmt.Exec(ctx, c.id, 0, payload(c.id)))
	})
}

func batch(ctx context.Context, r *route, c *call) error {
	c.rows = 1 + c.rand.IntN(30)
	var b pipeline.Batch
	for part := range c.rows {
		b.Add(insertEntry, c.id, part, payload(c.id))
	}
	return r.withConn(ctx, func(native *conn.Conn) error { return second(b.Exec(ctx, native)) })
}

func copyBytes(ctx context.Context, r *route, c *call) error {
	c.rows = 1 + c.rand.IntN(100)
	var text bytes.Buffer
	for part := range c.rows {
		fmt.Fprintf(&text, "%d\t%d\t\\\\x%x\n", c.id, part, payload(c.id))
	}
	return r.withConn(ctx, func(native *conn.Conn) error {
		return second(pgcopy.From(ctx, native, pgcopy.Statement{Table: entries}.FromStdin(), &text))
	})
}

func copyRows(ctx context.Context, r *route, c *call) error {
	c.rows = 1 + c.rand.IntN(100)
	if r.db != nil && c.rand.IntN(2) == 0 {
		return inTransaction(ctx, r, c, func(tx *transaction) error { return copyIn(ctx, tx.sql, c) })
	}
	return r.withConn(ctx, func(native *conn.Conn) error {
		w, err := pgcopy.NewWriter(ctx, native, entries)
		if err != nil {
			return err
		}
		defer w.Abort()
		for part := range c.rows {
			if err := w.Write(c.id, part, payload(c.id)); err != nil {
				c.undone = true
				return err
			}
		}
		return second(w.Close())
	})
}

func copyIn(ctx context.Context, tx *sql.Tx, c *call) error {
	stmt, err := tx.PrepareContext(ctx, pq.CopyIn(entries.Name, entries.Columns...))
	if err != nil {
		return err
	}
	defer stmt.Close()
	for part := range c.rows {
		if _, err := stmt.ExecContext(ctx, c.id, part, payload(c.id)); err != nil {
			return err
		}
	}
	return second(stmt.ExecContext(ctx))
}

func importObject(ctx context.Context, r *route, c *call) error {
	c.objects = 1
	err := r.withConn(ctx, func(native *conn.Conn) error {
		return second(largeobject.Import(ctx, native, bytes.NewReader(bytes.Repeat(payload(c.id), objectRepeats))))
	})
	c.undone = err != nil && !errors.Is(err, conn.ErrOutcomeUnknown)
	return err
}

func writeObject(ctx context.Context, r *route, c *call) error {
	c.rows, c.objects = 1, 1
	want := bytes.Repeat(payload(c.id), objectRepeats)
	return inTransaction(ctx, r, c, func(tx *transaction) error {
		if err := tx.exec(ctx, insertEntry, c.id, 0, payload(c.id)); err != nil {
			return err
		}
		return tx.withConn(ctx, func(native *conn.Conn) error {
			oid, err := largeobject.Create(ctx, native, 0)
			if err != nil {
				return err
			}
			object, err := largeobject.Open(ctx, native, oid, largeobject.ReadWrite)
			if err != nil {
				return err
			}
			defer object.Close()
			if _, err := object.Write(want); err != nil {
				return err
			}
			got, err := io.ReadAll(io.NewSectionReader(object, 0, int64(len(want))))
			if err == nil && !bytes.Equal(got, want) {
				return fmt.Errorf("%w: the object reads differently", errWrongAnswer)
			}
			return err
		})
	})
}

// readRows checks that a result has n rows, each with the call's id and a zero.
// It calls between after the first.
func readRows(ctx context.Context, q querier, c *call, sql string, n int, between func() error) error {
	rows, err := q.query(ctx, sql, c.id)
	if err != nil {
		return err
	}
	defer rows.Close()
	seen := 0
	for ; rows.Next(); seen++ {
		var id, zero int64
		if err := rows.Scan(&id, &zero); err != nil {
			return err
		}
		if id != c.id || zero != 0 {
			return fmt.Errorf("%w: (%d, %d)", errWrongAnswer, id, zero)
		}
		if seen == 0 && between != nil {
			if err := between(); err != nil {
				return err
			}
		}
	}
	if rows.Err() == nil && seen != n {
		return fmt.Errorf("%w: %d rows, not %d", errWrongAnswer, seen, n)
	}
	return rows.Err()
}

func sumBalances(ctx context.Context, r *route, c *call) error {
	return readRows(ctx, r.querier, c, "SELECT $1::bigint, sum(balance) FROM accounts", 1, nil)
}

// longResult runs a statement while rows are open, which sets the rest aside in
// a temporary file.
func longResult(ctx context.Context, r *route, c *call) error {
	c.rows = 1
	return inTransaction(ctx, r, c, func(tx *transaction) error {
		return readRows(ctx, tx.querier, c, "SELECT $1::bigint, 0 FROM generate_series(1, 1500)", 1500,
			func() error { return tx.exec(ctx, insertEntry, c.id, 0, payload(c.id)) })
	})
}

func ping(ctx context.Context, r *route, _ *call) error {
	if r.db != nil {
		return r.db.PingContext(ctx)
	}
	return r.pool.Ping(ctx)
}
