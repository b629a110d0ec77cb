package main

import (
	"context"
	"fmt"
	"math/big"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/pqwire/pqwire/pgxcompat"
)

// A pgxPool is pgxpool's, or the adapter's. Both run the very same code.
type pgxPool interface {
	Query(context.Context, string, ...any) (pgx.Rows, error)
	QueryRow(context.Context, string, ...any) pgx.Row
	SendBatch(context.Context, *pgx.Batch) pgx.BatchResults
	CopyFrom(context.Context, pgx.Identifier, []string, pgx.CopyFromSource) (int64, error)
}

func init() {
	adapted := func(w Workload, settings string, speedup float64, round func(context.Context, *Env, pgxPool) error) {
		w.Contenders = []Contender{using("pqwire", with(settings, openAdapter), round), using("pgx", openPeerPool, round)}
		if w.Unit == "query" && settings == "" { // these wait for a round trip at a time
			w.Contenders = append(w.Contenders, using(busyWait, with("busy_wait=on", openAdapter), round))
		}
		w.Targets = []Target{{Of: "pqwire", Peer: "pgx", Speedup: speedup}}
		register(w)
	}
	adapted(Workload{
		Name: "pgxcompat/lookup", About: "One row by its primary key, through the adapter and through pgxpool.",
		Unit: "query", N: 1500, RelayN: 50, Setup: createAccounts,
	}, "", 1, func(ctx context.Context, e *Env, p pgxPool) error {
		return lookUpBy(e, func(id int, name *string, balance *int64) error {
			return p.QueryRow(ctx, lookupSQL, id).Scan(name, balance)
		})
	})
	adapted(Workload{
		Name: "pgxcompat/structs", About: "CollectRows with RowToStructByName, of the six columns of copy/rows.",
		Unit: "row", N: 50_000, Setup: func(e *Env) error {
			if err := createMeasurements(e); err != nil {
				return err
			}
			return writeMeasurements(e.Ctx, e.Admin, 0, e.N, 0)
		},
	}, "", 1, collectMeasurements)
	adapted(Workload{
		Name: "pgxcompat/batch", About: "Batches of 100 lookups, as sqlc's :batchone sends them.",
		Unit: "query", N: 6000, RelayN: 3000, Setup: createAccounts,
	}, "", 1, func(ctx context.Context, e *Env, p pgxPool) error { return batchLookups(ctx, e, p, 100, 1) })
	adapted(Workload{
		Name: "pgxcompat/batch-mixed", About: "Batches of five different lookups.",
		Unit: "query", N: 3000, RelayN: 250, Setup: createAccounts,
	}, "", 1, func(ctx context.Context, e *Env, p pgxPool) error { return batchLookups(ctx, e, p, 5, 5) })
	adapted(Workload{
		Name: "pgxcompat/copy", About: "CopyFrom of the rows of copy/rows.",
		Unit: "row", N: 100_000, Setup: createMeasurements, Reset: emptyMeasurements, Check: checkMeasurements,
	}, "", 1, func(ctx context.Context, e *Env, p pgxPool) error {
		var r measurement
		_, err := p.CopyFrom(ctx, pgx.Identifier{"measurements"}, measurementsTable.Columns, pgx.CopyFromSlice(e.N, func(i int) ([]any, error) {
			r.set(i)
			return []any{r.id, r.sensor, r.label, r.taken, r.value, r.valid}, nil
		}))
		return err
	})
	adapted(Workload{
		Name: "pgxcompat/copy-pgtype", About: "CopyFrom of a uuid, a numeric, a nullable text and an array, as sqlc's :copyfrom passes them.",
		Unit: "row", N: 50_000,
		Setup: func(e *Env) error {
			return e.Exec("CREATE UNLOGGED TABLE prices (key uuid, price numeric, note text, tags text[]) WITH (autovacuum_enabled = off)")
		},
		Reset: func(e *Env) error { return e.Exec("TRUNCATE prices") },
		Check: func(e *Env) error {
			return e.Expect(int64(e.N)*int64(e.N-1)/2, "SELECT sum(100 * price)::int8 FROM prices WHERE tags = '{new,sale}'")
		},
	}, "", 1, copyPrices)
	adapted(Workload{
		Name:  "pgxcompat/shared",
		About: fmt.Sprintf("%d goroutines on %d connections look up rows, with pool_share=on.", poolCallers, poolConns),
		Unit:  "query", N: 3200, RelayN: 640, Setup: createAccounts,
	}, "pool_share=on", 2, func(ctx context.Context, e *Env, p pgxPool) error {
		return poolRead(ctx, e, pooled{lookup: func(ctx context.Context, id int, name *string, balance *int64) error {
			return p.QueryRow(ctx, lookupSQL, id).Scan(name, balance)
		}})
	})
}

func openAdapter(e *Env) (pgxPool, error) {
	p, err := pgxcompat.New(e.Ctx, fmt.Sprintf("%s pool_max_conns=%d", e.ownDSN(), poolConns))
	if err == nil {
		e.Defer(p.Close)
	}
	return p, err
}

func openPeerPool(e *Env) (pgxPool, error) {
	p, err := pgxpool.New(e.Ctx, fmt.Sprintf("%s pool_max_conns=%d", e.DSN, poolConns))
	if err == nil {
		e.Defer(p.Close)
	}
	return p, err
}

func collectMeasurements(ctx context.Context, e *Env, p pgxPool) error {
	type row struct {
		ID     int32
		Sensor int64
		Label  pgtype.Text
		Taken  pgtype.Timestamptz
		Value  float64
		Valid  bool
	}
	rows, _ := p.Query(ctx, "SELECT * FROM measurements")
	all, err := pgx.CollectRows(rows, pgx.RowToStructByName[row])
	if err != nil {
		return err
	}
	var want measurement
	for i := 0; i < len(all); i += 97 {
		got := &all[i]
		if want.set(int(got.ID)); got.Sensor != want.sensor || got.Label.String != want.label || !got.Taken.Time.Equal(want.taken) || got.Value != want.value {
			return fmt.Errorf("wrong result: %+v", *got)
		}
	}
	if len(all) != e.N {
		return fmt.Errorf("wrong result: %d rows, want %d", len(all), e.N)
	}
	return nil
}

// batchLookups sends the lookups in batches of size, which take turns with so many texts.
func batchLookups(ctx context.Context, e *Env, p pgxPool, size, texts int) error {
	queries := make([]string, texts)
	for i := range queries {
		queries[i] = fmt.Sprint(lookupSQL, " -- ", i)
	}
	var name string
	var balance, sum int64
	add := func(row pgx.Row) error {
		err := row.Scan(&name, &balance)
		sum += balance + int64(len(name))
		return err
	}
	for from := 0; from < e.N; from += size {
		var b pgx.Batch
		for i := from; i < min(from+size, e.N); i++ {
			b.Queue(queries[i%texts], accountID(i)).QueryRow(add)
		}
		if err := p.SendBatch(ctx, &b).Close(); err != nil {
			return err
		}
	}
	return checkLookups(e.N, sum)
}

func copyPrices(ctx context.Context, e *Env, p pgxPool) error {
	tags := []string{"new", "sale"}
	_, err := p.CopyFrom(ctx, pgx.Identifier{"prices"}, []string{"key", "price", "note", "tags"}, pgx.CopyFromSlice(e.N, func(i int) ([]any, error) {
		return []any{
			pgtype.UUID{Bytes: [16]byte{byte(i), byte(i >> 8)}, Valid: true}, pgtype.Numeric{Int: big.NewInt(int64(i)), Exp: -2, Valid: true},
			pgtype.Text{String: "a note", Valid: i%2 == 0}, tags,
		}, nil
	}))
	return err
}
