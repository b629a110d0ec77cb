package main

import (
	"context"
	"database/sql"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/pqwire/pqwire/conn"
	pgcopy "github.com/pqwire/pqwire/copy"
)

const (
	measurementsIn   = "COPY measurements FROM STDIN"
	measurementBatch = 100
)

var measurementsTable = pgcopy.Table{Name: "measurements", Columns: []string{"id", "sensor", "label", "taken", "value", "valid"}}

func init() {
	register(Workload{
		Name:  "copy/rows",
		About: "Rows of int4, int8, text, timestamptz, float8 and bool, from Go values into an unlogged table.",
		Unit:  "row", N: 100_000,
		Setup: createMeasurements, Reset: emptyMeasurements, Check: checkMeasurements,
		Contenders: []Contender{
			using("pqwire", (*Env).Native, func(ctx context.Context, e *Env, c *conn.Conn) error { return writeMeasurements(ctx, c, 0, e.N, 0) }),
			using("pqwire, values not pointers", (*Env).Native, writeMeasurementValues),
			using("pqwire, database/sql", (*Env).DB, execMeasurements),
			using("pgx", (*Env).Pgx, func(ctx context.Context, e *Env, c *pgx.Conn) error { return copyMeasurementsPgx(ctx, c, 0, e.N) }),
			using("lib/pq", (*Env).LibPqDB, execMeasurements),
		},
		Targets: []Target{
			{Of: "pqwire", Peer: "pgx", Speedup: 1},
			{Of: "pqwire", Peer: "pgx", MaxCPU: 1.0 / 3},
			{Of: "pqwire", Peer: "lib/pq", Speedup: 2},
			{Of: "pqwire", MaxAllocs: 0.01},
		},
	})

	ownPerBatch := using("pqwire, a COPY per batch", (*Env).Native, func(ctx context.Context, e *Env, c *conn.Conn) error {
		return inBatches(e.N, func(from, to int) error { return writeMeasurements(ctx, c, from, to, 0) })
	})
	pgxPerBatch := using("pgx, a COPY per batch", (*Env).Pgx, func(ctx context.Context, e *Env, c *pgx.Conn) error {
		return inBatches(e.N, func(from, to int) error { return copyMeasurementsPgx(ctx, c, from, to) })
	})
	ownPerBatch.Divisor, pgxPerBatch.Divisor = 50, 50
	register(Workload{
		Name:  "copy/batches",
		About: "The same rows in batches of 100, each sent before the next is made.",
		Unit:  "row", N: 200_000,
		Setup: createMeasurements, Reset: emptyMeasurements, Check: checkMeasurements,
		Contenders: []Contender{
			using("pqwire", (*Env).Native, func(ctx context.Context, e *Env, c *conn.Conn) error {
				return writeMeasurements(ctx, c, 0, e.N, measurementBatch)
			}),
			ownPerBatch, pgxPerBatch,
		},
		Targets: []Target{
			{Of: "pqwire", Peer: ownPerBatch.Name, On: Relay, Speedup: 10},
			{Of: "pqwire", Peer: pgxPerBatch.Name, On: Relay, Speedup: 10},
		},
	})
}

type measurement struct {
	id     int32
	sensor int64
	label  string
	taken  time.Time
	value  float64
	valid  bool
}

var measurementLabels = [...]string{"boiler inlet 001", "boiler outlet 02", "pump housing 003", "cooling tower 04"}

func (r *measurement) set(i int) {
	*r = measurement{
		id: int32(i), sensor: 1_000_003 * int64(i), label: measurementLabels[i%len(measurementLabels)],
		taken: time.Unix(1_700_000_000+int64(i), 123_456_000).UTC(), value: float64(i) / 7, valid: i%2 == 0,
	}
}

func createMeasurements(e *Env) error {
	return e.Exec(`CREATE UNLOGGED TABLE measurements (id int4, sensor int8, label text, taken timestamptz, value float8, valid bool)
		WITH (autovacuum_enabled = off)`)
}

func emptyMeasurements(e *Env) error { return e.Exec("TRUNCATE measurements") }

func checkMeasurements(e *Env) error { return expectMeasurements(e, e.N) }

func expectMeasurements(e *Env, n int) error {
	return e.Expect(int64(n), `SELECT count(*) FROM measurements WHERE sensor = 1000003 * id::int8 AND length(label) = 16
		AND taken = timestamptz '2023-11-14 22:13:20.123456Z' + id * interval '1 s' AND value = id::float8 / 7 AND valid = (id % 2 = 0)`)
}

func inBatches(n int, load func(from, to int) error) error {
	for from := 0; from < n; from += measurementBatch {
		if err := load(from, min(from+measurementBatch, n)); err != nil {
			return fmt.Errorf("batch at row %d: %w", from, err)
		}
	}
	return nil
}

// writeMeasurements flushes after each batch, unless that is 0.
func writeMeasurements(ctx context.Context, c *conn.Conn, from, to, batch int) error {
	w, err := pgcopy.NewWriter(ctx, c, measurementsTable)
	if err != nil {
		return err
	}
	defer w.Abort()
	var r measurement
	for i := from; i < to; i++ {
		r.set(i)
		if err := w.Write(&r.id, &r.sensor, &r.label, &r.taken, &r.value, &r.valid); err != nil {
			return err
		}
		if batch > 0 && (i+1)%batch == 0 {
			if err := w.Flush(); err != nil {
				return err
			}
		}
	}
	_, err = w.Close()
	return err
}

func writeMeasurementValues(ctx context.Context, e *Env, c *conn.Conn) error {
	w, err := pgcopy.NewWriter(ctx, c, measurementsTable)
	if err != nil {
		return err
	}
	defer w.Abort()
	var r measurement
	for i := range e.N {
		r.set(i)
		if err := w.Write(r.id, r.sensor, r.label, r.taken, r.value, r.valid); err != nil {
			return err
		}
	}
	_, err = w.Close()
	return err
}

func copyMeasurementsPgx(ctx context.Context, c *pgx.Conn, from, to int) error {
	var r measurement
	var row []any
	source := pgx.CopyFromSlice(to-from, func(i int) ([]any, error) {
		r.set(from + i)
		row = append(row[:0], r.id, r.sensor, r.label, r.taken, r.value, r.valid)
		return row, nil
	})
	_, err := c.CopyFrom(ctx, pgx.Identifier{measurementsTable.Name}, measurementsTable.Columns, source)
	return err
}

func execMeasurements(ctx context.Context, e *Env, db *sql.DB) error {
	return execMeasurementRange(ctx, db, 0, e.N)
}

func execMeasurementRange(ctx context.Context, db *sql.DB, from, to int) error {
	tx, err := db.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer tx.Rollback()
	stmt, err := tx.Prepare(measurementsIn)
	if err != nil {
		return err
	}
	var r measurement
	for i := from; i < to; i++ {
		r.set(i)
		if _, err := stmt.Exec(r.id, r.sensor, r.label, r.taken, r.value, r.valid); err != nil {
			return err
		}
	}
	if _, err := stmt.Exec(); err != nil {
		return err
	}
	return tx.Commit()
}
