package main

/*
#include <libpq-fe.h>

// create_unlink returns how many objects it created and then removed.
static int create_unlink(PGconn *pg, Oid *oids, int n) {
	int removed = 0;
	for (int i = 0; i < n; i++)
		if ((oids[i] = lo_create(pg, InvalidOid)) == InvalidOid)
			return 0;
	for (int i = 0; i < n; i++)
		removed += lo_unlink(pg, oids[i]) == 1;
	return removed;
}
*/
import "C"

import (
	"context"

	"github.com/jackc/pgx/v5"

	"github.com/pqwire/pqwire/bench/internal/libpq"
	"github.com/pqwire/pqwire/conn"
	"github.com/pqwire/pqwire/fastpath"
	"github.com/pqwire/pqwire/largeobject"
)

var (
	loCreate = fastpath.BySignature("lo_create(oid)")
	loUnlink = fastpath.BySignature("lo_unlink(oid)")
)

func init() {
	objects := func(name, about string, n, relayN int, contenders []Contender, targets ...Target) {
		register(Workload{
			Name: name, About: about, Unit: "object", N: n, RelayN: relayN,
			Reset: removeObjects, Contenders: contenders, Targets: targets,
			Check: checkRemoved,
		})
	}
	const pipelined, many = "pqwire, pipelined fastpath", "pqwire, CreateMany and Unlink"
	objects("lo/create", "Create objects, then unlink them, in one transaction.", 2000, 500,
		[]Contender{
			using(pipelined, (*Env).Native, inTransaction(createUnlinkPipelined)),
			using(many, (*Env).Native, inTransaction(createUnlinkMany)),
			quarter(using("pgx", (*Env).Pgx, createUnlinkPgx)),
			quarter(using("libpq", (*Env).Libpq, createUnlinkLibpq)),
		},
		Target{Of: pipelined, Peer: "pgx", On: Loopback, Speedup: 2.5},
		Target{Of: pipelined, Peer: "pgx", On: Relay, Speedup: 20},
		Target{Of: pipelined, Peer: "libpq", Speedup: 1},
		Target{Of: many, Peer: "pgx", On: Loopback, Speedup: 7},
		Target{Of: many, Peer: "pgx", On: Relay, Speedup: 40},
		Target{Of: many, Peer: "libpq", Speedup: 1},
	)
	objects("lo/create-singly", "The same, waiting for each call before making the next.", 400, 30,
		[]Contender{
			using("pqwire, fastpath", (*Env).Native, inTransaction(createUnlinkSingly)),
			using("pqwire, one-shot SQL", withoutFastpath, inTransaction(createUnlinkSingly)),
			using("pqwire, prepared SQL", (*Env).Native, inTransaction(createUnlinkPrepared)),
			using("pgx", (*Env).Pgx, createUnlinkPgx),
			using("libpq", (*Env).Libpq, createUnlinkLibpq),
		})
}

// checkRemoved wants no object left, and room taken by a dead row for each.
func checkRemoved(e *Env) error {
	if err := e.Expect(0, "SELECT count(*) FROM pg_largeobject_metadata"); err != nil {
		return err
	}
	return e.Expect(int64(e.N), "SELECT least(pg_relation_size('pg_largeobject_metadata') / 32, $1::int)", e.N)
}

// removeObjects also removes dead rows, which would slow the next round.
func removeObjects(e *Env) error {
	return e.Exec("SET allow_system_table_mods = on", "TRUNCATE pg_largeobject, pg_largeobject_metadata", "RESET allow_system_table_mods")
}

var withoutFastpath = with("fastpath=off", (*Env).Native)

func inTransaction(round func(context.Context, *Env, *conn.Conn) error) func(context.Context, *Env, *conn.Conn) error {
	return func(ctx context.Context, e *Env, c *conn.Conn) error {
		tx, err := c.Begin(ctx)
		if err != nil {
			return err
		}
		defer tx.Rollback(ctx)
		if err := round(ctx, e, c); err != nil {
			return err
		}
		return tx.Commit(ctx)
	}
}

func createUnlinkPipelined(ctx context.Context, e *Env, c *conn.Conn) error {
	oids, calls, anyOID := make([]uint32, e.N), make([]fastpath.Call, e.N), []any{0}
	for i := range calls {
		calls[i] = fastpath.Call{Func: loCreate, Args: anyOID, Dest: &oids[i]}
	}
	if err := fastpath.DoAll(ctx, c, calls); err != nil {
		return err
	}
	for i, oid := range oids {
		calls[i] = fastpath.Call{Func: loUnlink, Args: []any{oid}}
	}
	return fastpath.DoAll(ctx, c, calls)
}

func createUnlinkMany(ctx context.Context, e *Env, c *conn.Conn) error {
	oids, err := largeobject.CreateMany(ctx, c, e.N)
	if err != nil {
		return err
	}
	return largeobject.Unlink(ctx, c, oids...)
}

// createUnlink makes n calls of create, and then n of unlink.
func createUnlink(n int, create func() (uint32, error), unlink func(uint32) error) (err error) {
	oids := make([]uint32, n)
	for i := 0; i < n && err == nil; i++ {
		oids[i], err = create()
	}
	for i := 0; i < n && err == nil; i++ {
		err = unlink(oids[i])
	}
	return err
}

func createUnlinkSingly(ctx context.Context, e *Env, c *conn.Conn) error {
	return createUnlink(e.N,
		func() (uint32, error) { return fastpath.Get[uint32](ctx, c, loCreate, 0) },
		func(oid uint32) error { return fastpath.Do(ctx, c, loUnlink, nil, oid) })
}

func createUnlinkPrepared(ctx context.Context, e *Env, c *conn.Conn) error {
	create, err := c.Prepare(ctx, "SELECT lo_create($1)")
	if err != nil {
		return err
	}
	defer create.Close()
	unlink, err := c.Prepare(ctx, "SELECT lo_unlink($1)")
	if err != nil {
		return err
	}
	defer unlink.Close()
	return createUnlink(e.N,
		func() (oid uint32, err error) {
			err = create.QueryRow(ctx, 0).Scan(&oid)
			return oid, err
		},
		func(oid uint32) error {
			_, err := unlink.Exec(ctx, oid)
			return err
		})
}

func createUnlinkPgx(ctx context.Context, e *Env, c *pgx.Conn) error {
	return pgx.BeginFunc(ctx, c, func(tx pgx.Tx) error {
		objects := tx.LargeObjects()
		return createUnlink(e.N,
			func() (uint32, error) { return objects.Create(ctx, 0) },
			func(oid uint32) error { return objects.Unlink(ctx, oid) })
	})
}

func createUnlinkLibpq(_ context.Context, e *Env, c *libpq.Conn) error {
	oids := make([]C.Oid, e.N)
	return inLibpqTransaction(c, func() bool {
		return int(C.create_unlink((*C.PGconn)(c.PGconn()), &oids[0], C.int(e.N))) == e.N
	})
}

func inLibpqTransaction(c *libpq.Conn, succeeds func() bool) error {
	if _, err := c.Exec("BEGIN"); err != nil {
		return err
	}
	if !succeeds() {
		return c.Err()
	}
	_, err := c.Exec("COMMIT")
	return err
}
