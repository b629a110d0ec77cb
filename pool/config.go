package pool

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"runtime"
	"time"

	"github.com/pqwire/pqwire/conn"
)

// Config sizes and tunes a pool. A zero field has the default that it names.
type Config struct {
	// MaxConns limits the connections: by default 4, or GOMAXPROCS if that is more.
	MaxConns int
	// MinConns is how many are kept open, even when idle.
	MinConns int

	// MaxLifetime is the age at which a connection is replaced: one hour. Each
	// has up to a tenth less, at random, so that they do not all end together.
	// Negative means never.
	MaxLifetime time.Duration
	// MaxIdleTime is how long a connection above MinConns may go unused: 30
	// minutes. Negative means for ever.
	MaxIdleTime time.Duration
	// HealthCheckPeriod is how often idle connections are pinged, and the limits
	// above applied to them: one minute. Negative means never.
	HealthCheckPeriod time.Duration

	// Share pipelines single statements from many goroutines over the same
	// connections whenever all are in use. Each still has its own transaction. A
	// shared statement must not leave state in its session through a function,
	// nor wait for a lock whose holder is waiting for this pool. See docs/pool.md.
	Share bool

	// BeforeConnect may change the settings of each new connection. It gets a copy.
	BeforeConnect func(context.Context, *conn.Config) error
	// AfterConnect sets each new connection up. An error closes it.
	//
	// Either hook may run on many goroutines at once, and has to return when its
	// context ends. Its error, or its panic, fails the call that needed the connection.
	AfterConnect func(context.Context, *conn.Conn) error
}

// connectTimeout applies where connect_timeout is not set. Connecting goes on
// after the caller that asked for it has left, and must not hold a slot for ever.
const connectTimeout = 30 * time.Second

func (c Config) withDefaults() (Config, error) {
	c.MaxConns = cmp.Or(c.MaxConns, max(4, runtime.GOMAXPROCS(0), c.MinConns))
	c.MaxLifetime = cmp.Or(c.MaxLifetime, time.Hour)
	c.MaxIdleTime = cmp.Or(c.MaxIdleTime, 30*time.Minute)
	c.HealthCheckPeriod = cmp.Or(c.HealthCheckPeriod, time.Minute)
	if c.MaxConns < 1 || c.MaxConns > math.MaxInt32 || c.MinConns < 0 || c.MinConns > c.MaxConns {
		return c, fmt.Errorf("pool needs 0 <= MinConns <= MaxConns, not MinConns %d and MaxConns %d", c.MinConns, c.MaxConns)
	}
	return c, nil
}
