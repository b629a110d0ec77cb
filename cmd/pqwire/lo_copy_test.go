package main

import (
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"maps"
	mathrand "math/rand/v2"
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/pqwire/pqwire/conn"
	"github.com/pqwire/pqwire/internal/testing/cluster"
	"github.com/pqwire/pqwire/internal/testing/netfault"
	"github.com/pqwire/pqwire/internal/testing/pgtest"
)

// fingerprints maps each object to all that a copy has to keep of it.
func fingerprints(t *testing.T, c *conn.Conn) map[uint32]string {
	type object struct {
		OID   uint32
		Print string
	}
	all := map[uint32]string{}
	for o, err := range conn.All[object](c.Query(t.Context(), `SELECT m.oid, concat_ws(' ', md5(lo_get(m.oid)), lomowner::regrole, lomacl, description) AS print
		FROM pg_largeobject_metadata m LEFT JOIN pg_description ON objoid = m.oid AND classoid = 'pg_largeobject'::regclass`)) {
		require.NoError(t, err)
		all[o.OID] = o.Print
	}
	return all
}

// makeMixed makes objects of up to 2 KiB, a few of 100 KiB and fewer of over 1 MiB, some
// with an owner, a grant or a comment. They compress well, which spares the servers' time.
const makeMixed = `DO $$ BEGIN FOR n IN %d..%d LOOP
	PERFORM lo_from_bytea(n, convert_to(repeat(md5(n::text), CASE WHEN n %% 1999 = 500 THEN 40000 WHEN n %% 499 = 0 THEN 3000 ELSE n %% 67 END), 'UTF8'));
	IF n %% 7 = 0 THEN EXECUTE format('ALTER LARGE OBJECT %%s OWNER TO %[3]s', n); END IF;
	IF n %% 11 = 0 THEN EXECUTE format('GRANT SELECT ON LARGE OBJECT %%s TO PUBLIC, %[3]s', n); END IF;
	IF n %% 13 = 0 THEN EXECUTE format('COMMENT ON LARGE OBJECT %%s IS %%L', n, 'it''s ' || n); END IF;
END LOOP; END $$`

func TestKilledCopyGoesOnAndEndsEqual(t *testing.T) {
	t.Parallel()
	objects, kills, run := 2000, 1, program
	if !testing.Short() {
		objects, kills, run = 20_000, 4, builtProgram(t)
	}
	role := conn.QuoteIdentifier("Doc Owner " + rand.Text())
	sourceDSN := pgtest.Database(t, "")
	source, server := connectTo(t, sourceDSN), pgtest.Start(t, cluster.Options{SQL: "CREATE ROLE " + role + "; CREATE DATABASE pooled"})
	mustExec(t, source, "CREATE ROLE "+role)
	for first := 1; first < objects; first += 1000 {
		mustExec(t, source, fmt.Sprintf(makeMixed, first, first+999, role))
	}
	want := fingerprints(t, source)
	require.Len(t, want, objects)

	pooler, err := server.PgBouncer(cluster.PgBouncerOptions{PoolSize: 2})
	require.NoError(t, err)
	t.Cleanup(func() { pooler.Close() })
	pooledSource := pgtest.PgBouncer(t, cluster.PgBouncerOptions{PoolSize: 2}) + " dbname=" + source.Database()
	for name, way := range map[string]struct {
		from, to, database string
		flags              []string
	}{
		"direct":    {sourceDSN, server.Addr, "postgres", []string{"--verify"}},
		"PgBouncer": {pooledSource, pooler.Addr, "pooled", []string{"--jobs=2"}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			targetDSN := server.DSN() + " dbname=" + way.database
			target, proxy := connectTo(t, targetDSN), netfault.Start(t, way.to)
			args := append([]string{"lo", "copy", "--dsn", way.from, "--to", proxy.DSN(targetDSN)}, way.flags...)
			random := mathrand.New(mathrand.NewPCG(uint64(len(name)), 1))
			var held map[uint32]string
			for range kills {
				// An object has 1,900 bytes on average, so even all the runs together stop short of the end.
				bytes := int64(objects / kills * (700 + random.IntN(1000)))
				killAfter(t, proxy, bytes, run(t, args...))
				held = fingerprints(t, target)
				for oid, got := range held {
					require.Equal(t, want[oid], got, "object %d after a kill", oid)
				}
			}
			require.Less(t, len(held), objects)
			out, err := run(t, args...).CombinedOutput()
			require.NoError(t, err, "%s", out)
			if len(held) > 0 {
				require.Contains(t, string(out), "already there")
			}
			require.True(t, maps.Equal(want, fingerprints(t, target)))
		})
	}
}

// killAfter runs the command, and kills it once it has sent this much to the target.
func killAfter(t *testing.T, proxy *netfault.Proxy, bytes int64, command *exec.Cmd) {
	proxy.ResetStats()
	proxy.BlackHoleAfter(netfault.ToServer, int(bytes))
	var complaints strings.Builder
	command.Stderr = &complaints
	require.NoError(t, command.Start())
	running, ended := context.WithCancel(t.Context())
	go func() {
		defer ended()
		_ = command.Wait()
	}()
	require.NoError(t, proxy.Wait(running, func(s netfault.Stats) bool { return s.BytesToServer >= bytes }), &complaints)
	require.NoError(t, command.Process.Kill())
	<-running.Done()
	proxy.Heal() // what was on its way still arrives, even a COMMIT
}

func TestLOCopyReportsConflictsAndGoesOn(t *testing.T) {
	t.Parallel()
	from, to := pgtest.Database(t, ""), pgtest.Database(t, "")
	source, target := connectTo(t, from), connectTo(t, to)
	mustExec(t, source, "SELECT lo_from_bytea(n, 'source') FROM generate_series(1, 3) n; COMMENT ON LARGE OBJECT 3 IS 'three'")
	mustExec(t, target, "SELECT lo_from_bytea(1, 'target')")

	_, said, err := runLOOn(t, from, "", "copy", "--to", to, "--query", "VALUES (1), (2);")
	require.EqualError(t, err, "left out 1 object, as said above")
	require.Regexp(t, `^pqwire: the target already has a large object 1, with other content; --overwrite replaces it\nCopied 1 object \(6 B\) in .* s\n$`, said)
	require.Equal(t, "target", askOne[string](t, target, "SELECT encode(lo_get(1), 'escape')"))

	_, said, err = runLOOn(t, from, "", "copy", "--to", to, "--overwrite", "--verify")
	require.NoError(t, err)
	require.Contains(t, said, "Copied and verified 2 objects (12 B), and found 1 already there, in ")
	require.Equal(t, fingerprints(t, source), fingerprints(t, target))

	for want, args := range map[string][]string{"--to must": {}, "--jobs must": {"--to", to, "--jobs=0"}, "--query is empty": {"--to", to, "--query="}} {
		_, err := runLO(t.Context(), nil, io.Discard, append([]string{"copy"}, args...)...)
		require.ErrorContains(t, err, want)
	}
}
