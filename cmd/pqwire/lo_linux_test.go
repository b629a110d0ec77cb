package main

import (
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

// drawnOnTerminal returns what run writes to a new pseudo-terminal.
func drawnOnTerminal(t *testing.T, run func(io.Writer)) string {
	screen, err := os.OpenFile("/dev/ptmx", os.O_RDWR|unix.O_NOCTTY, 0)
	require.NoError(t, err)
	defer screen.Close()
	require.NoError(t, unix.IoctlSetPointerInt(int(screen.Fd()), unix.TIOCSPTLCK, 0))
	number, err := unix.IoctlGetInt(int(screen.Fd()), unix.TIOCGPTN)
	require.NoError(t, err)
	terminal, err := os.OpenFile(fmt.Sprint("/dev/pts/", number), os.O_WRONLY|unix.O_NOCTTY, 0)
	require.NoError(t, err)
	run(terminal)
	require.NoError(t, terminal.Close())
	drawn, err := io.ReadAll(screen)
	require.ErrorIs(t, err, unix.EIO) // how a terminal ends
	return string(drawn)
}

func TestLODrawsProgressOnATerminal(t *testing.T) {
	loDatabase(t)
	drawn := func(args ...string) string {
		return drawnOnTerminal(t, func(terminal io.Writer) {
			_, err := runLO(t.Context(), strings.NewReader(strings.Repeat("x", 1<<20)), terminal, args...)
			require.NoError(t, err)
		})
	}
	require.Contains(t, drawn("put", "--oid", "7"), "B")
	require.Contains(t, drawn("get", "7"), "100%")
	require.Empty(t, drawn("get", "7", "--quiet"))
}

func TestLOGetKeepsLinksPermissionsAndPipes(t *testing.T) {
	loDatabase(t)
	mustRunLO(t, "new", "put", "--oid", "7")
	dir := t.TempDir()
	file, link, pipe := filepath.Join(dir, "file"), filepath.Join(dir, "link"), filepath.Join(dir, "pipe")
	require.NoError(t, os.WriteFile(file, []byte("old and longer"), 0o600))
	require.NoError(t, os.Symlink(file, link))
	mustRunLO(t, "", "get", "7", link)
	got, err := os.ReadFile(file)
	require.NoError(t, err)
	require.Equal(t, "new", string(got))
	info, err := os.Stat(file)
	require.NoError(t, err)
	require.Equal(t, fs.FileMode(0o600), info.Mode())

	require.NoError(t, unix.Mkfifo(pipe, 0o600))
	reader, err := os.OpenFile(pipe, os.O_RDONLY|unix.O_NONBLOCK, 0)
	require.NoError(t, err)
	defer reader.Close()
	mustRunLO(t, "", "get", "7", pipe)
	got, err = io.ReadAll(reader)
	require.NoError(t, err)
	require.Equal(t, "new", string(got))
}
