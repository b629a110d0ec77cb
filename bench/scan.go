package main

/*
#include <stdint.h>
#include <libpq-fe.h>

static uint64_t scan_integer(const PGresult *r, int row, int column, int size) {
	const unsigned char *p = (const unsigned char *)PQgetvalue(r, row, column);
	uint64_t v = 0;
	for (int i = 0; i < size; i++)
		v = v << 8 | p[i];
	return v;
}

// scan_loop returns the checksum of the rows, or -1. It streams them in chunks.
static long long scan_loop(PGconn *pg, long long epoch) {
	if (!PQsendQueryPrepared(pg, "scan", 0, NULL, NULL, NULL, 1) || !PQsetChunkedRowsMode(pg, 1000))
		return -1;
	long long sum = 0;
	int failed = 0;
	for (PGresult *r; (r = PQgetResult(pg)) != NULL; PQclear(r)) {
		failed |= PQresultStatus(r) != PGRES_TUPLES_CHUNK && PQresultStatus(r) != PGRES_TUPLES_OK;
		for (int i = 0, n = PQntuples(r); i < n; i++) {
			union { uint64_t bits; double value; } score = { scan_integer(r, i, 4, 8) };
			sum += scan_integer(r, i, 0, 4) + scan_integer(r, i, 1, 8) + PQgetlength(r, i, 2) +
				scan_integer(r, i, 3, 8) / 1000000 + epoch + (long long)(4 * score.value) + scan_integer(r, i, 5, 1);
		}
	}
	return failed ? -1 : sum;
}
*/
import "C"

import (
	"context"
	"database/sql"
	"encoding/binary"
	"fmt"
	"math"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/pqwire/pqwire/conn"
	"github.com/pqwire/pqwire/protocol"
)

const (
	scanSQL = "SELECT id, total, label, at, score, valid FROM readings"
	// scanEpoch is 2000-01-01, from which binary timestamps count, in Unix time.
	scanEpoch = 946684800
)

func init() {
	scan := func(name, about string, contenders []Contender, targets ...Target) {
		register(Workload{
			Name: name, About: about, Unit: "row", N: 100_000,
			Setup: createReadings, Contenders: contenders, Targets: targets,
		})
	}
	scan("scan/native", "Rows of int4, int8, text, timestamptz, float8 and bool, on a native connection.",
		[]Contender{
			using("pqwire", (*Env).Native, scanNative),
			using("pgx", (*Env).Pgx, scanPgx),
			{Name: "libpq", Open: scanLibpq},
			{Name: rawSocket, Open: scanRaw},
		},
		Target{Of: "pqwire", Peer: "pgx", Speedup: 1},
		Target{Of: "pqwire", Peer: "pgx", MaxCPU: 0.65},
	)
	scan("scan/sql", "Rows of int4, int8, text, timestamptz, float8 and bool, through database/sql.",
		[]Contender{
			using("pqwire", (*Env).DB, scanDB),
			using("pgx", (*Env).PgxDB, scanDB),
			using("lib/pq", (*Env).LibPqDB, scanDB),
		},
		Target{Of: "pqwire", Peer: "pgx", Speedup: 1},
		Target{Of: "pqwire", Peer: "lib/pq", Speedup: 2},
	)
	scan("scan/pq", "Rows of int4, int8, text, timestamptz, float8 and bool, under package pq.",
		[]Contender{using("pqwire", (*Env).PqDB, scanDB), using("lib/pq", (*Env).LibPqDB, scanDB)},
		ties("lib/pq")...,
	)
}

func createReadings(e *Env) error {
	return e.Exec(
		"CREATE TABLE readings (id int4, total int8, label text, at timestamptz, score float8, valid bool)",
		fmt.Sprintf(`INSERT INTO readings
			SELECT i, i * 1000::int8, 'reading ' || lpad(i::text, 12, '0'), to_timestamp(%d + i::int8), i / 4.0, i %% 2 = 1
			FROM generate_series(1, %d) i`, scanEpoch, e.N),
		"VACUUM (FREEZE, ANALYZE) readings",
	)
}

// checkReadings checks the sum of every row's checksum.
func checkReadings(rows int, sum int64) error {
	n := int64(rows)
	want := (1+1000+1+1)*(n*(n+1)/2) + n*int64(scanEpoch+len("reading 000000000000")) + (n+1)/2
	if sum != want {
		return fmt.Errorf("wrong result: checksum %d, want %d", sum, want)
	}
	return nil
}

type reading struct {
	id    int32
	total int64
	label string
	at    time.Time
	score float64
	valid bool
}

func (r *reading) checksum() int64 {
	sum := int64(r.id) + r.total + int64(len(r.label)) + r.at.Unix() + int64(4*r.score)
	if r.valid {
		sum++
	}
	return sum
}

type readingRows interface {
	Next() bool
	Scan(dest ...any) error
	Err() error
}

// scanReadings reuses its destinations, as pgx.ForEachRow does.
func scanReadings(n int, rows readingRows) error {
	var r reading
	var sum int64
	dest := []any{&r.id, &r.total, &r.label, &r.at, &r.score, &r.valid}
	for rows.Next() {
		if err := rows.Scan(dest...); err != nil {
			return err
		}
		sum += r.checksum()
	}
	if err := rows.Err(); err != nil {
		return err
	}
	return checkReadings(n, sum)
}

func scanNative(ctx context.Context, e *Env, c *conn.Conn) error {
	rows, err := c.Query(ctx, scanSQL)
	if err != nil {
		return err
	}
	defer rows.Close()
	return scanReadings(e.N, rows)
}

func scanPgx(ctx context.Context, e *Env, c *pgx.Conn) error {
	rows, err := c.Query(ctx, scanSQL)
	if err != nil {
		return err
	}
	defer rows.Close()
	return scanReadings(e.N, rows)
}

func scanDB(ctx context.Context, e *Env, db *sql.DB) error {
	rows, err := db.QueryContext(ctx, scanSQL)
	if err != nil {
		return err
	}
	defer rows.Close()
	return scanReadings(e.N, rows)
}

func scanLibpq(e *Env) (Round, error) {
	c, err := e.Libpq()
	if err != nil {
		return nil, err
	}
	return func(context.Context) error {
		sum := C.scan_loop((*C.PGconn)(c.PGconn()), scanEpoch)
		if sum < 0 {
			return c.Err()
		}
		return checkReadings(e.N, int64(sum))
	}, c.Prepare("scan", scanSQL)
}

func scanRaw(e *Env) (Round, error) {
	c, err := e.Raw()
	if err != nil {
		return nil, err
	}
	return func(context.Context) error {
		var sum int64
		c.Queue(&protocol.Bind{Statement: "scan", ResultFormats: []int16{1}}, &protocol.Execute{}, &protocol.Sync{})
		err := c.RoundTrip(func(row [][]byte) {
			r := reading{
				id:    int32(binary.BigEndian.Uint32(row[0])),
				total: int64(binary.BigEndian.Uint64(row[1])),
				at:    time.Unix(scanEpoch+int64(binary.BigEndian.Uint64(row[3]))/1e6, 0),
				score: math.Float64frombits(binary.BigEndian.Uint64(row[4])),
				valid: row[5][0] == 1,
			}
			sum += r.checksum() + int64(len(row[2]))
		})
		if err != nil {
			return err
		}
		return checkReadings(e.N, sum)
	}, c.Prepare("scan", scanSQL)
}
