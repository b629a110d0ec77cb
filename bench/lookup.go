package main

/*
#include <arpa/inet.h>
#include <string.h>
#include <libpq-fe.h>

// lookup_loop returns the checksum of n lookups, or -1.
static long long lookup_loop(PGconn *pg, int n, int stride, int accounts) {
	long long sum = 0;
	for (int i = 0; i < n; i++) {
		uint32_t id = htonl((long long)i * stride % accounts), balance;
		const char *value = (const char *)&id;
		int length = sizeof id, binary = 1;
		PGresult *r = PQexecPrepared(pg, "lookup", 1, &value, &length, &binary, 1);
		if (PQresultStatus(r) != PGRES_TUPLES_OK || PQntuples(r) != 1) {
			PQclear(r);
			return -1;
		}
		memcpy(&balance, PQgetvalue(r, 0, 1), sizeof balance);
		sum += ntohl(balance) + PQgetlength(r, 0, 0);
		PQclear(r);
	}
	return sum;
}
*/
import "C"

import (
	"context"
	"database/sql"
	"encoding/binary"
	"fmt"
	"strconv"

	"github.com/jackc/pgx/v5"

	"github.com/pqwire/pqwire/bench/internal/raw"
	"github.com/pqwire/pqwire/conn"
	"github.com/pqwire/pqwire/protocol"
)

const (
	busyWait      = "pqwire, busy_wait=on"
	lookupSQL     = "SELECT name, balance FROM accounts WHERE id = $1"
	accountCount  = 10_000
	accountStride = 7919 // a prime, so that the keys jump about and all come up
)

func init() {
	lookup := func(name, about string, contenders []Contender, targets ...Target) {
		register(Workload{
			Name: name, About: about, Unit: "query", N: 1500, RelayN: 50,
			Setup: createAccounts, Contenders: contenders, Targets: targets,
		})
	}
	lookup("lookup/native", "One row by its primary key, on a native connection.",
		[]Contender{
			using("pqwire", (*Env).Native, lookupNative),
			using(busyWait, with("busy_wait=on", (*Env).Native), lookupNative),
			using("pgx", (*Env).Pgx, lookupPgx),
			{Name: "libpq", Open: lookupLibpq},
			{Name: rawSocket, Open: lookupRaw},
		},
		Target{Of: "pqwire", Peer: "pgx", On: Loopback, Speedup: 1.1},
		Target{Of: "pqwire", Peer: "pgx", On: Loopback, MaxCPU: 0.8},
		Target{Of: "pqwire", MaxAllocs: 4},
	)
	lookup("lookup/sql", "One row by its primary key, through database/sql with default settings.",
		[]Contender{
			using("pqwire", (*Env).DB, lookupDB),
			using(busyWait, with("busy_wait=on", (*Env).DB), lookupDB),
			using("pgx", (*Env).PgxDB, lookupDB),
			using("lib/pq", (*Env).LibPqDB, lookupDB),
			{Name: rawSocket, Open: lookupRaw},
		},
		Target{Of: "pqwire", Peer: "pgx", On: Loopback, Speedup: 1.1},
		Target{Of: "pqwire", Peer: "lib/pq", On: Loopback, Speedup: 2.2},
	)
	lookup("lookup/pq", "One row by its primary key, under package pq, which names no statement.",
		[]Contender{
			using("pqwire", (*Env).PqDB, lookupDB),
			using(busyWait, with("busy_wait=on", (*Env).PqDB), lookupDB),
			using("lib/pq", (*Env).LibPqDB, lookupDB),
			using("lib/pq, binary_parameters=yes", with("binary_parameters=yes", (*Env).LibPqDB), lookupDB),
			using("pgx, exec mode", with("default_query_exec_mode=exec", (*Env).PgxDB), lookupDB),
			using(rawSocket, (*Env).Raw, lookupRawOneShot),
		},
		Target{Of: "pqwire", Peer: "lib/pq", On: Loopback, Speedup: 1.4},
		Target{Of: "pqwire", Peer: "lib/pq", On: Relay, Speedup: 1.4},
	)
	// For a context that can end, database/sql starts a goroutine for each query.
	uncancellable := func(_ context.Context, e *Env, db *sql.DB) error { return lookupDB(context.Background(), e, db) }
	lookup("lookup/pq-background", "The same with context.Background, as db.QueryRow has.",
		[]Contender{
			using("pqwire", (*Env).PqDB, uncancellable),
			using(busyWait, with("busy_wait=on", (*Env).PqDB), uncancellable),
			using("lib/pq", (*Env).LibPqDB, uncancellable),
			using(rawSocket, (*Env).Raw, lookupRawOneShot),
		},
		Target{Of: "pqwire", Peer: "lib/pq", On: Loopback, Speedup: 1.4},
		Target{Of: "pqwire", Peer: "lib/pq", On: Relay, Speedup: 1.4},
	)
}

func createAccounts(e *Env) error {
	return e.Exec(
		"CREATE TABLE accounts (id int4 PRIMARY KEY, name text NOT NULL, balance int4 NOT NULL)",
		fmt.Sprintf("INSERT INTO accounts SELECT i, 'account ' || lpad(i::text, 8, '0'), 3 * i FROM generate_series(0, %d) i", accountCount-1),
		"VACUUM ANALYZE accounts",
	)
}

// accountID returns the key of a round's i-th lookup.
func accountID(i int) int { return int(int64(i) * accountStride % accountCount) }

// checkLookups checks the sum of the balances and of the names' lengths.
func checkLookups(n int, sum int64) error {
	var want int64
	for i := range n {
		want += int64(3*accountID(i) + len("account 00000000"))
	}
	if sum != want {
		return fmt.Errorf("wrong result: checksum %d, want %d", sum, want)
	}
	return nil
}

// The next three are not one function over an interface, because calling through
// one would make the arguments escape, and add allocations that a user does not pay.

func lookupNative(ctx context.Context, e *Env, c *conn.Conn) error {
	var name string
	var balance, sum int64
	for i := range e.N {
		if err := c.QueryRow(ctx, lookupSQL, accountID(i)).Scan(&name, &balance); err != nil {
			return err
		}
		sum += balance + int64(len(name))
	}
	return checkLookups(e.N, sum)
}

func lookupPgx(ctx context.Context, e *Env, c *pgx.Conn) error {
	var name string
	var balance, sum int64
	for i := range e.N {
		if err := c.QueryRow(ctx, lookupSQL, accountID(i)).Scan(&name, &balance); err != nil {
			return err
		}
		sum += balance + int64(len(name))
	}
	return checkLookups(e.N, sum)
}

func lookupDB(ctx context.Context, e *Env, db *sql.DB) error {
	var name string
	var balance, sum int64
	for i := range e.N {
		if err := db.QueryRowContext(ctx, lookupSQL, accountID(i)).Scan(&name, &balance); err != nil {
			return err
		}
		sum += balance + int64(len(name))
	}
	return checkLookups(e.N, sum)
}

func lookupLibpq(e *Env) (Round, error) {
	c, err := e.Libpq()
	if err != nil {
		return nil, err
	}
	return func(context.Context) error {
		sum := C.lookup_loop((*C.PGconn)(c.PGconn()), C.int(e.N), accountStride, accountCount)
		if sum < 0 {
			return c.Err()
		}
		return checkLookups(e.N, int64(sum))
	}, c.Prepare("lookup", lookupSQL)
}

func lookupRaw(e *Env) (Round, error) {
	c, err := e.Raw()
	if err != nil {
		return nil, err
	}
	id, inBinary := make([]byte, 4), []int16{1}
	request := []protocol.Message{
		&protocol.Bind{Statement: "lookup", ParamFormats: inBinary, Params: [][]byte{id}, ResultFormats: inBinary},
		&protocol.Execute{}, &protocol.Sync{},
	}
	return func(context.Context) error {
		var sum int64
		add := func(row [][]byte) { sum += int64(binary.BigEndian.Uint32(row[1])) + int64(len(row[0])) }
		for i := range e.N {
			binary.BigEndian.PutUint32(id, uint32(accountID(i)))
			c.Queue(request...)
			if err := c.RoundTrip(add); err != nil {
				return err
			}
		}
		return checkLookups(e.N, sum)
	}, c.Prepare("lookup", lookupSQL)
}

func lookupRawOneShot(_ context.Context, e *Env, c *raw.Conn) error {
	bind := &protocol.Bind{Params: [][]byte{nil}}
	request := []protocol.Message{
		&protocol.Parse{SQL: lookupSQL}, bind, &protocol.Describe{Kind: protocol.KindPortal},
		&protocol.Execute{}, &protocol.Sync{},
	}
	var sum int64
	add := func(row [][]byte) {
		balance, _ := strconv.ParseInt(string(row[1]), 10, 64) // a failure spoils the checksum
		sum += balance + int64(len(row[0]))
	}
	for i := range e.N {
		bind.Params[0] = strconv.AppendInt(bind.Params[0][:0], int64(accountID(i)), 10)
		c.Queue(request...)
		if err := c.RoundTrip(add); err != nil {
			return err
		}
	}
	return checkLookups(e.N, sum)
}
