package mixtest

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"
	"testing/iotest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/pqwire/pqwire/conn"
	pgcopy "github.com/pqwire/pqwire/copy"
	"github.com/pqwire/pqwire/fastpath"
	"github.com/pqwire/pqwire/pipeline"
)

var operations map[string]func(*world)

func init() { // operations nest, so the map refers to itself
	operations = map[string]func(*world){
		"begin": (*world).begin, "end": (*world).end,
		"exec": (*world).exec, "script": (*world).script, "delete": (*world).deleteRows, "misuse": (*world).misuse,
		"rows": (*world).rows, "drop statements": (*world).dropStatements,
		"copy from": (*world).copyFrom, "copy to": (*world).copyTo, "copy writer": (*world).copyWriter, "copy reader": (*world).copyReader,
		"batch": (*world).batch, "pipeline": (*world).pipeline, "stream": (*world).stream,
		"call": (*world).call, "calls": (*world).calls,
		"import": (*world).importObject, "export": (*world).exportObject, "edit": (*world).editObject, "unlink": (*world).unlinkObject,
	}
}

var errBroken = errors.New("the caller's reader or writer broke")

func (w *world) begin() {
	if w.depth > 0 || w.failed {
		return
	}
	inner := level{ids: slices.Clone(w.top().ids), objects: maps.Clone(w.top().objects)}
	var err error
	if w.inTx() {
		inner.tx, err = w.top().tx.Begin(w.ctx)
	} else {
		inner.tx, err = w.c.Begin(w.ctx)
	}
	require.NoError(w, err)
	w.levels = append(w.levels, inner)
}

func (w *world) end() {
	if w.depth > 0 || !w.inTx() {
		return
	}
	inner := *w.top()
	w.levels = w.levels[:len(w.levels)-1]
	switch {
	case pick(w, false, true):
		require.NoError(w, inner.tx.Rollback(w.ctx))
	case w.failed:
		require.ErrorIs(w, inner.tx.Commit(w.ctx), conn.ErrTxRolledBack)
	default:
		require.NoError(w, inner.tx.Commit(w.ctx))
		w.top().ids, w.top().objects = inner.ids, inner.objects
	}
	w.failed = false
}

func (w *world) exec() {
	j := w.newJob(1)
	_, err := w.c.Exec(j.ctx, "INSERT INTO t VALUES ($1, $2)", j.ids[0], pick[any](w, nil, time.Second))
	w.settle(j, err)
}

func (w *world) script() {
	j := w.newJob(2)
	_, err := w.c.Exec(j.ctx, fmt.Sprintf("SELECT put(%d); SELECT put(%d)", j.ids[0], j.ids[1]))
	w.settle(j, err)
}

func (w *world) deleteRows() {
	every := pick(w, 1, 2, 3)
	tag, err := w.c.Exec(w.ctx, "DELETE FROM t WHERE id % $1 = 0", every)
	if top := w.top(); w.succeeded(err) {
		before := len(top.ids)
		top.ids = slices.DeleteFunc(top.ids, func(id int) bool { return id%every == 0 })
		require.EqualValues(w, before-len(top.ids), tag.RowsAffected())
	}
}

func (w *world) dropStatements() {
	if !w.inTx() && w.depth == 0 {
		_, err := w.c.Exec(w.ctx, pick(w, "DEALLOCATE ALL", "DO $$BEGIN EXECUTE 'DEALLOCATE ALL'; END$$"))
		require.NoError(w, err)
	}
}

func (w *world) misuse() {
	_, err := w.c.Exec(w.ctx, pick(w, "COPY t FROM STDIN", "SELECT put(1000000); COPY t FROM STDIN", "COPY t TO STDOUT", insert, "nonsense"))
	require.Error(w, err)
	w.mayHaveFailed()
}

// wideRows is more than a socket's first buffer, so that it is still on its way
// when something else wants the connection.
const wideRows = "SELECT id, repeat('x', 2000) FROM t ORDER BY id"

type rowSource interface {
	Next() bool
	Scan(...any) error
}

// readAround reads ids, with another operation in the middle.
func (w *world) readAround(rows rowSource, finish func() error) {
	want, got := slices.Clone(w.top().ids), []int{}
	pause, stopEarly := pick(w, 0, 1, len(want)/2), pick(w, false, false, true)
	for {
		if len(got) == pause {
			if w.nested(); stopEarly {
				require.NoError(w, finish())
				return
			}
		}
		if !rows.Next() {
			break
		}
		var id int
		require.NoError(w, rows.Scan(&id, nil))
		got = append(got, id)
	}
	require.NoError(w, finish())
	w.requireIDs(want, got)
}

func (w *world) rows() {
	if rows, err := w.c.Query(w.ctx, wideRows); w.succeeded(err) {
		w.readAround(rows, rows.Close)
	}
}

func (w *world) copyReader() {
	if rows, err := pgcopy.NewReader(w.ctx, w.c, wideRows); w.succeeded(err) {
		w.readAround(rows, rows.Close)
	}
}

func lines(ids []int) string {
	var text strings.Builder
	for _, id := range ids {
		text.WriteString(strconv.Itoa(id) + "\n")
	}
	return text.String()
}

func (w *world) copyFrom() {
	const sql = "COPY t (id) FROM STDIN"
	if pick(w, false, false, true) {
		_, err := pgcopy.From(w.ctx, w.c, sql, io.MultiReader(strings.NewReader("2000000\n"), iotest.ErrReader(errBroken)))
		require.Error(w, err)
		w.failed = w.inTx()
		return
	}
	j := w.newJob(pick(w, 1, 60))
	_, err := pgcopy.From(j.ctx, w.c, sql, strings.NewReader(lines(j.ids)))
	w.settle(j, err)
}

type brokenWriter struct{}

func (brokenWriter) Write([]byte) (int, error) { return 0, errBroken }

func (w *world) copyTo() {
	if pick(w, false, false, true) {
		_, err := pgcopy.To(w.ctx, w.c, "COPY (SELECT generate_series(1, 20000)) TO STDOUT", brokenWriter{})
		require.Error(w, err)
		w.mayHaveFailed()
		return
	}
	var out bytes.Buffer
	if _, err := pgcopy.To(w.ctx, w.c, "COPY (SELECT id FROM t ORDER BY id) TO STDOUT", &out); w.succeeded(err) {
		require.Equal(w, lines(slices.Sorted(slices.Values(w.top().ids))), out.String())
	}
}

func (w *world) copyWriter() {
	j := w.newJob(pick(w, 1, 40))
	writer, err := pgcopy.NewWriter(j.ctx, w.c, pgcopy.Table{Name: "t", Columns: []string{"id"}})
	if err != nil {
		w.settle(j, err)
		return
	}
	defer writer.Abort()
	// Only in a transaction does the model know where the other operation belongs.
	pause := j.fate == succeeds && w.inTx() && len(j.ids) > 1
	if pause {
		require.NoError(w, writer.Write(j.ids[0]))
		w.top().ids, j.ids = append(w.top().ids, j.ids[0]), j.ids[1:]
		w.nested()
	}
	for _, id := range j.ids {
		if writer.Write(id) != nil {
			break
		}
	}
	_, err = writer.Close()
	w.settle(j, err)
}

func (w *world) batch() {
	j := w.newJob(pick(w, 1, 5, 40))
	var batch pipeline.Batch
	for _, id := range j.ids {
		batch.Add([]string{insert, "SELECT put($1)", "INSERT INTO t (id) VALUES ($1)"}[(id+1)%3], id)
	}
	batch.Add(pick(w, "SELECT $1::interval", "EXPLAIN SELECT $1::interval"), pick[any](w, "1s", time.Second))
	_, err := batch.Exec(j.ctx, w.c)
	w.settle(j, err)
}

// queue sends a job as a group. If that fails, the pipeline's end says why.
func queue(s *pipeline.Sender, j *job) {
	for _, id := range j.ids {
		_ = s.Query(insert, id)
	}
	_ = s.Sync()
}

// groupError reads up to the next Sync.
func groupError(r *pipeline.Receiver) (synced bool, err error) {
	for r.Next() {
		if r.Result().Kind() == pipeline.KindSync {
			_, err = r.Result().Finish()
			return true, err
		}
	}
	return false, nil
}

func (w *world) pipeline() {
	if pick(w, false, true) {
		w.pipelineAround()
		return
	}
	j := w.newJob(pick(w, 1, 30))
	p, err := pipeline.Start(j.ctx, w.c)
	if err == nil {
		queue(&p.Sender, j)
		err = p.Close()
	}
	w.settle(j, err)
}

// pipelineAround has groups in flight during another operation, and may then
// abandon one.
func (w *world) pipelineAround() {
	p, err := pipeline.Start(w.ctx, w.c)
	require.NoError(w, err)
	defer p.Close()
	for range pick(w, 1, 3) {
		j := w.newJobWith(pick(w, 1, 4), pick(w, succeeds, succeeds, succeeds, fails))
		queue(&p.Sender, j)
		synced, err := groupError(&p.Receiver)
		require.True(w, synced)
		w.settle(j, err)
	}
	if !w.failed {
		require.NoError(w, errors.Join(p.Query(wideRows), p.Sync()))
		require.True(w, p.Next())
		w.readAround(p.Result(), func() error { _, err := p.Result().Finish(); return err })
	}
	if pick(w, false, true) {
		require.NoError(w, p.Close())
		return
	}
	require.NoError(w, p.Query(insert, 3000000))
	if pick(w, false, true) {
		require.NoError(w, p.Flush())
	}
	require.Error(w, p.Close())
	w.failed = w.inTx()
}

func (w *world) stream() {
	j := w.newJob(pick(w, 1, 30))
	w.settle(j, pipeline.Stream(j.ctx, w.c, func(_ context.Context, s *pipeline.Sender) error {
		queue(s, j)
		return nil
	}, func(r *pipeline.Receiver) error {
		_, err := groupError(r)
		return err
	}))
}

var put = fastpath.BySignature("public.put(int)")

func (w *world) call() {
	j := w.newJob(1)
	id, err := fastpath.Get[int](j.ctx, w.c, put, j.ids[0])
	if w.settle(j, err); err == nil {
		require.Equal(w, j.ids[0], id)
	}
}

func (w *world) calls() {
	jobs, calls := make([]*job, 3), make([]fastpath.Call, 3)
	for i := range jobs {
		jobs[i] = w.newJobWith(1, pick(w, succeeds, succeeds, fails))
		calls[i] = fastpath.Call{Func: put, Args: []any{jobs[i].ids[0]}}
	}
	_ = fastpath.DoAll(w.ctx, w.c, calls) // each call has its own error
	for i, j := range jobs {
		w.settle(j, calls[i].Err)
	}
}
