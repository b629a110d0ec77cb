package spool

import (
	"bytes"
	"io"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

func setTempDir(t *testing.T, dir string) {
	t.Setenv("TMPDIR", dir)
	t.Setenv("TMP", dir)
}

func TestBytesComeOutAsTheyWentIn(t *testing.T) {
	dir := t.TempDir()
	setTempDir(t, dir)
	rapid.Check(t, func(t *rapid.T) {
		limit := rapid.IntRange(1, 400).Draw(t, "limit")
		q := New(rapid.Int64Range(0, 40).Draw(t, "memory"), int64(limit))
		var peak int64
		defer q.Reset()
		var model bytes.Buffer
		t.Repeat(map[string]func(*rapid.T){
			"write": func(t *rapid.T) {
				p := rapid.SliceOfN(rapid.Byte(), 0, 60).Draw(t, "p")
				_, err := q.Write(p)
				if model.Len()+len(p) > limit {
					require.ErrorIs(t, err, ErrFull)
					return
				}
				require.NoError(t, err)
				model.Write(p)
				peak = max(peak, q.Len())
			},
			"read": func(t *rapid.T) {
				p := make([]byte, rapid.IntRange(1, 60).Draw(t, "n"))
				n, err := q.Read(p)
				require.Equal(t, model.Len() == 0, err != nil)
				require.Equal(t, string(model.Next(n)), string(p[:n]))
			},
			"": func(t *rapid.T) {
				require.EqualValues(t, model.Len(), q.Len())
				if q.file != nil {
					info, err := q.file.Stat()
					require.NoError(t, err)
					require.Less(t, info.Size(), peak+2*q.blockSize)
				}
			},
		})
	})
	left, err := os.ReadDir(dir)
	require.NoError(t, err)
	require.Empty(t, left)
}

func TestAReaderThatLagsALittleNeedsNoFile(t *testing.T) {
	setTempDir(t, filepath.Join(t.TempDir(), "missing"))
	q := New(100, 100)
	_, err := q.Write(make([]byte, 30))
	require.NoError(t, err)
	for p := make([]byte, 7); p[0] < 200; {
		_, err = q.Write(bytes.Repeat([]byte{p[0] + 1}, len(p)))
		require.NoError(t, err)
		_, err = io.ReadFull(q, p)
		require.NoError(t, err)
	}
}

func TestAFailedWriteLosesNothing(t *testing.T) {
	setTempDir(t, filepath.Join(t.TempDir(), "missing"))
	q := New(4, 8)
	_, err := q.Write([]byte("abc"))
	require.NoError(t, err)
	_, err = q.Write([]byte("too many"))
	require.ErrorIs(t, err, ErrFull)
	_, err = q.Write([]byte("disk"))
	require.ErrorIs(t, err, os.ErrNotExist)
	kept, err := io.ReadAll(q)
	require.NoError(t, err)
	require.Equal(t, "abc", string(kept))
}
