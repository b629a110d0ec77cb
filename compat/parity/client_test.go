// Package parity_test runs the same operations through the driver and through
// libpq, and requires the same results, tags, errors and transaction status.
package parity_test

import (
	"errors"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/pqwire/pqwire/compat/internal/libpq"
	"github.com/pqwire/pqwire/conn"
	"github.com/pqwire/pqwire/internal/testing/pgtest"
	"github.com/pqwire/pqwire/pipeline"
)

func TestMain(m *testing.M) { pgtest.Main(m) }

// An outcome is what both clients can say of one operation.
type outcome struct {
	Sets    []set
	Tag     string
	Params  []uint32
	Data    string
	Error   map[byte]string
	Aborted bool
}

type set struct {
	Columns []libpq.Column
	Rows    [][]*string
}

// A client is one of the two.
type client interface {
	query(sql string, args ...*string) outcome
	describe(sql string) outcome
	copyIn(sql, data string) outcome
	copyOut(sql string) outcome
	call(oid uint32, arg int32) outcome
	// pipeline has one outcome for each statement and each Sync.
	pipeline(groups ...[]string) []outcome
	// cancel runs sql, and cancels it once started has returned.
	cancel(sql string, started func()) outcome
	txStatus() byte
	parameter(name string) string
}

const schema = `
	DROP SCHEMA IF EXISTS parity CASCADE; CREATE SCHEMA parity;
	CREATE DOMAIN parity.positive AS int CHECK (VALUE > 0);
	CREATE TABLE parity.items (id int PRIMARY KEY, name varchar(5) NOT NULL, stock parity.positive);
	CREATE TABLE parity.late (n int UNIQUE DEFERRABLE INITIALLY DEFERRED);
	CREATE FUNCTION parity.broken() RETURNS void LANGUAGE plpgsql AS $$BEGIN EXECUTE 'SELECT nope'; END$$`

// compare plays the scenario on each client, from the same state of the same
// tables, and requires that they record the same.
func compare(t *testing.T, scenario func(c client, record func(...outcome))) {
	t.Helper()
	pgtest.SQL(t, schema)
	dsn := pgtest.DSN(t) + " options=-csearch_path=parity client_encoding=UTF8"
	type step struct {
		Outcomes []outcome
		TxStatus string
		TimeZone string
	}
	play := func(c client) (steps []step) {
		pgtest.SQL(t, "TRUNCATE parity.items, parity.late; INSERT INTO parity.items VALUES (1, 'fig', 3), (2, 'é', NULL)")
		scenario(c, func(outcomes ...outcome) {
			for _, o := range outcomes {
				// The driver sends a single statement by the extended protocol, so the
				// same error can come from another of the server's entry points.
				if o.Error['F'] == "postgres.c" {
					delete(o.Error, 'L')
					delete(o.Error, 'R')
				}
			}
			steps = append(steps, step{outcomes, string(c.txStatus()), c.parameter("TimeZone")})
		})
		return steps
	}

	theirs := libpq.Connect(dsn)
	require.NoError(t, theirs.Err())
	theirs.Silence()
	want, version := play(reference{theirs}), theirs.ServerVersion()
	theirs.Close()
	require.NotEmpty(t, want)

	for _, mode := range []string{"auto", "oneshot", "named"} {
		ours, err := conn.Connect(t.Context(), dsn+" statement_mode="+mode)
		require.NoError(t, err)
		got := play(driver{t, ours})
		require.Equal(t, version, ours.ServerVersion())
		ours.Close()
		require.Len(t, got, len(want))
		for i := range want {
			require.Equal(t, want[i], got[i], "mode %s, step %d", mode, i+1)
		}
	}
}

// failure puts the driver's error in libpq's terms.
func failure(t *testing.T, o outcome, err error) outcome {
	t.Helper()
	if err == nil {
		return o
	}
	if errors.Is(err, pipeline.ErrAborted) {
		return outcome{Aborted: true}
	}
	var e *conn.Error
	require.ErrorAs(t, err, &e)
	number := func(n int) string {
		if n == 0 {
			return ""
		}
		return strconv.Itoa(n)
	}
	o.Tag, o.Error = "", map[byte]string{}
	for i, value := range []string{
		e.LocalizedSeverity, e.Severity, e.Code, e.Message, e.Detail, e.Hint, number(e.Position), number(e.InternalPosition),
		e.InternalQuery, e.Where, e.Schema, e.Table, e.Column, e.DataType, e.Constraint, e.File, number(e.Line), e.Routine,
	} {
		if value != "" {
			o.Error[libpq.ErrorFields[i]] = value
		}
	}
	return o
}
