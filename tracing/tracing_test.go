package tracing_test

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"log"
	"log/slog"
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
	"github.com/pqwire/pqwire/internal/pgtest"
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
		c.Close()

		assert.Regexp(t, `level=ERROR msg=query .* sql="SELECT \$1::int" .*SQLSTATE 22P02`, out.String())
		assert.Equal(t, args, strings.Contains(out.String(), "private"))
		assert.NotContains(t, out.String(), "tulip")
	}
}

func ExampleLog() {
	brief := func(_ []string, a slog.Attr) slog.Attr {
		if a.Key == slog.MessageKey || a.Key == "sql" || a.Key == "tag" {
			return a
		}
		return slog.Attr{}
	}
	logger := slog.New(slog.NewTextHandler(os.Stdout, &slog.HandlerOptions{ReplaceAttr: brief}))

	ctx := context.Background()
	config, err := conn.ParseConfig(os.Getenv("DATABASE_URL"))
	if err != nil {
		log.Fatal(err)
	}
	config.Tracer = tracing.Log(logger, tracing.LogOptions{})
	c, err := conn.ConnectConfig(ctx, config)
	if err != nil {
		log.Fatal(err)
	}
	defer c.Close()
	if _, err := c.Exec(ctx, "SELECT $1::text", "not logged"); err != nil {
		log.Fatal(err)
	}
	// Output:
	// msg=connect
	// msg=query sql="SELECT $1::text" tag="SELECT 1"
}
