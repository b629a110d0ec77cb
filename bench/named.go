package main

import (
	"context"

	"github.com/jackc/pgx/v5"

	"github.com/pqwire/pqwire/conn"
)

const namedSQL = "SELECT name, balance FROM accounts WHERE id = @id AND balance >= @least AND name <> @except"

type accountFilter struct {
	ID     int    `db:"id"`
	Least  int    `db:"least"`
	Except string `db:"except"`
}

func init() {
	named := func(name, about string, own, peer func(id int) any) {
		register(Workload{
			Name: name, About: about, Unit: "query", N: 1500, RelayN: 50, Setup: createAccounts,
			Contenders: []Contender{
				using("pqwire", (*Env).Native, func(ctx context.Context, e *Env, c *conn.Conn) error {
					return lookUpBy(e, func(id int, name *string, balance *int64) error {
						return c.QueryRow(ctx, namedSQL, own(id)).Scan(name, balance)
					})
				}),
				using("pgx", (*Env).Pgx, func(ctx context.Context, e *Env, c *pgx.Conn) error {
					return lookUpBy(e, func(id int, name *string, balance *int64) error {
						return c.QueryRow(ctx, namedSQL, peer(id)).Scan(name, balance)
					})
				}),
			},
			Targets: []Target{{Of: "pqwire", Peer: "pgx", On: Loopback, MaxCPU: 1}},
		})
	}
	named("named/map", "A lookup with three named arguments: conn.Args, and pgx.NamedArgs.",
		func(id int) any { return conn.Args{"id": id, "least": 0, "except": "nobody"} },
		func(id int) any { return pgx.NamedArgs{"id": id, "least": 0, "except": "nobody"} })
	named("named/struct", "The same from a struct: conn.Fields, and pgx.StructArgs.",
		func(id int) any { return conn.Fields(accountFilter{ID: id, Except: "nobody"}) },
		func(id int) any { return pgx.StructArgs(accountFilter{ID: id, Except: "nobody"}) })
}

// lookUpBy makes a round of lookups, and checks their results.
func lookUpBy(e *Env, lookUp func(id int, name *string, balance *int64) error) error {
	var name string
	var balance, sum int64
	for i := range e.N {
		if err := lookUp(accountID(i), &name, &balance); err != nil {
			return err
		}
		sum += balance + int64(len(name))
	}
	return checkLookups(e.N, sum)
}
