package main

import (
	"bytes"
	"context"

	"github.com/pqwire/pqwire/conn"
	pgcopy "github.com/pqwire/pqwire/copy"
	"github.com/pqwire/pqwire/protocol"
)

func init() {
	small := func(name, about string, contenders []Contender, targets ...Target) {
		register(Workload{
			Name: name, About: "A row COPY of 100 rows, " + about, Unit: "COPY", N: 200, RelayN: 20,
			Setup: createMeasurements, Reset: emptyMeasurements, Targets: targets,
			Check:      func(e *Env) error { return expectMeasurements(e, e.N*measurementBatch) },
			Contenders: append(contenders, Contender{Name: rawSocket, Open: smallCopyRaw}),
		})
	}
	small("smallcopy/native", "natively.",
		[]Contender{
			using("pqwire", (*Env).Native, eachCopy(func(ctx context.Context, c *conn.Conn, from, to int) error {
				return writeMeasurements(ctx, c, from, to, 0)
			})),
			using("pgx", (*Env).Pgx, eachCopy(copyMeasurementsPgx)),
		},
		Target{Of: "pqwire", Peer: "pgx", On: Loopback, Speedup: tie},
		Target{Of: "pqwire", Peer: "pgx", On: Relay, Speedup: 1},
	)
	// pgx's driver for database/sql has no COPY.
	small("smallcopy/pq", "under package pq.",
		[]Contender{
			using("pqwire", (*Env).PqDB, eachCopy(execMeasurementRange)),
			using("lib/pq", (*Env).LibPqDB, eachCopy(execMeasurementRange)),
		},
		ties("lib/pq")...,
	)
}

func eachCopy[C any](load func(ctx context.Context, c C, from, to int) error) func(context.Context, *Env, C) error {
	return func(ctx context.Context, e *Env, c C) error {
		return inBatches(e.N*measurementBatch, func(from, to int) error { return load(ctx, c, from, to) })
	}
}

// smallCopyRaw sends the statement and its rows in one write. They are the same
// rows each time, as the server encodes them.
func smallCopyRaw(e *Env) (Round, error) {
	if err := emptyMeasurements(e); err != nil {
		return nil, err
	}
	if err := writeMeasurements(e.Ctx, e.Admin, 0, measurementBatch, 0); err != nil {
		return nil, err
	}
	var rows bytes.Buffer
	if _, err := pgcopy.To(e.Ctx, e.Admin, measurementsOut+" (FORMAT binary)", &rows); err != nil {
		return nil, err
	}
	c, err := e.Raw()
	request := []protocol.Message{
		&protocol.Query{SQL: measurementsIn + " (FORMAT binary)"}, &protocol.CopyData{Data: rows.Bytes()}, &protocol.CopyDone{},
	}
	return func(context.Context) error {
		for range e.N {
			c.Queue(request...)
			if err := c.RoundTrip(nil); err != nil {
				return err
			}
		}
		return nil
	}, err
}
