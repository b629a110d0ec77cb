package pgtest_test

import (
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pqwire/pqwire/internal/testing/cluster"
	"github.com/pqwire/pqwire/internal/testing/pgtest"
)

func TestMain(m *testing.M) {
	// If Main left this set, no test below could connect.
	if err := os.Setenv("PGSERVICE", "missing"); err != nil {
		panic(err)
	}
	pgtest.Main(m)
}

func psql(t *testing.T, dsn, sql string) string {
	t.Helper()
	out, err := exec.Command(pgtest.Server(t).Bin("psql"), "-XAtqw", "-c", sql, dsn).CombinedOutput()
	require.NoError(t, err, "%s", out)
	return strings.TrimSpace(string(out))
}

func TestDSNAndDatabaseURLReachTheSharedServer(t *testing.T) {
	for _, dsn := range []string{pgtest.DSN(t), os.Getenv("DATABASE_URL")} {
		assert.Equal(t, pgtest.Server(t).DataDir, psql(t, dsn, "show data_directory"))
	}
}

func TestSchemaIsDroppedWithItsTables(t *testing.T) {
	var name string
	t.Run("use", func(t *testing.T) {
		name = psql(t, pgtest.Schema(t), "create table t (); select current_schema()")
		assert.Equal(t, name, pgtest.SQL(t, "select schemaname from pg_tables where tablename = 't'"))
	})
	assert.Empty(t, pgtest.SQL(t, "select to_regnamespace('"+name+"')"))
}

func TestDatabaseTakesOptionsAndIsDropped(t *testing.T) {
	t.Run("use", func(t *testing.T) {
		assert.Equal(t, "LATIN1", psql(t, pgtest.Database(t, "encoding 'LATIN1'"), "show server_encoding"))
	})
	assert.Equal(t, "0", pgtest.SQL(t, "select count(*) from pg_database where datname like 'test%'"))
}

func TestPgBouncerSharesOneBackend(t *testing.T) {
	dsn := pgtest.PgBouncer(t, cluster.PgBouncerOptions{PoolSize: 1})
	const pid = "select pg_backend_pid()"
	assert.Equal(t, psql(t, dsn, pid), psql(t, dsn+" sslmode=verify-full sslrootcert="+pgtest.Server(t).CAFile, pid))
	assert.Regexp(t, `(?m)^pool_mode\|transaction`, psql(t, dsn+" dbname=pgbouncer", "show config"))
}

func TestPrivateServersAreRemoved(t *testing.T) {
	var primary, standby *cluster.Cluster
	t.Run("use", func(t *testing.T) {
		primary = pgtest.Start(t, cluster.Options{SQL: "create table private as select 7"})
		standby = pgtest.Standby(t, primary)
		assert.Equal(t, "7|t", psql(t, standby.DSN(), "select *, pg_is_in_recovery() from private"))
		assert.Empty(t, pgtest.SQL(t, "select to_regclass('private')"))
	})
	assert.NoDirExists(t, primary.SocketDir)
	assert.NoDirExists(t, standby.SocketDir)
}
