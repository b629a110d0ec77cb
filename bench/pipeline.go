package main

/*
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <libpq-fe.h>

static void pipeline_put(char *out, uint64_t value, int size) {
	while (size--) {
		out[size] = (char)value;
		value >>= 8;
	}
}

// pipeline_loop inserts n rows in one sync group, and returns how many the
// server confirmed, or -1. A blocking libpq reads while its writes are held up.
static int pipeline_loop(PGconn *pg, int n, const char *label, int64_t start_micros) {
	char id[4], big[8], at[8], ratio[8], flag[1];
	const char *values[] = {id, big, label, at, ratio, flag};
	const int lengths[] = {4, 8, (int)strlen(label), 8, 8, 1}, formats[] = {1, 1, 1, 1, 1, 1};
	if (!PQenterPipelineMode(pg)) return -1;
	for (int i = 0; i < n; i++) {
		double quarter = i / 4.0;
		uint64_t bits;
		memcpy(&bits, &quarter, sizeof bits);
		pipeline_put(id, i, 4);
		pipeline_put(big, (int64_t)i * 1000003, 8);
		pipeline_put(at, start_micros + (int64_t)i * 1000000, 8);
		pipeline_put(ratio, bits, 8);
		flag[0] = i % 2 == 0;
		if (!PQsendQueryPrepared(pg, "insert", 6, values, lengths, formats, 0)) return -1;
	}
	if (!PQpipelineSync(pg)) return -1;
	for (int done = 0;; done++) {
		PGresult *r = PQgetResult(pg);
		ExecStatusType status = PQresultStatus(r);
		PQclear(r);
		if (status == PGRES_PIPELINE_SYNC) return PQexitPipelineMode(pg) ? done : -1;
		if (status != PGRES_COMMAND_OK || PQgetResult(pg) != NULL) return -1;
	}
}
*/
import "C"

import (
	"context"
	"time"
	"unsafe"

	"github.com/jackc/pgx/v5"

	"github.com/pqwire/pqwire/conn"
	"github.com/pqwire/pqwire/pipeline"
)

const (
	pipelineSQL   = "INSERT INTO events VALUES ($1, $2, $3, $4, $5, $6)"
	pipelineLabel = "an event of some kind"
)

var pipelineStart = time.Date(2024, 1, 1, 0, 0, 0, 0, time.UTC)

func init() {
	register(Workload{
		Name: "pipeline/insert", About: "Inserts of six columns, sent without waiting, in one transaction.",
		Unit: "insert", N: 10_000,
		Setup: func(e *Env) error {
			return e.Exec("CREATE TABLE events (id int4, big int8, label text, at timestamptz, ratio float8, flag bool)")
		},
		Reset: func(e *Env) error { return e.Exec("TRUNCATE events") },
		Check: func(e *Env) error {
			if err := e.Expect(int64(e.N), "SELECT count(*) FROM events"); err != nil {
				return err
			}
			return e.Expect(int64(e.N), `SELECT count(DISTINCT id) FROM events WHERE big = id * 1000003::int8 AND label = $1
				AND at = $2::timestamptz + id * interval '1 s' AND ratio = id / 4.0 AND flag = (id % 2 = 0)`, pipelineLabel, pipelineStart)
		},
		Contenders: []Contender{
			using("pqwire", (*Env).Native, insertByPipeline),
			using("pqwire batch", (*Env).Native, insertByBatch),
			using("pgx", (*Env).Pgx, insertByPgxBatch),
			{Name: "libpq", Open: insertByLibpqPipeline},
		},
		Targets: []Target{
			{Of: "pqwire", Peer: "pgx", Speedup: 1},
			{Of: "pqwire", Peer: "libpq", Speedup: 1},
			{Of: "pqwire", Peer: "pgx", MaxCPU: 1},
			{Of: "pqwire batch", Peer: "pgx", Speedup: 1},
			{Of: "pqwire batch", Peer: "pgx", MaxCPU: 1},
		},
	})
}

func pipelineTime(i int) time.Time { return pipelineStart.Add(time.Duration(i) * time.Second) }

func insertByPipeline(ctx context.Context, e *Env, c *conn.Conn) error {
	p, err := pipeline.Start(ctx, c)
	if err != nil {
		return err
	}
	defer p.Close()
	for i := range e.N {
		if err := p.Query(pipelineSQL, i, int64(i)*1000003, pipelineLabel, pipelineTime(i), float64(i)/4, i%2 == 0); err != nil {
			return err
		}
	}
	if err := p.Sync(); err != nil {
		return err
	}
	return p.Close()
}

func insertByBatch(ctx context.Context, e *Env, c *conn.Conn) error {
	var batch pipeline.Batch
	for i := range e.N {
		batch.Add(pipelineSQL, i, int64(i)*1000003, pipelineLabel, pipelineTime(i), float64(i)/4, i%2 == 0)
	}
	_, err := batch.Exec(ctx, c)
	return err
}

func insertByPgxBatch(ctx context.Context, e *Env, c *pgx.Conn) error {
	var batch pgx.Batch
	for i := range e.N {
		batch.Queue(pipelineSQL, i, int64(i)*1000003, pipelineLabel, pipelineTime(i), float64(i)/4, i%2 == 0)
	}
	return c.SendBatch(ctx, &batch).Close()
}

func insertByLibpqPipeline(e *Env) (Round, error) {
	c, err := e.Libpq()
	if err != nil {
		return nil, err
	}
	label := C.CString(pipelineLabel)
	e.Defer(func() { C.free(unsafe.Pointer(label)) })
	start := pipelineStart.Sub(time.Date(2000, 1, 1, 0, 0, 0, 0, time.UTC)).Microseconds()
	return func(context.Context) error {
		if done := C.pipeline_loop((*C.PGconn)(c.PGconn()), C.int(e.N), label, C.int64_t(start)); int(done) != e.N {
			return c.Err()
		}
		return nil
	}, c.Prepare("insert", pipelineSQL)
}
