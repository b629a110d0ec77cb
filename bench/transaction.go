package main

import (
	"context"
	"database/sql"
	"fmt"
	"strconv"

	"github.com/jackc/pgx/v5"

	"github.com/pqwire/pqwire/conn"
	"github.com/pqwire/pqwire/protocol"
)

// Each transaction reads an account, adds one to it, and records what it read.
const (
	balanceSQL = "SELECT balance FROM accounts WHERE id = $1 FOR UPDATE"
	creditSQL  = "UPDATE accounts SET balance = balance + 1 WHERE id = $1"
	historySQL = "INSERT INTO history (account, balance) VALUES ($1, $2)"
)

func init() {
	transaction := func(name, about string, contenders []Contender) {
		register(Workload{
			Name: name, About: about, Unit: "transaction", N: 250, RelayN: 15,
			Setup: createHistory, Reset: clearHistory, Check: checkHistory, Contenders: contenders,
			Targets: []Target{{Of: "pqwire", Peer: "pgx", On: Relay, Speedup: 1.15}},
		})
	}
	transaction("transaction/native", "A SELECT, an UPDATE and an INSERT in a transaction, on a native connection.",
		[]Contender{
			using("pqwire", (*Env).Native, eachAccount(creditNative)),
			using("pgx", (*Env).Pgx, eachAccount(creditPgx)),
			{Name: "libpq", Open: creditLibpq},
			{Name: rawSocket, Open: creditRaw},
		})
	transaction("transaction/sql", "A SELECT, an UPDATE and an INSERT in a transaction, through database/sql.",
		[]Contender{
			using("pqwire", (*Env).DB, eachAccount(creditDB)),
			using("pgx", (*Env).PgxDB, eachAccount(creditDB)),
			using("lib/pq", (*Env).LibPqDB, eachAccount(creditDB)),
		})
}

func createHistory(e *Env) error {
	if err := createAccounts(e); err != nil {
		return err
	}
	return e.Exec("CREATE TABLE history (account int4, balance int4)")
}

func clearHistory(e *Env) error {
	return e.Exec("UPDATE accounts SET balance = 3 * id WHERE balance <> 3 * id", "VACUUM accounts", "TRUNCATE history")
}

// checkHistory wants every credit made, and every balance below the present one
// recorded.
func checkHistory(e *Env) error {
	if err := e.Expect(int64(e.N), "SELECT sum(balance - 3 * id) FROM accounts"); err != nil {
		return err
	}
	return e.Expect(int64(e.N), `SELECT count(DISTINCT h) FROM history h
		JOIN accounts a ON a.id = h.account AND h.balance BETWEEN 3 * a.id AND a.balance - 1`)
}

func eachAccount[C any](credit func(ctx context.Context, c C, id int) error) func(context.Context, *Env, C) error {
	return func(ctx context.Context, e *Env, c C) error {
		for i := range e.N {
			if err := credit(ctx, c, accountID(i)); err != nil {
				return err
			}
		}
		return nil
	}
}

func creditNative(ctx context.Context, c *conn.Conn, id int) error {
	tx, err := c.Begin(ctx)
	if err != nil {
		return err
	}
	defer tx.Rollback(ctx)
	var balance int64
	if err := tx.QueryRow(ctx, balanceSQL, id).Scan(&balance); err != nil {
		return err
	}
	if _, err := tx.Exec(ctx, creditSQL, id); err != nil {
		return err
	}
	if _, err := tx.Exec(ctx, historySQL, id, balance); err != nil {
		return err
	}
	return tx.Commit(ctx)
}

func creditPgx(ctx context.Context, c *pgx.Conn, id int) error {
	tx, err := c.Begin(ctx)
	if err != nil {
		return err
	}
	defer tx.Rollback(ctx)
	var balance int64
	if err := tx.QueryRow(ctx, balanceSQL, id).Scan(&balance); err != nil {
		return err
	}
	if _, err := tx.Exec(ctx, creditSQL, id); err != nil {
		return err
	}
	if _, err := tx.Exec(ctx, historySQL, id, balance); err != nil {
		return err
	}
	return tx.Commit(ctx)
}

func creditDB(ctx context.Context, db *sql.DB, id int) error {
	tx, err := db.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer tx.Rollback()
	var balance int64
	if err := tx.QueryRowContext(ctx, balanceSQL, id).Scan(&balance); err != nil {
		return err
	}
	if _, err := tx.ExecContext(ctx, creditSQL, id); err != nil {
		return err
	}
	if _, err := tx.ExecContext(ctx, historySQL, id, balance); err != nil {
		return err
	}
	return tx.Commit()
}

func prepareCredit(prepare func(name, sql string) error) error {
	for name, query := range map[string]string{
		"begin": "BEGIN", "balance": balanceSQL, "credit": creditSQL, "history": historySQL, "commit": "COMMIT",
	} {
		if err := prepare(name, query); err != nil {
			return fmt.Errorf("%s: %w", query, err)
		}
	}
	return nil
}

// creditLibpq calls from Go, whose cost is small beside five round trips.
func creditLibpq(e *Env) (Round, error) {
	c, err := e.Libpq()
	if err != nil {
		return nil, err
	}
	return func(context.Context) (err error) {
		exec := func(name string, args ...string) (value string) {
			if err == nil {
				value, err = c.ExecPrepared(name, args...)
			}
			return value
		}
		for i := 0; i < e.N && err == nil; i++ {
			id := strconv.Itoa(accountID(i))
			exec("begin")
			balance := exec("balance", id)
			exec("credit", id)
			exec("history", id, balance)
			exec("commit")
		}
		return err
	}, prepareCredit(c.Prepare)
}

// creditRaw sends BEGIN with the first statement, so it takes four round trips.
func creditRaw(e *Env) (Round, error) {
	c, err := e.Raw()
	if err != nil {
		return nil, err
	}
	args := make([][]byte, 2)
	execute, sync := &protocol.Execute{}, &protocol.Sync{}
	flights := [][]protocol.Message{
		{&protocol.Bind{Statement: "begin"}, execute, &protocol.Bind{Statement: "balance", Params: args[:1]}, execute, sync},
		{&protocol.Bind{Statement: "credit", Params: args[:1]}, execute, sync},
		{&protocol.Bind{Statement: "history", Params: args}, execute, sync},
		{&protocol.Bind{Statement: "commit"}, execute, sync},
	}
	keepBalance := func(row [][]byte) { args[1] = append(args[1][:0], row[0]...) }
	return func(context.Context) error {
		for i := range e.N {
			args[0] = strconv.AppendInt(args[0][:0], int64(accountID(i)), 10)
			for _, flight := range flights {
				c.Queue(flight...)
				if err := c.RoundTrip(keepBalance); err != nil {
					return err
				}
			}
		}
		return nil
	}, prepareCredit(c.Prepare)
}
