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
		q := New(rapid.Int64Range(0, 40).Draw(t, "memory"), 1<<20)
		defer q.Reset()
		var model bytes.Buffer
		t.Repeat(map[string]func(*rapid.T){
			"write": func(t *rapid.T) {
				p := rapid.SliceOfN(rapid.Byte(), 0, 60).Draw(t, "p")
				_, err := q.Write(p)
				require.NoError(t, err)
				model.Write(p)
			},
			"read": func(t *rapid.T) {
				p := make([]byte, rapid.IntRange(1, 60).Draw(t, "n"))
				n, err := q.Read(p)
				require.Equal(t, model.Len() == 0, err != nil)
				require.Equal(t, string(model.Next(n)), string(p[:n]))
			},
			"": func(t *rapid.T) { require.EqualValues(t, model.Len(), q.Len()) },
		})
	})
	left, err := os.ReadDir(dir)
	require.NoError(t, err)
	require.Empty(t, left)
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
