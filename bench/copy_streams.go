package main

/*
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

// copy_out_loop returns the number of bytes, or -1.
static long long copy_out_loop(PGconn *pg) {
	long long size = 0;
	char *row;
	int n;
	for (; (n = PQgetCopyData(pg, &row, 0)) > 0; PQfreemem(row))
		size += n;
	return n == -1 && copy_end(pg) ? size : -1;
}
*/
import "C"

import (
	"bytes"
	"context"
	"fmt"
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
		Unit: "row", N: 300_000,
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
		Name: "copy/out", About: "The same rows as text, from a table to a writer that counts them.",
		Unit: "row", N: 300_000,
		Setup: fillMeasurements,
		Contenders: []Contender{
			using("pqwire", (*Env).Native, func(ctx context.Context, _ *Env, c *conn.Conn) error {
				var size copiedBytes
				_, err := pgcopy.To(ctx, c, measurementsOut, &size)
				return size.check(err)
			}),
			using("pgx", (*Env).Pgx, func(ctx context.Context, _ *Env, c *pgx.Conn) error {
				var size copiedBytes
				_, err := c.PgConn().CopyTo(ctx, &size, measurementsOut)
				return size.check(err)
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
	if err := writeMeasurements(e.Ctx, e.Admin, 0, e.N, e.N); err != nil {
		return err
	}
	var text bytes.Buffer
	_, err := pgcopy.To(e.Ctx, e.Admin, measurementsOut, &text)
	measurementsText = text.Bytes()
	return err
}

type copiedBytes int64

func (n *copiedBytes) Write(p []byte) (int, error) {
	*n += copiedBytes(len(p))
	return len(p), nil
}

func (n *copiedBytes) check(err error) error {
	if err == nil && int(*n) != len(measurementsText) {
		return fmt.Errorf("wrong result: %d bytes, want %d", *n, len(measurementsText))
	}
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
	size := copiedBytes(C.copy_out_loop((*C.PGconn)(c.PGconn())))
	if size < 0 {
		return c.Err()
	}
	return size.check(nil)
}
