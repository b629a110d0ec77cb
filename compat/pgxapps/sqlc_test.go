package pgxapps

import (
	_ "embed"
	"math/big"
	"net/netip"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgtype"
	"github.com/stretchr/testify/require"

	"github.com/pqwire/pqwire/compat/pgxapps/shop"
)

//go:embed shop/schema.sql
var shopSchema string

func TestSqlc(t *testing.T) {
	onBoth(t, func(r *run) {
		ctx, p := r.Context(), r.pool(r.schema(shopSchema), "status", "_status")
		q := shop.New(p)
		key := func(n int) pgtype.UUID { return pgtype.UUID{Bytes: [16]byte{15: byte(n)}, Valid: true} }
		total := pgtype.Numeric{Int: big.NewInt(1250), Exp: -2, Valid: true}
		placed := pgtype.Timestamptz{Time: time.Date(2024, 2, 29, 1, 2, 3, 456789999, time.UTC), Valid: true}
		due, client := pgtype.Date{Time: placed.Time, Valid: true}, netip.MustParseAddr("192.0.2.1")
		open := shop.NullStatus{Status: shop.StatusOpen, Valid: true}
		for n := 0; n < 12; n += 4 {
			r.note(q.CreateOrder(ctx, shop.CreateOrderParams{
				Key: key(n), Status: shop.StatusPaid, Previous: open, History: []shop.Status{shop.StatusOpen, shop.StatusPaid},
				Total: total, Note: pgtype.Text{String: `a\b`, Valid: true}, Tags: []string{"gift", `"`}, Sizes: []int32{1, 2},
				Placed: placed, Due: due, Grace: pgtype.Interval{Days: 3, Microseconds: 5, Valid: true}, Client: &client, Details: []byte(`{"a": 1}`),
			}))
			r.note(q.CreateOrder(ctx, shop.CreateOrderParams{Key: key(n + 1), Status: shop.StatusOpen, Total: total, Tags: []string{}, Placed: placed}))
			r.note(q.ImportOrders(ctx, []shop.ImportOrdersParams{
				{Key: key(n + 2), Status: shop.StatusSent, Previous: open, Total: total, Note: pgtype.Text{Valid: true}, Tags: []string{"gift"}, Sizes: []int32{}, Placed: placed, Due: due},
				{Key: key(n + 3), Status: shop.StatusOpen, Total: total, Tags: []string{"a,b"}, Placed: placed},
			}))
			r.note(q.GetOrder(ctx, key(n+2)))
			r.note(q.ListOrders(ctx, shop.ListOrdersParams{Tags: []string{}}))
			r.note(q.ListOrders(ctx, shop.ListOrdersParams{Tags: []string{"gift"}, Status: shop.NullStatus{Status: shop.StatusSent, Valid: true}}))
			r.ok(pgx.BeginFunc(ctx, p, func(tx pgx.Tx) error {
				q.WithTx(tx).SetStatus(ctx, []shop.SetStatusParams{{ID: 1, Status: shop.StatusSent}, {ID: 2, Status: shop.StatusPaid}}).
					Exec(func(i int, err error) { r.note(i, err) })
				return nil
			}))
			q.GetTotals(ctx, []int64{1, 4}).QueryRow(func(_ int, row shop.GetTotalsRow, err error) { r.note(row, err) })
			q.ListByStatus(ctx, []shop.Status{shop.StatusSent, shop.StatusOpen}).Query(func(_ int, rows []shop.ListByStatusRow, err error) { r.note(rows, err) })
		}
		r.note(q.DeleteOrders(ctx, []int64{1, 2, 99}))
		require.Equal(r, pgx.ErrNoRows, errOf(q.GetOrder(ctx, key(0))))
		var server *pgconn.PgError
		require.ErrorAs(r, errOf(q.CreateOrder(ctx, shop.CreateOrderParams{Key: key(2), Status: shop.StatusOpen, Total: total, Tags: []string{}, Placed: placed})), &server)
		server.SchemaName = ""
		r.note(server, nil)
	})
}
