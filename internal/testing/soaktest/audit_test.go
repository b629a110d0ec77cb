package soaktest

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/pqwire/pqwire/conn"
	"github.com/pqwire/pqwire/internal/testing/netfault"
)

const deadlock = "40P01"

// faultCodes are the server's errors that the faults can cause: a cancel, a
// kill, and a remembered result type that changes inside a transaction.
var faultCodes = []string{"57014", "57P01", "0A000", deadlock}

func (c *call) finish(err error) {
	c.err = err
	// database/sql repeats a call that gets ErrBadConn.
	c.safe = conn.SafeToRetry(err) || errors.Is(err, driver.ErrBadConn)
	c.unknown = errors.Is(err, conn.ErrOutcomeUnknown)
	if e := (*conn.Error)(nil); errors.As(err, &e) && !c.unknown {
		c.undone = true
	}
}

// explained reports whether one of the faults can have caused err.
func explained(err error) bool {
	is := func(target error) bool { return errors.Is(err, target) }
	if slices.ContainsFunc([]error{errWrongAnswer, conn.ErrProtocol, conn.ErrBusy}, is) {
		return false
	}
	if e := (*conn.Error)(nil); errors.As(err, &e) && slices.Contains(faultCodes, e.Code) {
		return true
	}
	// database/sql ends a transaction whose context has ended, and its statements.
	return errors.As(err, new(*conn.ConnectError)) || err.Error() == "sql: statement is closed" ||
		slices.ContainsFunc([]error{context.DeadlineExceeded, context.Canceled, conn.ErrClosed, driver.ErrBadConn, sql.ErrTxDone}, is)
}

// audit closes the routes and returns every broken promise. The leaks come
// first, because a backend that is still running could yet commit.
func (r *round) audit() []string {
	return slices.Concat(r.auditIdleRoutes(), r.auditClosedRoutes(), r.auditBooks(), r.auditCalls())
}

func (r *round) count(sql string, args ...any) (n int) {
	require.NoError(r.t, r.admin.QueryRow(r.t.Context(), sql, args...).Scan(&n))
	return n
}

// eventually returns the complaint of check if it still has one after r.settle.
func (r *round) eventually(check func() string) []string {
	for end := time.Now().Add(r.settle); ; time.Sleep(5 * time.Millisecond) {
		complaint := check()
		if complaint == "" {
			return nil
		}
		if time.Now().After(end) {
			return []string{complaint}
		}
	}
}

func (r *round) auditIdleRoutes() (findings []string) {
	const backends = "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND application_name = $1"
	for _, through := range r.routes {
		leaks := r.eventually(func() string {
			idle, busy := through.slots()
			switch {
			case busy > 0:
				return through.name + " has leaked a pool slot"
			case r.count(backends, through.name) > idle || r.count(backends+" AND state <> 'idle'", through.name) > 0:
				return through.name + " has leaked a backend"
			}
			return ""
		})
		if leaks == nil {
			leaks = r.auditStatements(through, maxConns)
		}
		findings = append(findings, leaks...)
	}
	return findings
}

// auditStatements holds n connections at once, so it sees each of them and shows
// that every slot can be had.
func (r *round) auditStatements(through *route, n int) (findings []string) {
	if n == 0 {
		return nil
	}
	ctx, cancel := context.WithTimeout(r.t.Context(), patience)
	defer cancel()
	require.NoError(r.t, through.withConn(ctx, func(c *conn.Conn) error {
		var prepared int
		err := c.QueryRow(ctx, "SELECT count(*) FROM pg_prepared_statements").Scan(&prepared)
		findings = r.auditStatements(through, n-1)
		if prepared > cacheSize {
			findings = append(findings, fmt.Sprintf("%s has leaked prepared statements: a session has %d", through.name, prepared))
		}
		return err
	}))
	return findings
}

func (r *round) auditClosedRoutes() (findings []string) {
	for _, through := range r.routes {
		through.close()
		ctx, cancel := context.WithTimeout(r.t.Context(), r.settle)
		if through.relay.Wait(ctx, func(s netfault.Stats) bool { return s.Open == 0 }) != nil {
			findings = append(findings, through.name+" has leaked a socket")
		}
		cancel()
		through.relay.Close()
	}
	return slices.Concat(findings, r.eventually(r.auditGoroutines), r.eventually(r.auditBackends), r.eventually(r.auditFiles))
}

func (r *round) auditGoroutines() string {
	if err := goleak.Find(r.goroutines); err != nil {
		return fmt.Sprint("leaked a goroutine: ", err)
	}
	return ""
}

func (r *round) auditBackends() string {
	if r.count(`SELECT count(*) FROM pg_stat_activity
		WHERE datname = current_database() AND backend_type = 'client backend' AND pid <> pg_backend_pid()`) > 0 {
		return "leaked a backend"
	}
	return ""
}

func (r *round) auditFiles() string {
	files, err := os.ReadDir(r.tempDir)
	require.NoError(r.t, err)
	switch {
	case len(files) > 0:
		return "leaked a temporary file"
	case openDescriptors(r.t) > r.descriptors:
		return "leaked a file descriptor"
	}
	return ""
}

func (r *round) auditBooks() []string {
	wrong := r.count(`SELECT count(*) FROM accounts
		LEFT JOIN (SELECT account AS id, sum(amount) FROM entries GROUP BY 1) ledger USING (id) WHERE balance <> coalesce(sum, 0)`)
	if total := r.count("SELECT sum(balance) FROM accounts"); wrong > 0 || total != 0 {
		return []string{fmt.Sprintf("the books do not balance: the total is %d, and %d accounts differ from their entries", total, wrong)}
	}
	return nil
}

// stored is what the database holds of one call.
type stored struct {
	Call                 int64
	Rows, Parts, Objects int
	Intact               bool
}

func (r *round) readStored() map[int64]stored {
	all, err := conn.Collect[stored](r.admin.Query(r.t.Context(), `
		WITH items AS (
			SELECT call, part, payload AS data, 1 AS repeats FROM entries
			UNION ALL
			SELECT ('x' || encode(lo_get(oid, 0, 8), 'hex'))::bit(64)::bigint, NULL, lo_get(oid), $1::int FROM pg_largeobject_metadata)
		SELECT call, count(part) AS rows, count(DISTINCT part) AS parts, count(*) - count(part) AS objects,
			bool_and(data IS NOT DISTINCT FROM decode(repeat(encode(int8send(call), 'hex') || '00ff5c0a', repeats), 'hex')) AS intact
		FROM items GROUP BY call`, objectRepeats))
	require.NoError(r.t, err)
	byCall := map[int64]stored{}
	for _, s := range all {
		byCall[s.Call] = s
	}
	return byCall
}

func (r *round) auditCalls() (findings []string) {
	byCall := r.readStored()
	for _, c := range r.calls {
		s, found := byCall[c.id]
		delete(byCall, c.id)
		check := func(broken bool, complaint string) {
			if broken {
				findings = append(findings, fmt.Sprintf("%s: %v; stored: %+v", complaint, c, s))
			}
		}
		check(s.Rows > s.Parts || s.Objects > c.objects, "stored twice")
		check(found && (s.Parts != c.rows || s.Objects < c.objects), "stored in part")
		check(found && !s.Intact, "stored with a changed value")
		check(found && c.safe, "stored though safe to retry")
		check(found && c.undone, "stored though reported as undone")
		check(!found && c.err == nil && c.rows+c.objects > 0, "lost though reported as a success")
		check(c.safe && c.unknown, "both safe to retry and of unknown outcome")
		check(c.err != nil && !explained(c.err), "failed in a way that no fault explains")
		// A statement and the rollback after it have a grace period each.
		check(c.overrun > 2*grace+slack, fmt.Sprint("late by ", c.overrun))
	}
	for _, s := range byCall {
		findings = append(findings, fmt.Sprintf("stored by no call: %+v", s))
	}
	return findings
}
