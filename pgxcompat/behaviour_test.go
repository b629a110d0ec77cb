package pgxcompat_test

import (
	"context"
	"fmt"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgtype"
)

type item struct {
	ID   int
	Name pgtype.Text
}

type wholeRow struct{ values []any }

func (w *wholeRow) ScanRow(rows pgx.Rows) (err error) {
	w.values, err = rows.Values()
	return err
}

const insert = "INSERT INTO t VALUES ($1, $2)"

func TestRowsAndTheirHelpers(t *testing.T) {
	likePgx(t, func(ctx context.Context, d db, note func(...any)) {
		note(d.Exec(ctx, "INSERT INTO t VALUES (1, 'a'); INSERT INTO t VALUES (2, NULL), (3, 'c')"))
		query := func(sql string, args ...any) pgx.Rows { rows, _ := d.Query(ctx, sql, args...); return rows }
		const all = "SELECT id, name FROM t WHERE id > $1 ORDER BY id"
		for range 3 {
			note(pgx.CollectRows(query(all, 0), pgx.RowToStructByName[item]))
			note(pgx.CollectRows(query(all, 1), pgx.RowToStructByPos[item]))
			note(pgx.CollectRows(query(all, 1), pgx.RowToMap))
			note(pgx.CollectRows(query("SELECT id FROM t"), pgx.RowToStructByNameLax[item]))
			note(pgx.CollectRows(query("SELECT id FROM t"), pgx.RowToStructByName[item]))
			note(pgx.CollectRows(query("SELECT name FROM t ORDER BY id"), pgx.RowTo[string]))
			note(pgx.CollectRows(query("SELECT 6 / (3 - id) FROM t"), pgx.RowTo[int]))
			note(pgx.CollectRows(query("SELECT nonsense"), pgx.RowTo[int]))
			note(pgx.CollectOneRow(query(all, 9), pgx.RowToMap))
			note(pgx.CollectExactlyOneRow(query(all, 0), pgx.RowToMap))
			var it item
			note(pgx.ForEachRow(query(all, 0), []any{&it.ID, nil}, func() error { note(it); return nil }))

			var whole wholeRow
			note(d.QueryRow(ctx, "SELECT row(1, 'a'), @id::int2, @id, @other::text", pgx.NamedArgs{"id": 2}).Scan(&whole), whole)
			note(d.QueryRow(ctx, "SELECT @id::int", pgx.StrictNamedArgs{}).Scan(&it.ID))
			note(d.QueryRow(ctx, all, pgx.QueryExecModeSimpleProtocol, 2).Scan(&it.ID, &it.Name), it)
			note(d.QueryRow(ctx, all, 9).Scan(&it.ID, &it.Name))
			note(d.QueryRow(ctx, all, 0).Scan(&it.ID))
			note(d.QueryRow(ctx, all).Scan(&it.ID, &it.Name))
			note(d.QueryRow(ctx, "SELECT 'a'::bytea").Scan(new(pgtype.DriverBytes)))
			note(d.QueryRow(ctx, "SHOW synchronous_commit").Scan(&it.Name), it)
			note(d.Exec(ctx, insert, 1, "again"))
			note(d.Exec(ctx, insert, nil, "none"))
			note(d.Exec(ctx, ""))

			for _, formats := range []any{pgx.QueryExecModeCacheStatement, pgx.QueryResultFormats{0, 1}, pgx.QueryResultFormatsByOID{pgtype.BoolOID: 1}} {
				rows := query("SELECT 7 AS n, $1::bool AS b", formats, true)
				note(rows.Next(), rows.FieldDescriptions(), rows.RawValues(), rows.TypeMap() != nil)
				note(rows.Next(), rows.Next(), rows.Err(), rows.CommandTag(), rows.TypeMap() != nil)
			}
		}
	})
}

func TestTransactions(t *testing.T) {
	likePgx(t, func(ctx context.Context, d db, note func(...any)) {
		for i, options := range []pgx.TxOptions{
			{},
			{IsoLevel: pgx.Serializable, AccessMode: pgx.ReadWrite, DeferrableMode: pgx.NotDeferrable},
			{IsoLevel: pgx.RepeatableRead, AccessMode: pgx.ReadOnly, DeferrableMode: pgx.Deferrable},
			{IsoLevel: "SERIALIZABLE"},
			{BeginQuery: "begin isolation level repeatable read", CommitQuery: "insert into t values (999); commit"},
		} {
			id := 10 * i
			var ended pgx.Tx
			note(pgx.BeginTxFunc(ctx, d, options, func(tx pgx.Tx) error {
				ended = tx
				for _, setting := range []string{"isolation", "read_only", "deferrable"} {
					note(value[string](t, tx, "SHOW transaction_"+setting))
				}
				note(pgx.BeginFunc(ctx, tx, func(inner pgx.Tx) error {
					note(inner.Exec(ctx, insert, id, "kept"))
					return errOf(inner.Exec(ctx, "SELECT 1"))
				}))
				note(pgx.BeginFunc(ctx, tx, func(inner pgx.Tx) error {
					note(inner.Exec(ctx, insert, id+1, "undone"))
					note(pgx.BeginFunc(ctx, inner, func(pgx.Tx) error { return nil }) == nil)
					return errOwn
				}))
				return nil
			}))
			note(ended.Commit(ctx), ended.Rollback(ctx), errOf(ended.Exec(ctx, insert, id+2, "")), errOf(ended.Query(ctx, "SELECT 1")))
			note(ended.QueryRow(ctx, "SELECT 1").Scan(nil), errOf(ended.Begin(ctx)), ended.SendBatch(ctx, &pgx.Batch{}).Close())
			note(ended.CopyFrom(ctx, pgx.Identifier{"t"}, []string{"id"}, pgx.CopyFromRows(nil)))

			options.CommitQuery = ""
			note(pgx.BeginTxFunc(ctx, d, options, func(tx pgx.Tx) error { note(tx.Exec(ctx, "SELECT 1/0")); return nil }))
			note(pgx.BeginTxFunc(ctx, d, options, func(tx pgx.Tx) error {
				return errOf(tx.Exec(ctx, "INSERT INTO t VALUES (-1, '', 1), (-2, '', 1)"))
			}))
		}
		note(errOf(d.BeginTx(ctx, pgx.TxOptions{IsoLevel: "sloppy"})) != nil)
		note(pgx.BeginFunc(ctx, d, func(tx pgx.Tx) error {
			described, err := tx.Prepare(ctx, "double", "SELECT 2 * $1::int8 AS n")
			note(described.Name, described.ParamOIDs, described.Fields, value[int](t, tx, "double", 4))
			return err
		}))
	})
}

func TestBatches(t *testing.T) {
	likePgx(t, func(ctx context.Context, d db, note func(...any)) {
		const series = "SELECT generate_series(1, $1::int)"
		for run := range 3 {
			b := new(pgx.Batch)
			b.Queue(insert, run, "a").Exec(func(tag pgconn.CommandTag) error { note(tag); return nil })
			b.Queue(series, 3).Query(func(rows pgx.Rows) error { note(pgx.CollectRows(rows, pgx.RowTo[int])); return nil })
			b.Queue(series, 1000)
			b.Queue("SELECT row(@n::int)", pgx.NamedArgs{"n": run}).QueryRow(func(row pgx.Row) error {
				var record any
				note(row.Scan(&record), record)
				return nil
			})
			results := d.SendBatch(ctx, b)
			note(results.Tx() == nil, results.Close(), results.Close())

			b = new(pgx.Batch)
			b.Queue(series, 5)
			b.Queue(series, 0)
			b.Queue(insert, 10+run, "b")
			results = d.SendBatch(ctx, b)
			rows, err := results.Query()
			note(rows.Next(), rows.RawValues(), err)
			rows.Close()
			note(results.QueryRow().Scan(nil))
			note(results.Exec())
			note(errOf(results.Exec()), results.Close(), rows.TypeMap() != nil)
		}
		note(d.SendBatch(ctx, new(pgx.Batch)).Close())

		for _, failing := range []string{"INSERT INTO t VALUES (0)", "INSERT INTO t VALUES (-1, '', 1), (-2, '', 1)"} {
			b := new(pgx.Batch)
			b.Queue(insert, 20, "undone")
			b.Queue(failing)
			b.Queue(series, 1)
			results := d.SendBatch(ctx, b)
			note(errOf(results.Exec()), errOf(results.Exec()), results.QueryRow().Scan(nil), results.Close())
		}

		b := new(pgx.Batch)
		b.Queue(insert, 21, "stored before its callback runs").Exec(func(pgconn.CommandTag) error { return errOwn })
		b.Queue(series, 1).Exec(func(pgconn.CommandTag) error { note("not reached"); return nil })
		note(d.SendBatch(ctx, b).Close())

		b = new(pgx.Batch)
		b.Queue(insert, 22, "never stored")
		b.Queue(insert, struct{}{}, "no integer")
		note(d.SendBatch(ctx, b).Close())

		for i, end := range []func(pgx.Tx, context.Context) error{pgx.Tx.Commit, pgx.Tx.Rollback} {
			b = new(pgx.Batch)
			b.BeginTx(pgx.TxOptions{IsoLevel: pgx.Serializable, CommitQuery: "insert into t values (999); commit"})
			b.Queue(insert, 30+i, "in the batch's transaction")
			results := d.SendBatch(ctx, b)
			tx := results.Tx()
			note(results.Close(), value[string](t, tx, "SHOW transaction_isolation"), end(tx, ctx), tx.Rollback(ctx))

			tx, _ = d.Begin(ctx)
			b = new(pgx.Batch)
			b.Queue(insert, 40+i, "in the caller's")
			note(tx.SendBatch(ctx, b).Close(), end(tx, ctx))
		}
	})
}

func TestCopyFrom(t *testing.T) {
	likePgx(t, func(ctx context.Context, d db, note func(...any)) {
		table, columns := pgx.Identifier{value[string](t, d, "SELECT current_schema()"), "t"}, []string{"name", "id"}
		for run := range 3 {
			note(d.CopyFrom(ctx, table, columns, pgx.CopyFromRows([][]any{{"a\t\\", run}, {pgtype.Text{}, pgtype.Int4{Int32: int32(10 + run), Valid: true}}})))
			note(d.CopyFrom(ctx, table, columns, pgx.CopyFromRows(nil)))
			note(d.CopyFrom(ctx, table, columns, pgx.CopyFromRows([][]any{{"undone", 99}, {"twice", 0}})))
			note(errOf(d.CopyFrom(ctx, table, columns, pgx.CopyFromRows([][]any{{"undone", 99}, {"short"}}))) != nil)
			note(errOf(d.CopyFrom(ctx, table, columns, pgx.CopyFromSlice(2, func(i int) ([]any, error) {
				return []any{"undone", 99}, []error{nil, errOwn}[i]
			}))) != nil)
		}
		for _, database := range []string{value[string](t, d, "SELECT current_database()"), "elsewhere"} {
			note(errOf(d.CopyFrom(ctx, append(pgx.Identifier{database}, table...), columns, pgx.CopyFromRows([][]any{{"z", 50 + len(database)}}))) != nil)
		}
		note(errOf(d.CopyFrom(ctx, pgx.Identifier{"nowhere"}, columns, pgx.CopyFromRows(nil))) != nil)
		note(pgx.BeginFunc(ctx, d, func(tx pgx.Tx) error {
			note(tx.CopyFrom(ctx, table, columns, pgx.CopyFromSlice(20_000, func(i int) ([]any, error) { return []any{fmt.Sprint(i), 100 + i}, nil })))
			return errOwn
		}))
		note(value[[]*string](t, d, "SELECT array_agg(name ORDER BY id) FROM t")[3], value[string](t, d, "SELECT min(name) FROM t"))
	})
}
