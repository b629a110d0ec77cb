package largeobject_test

import (
	"archive/zip"
	"bytes"
	"fmt"
	"io"
	"io/fs"
	"math"
	"mime"
	"mime/multipart"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"
	"testing/iotest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pqwire/pqwire/conn"
	"github.com/pqwire/pqwire/largeobject"
)

func TestObjectKeepsTheContractOfReaders(t *testing.T) {
	t.Parallel()
	bothWays(t, func(t *testing.T, dsn string) {
		c, data := connect(t, dsn), noise(1, 9000)
		begin(t, c)
		for _, mode := range allModes {
			require.NoError(t, iotest.TestReader(open(t, c, store(t, c, data), mode), data))
		}
	})
}

func TestReadingNeedsNoRightToWrite(t *testing.T) {
	t.Parallel()
	bothWays(t, func(t *testing.T, dsn string) {
		c, owner := connect(t, dsn), connect(t, dsn)
		oid := store(t, owner, []byte("one"))
		exec(t, owner, fmt.Sprintf("GRANT SELECT ON LARGE OBJECT %d TO pg_monitor", oid))
		exec(t, c, "BEGIN READ ONLY; SET LOCAL ROLE pg_monitor")
		live, frozen := open(t, c, oid, largeobject.Read), open(t, c, oid, largeobject.Snapshot)
		exec(t, owner, "SELECT lo_put($1, 3, ' two')", oid)
		for want, o := range map[string]*largeobject.Object{"one two": live, "one": frozen} {
			require.NoError(t, iotest.TestReader(o, []byte(want)))
		}
		require.Equal(t, 2, ask[int](t, c, "SELECT lo_open($1, x'40000'::int)", oid), "a descriptor was left open")
	})
}

func TestSparseObjectPast4GiB(t *testing.T) {
	t.Parallel()
	bothWays(t, func(t *testing.T, dsn string) {
		c := connect(t, dsn)
		begin(t, c)
		o := open(t, c, store(t, c, nil), largeobject.ReadWrite)
		reader := open(t, c, o.OID(), largeobject.Read)
		for _, offset := range []int64{1<<31 - 2, 1<<32 - 2, 5 << 30, largeobject.MaxSize - 4} {
			_, err := o.Seek(offset, io.SeekStart)
			require.NoError(t, err)
			write(t, o, []byte("mark"))
			size, err := o.Size()
			require.NoError(t, err)
			require.Equal(t, offset+4, size)
			require.Equal(t, "\x00mark", string(ask[[]byte](t, c, "SELECT lo_get($1, $2, 9)", o.OID(), offset-1)))

			position, err := o.Seek(-6, io.SeekEnd)
			require.NoError(t, err)
			require.Equal(t, offset-2, position)
			var tail bytes.Buffer
			_, err = o.WriteTo(&tail)
			require.NoError(t, err)
			require.Equal(t, "\x00\x00mark", tail.String())

			_, err = reader.Seek(-4, io.SeekEnd)
			require.NoError(t, err)
			require.Equal(t, "mark", string(read(t, reader, 10)))
		}
		require.NoError(t, o.Truncate(5<<30+2))
		p := make([]byte, 8)
		n, err := o.ReadAt(p, 5<<30-1)
		require.Same(t, io.EOF, err)
		require.Equal(t, "\x00ma", string(p[:n]))
	})
}

func TestMistakesAreRefusedAndTheTransactionGoesOn(t *testing.T) {
	t.Parallel()
	bothWays(t, func(t *testing.T, dsn string) {
		c := connect(t, dsn)
		oid := store(t, c, []byte("abc"))
		_, err := largeobject.Open(background, c, oid, largeobject.Read)
		require.ErrorIs(t, err, largeobject.ErrNoTransaction)

		tx := begin(t, c)
		_, err = largeobject.Open(background, c, oid, 0)
		require.ErrorContains(t, err, "not Read, ReadWrite or Snapshot")
		reader, writer := open(t, c, oid, largeobject.Read), open(t, c, oid, largeobject.ReadWrite)
		write(t, writer, []byte("x"))

		_, err = reader.Write([]byte("y"))
		require.ErrorIs(t, err, largeobject.ErrReadOnly)
		require.ErrorIs(t, reader.Truncate(0), largeobject.ErrReadOnly)
		source := bytes.NewReader([]byte("y"))
		_, err = reader.ReadFrom(source)
		require.ErrorIs(t, err, largeobject.ErrReadOnly)
		require.Equal(t, 1, source.Len())

		p := make([]byte, 2)
		for _, offset := range []int64{-1, math.MinInt64, largeobject.MaxSize + 1, math.MaxInt64} {
			_, err = writer.WriteAt(p, offset)
			require.ErrorIs(t, err, fs.ErrInvalid)
			require.ErrorIs(t, writer.Truncate(offset), fs.ErrInvalid)
			_, err = writer.Seek(offset, io.SeekStart)
			require.ErrorIs(t, err, fs.ErrInvalid)
			if _, err = writer.ReadAt(p, offset); offset < 0 {
				require.ErrorIs(t, err, fs.ErrInvalid)
			} else {
				require.Same(t, io.EOF, err)
			}
		}
		_, err = writer.WriteAt(p, largeobject.MaxSize-1)
		require.ErrorIs(t, err, fs.ErrInvalid)
		_, err = writer.Seek(math.MaxInt64, io.SeekCurrent)
		require.ErrorIs(t, err, fs.ErrInvalid)
		_, err = writer.Seek(0, 3)
		require.ErrorIs(t, err, fs.ErrInvalid)

		write(t, writer, []byte("z"))
		require.NoError(t, writer.Close())
		require.ErrorIs(t, writer.Close(), fs.ErrClosed)
		_, err = writer.Read(p)
		require.ErrorIs(t, err, fs.ErrClosed)
		require.NoError(t, tx.Commit(background))
		requireContent(t, c, oid, []byte("xzc"))

		begin(t, c)
		_, err = largeobject.Open(background, c, 1, largeobject.Read)
		requireCode(t, err, "42704")
		require.Equal(t, conn.TxFailed, c.TxStatus())
	})
}

func TestServeContentAnswersRanges(t *testing.T) {
	t.Parallel()
	bothWays(t, func(t *testing.T, dsn string) {
		c, data := connect(t, dsn), noise(2, mib)
		begin(t, c)
		o := open(t, c, store(t, c, data), largeobject.Snapshot)
		serve := func(ranges string) *httptest.ResponseRecorder {
			request, response := httptest.NewRequest(http.MethodGet, "/", nil), httptest.NewRecorder()
			request.Header.Set("Range", ranges)
			http.ServeContent(response, request, "", time.Time{}, o)
			return response
		}
		requireBytes(t, data, serve("").Body.Bytes())
		requireBytes(t, data[1000:300000], serve("bytes=1000-299999").Body.Bytes())
		requireBytes(t, data[mib-10:], serve("bytes=-10").Body.Bytes())
		require.Equal(t, http.StatusRequestedRangeNotSatisfiable, serve("bytes=2000000-").Code)

		response := serve("bytes=500000-899999,5-9")
		_, params, err := mime.ParseMediaType(response.Header().Get("Content-Type"))
		require.NoError(t, err)
		parts := multipart.NewReader(response.Body, params["boundary"])
		for _, want := range [][]byte{data[500000:900000], data[5:10]} {
			part, err := parts.NextPart()
			require.NoError(t, err)
			got, err := io.ReadAll(part)
			require.NoError(t, err)
			requireBytes(t, want, got)
		}
	})
}

func TestZipArchiveIsWrittenAndReadConcurrently(t *testing.T) {
	t.Parallel()
	bothWays(t, func(t *testing.T, dsn string) {
		c := connect(t, dsn)
		begin(t, c)
		o := open(t, c, store(t, c, nil), largeobject.ReadWrite)
		packer := zip.NewWriter(o)
		for i := range 6 {
			w, err := packer.CreateHeader(&zip.FileHeader{Name: fmt.Sprint(i), Method: zip.Store})
			require.NoError(t, err)
			_, err = w.Write(noise(byte(i), i*50*kib))
			require.NoError(t, err)
		}
		require.NoError(t, packer.Close())

		size, err := o.Size()
		require.NoError(t, err)
		archive, err := zip.NewReader(o, size)
		require.NoError(t, err)
		var readers sync.WaitGroup
		for i := range 6 {
			readers.Go(func() {
				got, err := fs.ReadFile(archive, fmt.Sprint(i))
				assert.NoError(t, err)
				assert.True(t, bytes.Equal(noise(byte(i), i*50*kib), got), "file %d", i)
			})
		}
		readers.Wait()
	})
}

func TestCopyBetweenObjectsOnOneConnection(t *testing.T) {
	t.Parallel()
	bothWays(t, func(t *testing.T, dsn string) {
		c, data := connect(t, dsn), noise(3, mib+7)
		begin(t, c)
		source := store(t, c, data)
		for _, mode := range allModes {
			to := open(t, c, store(t, c, nil), largeobject.ReadWrite)
			n, err := io.Copy(to, open(t, c, source, mode))
			require.NoError(t, err)
			require.EqualValues(t, len(data), n)
			requireContent(t, c, to.OID(), data)
		}
	})
}
