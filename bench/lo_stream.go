package main

/*
#include <libpq-fe.h>
#include <libpq/libpq-fs.h>

// write_object returns 0 unless it has stored data as a new object.
static int write_object(PGconn *pg, Oid oid, const char *data, size_t size, size_t step) {
	int fd = lo_open(pg, lo_create(pg, oid), INV_WRITE);
	for (size_t at = 0; at < size; at += step)
		if (lo_write(pg, fd, data + at, step) != (int)step)
			return 0;
	return lo_close(pg, fd) == 0;
}
*/
import "C"

import (
	"bytes"
	"context"
	"errors"
	"hash/crc32"
	"io"
	"math/rand/v2"
	"unsafe"

	"github.com/jackc/pgx/v5"

	"github.com/pqwire/pqwire/bench/internal/libpq"
	"github.com/pqwire/pqwire/conn"
	"github.com/pqwire/pqwire/largeobject"
)

const (
	blobOID     = 4242
	repeatedOID = 4243 // holds the blob's first chunk over and over
	// io.Copy moves 32 KiB at a time, and pqwire 256 KiB.
	copyStep, chunkStep = 32 << 10, 256 << 10
)

// blob is the data of the workload under way. It does not compress.
var blob struct {
	data     []byte
	checksum uint32
}

func init() {
	const wide, widePgx = "libpq, 256 KiB calls", "pgx, 256 KiB calls"
	targets := func(loopback, relay float64) []Target {
		return []Target{
			{Of: "pqwire", Peer: "pgx", On: Loopback, Speedup: loopback},
			{Of: "pqwire", Peer: "pgx", On: Relay, Speedup: relay},
			{Of: "pqwire", Peer: widePgx, Speedup: 1},
			{Of: "pqwire", Peer: "libpq", Speedup: 1},
			{Of: "pqwire", Peer: wide, Speedup: 1},
		}
	}
	register(Workload{
		Name: "lo/read", Unit: "MiB", N: 32, RelayN: 16,
		About: "Read one large object into a checksum. pgx (by io.Copy) and libpq read 32 KiB a call.",
		Setup: func(e *Env) error {
			if err := errors.Join(makeBlob(e), removeObjects(e)); err != nil {
				return err
			}
			if err := writeNative(e.Ctx, e, e.Admin); err != nil {
				return err
			}
			return e.Exec("VACUUM pg_largeobject")
		},
		Contenders: []Contender{
			using("pqwire", (*Env).Native, readNative),
			using("pqwire, fastpath=off", withoutFastpath, readNative),
			using("pgx", (*Env).Pgx, readPgx(copyStep)),
			using(widePgx, (*Env).Pgx, readPgx(chunkStep)),
			using("libpq", (*Env).Libpq, readLibpq(copyStep)),
			using(wide, (*Env).Libpq, readLibpq(chunkStep)),
			using("server alone", (*Env).Native, readInServer),
		},
		Targets: targets(3, 12),
	})
	register(Workload{
		Name: "lo/write", Unit: "MiB", N: 16, RelayN: 8,
		About: "Write one large object that does not compress. pgx (by io.Copy) and libpq write 32 KiB a call.",
		Setup: makeBlob,
		// The checkpoint lets the server reuse its WAL files, as it does in service.
		// Otherwise every round makes new ones, and gigabytes pile up.
		Reset: func(e *Env) error { return errors.Join(removeObjects(e), e.Exec("CHECKPOINT")) },
		Check: checkStored,
		// The server is slow to write, so only pqwire and pgx write all of N.
		Contenders: []Contender{
			using("pqwire", (*Env).Native, writeNative),
			quarter(using("pqwire, fastpath=off", withoutFastpath, writeNative)),
			using("pgx", (*Env).Pgx, writePgx(copyStep)),
			quarter(using(widePgx, (*Env).Pgx, writePgx(chunkStep))),
			quarter(using("libpq", (*Env).Libpq, writeLibpq(copyStep))),
			quarter(using(wide, (*Env).Libpq, writeLibpq(chunkStep))),
			quarter(using("server alone", (*Env).Native, writeInServer)),
		},
		Targets: targets(1.3, 3),
	})
}

func makeBlob(e *Env) error {
	blob.data = make([]byte, e.N<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(blob.data)
	blob.checksum = crc32.ChecksumIEEE(blob.data)
	e.Defer(func() { blob.data = nil })
	return nil
}

// blobFile is the blob with no more methods than a file offers io.Copy.
func blobFile(e *Env) io.Reader { return struct{ io.Reader }{bytes.NewReader(blob.data[:e.N<<20])} }

// checkBlob checks what read writes.
func checkBlob(read func(io.Writer) (int64, error)) error {
	sum := crc32.NewIEEE()
	if _, err := read(sum); err != nil {
		return err
	}
	if sum.Sum32() != blob.checksum {
		return errors.New("the object came back changed")
	}
	return nil
}

// checkStored reads back the one object that a round has written.
func checkStored(e *Env) error {
	var oid uint32
	if err := e.Admin.QueryRow(e.Ctx, "SELECT oid FROM pg_largeobject_metadata").Scan(&oid); err != nil {
		return err
	}
	want := blob.data[:e.N<<20]
	if oid == repeatedOID {
		want = bytes.Repeat(want[:chunkStep], len(want)/chunkStep)
	}
	got := &expected{rest: want}
	_, err := largeobject.Export(e.Ctx, e.Admin, oid, got)
	return got.check(err)
}

func readNative(ctx context.Context, _ *Env, c *conn.Conn) error {
	return checkBlob(func(w io.Writer) (int64, error) { return largeobject.Export(ctx, c, blobOID, w) })
}

func readPgx(step int) func(context.Context, *Env, *pgx.Conn) error {
	return func(ctx context.Context, _ *Env, c *pgx.Conn) error {
		return pgx.BeginFunc(ctx, c, func(tx pgx.Tx) error {
			objects := tx.LargeObjects()
			o, err := objects.Open(ctx, blobOID, pgx.LargeObjectModeRead)
			if err != nil {
				return err
			}
			return checkBlob(func(w io.Writer) (int64, error) { return io.CopyBuffer(w, o, make([]byte, step)) })
		})
	}
}

// readLibpq loops in Go: beside a call of 32 KiB, cgo costs nothing.
func readLibpq(step int) func(context.Context, *Env, *libpq.Conn) error {
	return func(_ context.Context, _ *Env, c *libpq.Conn) error {
		pg, buffer := (*C.PGconn)(c.PGconn()), make([]byte, step)
		return inLibpqTransaction(c, func() bool {
			fd, sum := C.lo_open(pg, blobOID, C.INV_READ), uint32(0)
			for {
				n := C.lo_read(pg, fd, (*C.char)(unsafe.Pointer(&buffer[0])), C.size_t(step))
				if n <= 0 {
					return n == 0 && sum == blob.checksum
				}
				sum = crc32.Update(sum, crc32.IEEETable, buffer[:n])
			}
		})
	}
}

// readInServer makes the same calls with no data on the wire, which no client can beat.
func readInServer(ctx context.Context, e *Env, c *conn.Conn) error {
	var size int
	err := c.QueryRow(ctx, "SELECT sum(length(loread(fd, $2))) FROM lo_open($1, x'40000'::int) fd, generate_series(1, $3::int)",
		blobOID, chunkStep, len(blob.data)/chunkStep).Scan(&size)
	if err == nil && size != e.N<<20 {
		return errors.New("the object came back short")
	}
	return err
}

func writeNative(ctx context.Context, e *Env, c *conn.Conn) error {
	_, err := largeobject.Import(ctx, c, blobFile(e), largeobject.WithOID(blobOID))
	return err
}

func writePgx(step int) func(context.Context, *Env, *pgx.Conn) error {
	return func(ctx context.Context, e *Env, c *pgx.Conn) error {
		return pgx.BeginFunc(ctx, c, func(tx pgx.Tx) error {
			objects := tx.LargeObjects()
			if _, err := objects.Create(ctx, blobOID); err != nil {
				return err
			}
			o, err := objects.Open(ctx, blobOID, pgx.LargeObjectModeWrite)
			if err != nil {
				return err
			}
			_, err = io.CopyBuffer(o, blobFile(e), make([]byte, step))
			return err
		})
	}
}

func writeLibpq(step int) func(context.Context, *Env, *libpq.Conn) error {
	return func(_ context.Context, e *Env, c *libpq.Conn) error {
		return inLibpqTransaction(c, func() bool {
			data := (*C.char)(unsafe.Pointer(&blob.data[0]))
			return C.write_object((*C.PGconn)(c.PGconn()), blobOID, data, C.size_t(e.N<<20), C.size_t(step)) != 0
		})
	}
}

// writeInServer sends one chunk and has the server store it over and over.
func writeInServer(ctx context.Context, e *Env, c *conn.Conn) error {
	_, err := c.Exec(ctx, "SELECT sum(lowrite(fd, $2)) FROM lo_open(lo_create($1), x'20000'::int) fd, generate_series(1, $3::int)",
		repeatedOID, blob.data[:chunkStep], e.N<<20/chunkStep)
	return err
}
