package pipeline

import (
	"slices"
	"strconv"

	"github.com/pqwire/pqwire/conn"
	"github.com/pqwire/pqwire/internal/query"
	"github.com/pqwire/pqwire/types"
)

// A Receiver reads results, in the order of their requests.
type Receiver struct{ pipe *query.Pipe }

// Next moves to the next result, past any unread rows of the current one.
//
// In a [Pipeline] it sends what is queued if it has to, and returns false when
// every request so far has had its result. In a [Stream] it waits for the
// sender, and returns false only after that has returned.
func (r *Receiver) Next() bool { return r.pipe.Next() }

// Result returns the current result, which is valid until the next call of Next.
func (r *Receiver) Result() *Result { return (*Result)(r.pipe.Result()) }

// A Kind says which request a result belongs to.
type Kind int

// The kinds are named after the methods of [Sender].
const (
	KindQuery     Kind = Kind(query.PipeQuery) // also QueryPrepared
	KindPrepare   Kind = Kind(query.PipePrepare)
	KindDescribe  Kind = Kind(query.PipeDescribe)
	KindCloseStmt Kind = Kind(query.PipeCloseStmt)
	KindSync      Kind = Kind(query.PipeSync)
)

// String returns the name of the method.
func (k Kind) String() string {
	names := [...]string{KindQuery: "Query", KindPrepare: "Prepare", KindDescribe: "Describe", KindCloseStmt: "CloseStmt", KindSync: "Sync"}
	if k < 0 || int(k) >= len(names) {
		return "Kind(" + strconv.Itoa(int(k)) + ")"
	}
	return names[k]
}

// A Result is the answer to one request. Its rows are streamed.
type Result query.PipeResult

func (r *Result) inner() *query.PipeResult { return (*query.PipeResult)(r) }

// Kind says which request this answers.
func (r *Result) Kind() Kind { return Kind(r.inner().Kind()) }

// Next moves to the next row. It returns false at the end or on an error, which
// Finish tells apart.
func (r *Result) Next() bool { return r.inner().Next() }

// Scan is [conn.Rows.Scan] for the current row. If the request has failed it
// returns that error.
func (r *Result) Scan(dest ...any) error {
	record, err := r.inner().Record()
	if err != nil {
		return err
	}
	return record.Scan(dest)
}

// RawValues is [conn.Rows.RawValues] for the current row.
func (r *Result) RawValues() [][]byte {
	record, err := r.inner().Record()
	if err != nil {
		return nil
	}
	return record.Values
}

// Columns describes the rows of a query, or of a statement that was prepared or
// described. It is nil if there are none.
func (r *Result) Columns() []conn.Column { return slices.Clone(r.inner().Description().Columns) }

// Params are the parameter types of a statement that was prepared or described.
func (r *Result) Params() []types.OID { return slices.Clone(r.inner().Description().Params) }

// Finish drops the unread rows and says how the request ended.
//
// A query's success is provisional: its group can still fail, even at the Sync
// itself, where deferred constraints are checked. A Sync's result has the first
// error of its group, and nil there is final.
func (r *Result) Finish() (conn.CommandTag, error) {
	tag, err := r.inner().Finish()
	return conn.CommandTag(tag), err
}
