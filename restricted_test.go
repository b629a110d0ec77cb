package pqwire_test

import (
	"database/sql"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	pgcopy "github.com/pqwire/pqwire/copy"
	"github.com/pqwire/pqwire/internal/testing/pgtest"
	"github.com/pqwire/pqwire/pq"
)

func TestRoleWithoutCatalogsOrBackendPIDCanWork(t *testing.T) {
	dsn := pgtest.Database(t, "") + " synchronous_commit=off"
	owner := connectNative(t, dsn)
	role := owner.Database() + "_guest"
	execNative(t, owner, `CREATE ROLE `+role+`; CREATE DOMAIN path_name AS text; CREATE TABLE t (v path_name); GRANT ALL ON t TO PUBLIC;
		REVOKE EXECUTE ON FUNCTION pg_backend_pid() FROM PUBLIC; REVOKE SELECT ON ALL TABLES IN SCHEMA pg_catalog FROM PUBLIC`)
	t.Cleanup(func() { pgtest.SQL(t, "DROP ROLE "+role) })
	dsn += " options=-crole=" + role
	const path, insert = `C:\tmp`, "INSERT INTO t VALUES ($1)"
	requireStored := func(t *testing.T, want string) {
		t.Helper()
		require.Equal(t, want, textOf(t, owner, "WITH d AS (DELETE FROM t RETURNING v) SELECT count(*) FROM d WHERE v = $1", path))
	}
	require.ErrorContains(t, errOf(connectNative(t, dsn).Exec(t.Context(), "SELECT FROM pg_type")), "42501")

	for name, start := range routes {
		t.Run(name, func(t *testing.T) {
			do := start(t, dsn)
			for range 2 {
				require.NoError(t, do(nil, insert, []byte(path)))
				require.NoError(t, do(nil, insert, path))
			}
			requireStored(t, "4")
		})
	}
	for name, query := range map[string]string{"tx.Prepare": insert, "CopyIn": pq.CopyIn("t", "v")} {
		t.Run(name, func(t *testing.T) {
			db, err := sql.Open("postgres", dsn)
			require.NoError(t, err)
			defer db.Close()
			for range 2 {
				tx, err := db.Begin()
				require.NoError(t, err)
				st, err := tx.Prepare(query)
				require.NoError(t, err)
				require.NoError(t, errOf(st.Exec(path)))
				if query != insert {
					require.NoError(t, errOf(st.Exec()))
				}
				require.NoError(t, tx.Commit())
			}
			requireStored(t, "2")
		})
	}
	t.Run("Writer and Reader", func(t *testing.T) {
		c := connectNative(t, dsn)
		for _, columns := range [][]string{nil, {"v"}} {
			w, err := pgcopy.NewWriter(t.Context(), c, pgcopy.Table{Name: "t", Columns: columns})
			require.NoError(t, err)
			require.NoError(t, w.Write([]byte(path)))
			require.NoError(t, errOf(w.Close()))
		}
		r, err := pgcopy.NewReader(t.Context(), c, "TABLE t")
		require.NoError(t, err)
		assert.True(t, r.Next())
		require.NoError(t, r.Close())
		requireStored(t, "2")
	})
}
