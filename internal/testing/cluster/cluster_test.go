package cluster_test

import (
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pqwire/pqwire/internal/testing/cluster"
	"github.com/pqwire/pqwire/internal/testing/pgtest"
)

// ownerVariable makes the test binary a program that owns a server.
const ownerVariable = "PQWIRE_TEST_OWNER"

func TestMain(m *testing.M) {
	if os.Getenv(ownerVariable) != "" {
		ownServer()
	}
	pgtest.Main(m)
}

// psql returns the output, which holds the message if the command failed.
func psql(c *cluster.Cluster, settings, sql string) string {
	out, _ := exec.Command(c.Bin("psql"), "-XAtqw", "-c", sql, c.DSN()+" "+settings).CombinedOutput()
	return strings.TrimSpace(string(out))
}

func sql(t *testing.T, c *cluster.Cluster, script string) string {
	t.Helper()
	out, err := c.SQL(script)
	require.NoError(t, err)
	return out
}

func file(t *testing.T, data []byte) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "file")
	require.NoError(t, os.WriteFile(path, data, 0o600))
	return path
}

func TestDefaults(t *testing.T) {
	c := pgtest.Server(t)
	assert.Equal(t, "127.0.0.1\nUTF8\nUTC\nlogical", sql(t, c, "show listen_addresses; show server_encoding; show timezone; show wal_level"))
	assert.Equal(t, "scram-sha-256", sql(t, c, "select auth_method from pg_hba_file_rules where type = 'host'"))
	assert.Contains(t, psql(c, "password=wrong", "select 1"), "password authentication failed")
	for _, host := range []string{"localhost", "127.0.0.1"} {
		assert.Equal(t, "t", psql(c, "host="+host+" hostaddr=127.0.0.1 sslmode=verify-full sslrootcert="+c.CAFile,
			"select ssl from pg_stat_ssl where pid = pg_backend_pid()"))
	}
	info, err := os.Stat(c.SocketDir)
	require.NoError(t, err)
	assert.Equal(t, os.FileMode(0o700), info.Mode().Perm(), "the socket trusts whoever reaches it")
}

func TestSQLStopsAtTheFirstError(t *testing.T) {
	c := pgtest.Server(t)
	_, err := c.SQL("select 1/0; create table never ()")
	assert.ErrorContains(t, err, "division by zero")
	assert.Empty(t, sql(t, c, "select to_regclass('never')"))
}

func TestClientCertificatesAndRevocation(t *testing.T) {
	t.Parallel()
	root := cluster.NewAuthority("root")
	good, revoked := root.Issue("alice"), root.Issue("alice")
	c := pgtest.Start(t, cluster.Options{
		CA:          root,
		Certificate: root.Intermediate("middle").Issue("db", "db.test"),
		Settings:    map[string]string{"ssl_crl_file": "lists/root.crl", "cluster_name": `it's \ quoted`},
		Files:       map[string][]byte{"lists/root.crl": root.CRL(revoked)},
		HBA:         []string{"hostssl all app all cert map=people"},
		Ident:       []string{"people alice app"},
		SQL:         "create role app login",
	})
	login := func(client *cluster.Certificate) string {
		return psql(c, "user=app host=db.test hostaddr=127.0.0.1 sslmode=verify-full sslrootcert="+c.CAFile+
			" sslcert="+file(t, client.CertPEM)+" sslkey="+file(t, client.KeyPEM), "select current_user")
	}
	assert.Equal(t, "app", login(good))
	assert.NotEqual(t, "app", login(revoked))
	assert.Contains(t, login(root.Issue("bob")), "certificate authentication failed")
	assert.Equal(t, `it's \ quoted`, sql(t, c, "show cluster_name"))
}

func TestRestartThenFailOver(t *testing.T) {
	t.Parallel()
	primary := pgtest.Start(t, cluster.Options{SQL: "create table t as select 1 n"})
	assert.ErrorContains(t, primary.Start(), "already running")
	for _, mode := range []cluster.StopMode{cluster.Fast, cluster.Immediate} {
		require.NoError(t, primary.Stop(mode))
		_, err := net.Dial("tcp", primary.Addr)
		require.Error(t, err)
		require.NoError(t, primary.Start())
		assert.Equal(t, mode == cluster.Immediate, strings.Contains(primary.Log(), "automatic recovery"))
	}

	standby := pgtest.Standby(t, primary)
	sql(t, primary, "insert into t values (2)")
	require.NoError(t, standby.CatchUp(primary))
	assert.Equal(t, "3|t", psql(standby, "", "select sum(n), pg_is_in_recovery() from t"))
	require.NoError(t, primary.Stop(cluster.Fast))
	require.NoError(t, standby.Promote())
	assert.Equal(t, "3", psql(standby, "", "insert into t values (3) returning n"))
}

func TestFailedStartShowsTheServersReason(t *testing.T) {
	t.Parallel()
	_, err := cluster.Start(cluster.Options{Settings: map[string]string{"no_such_setting": "1"}})
	assert.ErrorContains(t, err, `unrecognized configuration parameter "no_such_setting"`)
}

func TestFindHonoursPGBindir(t *testing.T) {
	want := pgtest.Server(t).Installation
	t.Setenv("PG_BINDIR", want.BinDir)
	got, err := cluster.FindVersion(want.Version)
	require.NoError(t, err)
	assert.Equal(t, want, got)

	t.Setenv("PG_BINDIR", t.TempDir())
	_, err = cluster.Find()
	assert.ErrorContains(t, err, "point it at the folder that holds postgres and initdb")
}

func TestMissingToolsSayWhatToRun(t *testing.T) {
	_, err := cluster.FindVersion(99)
	assert.ErrorContains(t, err, "scripts/tool postgres 99")
	_, err = cluster.FindProgram("pqwire-no-such-program")
	assert.ErrorContains(t, err, "make tools")
}
