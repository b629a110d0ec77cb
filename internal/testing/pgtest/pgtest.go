package pgtest

import (
	"fmt"
	"io"
	"os"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pqwire/pqwire/internal/testing/cluster"
)

// Server returns the shared server. A test must not stop or reconfigure it;
// [Start] gives a private one.
func Server(t testing.TB) *cluster.Cluster {
	t.Helper()
	if shared == nil {
		t.Fatal("pgtest: no shared server: call pgtest.Main from TestMain; in a fuzz worker only pgtest.DSN works")
	}
	// Go's test cache depends on the variables read during a test, not on
	// those read in TestMain. Without this, one version's pass would stand
	// for another's.
	_ = os.Getenv("PG_BINDIR")
	return shared
}

// DSN returns a keyword/value string for the shared server: the superuser, by
// SCRAM over TCP, without TLS. Append " key=value" to change it.
func DSN(t testing.TB) string {
	t.Helper()
	if dsn := os.Getenv(dsnVariable); shared == nil && dsn != "" {
		return dsn
	}
	return Server(t).DSN()
}

// SQL runs a script on the shared server and returns its rows, as
// [cluster.Cluster.SQL] does. An error fails the test.
func SQL(t testing.TB, script string) string {
	t.Helper()
	out, err := Server(t).SQL(script)
	require.NoError(t, err)
	return out
}

// Schema returns a DSN whose search_path, set through the options keyword, is
// a new schema. When the test ends, the schema is dropped, and so is any
// session that still holds a lock in it.
func Schema(t testing.TB) string {
	t.Helper()
	name := uniqueName()
	administer(t, "create schema "+name)
	t.Cleanup(func() {
		administer(t, fmt.Sprintf(`
			select pg_terminate_backend(pid) from pg_locks
			where database = (select oid from pg_database where datname = current_database())
				and relation in (select oid from pg_class where relnamespace = to_regnamespace('%s'));
			set local lock_timeout = '30s';
			drop schema if exists %[1]s cascade`, name))
	})
	return DSN(t) + " options=-csearch_path=" + name
}

// Database returns a DSN for a new database, dropped when the test ends.
// createOptions follows CREATE DATABASE name TEMPLATE template0, as in
// "encoding 'LATIN1'", and must not name a template itself.
func Database(t testing.TB, createOptions string) string {
	t.Helper()
	name := uniqueName()
	administer(t, "create database "+name+" template template0 "+createOptions)
	t.Cleanup(func() { administer(t, "drop database if exists "+name+" with (force)") })
	return DSN(t) + " dbname=" + name
}

// Start returns a private server, removed when the test ends.
func Start(t testing.TB, options cluster.Options) *cluster.Cluster {
	t.Helper()
	c, err := cluster.Start(options)
	require.NoError(t, err)
	closeAtEnd(t, c)
	return c
}

// Standby returns a streaming standby of primary, removed when the test ends.
func Standby(t testing.TB, primary *cluster.Cluster) *cluster.Cluster {
	t.Helper()
	c, err := primary.Standby()
	require.NoError(t, err)
	closeAtEnd(t, c)
	return c
}

// PgBouncer returns a DSN for the shared server through a new pooler, removed
// when the test ends. PgBouncer does not pass on the options keyword, so
// isolate such a test with [Database], not [Schema].
func PgBouncer(t testing.TB, options cluster.PgBouncerOptions) string {
	t.Helper()
	b, err := Server(t).PgBouncer(options)
	require.NoError(t, err)
	closeAtEnd(t, b)
	return b.DSN()
}

func closeAtEnd(t testing.TB, c io.Closer) {
	t.Cleanup(func() { assert.NoError(t, c.Close()) })
}

var lastName atomic.Int64

func uniqueName() string { return fmt.Sprint("test_", lastName.Add(1)) }
