package main

import (
	"context"
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pqwire/pqwire/conn"
	"github.com/pqwire/pqwire/conn/conntest"
	"github.com/pqwire/pqwire/sqlstate"
)

// fakeDB gives each kind of call one answer. The tests in this file use no server.
type fakeDB struct {
	rows  *conn.Rows
	row   *conn.Row
	tag   conn.CommandTag
	err   error
	execs int
}

func (f *fakeDB) Query(context.Context, string, ...any) (*conn.Rows, error) { return f.rows, nil }
func (f *fakeDB) QueryRow(context.Context, string, ...any) *conn.Row        { return f.row }

func (f *fakeDB) Exec(context.Context, string, ...any) (conn.CommandTag, error) {
	f.execs++
	return f.tag, f.err
}

var errLost = errors.New("the connection was lost")

func TestAccountsAreReadWholeOrNotAtAll(t *testing.T) {
	columns, ada := []string{"id", "owner", "address", "cents"}, []any{1, "Ada", Address{"1 High St", "Leeds"}, 500}

	got, err := Repository{&fakeDB{rows: conntest.Rows(columns, ada, []any{2, "Bo", nil, 0})}}.Accounts(t.Context())
	require.NoError(t, err)
	assert.Equal(t, []Account{{1, "Ada", &Address{"1 High St", "Leeds"}, 500}, {ID: 2, Owner: "Bo"}}, got)

	got, err = Repository{&fakeDB{rows: conntest.FailingRows(errLost, columns, ada)}}.Accounts(t.Context())
	assert.ErrorIs(t, err, errLost)
	assert.Empty(t, got)

	_, err = Repository{&fakeDB{rows: conntest.Rows(columns[:3], ada[:3])}}.Accounts(t.Context())
	assert.ErrorContains(t, err, "no column fills Cents")
}

func TestATransferWritesOnlyIfItIsCovered(t *testing.T) {
	for name, test := range map[string]struct {
		db    fakeDB
		want  error
		execs int
	}{
		"covered":     {fakeDB{row: conntest.Row(100), tag: "UPDATE 2"}, nil, 1},
		"uncovered":   {fakeDB{row: conntest.Row(99)}, errUncovered, 0},
		"no payer":    {fakeDB{row: conntest.FailingRow(conn.ErrNoRows)}, errNoAccount, 0},
		"no payee":    {fakeDB{row: conntest.Row(100), tag: "UPDATE 1"}, errNoAccount, 1},
		"failed read": {fakeDB{row: conntest.FailingRow(errLost)}, errLost, 0},
	} {
		err := Repository{&test.db}.Transfer(t.Context(), Transfer{From: 1, To: 2, Cents: 100})
		assert.ErrorIs(t, err, test.want, name)
		assert.Equal(t, test.execs, test.db.execs, name)
	}
}

func TestUpsertExplainsAViolatedCheck(t *testing.T) {
	violation := new(conn.Error)
	violation.Code = sqlstate.CheckViolation
	assert.ErrorIs(t, Repository{&fakeDB{err: violation}}.Upsert(t.Context(), []Account{{Cents: -1}}), errUncovered)
}
