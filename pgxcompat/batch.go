package pgxcompat

import (
	"cmp"
	"context"
	"errors"
	"reflect"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/pqwire/pqwire/conn"
	"github.com/pqwire/pqwire/pipeline"
)

var (
	errNoMoreResults = errors.New("the batch has no more results")
	errBatchClosed   = errors.New("the batch is closed")
)

// batchResults is a pgx.BatchResults: one sync group of a pipeline.
type batchResults struct {
	*adapter
	ctx     context.Context
	queries []*pgx.QueuedQuery
	chosen  map[int]bool // the queries whose formats the caller chose

	m        *typeMap
	held     *conn.Held         // nil if there was none to be had
	pipeline *pipeline.Pipeline // nil if it could not be started
	tx       *tx                // that the batch begins, and which then has held

	taken    int       // how many results have been started on
	rows     *rows     // of the latest
	readFrom time.Time // when that was started on, if there is a tracer
	err      error
	closed   bool
}

// SendBatch sends the queries in one round trip. Unless they have transaction commands,
// they take effect together or not at all. The results must be closed.
func (q *querier) SendBatch(ctx context.Context, batch *pgx.Batch) pgx.BatchResults {
	b := &batchResults{adapter: q.adapter, ctx: q.tracers.startBatch(ctx, batch), queries: batch.QueuedQueries, m: q.maps.get()}
	// This is the only way to learn whether Batch.BeginTx was called.
	if pgx.FailedBatchResults(batch, errBatchClosed).Tx() != nil {
		b.tx = q.plainTx(commitQueryOf(batch))
	}
	sent := false
	defer func() {
		if !sent { // a rewriter or a Valuer may have panicked
			b.release()
		}
	}()
	b.err = translate(b.send(q))
	sent = b.err == nil
	return b
}

// commitQueryOf returns the CommitQuery that Batch.BeginTx was given, which pgx does not
// export. It may be one that must not become a COMMIT, such as PREPARE TRANSACTION.
func commitQueryOf(batch *pgx.Batch) string {
	fields := reflect.ValueOf(batch).Elem()
	for i := range fields.NumField() {
		if field := reflect.Indirect(fields.Field(i)); field.IsValid() && field.Type() == reflect.TypeFor[pgx.TxOptions]() {
			return field.FieldByName("CommitQuery").String()
		}
	}
	return ""
}

func (b *batchResults) send(q *querier) (err error) {
	if b.tx == nil {
		b.held, err = q.target.Acquire(b.ctx)
	} else {
		err = b.tx.acquire(b.ctx, q.target)
		b.held, b.tx.inBatch = b.tx.held, true
	}
	if err != nil {
		return err
	}
	if b.pipeline, err = pipeline.Start(b.ctx, b.held.Conn); err != nil {
		return err
	}
	for i, query := range b.queries {
		s, err := q.statement(b.ctx, query.SQL, query.Arguments)
		if err == nil {
			err = b.pipeline.Query(s.sql, b.m.bind(s.args, s.formatsIn(b.m))...)
		}
		if err != nil {
			return err
		}
		if s.formats != nil {
			if b.chosen == nil {
				b.chosen = map[int]bool{}
			}
			b.chosen[i] = true
		}
	}
	return b.pipeline.Sync()
}

// next closes the current result and moves to the one after it.
func (b *batchResults) next() (*pipeline.Result, error) {
	if b.rows != nil {
		b.rows.Close()
	}
	switch {
	case b.err != nil:
		return nil, b.err
	case b.closed:
		return nil, errBatchClosed
	case b.taken == len(b.queries):
		return nil, errNoMoreResults
	}
	if b.taken++; b.tracers != nil {
		b.readFrom = time.Now()
	}
	if !b.pipeline.Next() {
		b.ended(pgconn.CommandTag{}, cmp.Or(translate(b.pipeline.Close()), errNoMoreResults))
		return nil, b.err
	}
	return b.pipeline.Result(), nil
}

// ended is told how the current result ended.
func (b *batchResults) ended(tag pgconn.CommandTag, err error) {
	b.rows, b.err = nil, cmp.Or(b.err, err)
	if b.tracers != nil {
		query := b.queries[b.taken-1]
		b.tracers.batchQuery(b.ctx, pgx.TraceBatchQueryData{SQL: query.SQL, Args: query.Arguments, CommandTag: tag, Err: err, ReadStartTime: b.readFrom})
	}
}

func (b *batchResults) Exec() (pgconn.CommandTag, error) {
	result, err := b.next()
	if err != nil {
		return pgconn.CommandTag{}, err
	}
	tag, err := result.Finish()
	b.ended(commandTag(tag), translate(err))
	return commandTag(tag), b.err
}

func (b *batchResults) Query() (pgx.Rows, error) {
	r := b.query()
	return r, r.err
}

func (b *batchResults) QueryRow() pgx.Row { return (*row)(b.query()) }

func (b *batchResults) query() *rows {
	result, err := b.next()
	if err != nil {
		return &rows{err: err}
	}
	r := &rows{batch: b, m: b.m}
	b.rows = r
	if r.open(result, !b.chosen[b.taken-1]); r.columns == nil { // it failed, or has no rows
		r.Close()
	}
	return r
}

func (b *batchResults) Tx() pgx.Tx {
	if b.tx == nil {
		return nil
	}
	return b.tx
}

func (b *batchResults) Close() error {
	if b.closed {
		return b.err
	}
	defer func() { // a callback may panic
		if b.closed { // by a callback
			return
		}
		b.release()
		b.closed = true
		b.maps.put(b.m)
		b.tracers.endBatch(b.ctx, b.err)
	}()
	for b.err == nil && b.taken < len(b.queries) {
		taken := b.taken
		if callback := b.queries[taken].Fn; callback != nil {
			if err := callback(b); err != nil {
				b.err = err
			}
		}
		if b.taken == taken {
			_, _ = b.Exec() // b keeps the error
		}
	}
	b.release()
	return b.err
}

// release ends the pipeline, and gives the connection back unless a transaction keeps it.
func (b *batchResults) release() {
	if b.rows != nil {
		b.rows.Close()
	}
	if b.pipeline != nil {
		b.err = cmp.Or(b.err, translate(b.pipeline.Close()))
	}
	switch {
	case b.held == nil:
	case b.tx == nil:
		b.held.Release()
	default:
		if b.tx.inBatch = false; b.tx.ended() || b.held.IsClosed() {
			b.tx.end()
		}
	}
	b.held, b.pipeline = nil, nil
}
