package pipeline

import (
	"errors"

	"github.com/pqwire/pqwire/internal/query"
	"github.com/pqwire/pqwire/internal/result"
	"github.com/pqwire/pqwire/internal/stmt"
	"github.com/pqwire/pqwire/internal/valuer"
)

var errForeignStmt = errors.New("the statement was not prepared in this pipeline")

// A Sender queues requests. Each method but Flush adds exactly one [Result], or
// returns an error because the pipeline has ended.
//
// Whatever goes wrong with a request is reported by its result. That includes
// what the driver refuses, such as an argument it cannot encode, which fails the
// sync group just as a server's error does.
type Sender struct{ pipe *pipe }

// statement is named here because the methods below have a parameter called stmt.
type statement = stmt.Statement

// A Stmt is a statement that was prepared in a pipeline, and lasts until
// CloseStmt or the end of that pipeline.
type Stmt struct {
	pipe      *pipe
	statement *stmt.Statement
}

// Query queues one statement, whether or not it returns rows. The arguments are
// encoded before it returns.
func (s *Sender) Query(sql string, args ...any) error {
	p := s.pipe
	return p.addRun(sql, args, func(sql string) (*statement, error) { return p.c.Statements().Get(sql), nil })
}

// Prepare queues the parsing of a statement, which can be used at once. Query
// parses a text once in each sync group; a Stmt saves even that. Behind a
// pooler, unless the statement mode is named, it runs as its text would. sql is prepared
// as it is written, so use Query for [conn.NamedArgs].
func (s *Sender) Prepare(sql string) (*Stmt, error) {
	p := s.pipe
	prepared := &Stmt{pipe: p, statement: p.c.Statements().NewExplicit(sql)}
	if err := p.add(result.KindPrepare, func() error { return p.queue.Describe(result.KindPrepare, prepared.statement) }); err != nil {
		return nil, err
	}
	if p.prepared == nil {
		p.prepared = map[*Stmt]bool{}
	}
	p.prepared[prepared] = true
	return prepared, nil
}

// QueryPrepared is Query for a prepared statement.
func (s *Sender) QueryPrepared(stmt *Stmt, args ...any) error {
	p, text := s.pipe, ""
	if stmt != nil && stmt.statement != nil {
		text = stmt.statement.SQL
	}
	return p.addRun(text, args, func(sql string) (*statement, error) {
		if err := p.check(stmt); err != nil {
			return nil, err
		}
		if sql != stmt.statement.SQL { // it has names
			return p.c.Statements().Get(sql), nil
		}
		return stmt.statement, nil
	})
}

// CloseStmt queues the dropping of a prepared statement.
func (s *Sender) CloseStmt(stmt *Stmt) error {
	p := s.pipe
	return p.add(result.KindCloseStmt, func() error {
		if err := p.check(stmt); err != nil {
			return err
		}
		delete(p.prepared, stmt)
		p.queue.CloseStmt(stmt.statement)
		return nil
	})
}

// Describe queues a question about sql, without running it.
func (s *Sender) Describe(sql string) error {
	p := s.pipe
	return p.add(result.KindDescribe, func() error { return p.queue.Describe(result.KindDescribe, p.c.Statements().New(sql)) })
}

// Sync ends a sync group and sends it. Outside a transaction block the server
// then commits the group, or rolls it back if any part failed.
func (s *Sender) Sync() error {
	p := s.pipe
	if err := p.enter(); err != nil {
		return err
	}
	defer p.suspend()
	p.queue.Sync()
	_ = p.flush() // its error is the Sync's result
	return nil
}

// Flush sends what is queued and has the server answer it, without ending the
// group. That also happens whenever about 32 KiB have gathered.
func (s *Sender) Flush() error {
	p := s.pipe
	if err := p.enter(); err != nil {
		return err
	}
	defer p.suspend()
	return p.flush()
}

// enter readies the pipe for a request. Unless it fails, suspend is owed.
func (p *pipe) enter() error {
	p.resume()
	var err error
	switch {
	case p.err != nil:
	case p.x == nil:
		err = p.attach()
	case p.duplex != nil:
		err = p.x.Err()
	}
	if err != nil {
		_ = p.stop(err)
	}
	if p.err != nil {
		p.refused = true // so that Close reports it too
		p.suspend()
	}
	return p.err
}

// add is addHeld for a call of the Sender's.
func (p *pipe) add(kind result.Kind, appendRequest func() error) error {
	if err := p.enter(); err != nil {
		return err
	}
	defer p.suspend()
	p.addHeld(kind, appendRequest)
	return nil
}

// addHeld appends one request, and writes if enough has gathered. If appendRequest
// fails or panics, the group fails as it would for an error of the server's.
func (p *pipe) addHeld(kind result.Kind, appendRequest func() error) {
	if p.queue.Skipped(kind) {
		p.flushIfFull()
		return
	}
	err := query.ErrPanicked
	defer func() {
		if err != nil {
			p.queue.Refuse(kind, err)
		}
		if p.err != nil {
			_ = p.stop(p.err) // the request's result says so
		}
	}()
	if err = appendRequest(); err == nil {
		p.flushIfFull()
	}
}

// addRun adds a run of the statement that find returns. It calls the Valuers, which
// may be slow, before it takes the connection back.
func (p *pipe) addRun(sql string, args []any, find func(sql string) (*statement, error)) (err error) {
	refusal := query.ErrPanicked
	defer func() {
		err = p.add(result.KindQuery, func() error {
			if refusal != nil {
				return refusal
			}
			st, err := find(sql)
			if err == nil {
				err = query.Admit(st)
			}
			if err == nil {
				err = p.queue.Run(st, args)
			}
			return err
		})
	}()
	sql, args, refusal = valuer.Bind(sql, args, p.c.State().BackslashEscapes())
	return nil
}

func (p *pipe) check(prepared *Stmt) error {
	switch {
	case prepared == nil || prepared.pipe != p:
		return errForeignStmt
	case !p.prepared[prepared]:
		return query.ErrStmtClosed
	}
	return nil
}
