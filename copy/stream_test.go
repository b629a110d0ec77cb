package pgcopy_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"runtime"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pqwire/pqwire/conn"
	pgcopy "github.com/pqwire/pqwire/copy"
	"github.com/pqwire/pqwire/internal/testing/cluster"
	"github.com/pqwire/pqwire/internal/testing/netfault"
	"github.com/pqwire/pqwire/internal/testing/pgtest"
)

var errBroken = errors.New("broken on purpose")

const endlessOut = "copy (select generate_series(1, 1e15::int8)) to stdout"

// endlessItems yields valid rows for ever.
func endlessItems() io.Reader {
	var id int
	var rest []byte
	return readerFunc(func(p []byte) (int, error) {
		if len(rest) == 0 {
			id++
			rest = fmt.Appendf(nil, "%d\t%0200d\n", id+100, 0)
		}
		n := copy(p, rest)
		rest = rest[n:]
		return n, nil
	})
}

func then(data string, r readerFunc) io.Reader { return io.MultiReader(strings.NewReader(data), r) }

// blockForever returns a function that blocks until the test ends.
func blockForever(t *testing.T, first func()) func([]byte) (int, error) {
	ended := t.Context().Done()
	return func([]byte) (int, error) {
		first()
		<-ended
		return 0, errBroken
	}
}

func TestStreamsRoundTripInEveryFormat(t *testing.T) {
	c := openItems(t)
	run(t, c, `insert into items select i, nullif(repeat(E'é\t\\,"\n', i % 5), '') from generate_series(1, 5000) i;
		insert into items values (0, repeat('wide', 100000)); create table "a ""copy"".t" (like items)`)
	target := pgcopy.Table{Schema: value[string](t, c, "select current_schema()"), Name: `a "copy".t`, Columns: []string{"id", "name"}}
	null := `it's \null`
	for _, s := range []pgcopy.Statement{
		{},
		{Format: pgcopy.Binary},
		{Format: pgcopy.Text, Delimiter: '|', Null: new(string), Encoding: "LATIN1"},
		{Format: pgcopy.CSV, Header: true, Quote: '\'', Escape: '\\', Delimiter: ';'},
		{Format: pgcopy.CSV, Null: &null},
	} {
		var data bytes.Buffer
		var got, sent pgcopy.Progress
		s.Table = items
		rows, err := pgcopy.To(t.Context(), c, s.ToStdout(), &data, pgcopy.WithProgress(func(p pgcopy.Progress) { got = p }))
		require.NoError(t, err)
		assert.EqualValues(t, 5001, rows)
		assert.EqualValues(t, data.Len(), got.Bytes)
		assert.InDelta(t, rows, got.Rows, 1)

		s.Table = target
		reports := 0
		rows, err = pgcopy.From(t.Context(), c, s.FromStdin(), iotest.DataErrReader(&data),
			pgcopy.WithProgress(func(p pgcopy.Progress) { sent, reports = p, reports+1 }))
		require.NoError(t, err)
		assert.Equal(t, pgcopy.Progress{Bytes: got.Bytes, Rows: 5001}, sent)
		assert.Greater(t, reports, 1)
		assert.EqualValues(t, 5001, rows)
		assert.Zero(t, value[int](t, c, `select count(*) from (table items except table "a ""copy"".t") missing`))
		run(t, c, `truncate "a ""copy"".t"`)
	}
}

func TestStatementOptionsReachTheServer(t *testing.T) {
	c := openItems(t)
	from := func(s pgcopy.Statement, data string) (int64, error) {
		s.Table, s.Format = items, pgcopy.CSV
		return pgcopy.From(t.Context(), c, s.FromStdin(), strings.NewReader(data))
	}
	run(t, c, "begin; truncate items; alter table items alter name set default 'unnamed'")
	_, err := from(pgcopy.Statement{ForceNotNull: []string{"name"}, Freeze: true}, "1,\n")
	require.NoError(t, err)
	run(t, c, "commit")
	_, err = from(pgcopy.Statement{ForceNull: []string{"name"}}, "2,\"\"\n")
	require.NoError(t, err)
	for want, s := range map[string]pgcopy.Statement{
		"\"1\",\"\"\n\"2\",\n":  {ForceQuoteAll: true},
		"id,name\n1,\"\"\n2,\n": {ForceQuote: []string{"name"}, Header: true},
	} {
		var data strings.Builder
		s.Query, s.Format = "table items order by id -- sorted", pgcopy.CSV
		_, err = pgcopy.To(t.Context(), c, s.ToStdout(), &data)
		require.NoError(t, err)
		assert.Equal(t, want, data.String())
	}
	for since, try := range map[int]func() (int64, error){
		15: func() (int64, error) { return from(pgcopy.Statement{MatchHeader: true}, "id,name\n15,a\n") },
		16: func() (int64, error) { mark := "D"; return from(pgcopy.Statement{Default: &mark}, "16,D\n") },
		17: func() (int64, error) { return from(pgcopy.Statement{IgnoreErrors: true}, "x,a\n17,a\n") },
		18: func() (int64, error) {
			return from(pgcopy.Statement{IgnoreErrors: true, RejectLimit: 1}, "x,a\n18,a\n")
		},
	} {
		if rows, err := try(); c.ServerVersion() < since*10000 {
			requireState(t, err, "42601")
		} else {
			require.NoError(t, err)
			assert.EqualValues(t, 1, rows)
		}
	}
}

func TestWrongStatementIsRefusedBeforeItRuns(t *testing.T) {
	c := openItems(t)
	for _, sql := range []string{"insert into items values (1)", "copy items from stdin; insert into items values (1)", "copy items from stdin\x00"} {
		_, err := pgcopy.From(t.Context(), c, sql, strings.NewReader(""))
		assert.True(t, conn.SafeToRetry(err), "%v", err)
		_, err = pgcopy.To(t.Context(), c, sql, io.Discard)
		assert.True(t, conn.SafeToRetry(err), "%v", err)
		_, err = pgcopy.Both(t.Context(), c, sql)
		assert.True(t, conn.SafeToRetry(err), "%v", err)
	}
	_, err := pgcopy.From(t.Context(), c, "copy items to stdout", strings.NewReader(""))
	require.ErrorContains(t, err, "pgcopy.To")
	requireNothingStored(t, c)
}

func TestCopyThroughExecOrQueryNamesTheRightCall(t *testing.T) {
	for _, mode := range []string{"auto", "oneshot", "named"} {
		c := open(t, pgtest.Schema(t)+" statement_mode="+mode)
		run(t, c, createItems)
		for sql, want := range map[string]string{
			itemsIn: "pgcopy.From", "insert into items values (1); " + itemsIn: "pgcopy.From",
			endlessOut: "pgcopy.To", "select 1; copy items to stdout; select 2": "pgcopy.To",
		} {
			_, err := c.Exec(t.Context(), sql)
			require.ErrorContains(t, err, want)
			_, err = c.Query(t.Context(), sql)
			require.ErrorContains(t, err, want)
			requireNothingStored(t, c)
		}
	}
}

func TestServerErrorEndsAnUploadEarly(t *testing.T) {
	c := openItems(t)
	for _, rest := range []io.Reader{endlessItems(), readerFunc(blockForever(t, func() {}))} {
		_, err := pgcopy.From(t.Context(), c, itemsIn, io.MultiReader(strings.NewReader("1\ta\nx\tb\n2\tc\n"), rest))
		requireState(t, err, "22P02")
		requireLine(t, err, 2, "id")
		require.ErrorContains(t, err, `line 2, column "id"`)
		requireNothingStored(t, c)
	}
	run(t, c, "create view fixed as select 1")
	_, err := pgcopy.From(t.Context(), c, "copy fixed from stdin", endlessItems())
	requireState(t, err, "42809")
	requireNothingStored(t, c)
}

func TestFailingReaderStoresNothing(t *testing.T) {
	c := openItems(t)
	for want, fail := range map[error]readerFunc{
		errBroken:           func([]byte) (int, error) { return 0, errBroken },
		io.ErrUnexpectedEOF: func([]byte) (int, error) { return 0, io.ErrUnexpectedEOF },
		io.ErrNoProgress:    func([]byte) (int, error) { return 0, nil },
	} {
		_, err := pgcopy.From(t.Context(), c, itemsIn, io.MultiReader(io.LimitReader(endlessItems(), 200_000), fail))
		require.ErrorIs(t, err, want)
		requireNothingStored(t, c)
	}
	_, err := pgcopy.From(t.Context(), c, itemsIn, then("1\ta\n", func([]byte) (int, error) { return 0, c.Ping(t.Context()) }))
	require.ErrorContains(t, err, "reading the data")
	requireNothingStored(t, c)
}

func TestFailingWriterCommitsNothing(t *testing.T) {
	c := openItems(t)
	for _, sql := range []string{endlessOut, "copy (insert into items values (1) returning id) to stdout"} {
		_, err := pgcopy.To(t.Context(), c, sql, writerFunc(func([]byte) (int, error) { return 0, errBroken }))
		require.ErrorIs(t, err, errBroken)
		_, err = pgcopy.To(t.Context(), c, sql, writerFunc(func([]byte) (int, error) { return 1, nil }))
		require.ErrorIs(t, err, io.ErrShortWrite)
		requireNothingStored(t, c)
	}
	_, err := pgcopy.To(t.Context(), c, "copy (insert into items values (1) returning id) to stdout", io.Discard)
	require.NoError(t, err)
	assert.Equal(t, 1, value[int](t, c, countItems))
}

func TestServerErrorFollowsTheRowsBeforeIt(t *testing.T) {
	c := openItems(t)
	var data strings.Builder
	_, err := pgcopy.To(t.Context(), c, "copy (select 2 / i from generate_series(2, 0, -1) i) to stdout", &data)
	requireState(t, err, "22012")
	assert.Equal(t, "1\n2\n", data.String())
	requireNothingStored(t, c)
}

func TestPanicReachesTheCallerAndKeepsTheSession(t *testing.T) {
	c := openItems(t)
	explode := func([]byte) (int, error) { panic(errBroken) }
	inProgress := pgcopy.WithProgress(func(pgcopy.Progress) { panic(errBroken) })
	for _, call := range []func(){
		func() { _, _ = pgcopy.From(t.Context(), c, itemsIn, then("1\ta\n", explode)) },
		func() { _, _ = pgcopy.From(t.Context(), c, itemsIn, endlessItems(), inProgress) },
		func() { _, _ = pgcopy.To(t.Context(), c, endlessOut, writerFunc(explode)) },
		func() { _, _ = pgcopy.To(t.Context(), c, endlessOut, io.Discard, inProgress) },
	} {
		require.PanicsWithValue(t, errBroken, call)
		requireNothingStored(t, c)
	}

	returned := make(chan bool, 2)
	go func() {
		defer func() { returned <- false }()
		_, _ = pgcopy.From(t.Context(), c, itemsIn, then("1\ta\n", func([]byte) (int, error) { runtime.Goexit(); return 0, nil }))
		returned <- true
	}()
	require.False(t, <-returned, "Goexit ends the caller too")
	requireNothingStored(t, c)
}

func TestInterruptionEndsAStreamThatIsBlockedOrEndless(t *testing.T) {
	c := openItems(t)
	for name, call := range map[string]func(ctx context.Context, stop func()) (int64, error){
		"blocked reader": func(ctx context.Context, stop func()) (int64, error) {
			return pgcopy.From(ctx, c, itemsIn, then("1\ta\n", blockForever(t, stop)))
		},
		"blocked writer": func(ctx context.Context, stop func()) (int64, error) {
			return pgcopy.To(ctx, c, endlessOut, writerFunc(blockForever(t, stop)))
		},
		"endless reader": func(ctx context.Context, stop func()) (int64, error) {
			return pgcopy.From(ctx, c, itemsIn, endlessItems(), pgcopy.WithProgress(func(pgcopy.Progress) { stop() }))
		},
		"endless result": func(ctx context.Context, stop func()) (int64, error) {
			return pgcopy.To(ctx, c, endlessOut, io.Discard, pgcopy.WithProgress(func(pgcopy.Progress) { stop() }))
		},
	} {
		ctx, cancel := context.WithCancel(t.Context())
		_, err := call(ctx, cancel)
		require.ErrorIs(t, err, context.Canceled, name)
		requireNothingStored(t, c)

		_, err = call(t.Context(), func() { _ = c.Cancel(t.Context()) })
		require.ErrorIs(t, err, context.Canceled, name)
		requireNothingStored(t, c)
	}
	_, err := pgcopy.To(t.Context(), c, endlessOut, writerFunc(blockForever(t, func() { c.Close() })))
	require.ErrorIs(t, err, conn.ErrClosed)
}

func TestDeadlineHoldsWhenTheNetworkIsSilent(t *testing.T) {
	dsn := pgtest.Schema(t)
	run(t, open(t, dsn), createItems)
	proxy := netfault.Start(t, pgtest.Server(t).Addr)
	c := open(t, proxy.DSN(dsn)+" cancel_grace_period=100ms")
	proxy.BlackHoleAfter(netfault.ToServer, 1000)
	ctx, cancel := context.WithTimeout(t.Context(), 300*time.Millisecond)
	defer cancel()
	_, err := pgcopy.From(ctx, c, itemsIn, endlessItems())
	require.ErrorIs(t, err, context.DeadlineExceeded)
	assert.True(t, c.IsClosed())
}

func TestNoticeForEveryRowDoesNotDeadlock(t *testing.T) {
	config, err := conn.ParseConfig(pgtest.Schema(t) + " sslmode=require")
	require.NoError(t, err)
	notices, rows := 0, scaled(200_000)
	config.OnNotice = func(*conn.Notice) { notices++ }
	c, err := conn.ConnectConfig(t.Context(), config)
	require.NoError(t, err)
	defer c.Close()
	run(t, c, `create table items (name text);
		create function chatter() returns trigger language plpgsql as $$ begin raise notice '%', new.name; return null; end $$;
		create trigger chatter before insert on items for each row execute function chatter()`)
	name := strings.Repeat("x", 100)
	_, err = pgcopy.From(t.Context(), c, itemsIn, strings.NewReader(strings.Repeat(name+"\n", rows)))
	require.NoError(t, err)
	assert.Equal(t, rows, notices)

	w := newWriter(t, c, items)
	for range rows / 4 {
		write(t, w, &name)
	}
	requireClose(t, w, 0)
	assert.Equal(t, rows+rows/4, notices)
}

func TestCopyWorksBehindATransactionPooler(t *testing.T) {
	c := open(t, pgtest.PgBouncer(t, cluster.PgBouncerOptions{}))
	run(t, c, "create table pooled (id int)")
	defer run(t, c, "drop table pooled")
	_, err := pgcopy.From(t.Context(), c, "copy pooled from stdin", strings.NewReader("1\n"))
	require.NoError(t, err)
	for _, second := range []any{3, "bad"} {
		w := newWriter(t, c, pgcopy.Table{Name: "pooled"})
		write(t, w, 2)
		run(t, c, "select 1")
		write(t, w, second)
		assert.Equal(t, second == 3, closeError(w) == nil)
	}
	var data strings.Builder
	_, err = pgcopy.To(t.Context(), c, "copy (table pooled order by 1) to stdout", &data)
	require.NoError(t, err)
	assert.Equal(t, "1\n2\n3\n", data.String())
	assert.Equal(t, [][]any{{int64(6)}}, readAll(t, c, "select sum(id) from pooled"))
}
