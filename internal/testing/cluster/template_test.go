package cluster

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// scriptedInitdb returns an installation whose initdb makes a tiny data folder.
// Each run of initdb gets a new password, which tells it from a template.
func scriptedInitdb(t *testing.T) Installation {
	bin := newSandbox(t)
	for _, program := range []string{"initdb", "postgres"} {
		require.NoError(t, bin.WriteFile(program, []byte("#!/bin/sh\nmkdir -p \"$2/empty\" && seq 1000 >\"$2/table\"\n")))
		require.NoError(t, os.Chmod(bin.Path(program), 0o700))
	}
	return Installation{BinDir: bin.Dir, Version: 18}
}

func newSandbox(t *testing.T) *Sandbox {
	s, err := NewSandbox()
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, s.Close()) })
	return s
}

func initialized(t *testing.T, install Installation, cacheDir string) (password string) {
	s := newSandbox(t)
	password, err := initialize(install, s, cacheDir)
	require.NoError(t, err)
	last, err := s.output(s.Command("/bin/sh", "-c", "touch data/empty/new data/table && tail -n 1 data/table"))
	require.NoError(t, err)
	require.Equal(t, "1000", last)
	return password
}

func TestInitdbRunsOnceForEachInstallation(t *testing.T) {
	install, cache := scriptedInitdb(t), filepath.Join(t.TempDir(), "cache")
	first := initialized(t, install, cache)
	assert.Equal(t, first, initialized(t, install, cache))
	assert.NotEqual(t, first, initialized(t, scriptedInitdb(t), cache))

	upgraded := time.Now().Add(time.Hour)
	require.NoError(t, os.Chtimes(install.Bin("postgres"), upgraded, upgraded))
	assert.NotEqual(t, first, initialized(t, install, cache))

	info, err := os.Stat(cache)
	require.NoError(t, err)
	assert.Equal(t, os.FileMode(0o700), info.Mode().Perm(), "templates hold passwords")
}

func TestADamagedTemplateIsReplaced(t *testing.T) {
	install, cache := scriptedInitdb(t), t.TempDir()
	first := initialized(t, install, cache)
	name, err := templateName(install)
	require.NoError(t, err)
	require.NoError(t, os.Truncate(filepath.Join(cache, name), 3000))
	second := initialized(t, install, cache)
	assert.NotEqual(t, first, second)
	assert.Equal(t, second, initialized(t, install, cache))
}

func TestServersNeedNoCache(t *testing.T) {
	install := scriptedInitdb(t)
	for _, cache := range []string{"", filepath.Join(install.Bin("initdb"), "below a file")} {
		assert.NotEqual(t, initialized(t, install, cache), initialized(t, install, cache))
	}
}
