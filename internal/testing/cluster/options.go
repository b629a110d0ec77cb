package cluster

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// Options adjusts a server. The zero value gives one with TLS available,
// SCRAM over TCP, and trust on its private Unix socket.
type Options struct {
	// Settings add to or replace the defaults in postgresql.conf. Values are
	// given without quotes: {"ssl": "off"}.
	Settings map[string]string
	// HBA lines go before the default ones in pg_hba.conf. Only the superuser's
	// trust on the Unix socket, which Cluster.SQL needs, comes earlier.
	HBA []string
	// Ident lines make up pg_ident.conf.
	Ident []string
	// Files are written to the data folder, where relative paths in Settings
	// find them, with the owner and mode that the server demands of a key.
	Files map[string][]byte
	// Env holds NAME=value variables for the server.
	Env []string
	// SQL runs once, as by Cluster.SQL, when the server first starts.
	SQL string
	// Extension chooses an installation that has it, such as "vector", whatever
	// version the other servers are. It is left to SQL to create it.
	Extension string

	// CA is the authority that the server trusts for client certificates, and
	// that issues Certificate if that is nil. The default is a new one.
	CA *Authority
	// Certificate is the server's. The default names localhost and 127.0.0.1.
	Certificate *Certificate
}

// defaultSettings give up durability for speed, and leave room for every
// feature that a test may use.
var defaultSettings = map[string]string{
	"listen_addresses":           Host,
	"max_connections":            "200",
	"shared_buffers":             "64MB",
	"dynamic_shared_memory_type": "mmap", // in the data folder, so never left behind
	"fsync":                      "off",
	"full_page_writes":           "off",
	"jit":                        "off",
	"wal_level":                  "logical",
	"max_wal_senders":            "20",
	"max_replication_slots":      "20",
	"max_prepared_transactions":  "10",
	"max_worker_processes":       "16",
	"password_encryption":        "scram-sha-256",
	"timezone":                   "UTC",
	"log_timezone":               "UTC",
	"datestyle":                  "iso, mdy",
	"default_text_search_config": "pg_catalog.english",
	"ssl":                        "on",
	"ssl_cert_file":              "server.crt",
	"ssl_key_file":               "server.key",
	"ssl_ca_file":                "ca.crt",

	// A silent client that connects just as a shutdown begins can hold the
	// server up for this long.
	"authentication_timeout": "20s",
}

// files returns the configuration, keyed by name in the data folder.
func (o *Options) files(socketDir string) map[string][]byte {
	settings := maps.Clone(defaultSettings)
	settings["unix_socket_directories"] = socketDir
	for name, value := range o.Settings {
		settings[strings.ToLower(name)] = value
	}
	quote := strings.NewReplacer(`'`, `''`, `\`, `\\`)
	var conf []byte
	for _, name := range slices.Sorted(maps.Keys(settings)) {
		conf = fmt.Appendf(conf, "%s = '%s'\n", name, quote.Replace(settings[name]))
	}
	hba := slices.Concat(
		[]string{"local all,replication " + Superuser + " trust"},
		o.HBA,
		[]string{"local all,replication all trust", "host all,replication all all scram-sha-256"},
	)
	files := map[string][]byte{
		"postgresql.conf": conf,
		"pg_hba.conf":     []byte(strings.Join(hba, "\n") + "\n"),
		"pg_ident.conf":   []byte(strings.Join(o.Ident, "\n") + "\n"),
		"server.crt":      o.Certificate.CertPEM,
		"server.key":      o.Certificate.KeyPEM,
		"ca.crt":          o.CA.CertPEM,
	}
	maps.Copy(files, o.Files)
	return files
}
