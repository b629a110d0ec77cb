package mixtest

import (
	"context"
	"flag"
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/pqwire/pqwire/conn"
	"github.com/pqwire/pqwire/internal/testing/pgtest"
	"github.com/pqwire/pqwire/types"
)

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1") // the command line overrides these
	_ = flag.Set("rapid.checks", "40")
	_ = flag.Set("rapid.nofailfile", "true")
	pgtest.Main(m)
}

// Storing a negative id fails, and storing napID blocks until it is cancelled.
const (
	badID  = -1
	napID  = 0
	schema = `
		CREATE TABLE t (id int PRIMARY KEY CHECK (id >= 0), span interval);
		CREATE FUNCTION nap() RETURNS trigger LANGUAGE plpgsql AS
			$$BEGIN RAISE NOTICE 'napping'; PERFORM pg_sleep(600); RETURN NEW; END$$;
		CREATE TRIGGER nap BEFORE INSERT ON t FOR EACH ROW WHEN (NEW.id = 0) EXECUTE FUNCTION nap();
		CREATE FUNCTION put(int) RETURNS int LANGUAGE sql AS 'INSERT INTO t VALUES ($1) RETURNING id'`
	insert = "INSERT INTO t VALUES ($1)"
)

func TestAnyMixLeavesTheConnectionUsableAndInStep(t *testing.T) {
	dsn := pgtest.Database(t, "")
	observer, err := conn.Connect(t.Context(), dsn)
	require.NoError(t, err)
	defer observer.Close()
	_, err = observer.Exec(t.Context(), schema)
	require.NoError(t, err)

	outer := t
	rapid.Check(t, func(t *rapid.T) {
		ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
		defer cancel()
		_, err := observer.Exec(ctx, "DELETE FROM t; SELECT lo_unlink(oid) FROM pg_largeobject_metadata")
		require.NoError(t, err)

		w := &world{T: t, outer: outer, ctx: ctx, observer: observer, levels: []level{{objects: map[types.OID]string{}}}}
		config, err := conn.ParseConfig(fmt.Sprintf("%s cancel_grace_period=30s statement_mode=%s sslmode=%s spool_memory=%d statement_cache_size=%d",
			dsn, pick(w, "auto", "oneshot", "named"), pick(w, "disable", "require"), pick(w, 4096, 1<<22), pick(w, 256, 2)))
		require.NoError(t, err)
		config.OnNotice = w.onNotice
		w.c, err = conn.ConnectConfig(ctx, config)
		require.NoError(t, err)
		defer w.c.Close()

		for range 50 {
			w.step()
		}
		w.check()
	})
}

// A level is what the database holds as seen from one depth: the committed
// state, a transaction, or a savepoint.
type level struct {
	ids     []int
	objects map[types.OID]string
	tx      *conn.Tx
}

// A world is a connection and the model of what it has done.
type world struct {
	*rapid.T
	outer       *testing.T
	ctx         context.Context
	c, observer *conn.Conn

	levels []level
	failed bool // the innermost level is a transaction that has failed
	lastID int
	depth  int // of operations that are open around this one

	napping chan context.CancelFunc
}

// Errorf also logs to the test, as rapid drops the message of a failure that it cannot repeat.
func (w *world) Errorf(format string, args ...any) {
	w.outer.Logf(format, args...)
	w.T.Errorf(format, args...)
}

func pick[T any](w *world, choices ...T) T { return rapid.SampledFrom(choices).Draw(w.T, "choice") }

func (w *world) top() *level { return &w.levels[len(w.levels)-1] }
func (w *world) inTx() bool  { return len(w.levels) > 1 }

// step does one operation, and checks the connection.
func (w *world) step() {
	names := slices.Sorted(maps.Keys(operations))
	if w.failed && w.depth == 0 { // do not linger where everything fails
		names = append(names, slices.Repeat([]string{"end"}, len(names))...)
	}
	operations[pick(w, names...)](w)
	if pick(w, true, true, false) || w.depth > 0 { // the check must not be what tidies up
		w.check()
	}
}

// nested does an operation while another is open.
func (w *world) nested() {
	if w.depth < 3 {
		w.depth++
		w.step()
		w.depth--
	}
}

func (w *world) check() {
	want := conn.TxIdle
	switch {
	case w.failed:
		want = conn.TxFailed
	case w.inTx():
		want = conn.TxOpen
	}
	require.Equal(w, want, w.c.TxStatus())
	require.False(w, w.c.IsClosed())
	if w.failed {
		_, err := w.c.Exec(w.ctx, "SELECT 1")
		w.requireState(err, "25P02")
	} else {
		w.requireHolds(w.c, w.top())
	}
	w.requireHolds(w.observer, &w.levels[0])
}

func (w *world) requireHolds(c *conn.Conn, want *level) {
	w.lastID++
	var echo int
	var ids []int
	var objects []types.OID
	require.NoError(w, c.QueryRow(w.ctx, "SELECT $1::int, array(SELECT id FROM t ORDER BY 1), array(SELECT oid FROM pg_largeobject_metadata)",
		w.lastID).Scan(&echo, &ids, &objects))
	require.Equal(w, w.lastID, echo)
	w.requireIDs(want.ids, ids)
	require.ElementsMatch(w, slices.Collect(maps.Keys(want.objects)), objects)
}

func (w *world) requireIDs(want, got []int) {
	require.True(w, slices.Equal(slices.Sorted(slices.Values(want)), got), "want %v, got %v", want, got)
}

func (w *world) requireState(err error, sqlState string) {
	var e *conn.Error
	require.ErrorAs(w, err, &e)
	require.Equal(w, sqlState, e.Code, "%v", err)
}

// A fate is what is arranged to happen to an operation.
type fate string

const (
	succeeds  fate = "succeeds"
	fails     fate = "fails"     // on the server
	cancelled fate = "cancelled" // while the server is at it
	raced     fate = "raced"     // its context ends at any moment
)

// A job is some rows to store, all or none.
type job struct {
	ctx  context.Context
	stop context.CancelFunc
	fate fate
	ids  []int
}

func (w *world) newJob(size int) *job {
	return w.newJobWith(size, pick(w, succeeds, succeeds, succeeds, succeeds, fails, cancelled, raced))
}

func (w *world) newJobWith(size int, f fate) *job {
	j := &job{fate: f}
	for range size {
		w.lastID++
		j.ids = append(j.ids, w.lastID)
	}
	j.ctx, j.stop = context.WithCancel(w.ctx)
	switch at := pick(w, 0, size/2, size-1); f {
	case fails:
		j.ids[at] = badID
	case cancelled:
		j.ids[at] = napID
		w.napping = make(chan context.CancelFunc, 1)
		w.napping <- j.stop
	case raced:
		time.AfterFunc(time.Duration(rapid.IntRange(0, 1500).Draw(w.T, "µs"))*time.Microsecond, j.stop)
	case succeeds:
	}
	return j
}

func (w *world) onNotice(notice *conn.Notice) {
	if notice.Message != "napping" {
		return
	}
	select {
	case stop := <-w.napping:
		stop()
	default:
	}
}

// settle checks a job's error against its fate, and enters it in the model.
func (w *world) settle(j *job, err error) {
	j.stop()
	require.NotErrorIs(w, err, conn.ErrClosed)
	switch {
	case w.failed:
		require.Error(w, err)
	case j.fate == fails:
		w.requireState(err, "23514")
		w.failed = w.inTx()
	case j.fate == cancelled:
		require.ErrorIs(w, err, context.Canceled)
		w.failed = w.inTx()
	case j.fate == raced && err != nil:
		require.ErrorIs(w, err, context.Canceled)
		w.mayHaveFailed()
	default:
		require.NoError(w, err)
		w.top().ids = append(w.top().ids, j.ids...)
	}
}

// mayHaveFailed is for an error that need not have reached the server. The next
// check still holds the status to account.
func (w *world) mayHaveFailed() {
	w.failed = w.failed || w.inTx() && w.c.TxStatus() == conn.TxFailed
}

// succeeded checks the error of an operation that only a failed transaction stops.
func (w *world) succeeded(err error) bool {
	if w.failed {
		require.Error(w, err)
		return false
	}
	require.NoError(w, err)
	return true
}
