package conn_test

import (
	"context"
	"strings"
	"testing"

	"github.com/jackc/pgproto3/v2"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pqwire/pqwire/conn"
	"github.com/pqwire/pqwire/internal/testing/fakeserver"
	"github.com/pqwire/pqwire/internal/testing/pgtest"
	"github.com/pqwire/pqwire/pipeline"
)

func nest(t *testing.T, begin func(context.Context) (*conn.Tx, error)) *conn.Tx {
	t.Helper()
	tx, err := begin(t.Context())
	require.NoError(t, err)
	return tx
}

// hardSavepoints are scripts that leave the savepoints around them alone.
func hardSavepoints(c *conn.Conn) []string {
	long := strings.Repeat("n", 63)
	scripts := []string{
		"SELECT 1",
		`SAVEPOINT U&"\0061"; ROLLBACK TO a`,
		`SAVEPOINT a; ROLLBACK TO U&"\0061"`,
		`SAVEPOINT a; RELEASE U&"!0061" UESCAPE '!'`,
		"SAVEPOINT " + long + "x; ROLLBACK TO " + long + "y; RELEASE " + long,
		`SAVEPOINT savepoint; ROLLBACK WORK TO savepoint; RELEASE SAVEPOINT savepoint`,
		`SAVEPOINT "a""É"; SAVEPOINT É; ROLLBACK TO "É"; ROLLBACK TO "a""É"`,
		"CREATE RULE r AS ON UPDATE TO t DO (SELECT 1; SELECT 2); SAVEPOINT a; ROLLBACK TO a; DROP RULE r ON t",
	}
	if c.ServerVersion() >= 140000 {
		for _, body := range []string{"SELECT 1;", "SELECT CASE WHEN true THEN 1 END; SELECT 1 AS end;", "; SELECT 1 end;;", "RETURN 1;"} {
			scripts = append(scripts, "CREATE OR REPLACE FUNCTION f() RETURNS int LANGUAGE sql BEGIN ATOMIC "+body+" END; SAVEPOINT a; ROLLBACK TO a")
		}
		scripts = append(scripts, "CREATE OR REPLACE PROCEDURE p() BEGIN ATOMIC END; SAVEPOINT a; ROLLBACK TO a")
	}
	return scripts
}

func TestNestedTxEndsAsAskedWhateverRanInIt(t *testing.T) {
	c := open(t, pgtest.Schema(t))
	run(t, c, "CREATE TABLE t (id int)")
	for _, script := range hardSavepoints(c) {
		for want, end := range []func(*conn.Tx, context.Context) error{(*conn.Tx).Rollback, (*conn.Tx).Commit} {
			outer := nest(t, c.Begin)
			inner := nest(t, outer.Begin)
			run(t, inner, "INSERT INTO t VALUES (1)")
			run(t, inner, script)
			assert.NoError(t, end(inner, t.Context()), script)
			require.NoError(t, outer.Commit(t.Context()), script)
			assert.EqualValues(t, want, run(t, c, "DELETE FROM t").RowsAffected(), script)
		}
	}
}

func TestSavepointEndsWithItsParent(t *testing.T) {
	c := open(t, pgtest.Schema(t))
	run(t, c, "CREATE TABLE t (id int)")
	ends := []func(*conn.Tx, context.Context) error{(*conn.Tx).Rollback, (*conn.Tx).Commit}
	for _, script := range hardSavepoints(c) {
		for i := range 4 {
			outer := nest(t, c.Begin)
			parent := nest(t, outer.Begin)
			child, late := nest(t, parent.Begin), nest(t, parent.Begin)
			run(t, late, script)
			require.NoError(t, ends[i/2](parent, t.Context()), script)
			_, err := child.Exec(t.Context(), "INSERT INTO t VALUES (1)")
			assert.ErrorIs(t, err, conn.ErrTxDone, script)
			assert.ErrorIs(t, ends[i%2](child, t.Context()), conn.ErrTxDone, script)
			assert.NoError(t, outer.Commit(t.Context()), script)

			next := nest(t, c.Begin)
			run(t, next, "SELECT 1")
			assert.ErrorIs(t, ends[i%2](late, t.Context()), conn.ErrTxDone, script)
			require.NoError(t, next.Commit(t.Context()), script)
		}
	}
}

func TestBatchTakesARoutineBodyAsOneStatement(t *testing.T) {
	c := open(t, pgtest.Schema(t))
	var b pipeline.Batch
	b.Add("CREATE FUNCTION f() RETURNS int LANGUAGE sql BEGIN ATOMIC SELECT 1; END")
	_, err := b.Exec(t.Context(), c)
	if c.ServerVersion() < 140000 {
		requireState(t, err, "42601")
		return
	}
	require.NoError(t, err)
	assert.Equal(t, 1, value[int](t, c, "SELECT f()"))
}

func TestOnlyTheTagRollbackMeansRolledBack(t *testing.T) {
	for tag, want := range map[string]error{"COMMIT": nil, "UPDATE 0": nil, "": nil, "ROLLBACK": conn.ErrTxRolledBack} {
		server := fakeserver.Start(t, fakeserver.Options{}, func(c *fakeserver.Conn) {
			fakeserver.Expect[pgproto3.Query](c)
			c.Send(fakeserver.Complete("BEGIN"), &pgproto3.ReadyForQuery{TxStatus: 'T'})
			if _, simple := c.ReceiveRequest()[0].(*pgproto3.Query); !simple {
				c.Send(&pgproto3.ParseComplete{}, &pgproto3.BindComplete{}, &pgproto3.NoData{})
			}
			c.Send(fakeserver.Complete(tag), fakeserver.Idle())
			c.Drain()
		})
		c := open(t, server.DSN()+" statement_mode=oneshot")
		assert.ErrorIs(t, nest(t, c.Begin).Commit(t.Context()), want, tag)
	}
}
