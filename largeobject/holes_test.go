package largeobject_test

import (
	"bytes"
	"io"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/pqwire/pqwire/conn"
	"github.com/pqwire/pqwire/internal/testing/pgtest"
	"github.com/pqwire/pqwire/largeobject"
)

func countPages(t require.TestingT, c *conn.Conn, oid uint32) int {
	return ask[int](t, c, "SELECT count(*) FROM pg_largeobject WHERE loid = $1", oid)
}

func TestHolesChangeNoByte(t *testing.T) {
	t.Parallel()
	c, path := connect(t, pgtest.DSN(t)), filepath.Join(t.TempDir(), "object")
	lengths := rapid.SampledFrom([]int{0, 1, 2047, 2049, 64*kib - 1, 64 * kib, 67 * kib, 300 * kib})
	layouts := rapid.SliceOfN(lengths, 1, 5)
	for seed := range scaled(25, 6) {
		var data []byte
		for i, length := range layouts.Example(seed) {
			data = append(data, bytes.Repeat([]byte{byte((i + seed) % 2)}, length)...)
		}
		oid, err := largeobject.Import(background, c, bytes.NewReader(data), largeobject.WithHoles())
		require.NoError(t, err)
		requireContent(t, c, oid, data)

		file, err := os.Create(path)
		require.NoError(t, err)
		n, err := largeobject.Export(background, c, oid, file, largeobject.WithHoles())
		require.NoError(t, err)
		require.EqualValues(t, len(data), n)
		require.NoError(t, file.Close())
		got, err := os.ReadFile(path)
		require.NoError(t, err)
		requireBytes(t, data, got)
	}
}

func TestZerosAreStoredUnlessHolesAreAskedFor(t *testing.T) {
	t.Parallel()
	c := connect(t, pgtest.DSN(t))
	for pages, options := range map[int][]largeobject.Option{50: nil, 1: {largeobject.WithHoles()}} {
		oid, err := largeobject.Import(background, c, bytes.NewReader(make([]byte, 100*kib)), options...)
		require.NoError(t, err)
		require.Equal(t, pages, countPages(t, c, oid))
		for object, err := range largeobject.ImportAll(background, c, sourcesOf([][]byte{make([]byte, 100*kib)}), options...) {
			require.NoError(t, err)
			oid = object.OID
		}
		require.Equal(t, pages, countPages(t, c, oid))
	}
}

// offsetsWriter is a file that keeps only what is not zero.
type offsetsWriter struct {
	at   int64
	seen map[int64]byte
}

func (w *offsetsWriter) Seek(by int64, whence int) (int64, error) {
	if whence != io.SeekCurrent {
		return 0, os.ErrInvalid
	}
	w.at += by
	return w.at, nil
}

func (w *offsetsWriter) Write(p []byte) (int, error) {
	for _, b := range p {
		if b != 0 {
			w.seen[w.at] = b
		}
		w.at++
	}
	return len(p), nil
}

// Reading a tebibyte of zeros would not end in the test's time.
func TestExportSkipsHolesThatTheRoleCanSee(t *testing.T) {
	t.Parallel()
	c := connect(t, pgtest.DSN(t))
	oid := store(t, c, []byte("a"))
	exec(t, c, "SELECT lo_put($1, 1::bigint << 39, 'b'), lo_put($1, 1::bigint << 40, 'c')", oid)
	w := &offsetsWriter{seen: map[int64]byte{}}
	n, err := largeobject.Export(background, c, oid, w, largeobject.WithHoles())
	require.NoError(t, err)
	require.Equal(t, int64(1<<40+1), n)
	require.Equal(t, map[int64]byte{0: 'a', 1 << 39: 'b', 1 << 40: 'c'}, w.seen)
}
