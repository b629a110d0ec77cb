package conn_test

import (
	"bytes"
	"database/sql"
	"net"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pqwire/pqwire/conn"
	"github.com/pqwire/pqwire/internal/testing/pgtest"
)

type Audit struct{ CreatedBy string }

type account struct {
	*Audit
	UserID int
	Name   string `db:"login"`
	Tags   []string
	Secret string `db:"-"`
}

func TestCollectFillsStructsByName(t *testing.T) {
	c := open(t, pgtest.DSN(t))
	const sql = "SELECT ARRAY['t' || n] tags, 'l' || n login, n user_id, 'c' || n created_by FROM generate_series(1, 2) n"
	want := []account{{&Audit{"c1"}, 1, "l1", []string{"t1"}, ""}, {&Audit{"c2"}, 2, "l2", []string{"t2"}, ""}}
	values, err := conn.Collect[account](c.Query(t.Context(), sql))
	require.NoError(t, err)
	assert.Equal(t, want, values)
	pointers, err := conn.Collect[*account](c.Query(t.Context(), sql))
	require.NoError(t, err)
	assert.Equal(t, []*account{&want[0], &want[1]}, pointers)

	for sql, want := range map[string]string{
		"SELECT 1 user_id, 'x' secret":                        `no field for column "secret"`,
		"SELECT 1 user_id, 'x' AS name":                       `no field for column "name"`,
		"SELECT 1 user_id, 2 userid":                          "same field",
		"SELECT 'x' user_id":                                  `"user_id"`,
		"SELECT 1/(2-n) user_id FROM generate_series(1, 2) n": "22012",
	} {
		_, err := conn.Collect[account](c.Query(t.Context(), sql))
		require.ErrorContains(t, err, want)
	}
	requireUsable(t, c)
}

func TestOneReadsASingleColumnWhole(t *testing.T) {
	c := open(t, pgtest.DSN(t))
	at, err := conn.One[time.Time](c.Query(t.Context(), "SELECT to_timestamp(5)"))
	require.NoError(t, err)
	assert.EqualValues(t, 5, at.Unix())
	audit, err := conn.One[Audit](c.Query(t.Context(), `SELECT '{"CreatedBy": "me"}'::json`))
	require.NoError(t, err)
	assert.Equal(t, Audit{"me"}, audit)
	null, err := conn.One[sql.NullString](c.Query(t.Context(), "SELECT 'x' AS valid"))
	require.NoError(t, err)
	assert.Equal(t, sql.NullString{String: "x", Valid: true}, null)

	_, err = conn.One[int](c.Query(t.Context(), "SELECT 1 WHERE false"))
	require.ErrorIs(t, err, conn.ErrNoRows)
	_, err = conn.One[int](c.Query(t.Context(), "VALUES (1), (2)"))
	require.ErrorIs(t, err, conn.ErrTooManyRows)
	_, err = conn.One[int](c.Query(t.Context(), "SELEC"))
	requireState(t, err, "42601")
}

func TestOneRefusesADocumentAboutSomethingElse(t *testing.T) {
	type row struct {
		Settings map[string]any
		Count    int `json:"n"`
	}
	c := open(t, pgtest.DSN(t))
	for _, document := range []string{`'{"theme":"dark"}'::jsonb`, `'{"count":0}'::text`} {
		_, err := conn.One[row](c.Query(t.Context(), "SELECT "+document+" AS prefs"))
		require.ErrorContains(t, err, `no field for column "prefs"`)
		_, err = conn.One[*row](c.Query(t.Context(), "SELECT "+document+" AS prefs"))
		require.ErrorContains(t, err, `no field for column "prefs"`)
	}
	for document, want := range map[string]*row{
		`{"n":1,"theme":"dark"}`: {Count: 1}, `{"n":0,"theme":"dark"}`: {}, `{"SETTINGS":null}`: {}, `{}`: {}, `null`: nil,
	} {
		got, err := conn.One[*row](c.Query(t.Context(), "SELECT $1::jsonb AS prefs", document))
		require.NoError(t, err, document)
		assert.Equal(t, want, got, document)
	}
}

func TestLeavingALoopClosesTheRows(t *testing.T) {
	c := open(t, pgtest.DSN(t)+" spool_limit=1kB")
	for n, err := range conn.All[int](c.Query(t.Context(), "SELECT generate_series(1, 10000)")) {
		require.NoError(t, err)
		if n == 2 {
			break
		}
	}
	requireUsable(t, c)
}

func TestTagsTellEmbeddedFieldsOfOneNameApart(t *testing.T) {
	type Author struct {
		ID int `db:"author_id"`
	}
	type Book struct {
		ID int `db:"book_id"`
	}
	type Loan struct {
		*Loan
		Author
		Book
		ID int
	}
	got, err := conn.One[Loan](open(t, pgtest.DSN(t)).Query(t.Context(), "SELECT 1 author_id, 2 book_id, 3 id"))
	require.NoError(t, err)
	assert.Equal(t, Loan{nil, Author{1}, Book{2}, 3}, got)
}

func TestNetworkIsReadWholeWhateverItsColumnIsCalled(t *testing.T) {
	got, err := conn.One[net.IPNet](open(t, pgtest.DSN(t)).Query(t.Context(), "SELECT '10.0.0.1'::inet AS ip"))
	require.NoError(t, err)
	assert.Equal(t, "10.0.0.1/32", got.String())
}

func TestCollectedRowsBorrowNoBytes(t *testing.T) {
	c := open(t, pgtest.DSN(t))
	const query = "SELECT repeat(n::text, 100000) body FROM generate_series(1, 3) n"
	whole, err := conn.Collect[sql.RawBytes](c.Query(t.Context(), query))
	require.NoError(t, err)
	fields, err := conn.Collect[struct{ Body sql.RawBytes }](c.Query(t.Context(), query))
	require.NoError(t, err)
	for i, digit := range []byte("123") {
		assert.Equal(t, 100000, bytes.Count(whole[i], []byte{digit}))
		assert.Equal(t, 100000, bytes.Count(fields[i].Body, []byte{digit}))
	}
}
