package main

import (
	"errors"
	"fmt"
	"strconv"
)

const (
	shopOrders  = 2000
	tenants     = 50
	tenantTasks = 10
)

type account struct {
	Name    string
	Balance int64
}

type namedTotal struct {
	Name  string
	Total int64
}

func byAccount(i int) []any { return []any{accountID(i)} }

func init() {
	const joined = ` FROM purchases o JOIN customers c ON c.id = o.customer JOIN items i ON i.purchase = o.id
		JOIN products p ON p.id = i.product `
	order := func(i int) []any { return []any{accountID(i) % shopOrders} }
	registerJob(job{
		Workload: Workload{
			Name: "joins", About: "A transaction of three four-table joins", Unit: "transaction", N: 150, RelayN: 15,
			Setup: createShop, Targets: beats(1.05, 0.9),
		},
		together: asTransaction,
		statements: []statement{
			{"SELECT p.name, p.price * i.quantity" + joined + "WHERE o.id = $1 ORDER BY i.line", order, 3, into[namedTotal]()},
			{"SELECT c.name, sum(p.price * i.quantity)" + joined + "WHERE o.id = $1 GROUP BY c.name", order, 1, into[namedTotal]()},
			{"SELECT c.name || p.name, p.price" + joined + "WHERE o.id = $1 AND i.line = 1", order, 1, into[namedTotal]()},
		},
	})

	task := func(i int) []any { return []any{i % (tenants * tenantTasks)} }
	registerJob(job{
		Workload: Workload{
			Name: "rls", About: "A request under row-level security: BEGIN, set_config, two SELECTs, an UPDATE and COMMIT",
			Unit: "request", N: 200, RelayN: 12, Setup: createTasks,
			Reset: func(e *Env) error { return e.Exec("UPDATE tasks SET edits = 0 WHERE edits > 0", "VACUUM tasks") },
			Check: func(e *Env) error { return e.Expect(int64(e.N), "SELECT sum(edits) FROM tasks") },
		},
		together: asTransaction, setting: "options=-crole=tenant",
		statements: []statement{
			{sql: "SELECT set_config($1, $2, true)", args: func(i int) []any { return []any{"app.tenant", strconv.Itoa(i % tenants)} }, rows: 1},
			{"SELECT title, edits FROM tasks WHERE id = $1", task, 1, into[namedTotal]()},
			// Only the policy keeps this one to the tenant's rows.
			{"SELECT title, edits FROM tasks ORDER BY id LIMIT $1", func(int) []any { return []any{100} }, tenantTasks, into[namedTotal]()},
			{sql: "UPDATE tasks SET edits = edits + 1 WHERE id = $1", args: task},
		},
	})

	registerJob(job{
		Workload: Workload{
			Name: "batch", About: "A batch of ten mixed statements", Unit: "batch", N: 300, RelayN: 40,
			Setup: func(e *Env) error {
				return errors.Join(createHistory(e), e.Exec("CREATE TABLE holds (account int4 PRIMARY KEY, reason text)"))
			},
			Reset: func(e *Env) error { return errors.Join(clearHistory(e), e.Exec("TRUNCATE holds")) },
			Check: func(e *Env) error {
				return e.Expect(int64(2*e.N), "SELECT (SELECT count(*) FROM history) - (SELECT count(*) FROM holds) + sum(balance - 3 * id) FROM accounts")
			},
		},
		together: asBatch,
		statements: []statement{
			{lookupSQL, byAccount, 1, into[account]()},
			{sql: "INSERT INTO holds VALUES ($1, $2)", args: func(i int) []any { return []any{accountID(i), "under review"} }},
			{sql: creditSQL, args: byAccount},
			{balanceSQL, byAccount, 1, into[struct{ Balance int64 }]()},
			{"INSERT INTO history VALUES ($1, 0) RETURNING account", byAccount, 1, into[struct{ ID int64 }]()},
			{"SELECT name, balance FROM accounts WHERE id >= $1 ORDER BY id LIMIT 5", func(i int) []any { return []any{accountID(i) / 2} }, 5, into[account]()},
			{"UPDATE holds SET reason = 'cleared' WHERE account = $1 RETURNING reason", byAccount, 1, into[struct{ Reason string }]()},
			{"SELECT count(*) FROM holds WHERE account = $1", byAccount, 1, into[struct{ Count int64 }]()},
			{sql: "DELETE FROM holds WHERE account = $1", args: byAccount},
			{lookupSQL, byAccount, 1, into[account]()},
		},
	})

	registerJob(job{
		Workload: Workload{
			Name: "plainpool", About: "Key lookups by 32 goroutines on a plain pool of 8", Unit: "query", N: 3200, RelayN: 480,
			Setup: createAccounts, Targets: beats(1.05, 0.85),
		},
		callers: 32, conns: 8,
		statements: []statement{{lookupSQL, byAccount, 1, into[account]()}},
	})
}

func createShop(e *Env) error {
	return e.Exec(
		"CREATE TABLE customers (id int4 PRIMARY KEY, name text)",
		"CREATE TABLE products (id int4 PRIMARY KEY, name text, price int4)",
		"CREATE TABLE purchases (id int4 PRIMARY KEY, customer int4)",
		"CREATE TABLE items (purchase int4, line int4, product int4, quantity int4, PRIMARY KEY (purchase, line))",
		fmt.Sprintf("INSERT INTO customers SELECT i, 'customer ' || i FROM generate_series(0, %d) i", shopOrders-1),
		fmt.Sprintf("INSERT INTO products SELECT i, 'product ' || i, 100 + i FROM generate_series(0, %d) i", shopOrders-1),
		fmt.Sprintf("INSERT INTO purchases SELECT id, id * 7 %% %d FROM customers", shopOrders),
		fmt.Sprintf("INSERT INTO items SELECT id, l, (id * 31 + l) %% %d, l FROM purchases, generate_series(1, 3) l", shopOrders),
		"VACUUM ANALYZE customers, products, purchases, items",
	)
}

func createTasks(e *Env) error {
	return e.Exec(
		"DROP ROLE IF EXISTS tenant",
		"CREATE ROLE tenant",
		"CREATE TABLE tasks (id int4 PRIMARY KEY, tenant int4, title text, edits int4)",
		fmt.Sprintf("INSERT INTO tasks SELECT i, i %% %d, 'task ' || i, 0 FROM generate_series(0, %d) i", tenants, tenants*tenantTasks-1),
		"CREATE INDEX ON tasks (tenant, id)",
		"ALTER TABLE tasks ENABLE ROW LEVEL SECURITY",
		"CREATE POLICY own ON tasks USING (tenant = current_setting('app.tenant')::int4)",
		"GRANT USAGE ON SCHEMA public TO tenant",
		"GRANT SELECT, UPDATE ON tasks TO tenant",
		"ANALYZE tasks",
	)
}
