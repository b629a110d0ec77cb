package pipeline

import "github.com/pqwire/pqwire/internal/query"

// A Sender queues requests. Each method but Flush adds exactly one [Result], or
// returns an error because the pipeline has ended.
//
// Whatever goes wrong with a request is reported by its result. That includes
// what the driver refuses, such as an argument it cannot encode, which fails the
// sync group just as a server's error does.
type Sender struct{ pipe *query.Pipe }

// A Stmt is a statement that was prepared in a pipeline, and lasts until
// CloseStmt or the end of that pipeline.
type Stmt query.PipeStmt

// Query queues one statement, whether or not it returns rows. The arguments are
// encoded before it returns.
func (s *Sender) Query(sql string, args ...any) error { return s.pipe.Query(sql, args) }

// Prepare queues the parsing of a statement, which can be used at once. Query
// parses a text once in each sync group; a Stmt saves even that. Behind a
// pooler, unless the statement mode is named, it runs as its text would.
func (s *Sender) Prepare(sql string) (*Stmt, error) {
	stmt, err := s.pipe.Prepare(sql)
	return (*Stmt)(stmt), err
}

// QueryPrepared is Query for a prepared statement.
func (s *Sender) QueryPrepared(stmt *Stmt, args ...any) error {
	return s.pipe.QueryPrepared((*query.PipeStmt)(stmt), args)
}

// CloseStmt queues the dropping of a prepared statement.
func (s *Sender) CloseStmt(stmt *Stmt) error { return s.pipe.CloseStmt((*query.PipeStmt)(stmt)) }

// Describe queues a question about sql, without running it.
func (s *Sender) Describe(sql string) error { return s.pipe.Describe(sql) }

// Sync ends a sync group and sends it. Outside a transaction block the server
// then commits the group, or rolls it back if any part failed.
func (s *Sender) Sync() error { return s.pipe.Sync(true) }

// Flush sends what is queued and has the server answer it, without ending the
// group. That also happens whenever about 32 KiB have gathered.
func (s *Sender) Flush() error { return s.pipe.Flush() }
