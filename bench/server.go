package main

import (
	"context"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/pqwire/pqwire/bench/internal/raw"
	"github.com/pqwire/pqwire/conn"
	"github.com/pqwire/pqwire/internal/testing/cluster"
	"github.com/pqwire/pqwire/protocol"
)

// serverSettings keep the disk and background work out of the figures.
var serverSettings = map[string]string{
	"shared_buffers":     "1GB",
	"wal_buffers":        "64MB",
	"max_wal_size":       "8GB",
	"checkpoint_timeout": "1d",
	"wal_level":          "minimal",
	"max_wal_senders":    "0",
	"fsync":              "off",
	"synchronous_commit": "off",
	"autovacuum":         "off",
	"bgwriter_delay":     "10s",
	// Unlinking a large object takes a lock until the transaction ends.
	"max_locks_per_transaction": "2048",
}

// A server is a throwaway PostgreSQL with the relay in front of it.
type server struct {
	cluster *cluster.Cluster
	relay   *relay
}

func startServer() (*server, error) {
	// PGOPTIONS and the like would reach some contenders and not others.
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "PG") && name != "PG_BINDIR" {
			if err := os.Unsetenv(name); err != nil {
				return nil, err
			}
		}
	}
	c, err := cluster.Start(cluster.Options{Settings: serverSettings})
	if err != nil {
		return nil, err
	}
	r, err := startRelay(c.Addr)
	if err != nil {
		_ = c.Close()
		return nil, err
	}
	return &server{c, r}, nil
}

func (s *server) close() {
	s.relay.close()
	_ = s.cluster.Close() // its watchdog removes whatever is left
}

func (s *server) dsn(n network) string {
	dsn := s.cluster.DSN()
	if n.link == Relay {
		dsn += fmt.Sprintf(" port=%d", s.relay.port)
	}
	if n.tls {
		dsn += fmt.Sprintf(" sslmode=verify-full sslrootcert='%s'", s.cluster.CAFile)
	}
	return dsn
}

func (s *server) admin(ctx context.Context) (*conn.Conn, error) {
	return conn.Connect(ctx, s.cluster.DSN())
}

// roundTrip returns the median time, in seconds, of a Sync and its answer.
func (s *server) roundTrip(ctx context.Context, n network) (float64, error) {
	c, err := raw.Connect(ctx, s.dsn(n))
	if err != nil {
		return 0, err
	}
	defer c.Close()
	times := make([]float64, 201)
	for i := range times {
		start := time.Now()
		c.Queue(&protocol.Sync{})
		if err := c.RoundTrip(nil); err != nil {
			return 0, err
		}
		times[i] = time.Since(start).Seconds()
	}
	return summarise(times).Median, nil
}
