package soaktest

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pqwire/pqwire/conn"
)

func TestTheAuditFindsEachBrokenPromise(t *testing.T) {
	r := newRound(t, 1, "pool")
	through := r.routes[0]
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	safe := through.exec(ended, "SELECT 1")

	// Each stands for a driver that misbehaves during one call.
	sabotage := map[string]func(ctx context.Context, c *call) error{
		"stored twice": func(ctx context.Context, c *call) error {
			return errors.Join(insert(ctx, through, c), insert(ctx, through, c))
		},
		"stored in part": func(ctx context.Context, c *call) error {
			defer func() { c.rows++ }()
			return batch(ctx, through, c)
		},
		"stored with a changed value": func(ctx context.Context, c *call) error {
			c.rows = 1
			return through.exec(ctx, insertEntry, c.id, 0, payload(c.id)[1:])
		},
		"stored though safe to retry": func(ctx context.Context, c *call) error {
			require.NoError(t, importObject(ctx, through, c))
			return safe
		},
		"stored though reported as undone": func(ctx context.Context, c *call) error {
			require.NoError(t, insert(ctx, through, c))
			return &conn.Error{Diagnostics: conn.Notice{Code: "57014"}}
		},
		"lost though reported as a success": func(_ context.Context, c *call) error { c.rows = 1; return nil },
		"failed in a way that no fault explains": func(ctx context.Context, c *call) error {
			return readRows(ctx, through.querier, c, "SELECT $1::bigint + 1, 0", 1, nil)
		},
		"stored by no call": func(ctx context.Context, _ *call) error { return through.exec(ctx, insertEntry, -1, 0, payload(-1)) },
		"the books do not balance": func(ctx context.Context, _ *call) error {
			return through.exec(ctx, "UPDATE accounts SET balance = balance + 2 * id - 1 WHERE id < 2")
		},
	}
	want := []string{"late by", "both safe to retry and of unknown outcome"}
	idle := &work{"nothing", func(context.Context, *route, *call) error { return nil }}
	r.do(through, idle, -2*slack, r.random(0))
	both := r.do(through, idle, patience, r.random(0))
	both.safe, both.unknown = true, true
	for finding, f := range sabotage {
		r.do(through, &work{"sabotage", func(ctx context.Context, _ *route, c *call) error { return f(ctx, c) }}, patience, r.random(0))
		want = append(want, finding)
	}

	findings := r.audit()
	assert.Len(t, findings, len(want))
	for _, finding := range want {
		assert.Contains(t, strings.Join(findings, "\n"), finding)
	}
}

func TestTheAuditFindsEachLeak(t *testing.T) {
	r := newRound(t, 1, "pool", "shared", "pqwire")
	r.settle = 0 // these leaks never settle
	ctx := t.Context()

	tx, err := r.routes[0].begin(ctx)
	require.NoError(t, err)
	defer func() { _ = tx.rollback() }()
	stray, err := conn.Connect(ctx, r.dsn+" application_name=shared")
	require.NoError(t, err)
	defer stray.Close()
	require.NoError(t, r.routes[2].withConn(ctx, func(c *conn.Conn) error {
		for i := range cacheSize + 1 {
			require.NoError(t, second(c.Prepare(ctx, "SELECT 1"+strings.Repeat("0", i))))
		}
		return nil
	}))
	go func() { <-ctx.Done() }()
	findings := strings.Join(r.audit(), "\n")
	for _, leak := range []string{"pool has leaked a pool slot", "shared has leaked a backend", "pqwire has leaked prepared statements",
		"pool has leaked a socket", "leaked a goroutine", "\nleaked a backend"} {
		assert.Contains(t, findings, leak)
	}

	// A spool's file loses its name at once, so a leaked one shows only as a descriptor.
	r.descriptors = openDescriptors(t)
	file, err := os.Create(filepath.Join(r.tempDir, "spool"))
	require.NoError(t, err)
	defer file.Close()
	assert.Contains(t, r.auditFiles(), "leaked a temporary file")
	require.NoError(t, os.Remove(file.Name()))
	assert.Contains(t, r.auditFiles(), "leaked a file descriptor")
}
