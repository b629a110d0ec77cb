package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/pqwire/pqwire/conn"
	"github.com/pqwire/pqwire/sqlstate"
)

// An Account is a row of the table, and a value of the composite type account.
type Account struct {
	ID      int64    `json:"id"`
	Owner   string   `json:"owner"`
	Address *Address `json:"address"`
	Cents   int64    `json:"cents"`
}

// An Address is a value of the composite type address.
type Address struct {
	Street string `json:"street"`
	City   string `json:"city"`
}

// A Transfer moves money between two accounts of one tenant.
type Transfer struct {
	From  int64 `json:"from"`
	To    int64 `json:"to"`
	Cents int64 `json:"cents"`
}

var (
	errNoAccount = errors.New("no such account")
	errUncovered = errors.New("the balance would be negative")
	errInvalid   = errors.New("invalid request")
)

// A Repository holds the SQL. It never names a tenant: row-level security sees to that.
type Repository struct{ db conn.Querier }

// Accounts lists the accounts in order.
func (r Repository) Accounts(ctx context.Context) ([]Account, error) {
	return conn.Collect[Account](conn.Strict(r.db.Query(ctx, "SELECT id, owner, address, cents FROM accounts ORDER BY id")))
}

// Upsert adds or replaces any number of accounts in one statement.
func (r Repository) Upsert(ctx context.Context, accounts []Account) error {
	_, err := r.db.Exec(ctx, `
		INSERT INTO accounts (id, owner, address, cents) SELECT * FROM unnest($1::account[])
		ON CONFLICT (tenant, id) DO UPDATE SET owner = excluded.owner, address = excluded.address, cents = excluded.cents`,
		accounts)
	switch sqlstate.Of(err) {
	case sqlstate.CheckViolation:
		return errUncovered
	case sqlstate.CardinalityViolation:
		return fmt.Errorf("%w: an id comes twice", errInvalid)
	}
	return err
}

// Transfer reads before it writes, so it needs a serializable transaction.
func (r Repository) Transfer(ctx context.Context, t Transfer) error {
	if t.Cents <= 0 || t.From == t.To {
		return fmt.Errorf("%w: a transfer needs a positive amount and two accounts", errInvalid)
	}
	var balance int64
	switch err := r.db.QueryRow(ctx, "SELECT cents FROM accounts WHERE id = $1", t.From).Scan(&balance); {
	case errors.Is(err, conn.ErrNoRows):
		return errNoAccount
	case err != nil:
		return err
	case balance < t.Cents:
		return errUncovered
	}
	tag, err := r.db.Exec(ctx, `
		UPDATE accounts SET cents = CASE id WHEN @to THEN cents + @cents ELSE cents - @cents END
		WHERE id IN (@from, @to)`,
		conn.Fields(t))
	if err == nil && tag.RowsAffected() != 2 {
		return errNoAccount // which rolls the other half back
	}
	return err
}
