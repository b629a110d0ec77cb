package differential

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"database/sql"
	"encoding/pem"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pqwire/pqwire/conninfo"
	"github.com/pqwire/pqwire/internal/testing/cluster"
	"github.com/pqwire/pqwire/internal/testing/pgtest"
	"github.com/pqwire/pqwire/pq"
)

// assertLogin checks that lib/pq and pq both give want: the result of query, or
// the kind of error that the login ends with.
func assertLogin(t *testing.T, dsn, query, want string) {
	t.Helper()
	theirs, err := sql.Open("postgres", dsn)
	require.NoError(t, err)
	connector, err := pq.NewConnector(dsn)
	require.NoError(t, err, dsn)
	for name, db := range map[string]*sql.DB{"lib/pq": theirs, "pq": sql.OpenDB(connector)} {
		var got string
		err := db.QueryRow(query).Scan(&got)
		switch {
		case errors.As(err, new(x509.HostnameError)) && errors.As(err, new(*tls.CertificateVerificationError)):
			got = "wrong name"
		case errors.As(err, new(*tls.CertificateVerificationError)):
			got = "not verified"
		case errors.Is(err, fs.ErrNotExist):
			got = "no file"
		case err != nil:
			got = refused
		}
		assert.Equal(t, want, got, "%s with %s: %v", name, dsn, err)
		require.NoError(t, db.Close())
	}
}

func TestCertificatesWorkAsInLibPQ(t *testing.T) {
	t.Setenv("HOME", t.TempDir())
	root := cluster.NewAuthority("root")
	middle := root.Intermediate("middle")
	client := middle.Issue(cluster.Superuser)
	server := pgtest.Start(t, cluster.Options{CA: root, Certificate: middle.IssueLoopback(), HBA: []string{"hostssl all all all cert"}})
	alone := func(c *x509.Certificate) []byte {
		return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: c.Raw})
	}
	file := func(data ...[]byte) string {
		path := filepath.Join(t.TempDir(), "pem")
		require.NoError(t, os.WriteFile(path, bytes.Join(data, nil), 0o600))
		return path
	}
	leaf, bundle := alone(client.Cert), append(alone(middle.Cert), root.CertPEM...)
	base := conninfo.Options{"sslmode": "verify-full", "sslcert": file(leaf), "sslkey": file(client.KeyPEM), "sslrootcert": file(bundle)}
	for _, c := range []struct {
		settings conninfo.Options
		want     string
	}{
		{nil, "in"},
		{conninfo.Options{"sslmode": "require"}, "in"},
		{conninfo.Options{"sslinline": "true", "sslcert": string(leaf), "sslkey": string(client.KeyPEM), "sslrootcert": string(bundle)}, "in"},
		{conninfo.Options{"sslrootcert": file(alone(middle.Cert))}, "in"},
		{conninfo.Options{"sslrootcert": file(root.CertPEM)}, refused},
		{conninfo.Options{"sslrootcert": file(cluster.NewAuthority("stranger").CertPEM)}, "not verified"},
		{conninfo.Options{"host": "other", "hostaddr": cluster.Host}, "wrong name"},
		{conninfo.Options{"sslkey": filepath.Join(t.TempDir(), "absent")}, "no file"},
	} {
		assertLogin(t, server.DSN()+" "+base.Encode()+" "+c.settings.Encode(), "SELECT 'in'", c.want)
	}
}

func TestSessionSettingsAreLibPQs(t *testing.T) {
	const query = `SELECT current_setting('application_name') || '/' || current_database()`
	for settings, want := range map[string]string{
		"application_name='' fallback_application_name=x": "/postgres",
		"fallback_application_name=x":                     "x/postgres",
		"Application_Name=y":                              "y/postgres",
		"database=template1":                              "/template1",
		"service=''":                                      "/postgres",
	} {
		assertLogin(t, pgtest.DSN(t)+" "+settings, query, want)
	}
	t.Setenv("PGSERVICE", "")
	t.Setenv("PGAPPNAME", "")
	assertLogin(t, pgtest.DSN(t)+" fallback_application_name=x", query, "/postgres")
}

func TestNextHostIsTriedAfterAnyFailureAsInLibPQ(t *testing.T) {
	t.Setenv("HOME", t.TempDir())
	first := pgtest.Start(t, cluster.Options{Settings: map[string]string{"ssl": "off"}, HBA: []string{"host all all all reject"}})
	second := pgtest.Server(t)
	hosts := fmt.Sprintf(" host=%[1]s,%[1]s port=%d,%d", cluster.Host, first.Port, second.Port)
	for _, mode := range []string{"disable", "allow", "prefer", "require"} {
		assertLogin(t, second.DSN()+hosts+" sslmode="+mode, "SHOW port", fmt.Sprint(second.Port))
	}
}
