package cluster

import (
	"fmt"
	"strconv"
	"strings"
	"time"
)

// Standby starts a streaming hot standby of c, with the same options, roles
// and certificates. The caller closes it.
func (c *Cluster) Standby() (*Cluster, error) {
	return create(c.options, func(s *Cluster) error {
		s.Installation, s.Password = c.Installation, c.Password
		_, err := s.sandbox.output(s.sandbox.Command(c.Bin("pg_basebackup"), "--pgdata", s.DataDir,
			"--write-recovery-conf", "--checkpoint", "fast", "--no-sync", "--no-manifest",
			"--host", c.SocketDir, "--port", strconv.Itoa(c.Port), "--username", Superuser))
		return err
	})
}

// CatchUp waits until the standby c has replayed all that primary has flushed.
func (c *Cluster) CatchUp(primary *Cluster) error {
	lsn, err := primary.SQL("select pg_current_wal_flush_lsn()")
	if err != nil {
		return err
	}
	for deadline := time.Now().Add(patience); time.Now().Before(deadline); time.Sleep(5 * time.Millisecond) {
		done, err := c.SQL("select pg_last_wal_replay_lsn() >= '" + lsn + "'")
		if err != nil || done == "t" {
			return err
		}
	}
	return fmt.Errorf("the standby has not reached %s after %v:\n%s", lsn, patience, c.Log())
}

// Promote makes a standby a primary, and returns once it accepts writes.
func (c *Cluster) Promote() error {
	done, err := c.SQL("select pg_promote()")
	if err == nil && strings.TrimSpace(done) != "t" {
		return fmt.Errorf("the standby did not finish its promotion:\n%s", c.Log())
	}
	return err
}
