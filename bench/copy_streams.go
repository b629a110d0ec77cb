package main

/*
#include <string.h>
#include <libpq-fe.h>

static int copy_end(PGconn *pg) {
	int ok = 1;
	for (PGresult *r; (r = PQgetResult(pg)) != NULL; PQclear(r))
		ok = ok && PQresultStatus(r) == PGRES_COMMAND_OK;
	return ok;
}

static int copy_in_loop(PGconn *pg, const char *data, long long size) {
	const int chunk = 64 << 10;
	for (long long at = 0; at < size; at += chunk)
		if (PQputCopyData(pg, data + at, size - at < chunk ? size - at : chunk) != 1)
			return 0;
	return PQputCopyEnd(pg, NULL) == 1 && copy_end(pg);
}

// copy_out_loop returns 1 if the bytes are those wanted, 0 if not, and -1 on an error.
static int copy_out_loop(PGconn *pg, const char *want, long long size) {
	long long at = 0;
	char *row;
	int n, same = 1;
	for (; (n = PQgetCopyData(pg, &row, 0)) > 0; PQfreemem(row), at += n)
		same = same && at + n <= size && memcmp(row, want + at, n) == 0;
	return n == -1 && copy_end(pg) ? same && at == size : -1;
}
*/
import "C"

import (
	"bytes"
	"context"
	"errors"
	"unsafe"

	"github.com/jackc/pgx/v5"

	"github.com/pqwire/pqwire/bench/internal/libpq"
	"github.com/pqwire/pqwire/conn"
	pgcopy "github.com/pqwire/pqwire/copy"
)

const measurementsOut = "COPY measurements TO STDOUT"

// measurementsText is a round's rows in the text format.
var measurementsText []byte

func init() {
	noSlower := []Target{{Of: "pqwire", Peer: "pgx", Speedup: 1}, {Of: "pqwire", Peer: "libpq", Speedup: 1}}
	register(Workload{
		Name: "copy/in", About: "The same rows as text, from memory into an unlogged table.",
		Unit: "row", N: 80_000,
		Setup: fillMeasurements, Reset: emptyMeasurements, Check: checkMeasurements,
		Contenders: []Contender{
			using("pqwire", (*Env).Native, func(ctx context.Context, _ *Env, c *conn.Conn) error {
				_, err := pgcopy.From(ctx, c, measurementsIn, bytes.NewReader(measurementsText))
				return err
			}),
			using("pgx", (*Env).Pgx, func(ctx context.Context, _ *Env, c *pgx.Conn) error {
				_, err := c.PgConn().CopyFrom(ctx, bytes.NewReader(measurementsText), measurementsIn)
				return err
			}),
			using("libpq", (*Env).Libpq, copyInLibpq),
		},
		Targets: noSlower,
	})
	register(Workload{
		Name: "copy/out", About: "The same rows as text, from a table to a writer that compares them.",
		Unit: "row", N: 80_000,
		Setup: fillMeasurements,
		Contenders: []Contender{
			using("pqwire", (*Env).Native, func(ctx context.Context, _ *Env, c *conn.Conn) error {
				text := expected{rest: measurementsText}
				_, err := pgcopy.To(ctx, c, measurementsOut, &text)
				return text.check(err)
			}),
			using("pgx", (*Env).Pgx, func(ctx context.Context, _ *Env, c *pgx.Conn) error {
				text := expected{rest: measurementsText}
				_, err := c.PgConn().CopyTo(ctx, &text, measurementsOut)
				return text.check(err)
			}),
			using("libpq", (*Env).Libpq, copyOutLibpq),
		},
		Targets: noSlower,
	})
}

func fillMeasurements(e *Env) error {
	if err := createMeasurements(e); err != nil {
		return err
	}
	if err := writeMeasurements(e.Ctx, e.Admin, 0, e.N, 0); err != nil {
		return err
	}
	var text bytes.Buffer
	_, err := pgcopy.To(e.Ctx, e.Admin, measurementsOut, &text)
	measurementsText = text.Bytes()
	return err
}

func copyInLibpq(_ context.Context, _ *Env, c *libpq.Conn) error {
	if _, err := c.Exec(measurementsIn); err != nil {
		return err
	}
	if C.copy_in_loop((*C.PGconn)(c.PGconn()), (*C.char)(unsafe.Pointer(&measurementsText[0])), C.longlong(len(measurementsText))) == 0 {
		return c.Err()
	}
	return nil
}

func copyOutLibpq(_ context.Context, _ *Env, c *libpq.Conn) error {
	if _, err := c.Exec(measurementsOut); err != nil {
		return err
	}
	switch C.copy_out_loop((*C.PGconn)(c.PGconn()), (*C.char)(unsafe.Pointer(&measurementsText[0])), C.longlong(len(measurementsText))) {
	case -1:
		return c.Err()
	case 0:
		return errors.New("wrong result: the bytes differ")
	}
	return nil
}
