package largeobject_test

import (
	"encoding/binary"
	"flag"
	"hash/crc32"
	"io"
	"runtime"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/pqwire/pqwire/internal/testing/pgtest"
	"github.com/pqwire/pqwire/largeobject"
)

var fullSize = flag.Bool("full-size", false, "stream 2 GiB and write over 1 GiB at once, which takes minutes")

// hugeSize scales a size down to one that is still above the memory limit.
func hugeSize(full int64) int64 {
	if *fullSize {
		return full
	}
	return scaled[int64](20*mib, 17*mib) + full%mib
}

// requireLittleMemory checks the live heap all the while that work runs.
func requireLittleMemory(t *testing.T, limit int64, work func()) {
	live := func() int64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int64(stats.HeapAlloc)
	}
	live() // the first collection only demotes what is pooled
	before, peak, done := live(), make(chan int64), make(chan struct{})
	go func() {
		most := before
		for {
			select {
			case <-done:
				peak <- max(most, live())
				return
			case <-time.After(20 * time.Millisecond):
				most = max(most, live())
			}
		}
	}()
	defer func() {
		close(done)
		used := <-peak - before
		t.Logf("peak memory: %.1f MiB", float64(used)/mib)
		require.Less(t, used, limit)
	}()
	work()
}

// stamp marks each page of p with its offset. The rest stays zero, which spares
// the server's disk.
func stamp(p []byte, offset int64) {
	for i := 0; i+8 <= len(p); i += 2 * kib {
		binary.BigEndian.PutUint64(p[i:], uint64(offset)+uint64(i))
	}
}

func TestHugeStreamNeedsLittleMemory(t *testing.T) {
	bothWays(t, func(t *testing.T, dsn string) {
		c, size := connect(t, dsn), hugeSize(2<<30)
		defer begin(t, c).Rollback(background)
		sent, received := crc32.NewIEEE(), crc32.NewIEEE()
		var offset int64
		source := io.LimitReader(readerFunc(func(p []byte) (int, error) {
			clear(p)
			stamp(p, offset)
			offset += int64(len(p))
			return sent.Write(p)
		}), size)
		requireLittleMemory(t, 16*mib, func() {
			oid, err := largeobject.Import(t.Context(), c, source)
			require.NoError(t, err)
			n, err := largeobject.Export(t.Context(), c, oid, received)
			require.NoError(t, err)
			require.Equal(t, size, n)
		})
		require.Equal(t, sent.Sum32(), received.Sum32())
	})
}

func TestHugeWriteAndReadNeedLittleMemory(t *testing.T) {
	data := make([]byte, hugeSize(1<<30+12345))
	stamp(data, 0)
	want := crc32.ChecksumIEEE(data)
	bothWays(t, func(t *testing.T, dsn string) {
		c := connect(t, dsn)
		defer begin(t, c).Rollback(background)
		o := open(t, c, store(t, c, nil), largeobject.ReadWrite)
		requireLittleMemory(t, 16*mib, func() {
			write(t, o, data)
			clear(data)
			n, err := o.ReadAt(data, 0)
			require.NoError(t, err)
			require.Equal(t, len(data), n)
		})
		require.Equal(t, want, crc32.ChecksumIEEE(data))
	})
}

// Objects just small enough for a set take the most memory.
func TestManyObjectsNeedLittleMemory(t *testing.T) {
	source, target := connect(t, pgtest.Database(t, "")), connect(t, pgtest.Database(t, ""))
	contents := slices.Repeat([][]byte{make([]byte, mib)}, scaled(48, 6))
	requireLittleMemory(t, 40*mib, func() {
		var oids []uint32
		for object, err := range largeobject.ImportAll(background, source, sourcesOf(contents)) {
			require.NoError(t, err)
			oids = append(oids, object.OID)
		}
		require.EqualValues(t, len(contents), mustCopy(t, target, source, largeobject.CopyOptions{}).Copied)
		for content, err := range largeobject.ExportAll(background, target, slices.Values(oids)) {
			require.NoError(t, err)
			require.EqualValues(t, mib, content.Size)
		}
	})
}
