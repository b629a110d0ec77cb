package cluster

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"syscall"
)

// PgBouncerOptions adjusts a pooler.
type PgBouncerOptions struct {
	// Mode is "session", "transaction" (the default) or "statement".
	Mode string
	// PoolSize is the number of server connections per database, 4 by default.
	PoolSize int
	// Settings add to or replace the defaults in the [pgbouncer] section.
	Settings map[string]string
}

// PgBouncer is a throwaway pooler. It passes on every database of its server,
// takes the superuser's password by SCRAM, and offers TLS with the server's
// certificate. The superuser may use its console, the database "pgbouncer".
type PgBouncer struct {
	Addr string
	Port int

	password string
	sandbox  *Sandbox
	daemon   *daemon
}

const poolerLog = "pgbouncer.log"

// PgBouncer starts a pooler in front of c. The caller closes it.
func (c *Cluster) PgBouncer(options PgBouncerOptions) (*PgBouncer, error) {
	program, err := FindProgram("pgbouncer")
	if err != nil {
		return nil, err
	}
	sandbox, err := NewSandbox()
	if err != nil {
		return nil, err
	}
	b := &PgBouncer{password: c.Password, sandbox: sandbox}
	if err := onFreePort(func(port int) (err error) {
		b.Port, b.Addr = port, address(port)
		for name, data := range options.files(c, port) {
			if err := sandbox.WriteFile(name, data); err != nil {
				return err
			}
		}
		b.daemon, err = startDaemon(sandbox.Command(program, "pgbouncer.ini"), sandbox.Path(poolerLog),
			func(_ int, log string) bool { return strings.Contains(log, "process up") })
		return err
	}); err != nil {
		return nil, errors.Join(err, b.Close())
	}
	return b, nil
}

func (o PgBouncerOptions) files(c *Cluster, port int) map[string][]byte {
	settings := map[string]string{
		"listen_addr":               Host,
		"listen_port":               strconv.Itoa(port),
		"unix_socket_dir":           "",
		"auth_type":                 "scram-sha-256",
		"auth_file":                 "users.txt",
		"admin_users":               Superuser,
		"pool_mode":                 cmp.Or(o.Mode, "transaction"),
		"default_pool_size":         strconv.Itoa(cmp.Or(o.PoolSize, 4)),
		"max_client_conn":           "500",
		"ignore_startup_parameters": "extra_float_digits",
		"client_tls_sslmode":        "allow",
		"client_tls_cert_file":      "server.crt",
		"client_tls_key_file":       "server.key",
		"server_tls_sslmode":        "disable",
	}
	maps.Copy(settings, o.Settings)
	ini := fmt.Appendf(nil, "[databases]\n* = host=%s port=%d\n[pgbouncer]\n", Host, c.Port)
	for _, name := range slices.Sorted(maps.Keys(settings)) {
		ini = fmt.Appendf(ini, "%s = %s\n", name, settings[name])
	}
	return map[string][]byte{
		"pgbouncer.ini": ini,
		"users.txt":     fmt.Appendf(nil, "%q %q\n", Superuser, c.Password),
		"server.crt":    c.options.Certificate.CertPEM,
		"server.key":    c.options.Certificate.KeyPEM,
	}
}

// DSN is like [Cluster.DSN], through the pooler.
func (b *PgBouncer) DSN() string { return dsn(b.Port, b.password) }

// Log returns all that the pooler has logged.
func (b *PgBouncer) Log() string { return readText(b.sandbox.Path(poolerLog)) }

// Close stops the pooler and removes its files.
func (b *PgBouncer) Close() error {
	return errors.Join(b.daemon.stop(syscall.SIGKILL), b.sandbox.Close())
}
