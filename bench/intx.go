package main

import (
	"context"

	"github.com/jackc/pgx/v5"

	"github.com/pqwire/pqwire/conn"
)

func init() {
	register(Workload{
		Name: "transaction/intx", About: "A SELECT, an UPDATE and an INSERT in a function, under conn.InTx and pgx.BeginFunc.",
		Unit: "transaction", N: 250, RelayN: 15,
		Setup: createHistory, Reset: clearHistory, Check: checkHistory,
		Contenders: []Contender{
			using("pqwire", (*Env).Native, eachAccount(creditInTx)),
			using("pgx", (*Env).Pgx, eachAccount(creditBeginFunc)),
		},
		Targets: []Target{{Of: "pqwire", Peer: "pgx", Speedup: tie}, {Of: "pqwire", Peer: "pgx", On: Loopback, MaxCPU: 1}},
	})
}

func creditInTx(ctx context.Context, c *conn.Conn, id int) error {
	return conn.InTx(ctx, c, conn.TxOptions{}, func(tx *conn.Tx) error {
		var balance int64
		if err := tx.QueryRow(ctx, balanceSQL, id).Scan(&balance); err != nil {
			return err
		}
		if _, err := tx.Exec(ctx, creditSQL, id); err != nil {
			return err
		}
		_, err := tx.Exec(ctx, historySQL, id, balance)
		return err
	})
}

func creditBeginFunc(ctx context.Context, c *pgx.Conn, id int) error {
	return pgx.BeginFunc(ctx, c, func(tx pgx.Tx) error {
		var balance int64
		if err := tx.QueryRow(ctx, balanceSQL, id).Scan(&balance); err != nil {
			return err
		}
		if _, err := tx.Exec(ctx, creditSQL, id); err != nil {
			return err
		}
		_, err := tx.Exec(ctx, historySQL, id, balance)
		return err
	})
}
