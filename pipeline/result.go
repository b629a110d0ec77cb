package pipeline

import (
	"cmp"
	"errors"
	"slices"
	"strconv"

	"github.com/pqwire/pqwire/conn"
	"github.com/pqwire/pqwire/internal/result"
	"github.com/pqwire/pqwire/types"
)

// A Receiver reads results, in the order of their requests.
type Receiver struct{ pipe *pipe }

// Next moves to the next result, past any unread rows of the current one.
//
// In a [Pipeline] it sends what is queued if it has to, and returns false when
// every request so far has had its result. In a [Stream] it waits for the
// sender, and returns false only after that has returned.
func (r *Receiver) Next() bool {
	r.pipe.resume()
	defer r.pipe.suspend()
	return r.pipe.advance()
}

// advance is Receiver.Next for a caller that holds the exchange.
func (p *pipe) advance() bool {
	r := &p.result
	if r.rows != nil {
		r.rows.Detach(errMovedOn)
		r.rows = nil
	}
	r.skipRows()
	for res := &r.cursor.Result; !p.buffer.Next(res); {
		ended := p.duplex != nil && p.duplex.sendingEnded.Load()
		switch {
		case p.buffer.Err() != nil:
			return false
		case p.queue.Next(res):
			return r.start()
		case ended, p.duplex == nil && p.queue.Staged() == 0:
			return false
		case p.duplex != nil:
			<-p.duplex.work
		default:
			_ = p.flush() // if it fails, the results say so
		}
	}
	return r.start()
}

// Result returns the current result, which is valid until the next call of Next.
func (r *Receiver) Result() *Result { return &r.pipe.result }

// A Kind says which request a result belongs to.
type Kind int

// The kinds are named after the methods of [Sender].
const (
	KindQuery     Kind = Kind(result.KindQuery) // also QueryPrepared
	KindPrepare   Kind = Kind(result.KindPrepare)
	KindDescribe  Kind = Kind(result.KindDescribe)
	KindCloseStmt Kind = Kind(result.KindCloseStmt)
	KindSync      Kind = Kind(result.KindSync)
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
type Result struct {
	p        *pipe
	cursor   result.Cursor
	rows     *result.Rows // what Rows has returned for this result
	groupErr error        // the first error of the sync group so far
}

func (r *Result) start() bool {
	if r.cursor.Start(); !r.cursor.Result.Open() {
		r.end()
	}
	return true
}

// end is called once for each result, when it has been read to its end.
func (r *Result) end() {
	p, res := r.p, &r.cursor.Result
	if res.Live() {
		if p.queue.Finish(res); p.duplex != nil {
			p.duplex.answered(p.queue.Answered())
		}
	}
	if r.groupErr = cmp.Or(r.groupErr, res.Err); res.Kind == result.KindSync {
		res.Err, r.groupErr = r.groupErr, nil
	}
}

func (r *Result) skipRows() {
	if r.cursor.Leave(); r.cursor.Result.Open() {
		r.cursor.Result.Skip()
		r.end()
	}
}

// Kind says which request this answers.
func (r *Result) Kind() Kind { return Kind(r.cursor.Result.Kind) }

// Next moves to the next row. It returns false at the end or on an error, which
// Finish tells apart.
func (r *Result) Next() bool {
	if !r.cursor.Result.Open() {
		return false
	}
	r.p.resume()
	defer r.p.suspend()
	more := r.cursor.Next()
	if !more {
		r.end()
	}
	return more
}

// Scan is [conn.Rows.Scan] for the current row. If the request has failed it
// returns that error.
func (r *Result) Scan(dest ...any) error { return r.cursor.Scan(dest) }

// RawValues is [conn.Rows.RawValues] for the current row.
func (r *Result) RawValues() [][]byte { return r.cursor.RawValues() }

// Columns describes the rows of a query, or of a statement that was prepared or
// described. It is nil if there are none.
func (r *Result) Columns() []conn.Column { return slices.Clone(r.cursor.Result.Columns) }

// Rows returns the unread rows as Query would, for [conn.Collect], [conn.One] and
// [conn.All] or for code that takes a *conn.Rows. They last as long as the Result, and
// closing them is Finish.
//
//	users, err := conn.Collect[User](r.Rows())
func (r *Result) Rows() (*conn.Rows, error) {
	res := &r.cursor.Result
	if res.Err != nil {
		return (*conn.Rows)(result.FailedRows(res.Err)), res.Err
	}
	if r.rows == nil {
		r.rows = result.RowsFrom(rowSource{r}, res.Columns)
	}
	return (*conn.Rows)(r.rows), nil
}

var errMovedOn = errors.New("the rows were not read to their end before the next result: read or close them first")

// rowSource is a Result as a result.Source.
type rowSource struct{ *Result }

func (s rowSource) Cursor() *result.Cursor { return &s.cursor }

func (s rowSource) Finish() (result.CommandTag, error) {
	tag, err := s.Result.Finish()
	return result.CommandTag(tag), err
}

// Params are the parameter types of a statement that was prepared or described.
func (r *Result) Params() []types.OID { return append([]types.OID(nil), r.cursor.Result.Params...) }

// Finish drops the unread rows and says how the request ended.
//
// A query's success is provisional: its group can still fail, even at the Sync
// itself, where deferred constraints are checked. A Sync's result has the first
// error of its group, and nil there is final.
func (r *Result) Finish() (conn.CommandTag, error) {
	res := &r.cursor.Result
	if res.Open() {
		r.p.resume()
		defer r.p.suspend()
		r.skipRows()
	}
	return conn.CommandTag(res.Tag), res.Err
}
