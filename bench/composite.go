package main

import (
	"context"
	"fmt"
	"reflect"
	"strconv"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/pqwire/pqwire/conn"
	pgcopy "github.com/pqwire/pqwire/copy"
)

type postalAddress struct {
	Street, City string
	Zip          int32
}

type invoiceLine struct {
	SKU      string
	Quantity int32
	Price    float64
	Shipped  time.Time
}

type invoice struct {
	ID      int64
	Address postalAddress
	Lines   []invoiceLine
}

const linesPerInvoice = 5

// invoiceNumbered is the row of the table "source" that has this id.
func invoiceNumbered(id int) invoice {
	v := invoice{ID: int64(id), Address: postalAddress{strconv.Itoa(id) + " High Street", "Leeds", int32(id % 99999)}}
	for k := 1; k <= linesPerInvoice; k++ {
		v.Lines = append(v.Lines, invoiceLine{"sku-" + strconv.Itoa(id+k), int32(k), float64(id%1000) + 0.25, time.Unix(1704067200+int64(id), 123456000).UTC()})
	}
	return v
}

func createInvoices(e *Env) error {
	return e.Exec(
		"CREATE TYPE address AS (street text, city text, zip int4)",
		"CREATE TYPE invoice_line AS (sku text, quantity int4, price float8, shipped timestamptz)",
		fmt.Sprintf(`CREATE TABLE source AS SELECT i::int8 AS id, (i || ' High Street', 'Leeds', i %% 99999)::address AS address,
			ARRAY(SELECT ('sku-' || i + k, k, i %% 1000 + 0.25, timestamptz '2024-01-01 00:00:00.123456Z' + i * interval '1 s')::invoice_line
				FROM generate_series(1, %d) k) AS lines FROM generate_series(1, %d) i`, linesPerInvoice, e.N),
		"CREATE UNLOGGED TABLE stored (LIKE source)", "VACUUM (FREEZE, ANALYZE) source",
	)
}

// pgxWithInvoices registers the types, as pgx needs. It then sends and reads them in binary.
func pgxWithInvoices(e *Env) (*pgx.Conn, error) {
	c, err := e.Pgx()
	for _, name := range []string{"address", "invoice_line", "invoice_line[]"} {
		if err != nil {
			break
		}
		loaded, loadErr := c.LoadType(e.Ctx, name)
		if err = loadErr; err == nil {
			c.TypeMap().RegisterType(loaded)
		}
	}
	return c, err
}

func init() {
	cpu := Target{Of: "pqwire", Peer: "pgx", MaxCPU: 1}
	read := func(name, about, sql string) {
		register(Workload{
			Name: name, About: about, Unit: "row", N: 10_000, Setup: createInvoices, Targets: append(ties("pgx"), cpu),
			Contenders: []Contender{
				using("pqwire", (*Env).Native, func(ctx context.Context, e *Env, c *conn.Conn) error {
					got, err := conn.Collect[invoice](c.Query(ctx, sql, e.N))
					e.verify = func() error { return checkInvoices(got, e.N) }
					return err
				}),
				using("pgx", pgxWithInvoices, func(ctx context.Context, e *Env, c *pgx.Conn) error {
					rows, _ := c.Query(ctx, sql, e.N)
					got, err := pgx.CollectRows(rows, pgx.RowToStructByName[invoice])
					e.verify = func() error { return checkInvoices(got, e.N) }
					return err
				}),
			},
		})
	}
	read("composite/read", "Structs from a composite and an array of five.", "SELECT * FROM source LIMIT $1")
	read("composite/records", "The same from row(...) and array_agg(row(...)).",
		`SELECT id, row((address).*) AS address, (SELECT array_agg(row(sku, quantity, price, shipped)) FROM unnest(lines)) AS lines FROM source LIMIT $1`)

	var invoices []invoice
	write := func(name, about string, n, relayN int, own func(context.Context, *conn.Conn) error, peer func(context.Context, *pgx.Conn) error) {
		register(Workload{
			Name: name, About: about, Unit: "row", N: n, RelayN: relayN, Targets: []Target{cpu},
			Setup: func(e *Env) error {
				invoices = nil
				for id := 1; id <= e.N; id++ {
					invoices = append(invoices, invoiceNumbered(id))
				}
				return createInvoices(e)
			},
			Reset: func(e *Env) error { return e.Exec("TRUNCATE stored") },
			Check: func(e *Env) error {
				return e.Expect(int64(e.N), "SELECT count(*) FROM stored JOIN source USING (id) WHERE (stored.address, stored.lines) = (source.address, source.lines)")
			},
			Contenders: []Contender{
				using("pqwire", (*Env).Native, func(ctx context.Context, _ *Env, c *conn.Conn) error { return own(ctx, c) }),
				using("pgx", pgxWithInvoices, func(ctx context.Context, _ *Env, c *pgx.Conn) error { return peer(ctx, c) }),
			},
		})
	}
	each := func(do func(v *invoice) error) (err error) {
		for i := 0; i < len(invoices) && err == nil; i++ {
			err = do(&invoices[i])
		}
		return err
	}
	const insert = "INSERT INTO stored VALUES ($1, $2, $3)"
	write("composite/insert", "Inserts of a struct and a slice of five.", 1000, 50,
		func(ctx context.Context, c *conn.Conn) error {
			return each(func(v *invoice) error { _, err := c.Exec(ctx, insert, v.ID, v.Address, v.Lines); return err })
		},
		func(ctx context.Context, c *pgx.Conn) error {
			return each(func(v *invoice) error { _, err := c.Exec(ctx, insert, v.ID, v.Address, v.Lines); return err })
		})
	write("composite/copy", "The same rows by COPY.", 10_000, 0,
		func(ctx context.Context, c *conn.Conn) error {
			w, err := pgcopy.NewWriter(ctx, c, pgcopy.Table{Name: "stored"})
			if err != nil {
				return err
			}
			if err := each(func(v *invoice) error { return w.Write(v.ID, v.Address, v.Lines) }); err != nil {
				return err
			}
			_, err = w.Close()
			return err
		},
		func(ctx context.Context, c *pgx.Conn) error {
			_, err := c.CopyFrom(ctx, pgx.Identifier{"stored"}, []string{"id", "address", "lines"}, pgx.CopyFromSlice(len(invoices), func(i int) ([]any, error) {
				return []any{invoices[i].ID, invoices[i].Address, invoices[i].Lines}, nil
			}))
			return err
		})
}

func checkInvoices(got []invoice, n int) error {
	if len(got) != n {
		return fmt.Errorf("got %d rows, want %d", len(got), n)
	}
	for i, v := range got {
		for k := range v.Lines {
			v.Lines[k].Shipped = v.Lines[k].Shipped.UTC()
		}
		if want := invoiceNumbered(i + 1); !reflect.DeepEqual(v, want) {
			return fmt.Errorf("got %v, want %v", v, want)
		}
	}
	return nil
}
