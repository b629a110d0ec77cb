package main

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/pqwire/pqwire/conn"
	"github.com/pqwire/pqwire/largeobject"
)

const (
	smallObjects, smallObjectSize = 2500, 4 << 10
	firstBulkOID                  = 1_000_000
)

func init() {
	const ours, dump = "pqwire lo", "pg_dump into pg_restore"
	against := func(peer string, loopback, relay float64) []Target {
		return []Target{{Of: ours, Peer: peer, On: Loopback, Speedup: loopback}, {Of: ours, Peer: peer, On: Relay, Speedup: relay}}
	}
	copyWith := func(name string, flags ...string) Contender {
		return pqwireLO(name, func() []string { return append([]string{"copy", "--to", "busy_wait=off " + tools.targetDSN}, flags...) })
	}
	register(Workload{
		Name: "lo/copy-small", About: "Copy objects of 4 KiB to another server.", Unit: "object", N: smallObjects,
		Setup: setUpTarget, Reset: resetCopy(smallContents), Check: checkCopy(smallContents),
		Contenders: []Contender{copyWith(ours), copyWith(ours+" --verify", "--verify"), theirs(dump, relayShare, dumpAndRestore)},
		Targets:    against(dump, 4, 40),
	})
	register(Workload{
		Name: "lo/copy-large", About: "Copy four large objects to another server.", Unit: "MiB", N: 32,
		Setup: setUpTarget, Reset: resetCopy(largeContents), Check: checkCopy(largeContents),
		Contenders: []Contender{copyWith(ours), theirs(dump, 1, dumpAndRestore)},
		Targets:    against(dump, 1.5, 3),
	})
	register(Workload{
		Name: "lo/remove", About: "Remove objects of 4 KiB, in transactions of 1,000.", Unit: "object", N: smallObjects,
		Setup: setUpTools, Check: checkRemoved,
		Reset: func(e *Env) error { return storeOnly(e, smallContents(e)) },
		Contenders: []Contender{
			pqwireLO(ours, func() []string {
				return []string{"rm", "--batch=1000", "--query=SELECT oid FROM pg_largeobject_metadata"}
			}),
			theirs("vacuumlo", relayShare, func(ctx context.Context, e *Env) error { return runProgram(postgresProgram(ctx, "vacuumlo", e.DSN)) }),
		},
		Targets: against("vacuumlo", 3, 20),
	})
	register(Workload{
		Name: "lo/load", About: "Store a directory of files of 4 KiB.", Unit: "file", N: smallObjects,
		Setup: setUpTools, Reset: resetLoad,
		Check: func(e *Env) error { return checkContents(e, smallContents(e)) },
		Contenders: []Contender{
			pqwireLO(ours, func() []string { return []string{"put", filesPath()} }),
			theirs("psql", relayShare, runPsqlScript),
		},
		Targets: against("psql", 3, 30),
	})
	register(Workload{
		Name: "lo/export", About: "Write objects of 4 KiB to a directory.", Unit: "file", N: smallObjects,
		Setup: setUpTools, Reset: resetExport, Check: checkFiles,
		Contenders: []Contender{
			pqwireLO(ours, func() []string { return []string{"get", "--dir", filesPath()} }),
			theirs("psql", relayShare, runPsqlScript),
		},
		Targets: against("psql", 3, 30),
	})
}

// contents returns the same incompressible objects each time.
func contents(count, size int) [][]byte {
	data := make([]byte, count*size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data) // it never fails
	return slices.Collect(slices.Chunk(data, size))
}

func smallContents(e *Env) [][]byte { return contents(e.N, smallObjectSize) }
func largeContents(e *Env) [][]byte { return contents(4, e.N<<20/4) }

// storeOnly leaves the server with these objects and no others, and with nothing for
// the first reader to tidy.
func storeOnly(e *Env, objects [][]byte) error {
	if err := removeObjects(e); err != nil {
		return err
	}
	sources := func(yield func(largeobject.Source, error) bool) {
		for i, data := range objects {
			if !yield(largeobject.Source{Reader: bytes.NewReader(data), OID: uint32(firstBulkOID + i)}, nil) {
				return
			}
		}
	}
	for _, err := range largeobject.ImportAll(e.Ctx, e.Admin, sources) {
		if err != nil {
			return err
		}
	}
	return e.Exec("VACUUM ANALYZE pg_largeobject_metadata", "VACUUM pg_largeobject")
}

// checkContents wants the server to hold just these objects, in any order.
func checkContents(e *Env, want [][]byte) error {
	got, err := conn.Collect[[]byte](e.Admin.Query(e.Ctx, "SELECT sha256(lo_get(oid)) FROM pg_largeobject_metadata ORDER BY 1"))
	sums := make([][]byte, len(want))
	for i, data := range want {
		sum := sha256.Sum256(data)
		sums[i] = sum[:]
	}
	if slices.SortFunc(sums, bytes.Compare); err == nil && !slices.EqualFunc(got, sums, bytes.Equal) {
		err = errors.New("the server holds other objects than it was given")
	}
	return err
}

func resetCopy(objects func(*Env) [][]byte) func(*Env) error {
	return func(e *Env) error {
		return errors.Join(storeOnly(e, objects(e)), removeObjects(targetEnv(e)), e.Exec("CHECKPOINT"), targetEnv(e).Exec("CHECKPOINT"))
	}
}

func checkCopy(objects func(*Env) [][]byte) func(*Env) error {
	return func(e *Env) error { return checkContents(targetEnv(e), objects(e)) }
}

func filePath(i int) string { return filepath.Join(filesPath(), strconv.Itoa(firstBulkOID+i)) }

// resetFiles empties the directory, and writes psql's script with a line for each file.
func resetFiles(e *Env, line func(i int) string) error {
	var script bytes.Buffer
	for i := range e.N {
		script.WriteString(line(i) + "\n")
	}
	return errors.Join(os.RemoveAll(filesPath()), os.Mkdir(filesPath(), 0o700), os.WriteFile(scriptPath(), script.Bytes(), 0o600))
}

func resetLoad(e *Env) error {
	err := resetFiles(e, func(i int) string { return fmt.Sprintf(`\lo_import '%s'`, filePath(i)) })
	for i, data := range smallContents(e) {
		if err == nil {
			err = os.WriteFile(filePath(i), data, 0o600)
		}
	}
	return errors.Join(err, removeObjects(e))
}

func resetExport(e *Env) error {
	err := resetFiles(e, func(i int) string { return fmt.Sprintf(`\lo_export %d '%s'`, firstBulkOID+i, filePath(i)) })
	return errors.Join(err, storeOnly(e, smallContents(e)))
}

func checkFiles(e *Env) error {
	for i, want := range smallContents(e) {
		if got, err := os.ReadFile(filePath(i)); err != nil || !bytes.Equal(got, want) {
			return errors.Join(fmt.Errorf("file %d is not its object", i), err)
		}
	}
	return nil
}
