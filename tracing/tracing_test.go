package tracing_test

import (
	"bytes"
	"context"
	"database/sql"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"log/slog"
	"math/big"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pqwire/pqwire/conn"
	pgcopy "github.com/pqwire/pqwire/copy"
	"github.com/pqwire/pqwire/fastpath"
	"github.com/pqwire/pqwire/internal/testing/pgtest"
	"github.com/pqwire/pqwire/pipeline"
	"github.com/pqwire/pqwire/pool"
	"github.com/pqwire/pqwire/tracing"
)

func TestMain(m *testing.M) { pgtest.Main(m) }

// A recorder lists the operations that have ended.
type recorder struct {
	mu    sync.Mutex
	open  int
	ended []string
}

func (r *recorder) Start(_ context.Context, op tracing.Operation) func(tracing.Outcome) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.open++
	return func(outcome tracing.Outcome) {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.open--
		r.ended = append(r.ended, fmt.Sprintf("%s|%s|%s|%t", op.Kind, op.SQL, outcome.Tag, outcome.Err == nil))
	}
}

// take returns the operations since the last call, and requires that none is open.
func (r *recorder) take(t *testing.T) (ended []string) {
	t.Helper()
	r.mu.Lock()
	defer r.mu.Unlock()
	require.Zero(t, r.open)
	ended, r.ended = r.ended, nil
	return ended
}

func traced(t *testing.T, tracer tracing.Tracer) *conn.Config {
	t.Helper()
	config, err := conn.ParseConfig(pgtest.DSN(t) + " cancel_grace_period=30s")
	require.NoError(t, err)
	config.Tracer = tracer
	return config
}

func TestEveryKindOfOperationIsTracedOnce(t *testing.T) {
	ctx, r := t.Context(), new(recorder)
	c, err := conn.ConnectConfig(ctx, traced(t, r))
	require.NoError(t, err)
	defer c.Close()
	assert.Equal(t, []string{"connect|||true"}, r.take(t))

	stmt, err := c.Prepare(ctx, "VALUES (1), (2)")
	require.NoError(t, err)
	_, err = conn.Collect[int](stmt.Query(ctx))
	require.NoError(t, err)
	assert.Equal(t, []string{"prepare|VALUES (1), (2)||true", "query|VALUES (1), (2)|SELECT 2|true"}, r.take(t))

	_, err = pgcopy.To(ctx, c, "COPY (SELECT 1) TO STDOUT", io.Discard)
	require.NoError(t, err)
	assert.Equal(t, []string{"copy|COPY (SELECT 1) TO STDOUT|COPY 1|true"}, r.take(t))

	var batch pipeline.Batch
	batch.Add("SELEC")
	_, err = batch.Exec(ctx, c)
	require.Error(t, err)
	assert.Equal(t, []string{"pipeline|||false"}, r.take(t))

	const int4abs = 1251
	require.NoError(t, fastpath.Do(ctx, c, fastpath.ByOID(int4abs), nil, fastpath.Text("-1")))
	assert.Regexp(t, `^\[fastpath\|[^|]*\|\|true\]$`, fmt.Sprint(r.take(t)))

	brief, cancel := context.WithTimeout(ctx, 200*time.Millisecond)
	defer cancel()
	_, err = c.Exec(brief, "SELECT pg_sleep(600)")
	require.ErrorIs(t, err, context.DeadlineExceeded)
	if ended := r.take(t); conn.SafeToRetry(err) { // the deadline passed before it was sent
		assert.Len(t, ended, 1)
	} else {
		assert.Equal(t, []string{"cancel|||true", "query|SELECT pg_sleep(600)||false"}, ended)
	}
}

func TestSharedStatementsAreTraced(t *testing.T) {
	r := new(recorder)
	p, err := pool.ConnectConfig(t.Context(), traced(t, r), pool.Config{MaxConns: 1, Share: true})
	require.NoError(t, err)
	defer p.Close()
	r.take(t)
	for p.Stats().Shared == 0 {
		var wg sync.WaitGroup
		for range 8 {
			wg.Go(func() { assert.NoError(t, p.QueryRow(t.Context(), "SELECT 1").Scan(nil)) })
		}
		wg.Wait()
		assert.Equal(t, strings.Repeat("query|SELECT 1|SELECT 1|true", 8), strings.Join(r.take(t), ""))
	}
}

func TestLogShowsArgumentsOnlyIfAsked(t *testing.T) {
	for _, args := range []bool{false, true} {
		var out bytes.Buffer
		logger := slog.New(slog.NewTextHandler(&out, nil))
		c, err := conn.ConnectConfig(t.Context(), traced(t, tracing.Log(logger, tracing.LogOptions{Level: slog.LevelDebug, Args: args})))
		require.NoError(t, err)
		assert.Empty(t, out.String(), "success is below the handler's level")
		_, err = c.Exec(t.Context(), "SELECT $1::int", "private")
		require.ErrorContains(t, err, "private")
		_, err = c.Exec(t.Context(), "ALTER ROLE missing PASSWORD 'tulip'")
		require.Error(t, err)
		if !args {
			_, err = c.Exec(t.Context(), "ALTER ROLE PASSWORD 'tulip'")
			require.ErrorContains(t, err, "tulip")
		}
		c.Close()

		assert.Regexp(t, `level=ERROR msg=query .* sql="SELECT \$1::int" .*SQLSTATE 22P02`, out.String())
		assert.Equal(t, args, strings.Contains(out.String(), "private"))
		assert.NotContains(t, out.String(), "tulip")
	}
}

// A tracerFunc is a Tracer made of its Start method.
type tracerFunc func(tracing.Operation) func(tracing.Outcome)

func (f tracerFunc) Start(_ context.Context, op tracing.Operation) func(tracing.Outcome) {
	return f(op)
}

func TestPanicOfATracerIsLoggedAndHarmsNothing(t *testing.T) {
	var out bytes.Buffer
	log.SetOutput(&out)
	defer log.SetOutput(os.Stderr)
	for _, atStart := range []bool{true, false} {
		out.Reset()
		p, err := pool.ConnectConfig(t.Context(), traced(t, tracerFunc(func(tracing.Operation) func(tracing.Outcome) {
			if atStart {
				panic("bug")
			}
			return func(tracing.Outcome) { panic("bug") }
		})), pool.Config{MaxConns: 1, Share: true})
		require.NoError(t, err)
		for p.Stats().Shared == 0 {
			var wg sync.WaitGroup
			for range 8 {
				wg.Go(func() {
					got, err := conn.Collect[int](p.Query(t.Context(), "VALUES (1), (2)"))
					assert.NoError(t, err)
					assert.Equal(t, []int{1, 2}, got)
				})
			}
			wg.Wait()
		}
		require.NoError(t, p.Ping(t.Context()))
		brief, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
		err = p.WithConn(t.Context(), func(c *conn.Conn) error { return c.QueryRow(brief, "SELECT pg_sleep(600)").Scan(nil) })
		cancel()
		require.ErrorIs(t, err, context.DeadlineExceeded)
		assert.Zero(t, p.Stats().Closed)
		p.Close()
		assert.Contains(t, out.String(), "the tracer panicked: bug")
	}
}

func TestArgumentsReadAsTheirValues(t *testing.T) {
	var texts []string
	c, err := conn.ConnectConfig(t.Context(), traced(t, tracerFunc(func(op tracing.Operation) func(tracing.Outcome) {
		texts = op.ArgTexts()
		return nil
	})))
	require.NoError(t, err)
	defer c.Close()
	word, moment := "word", time.Date(2024, 2, 29, 1, 2, 3, 0, time.UTC)
	loop := []any{nil}
	loop[0] = loop
	for _, test := range []struct {
		arg  any
		want string
	}{
		{7, "7"}, {1.5, "1.5"}, {true, "true"}, {&word, "word"}, {nil, "NULL"}, {(*int)(nil), "NULL"},
		{[]byte{1, 0xff}, `\x01ff`}, {[]*string{&word, nil}, "{word,NULL}"},
		{&moment, "2024-02-29T01:02:03Z"}, {time.Second, "1s"}, {big.NewInt(5), "5"},
		{sql.NullInt64{Int64: 3, Valid: true}, "3"}, {&sql.Null[string]{V: "unset"}, "NULL"},
		{json.RawMessage(`{"a":1}`), `{"a":1}`}, {map[string]int{"a": 1}, `{"a":1}`},
		{loop, "{{{{{...}}}}}"},
		{"x" + strings.Repeat("é", 1000), "x" + strings.Repeat("é", 99) + "\uFFFD..."},
		{make([]byte, 1<<20), `\x` + strings.Repeat("0", 198) + "..."},
	} {
		_, _ = c.Exec(t.Context(), "SELECT $1::text", test.arg) // one that is refused is traced too
		assert.Equal(t, []string{test.want}, texts)
	}
}
