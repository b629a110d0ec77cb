// Package install_test uses the module from outside, as a new user would.
package install_test

import (
	"archive/zip"
	"debug/buildinfo"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pqwire/pqwire/internal/testing/pgtest"
)

const modulePath = "github.com/pqwire/pqwire"

func TestMain(m *testing.M) { pgtest.Main(m) }

// The README's first example is built as a user's module would build it: from
// the files that a module zip holds, with no view of this checkout.
func TestReadmeExampleRunsFromAModuleZip(t *testing.T) {
	t.Chdir("../..")
	readme, err := os.ReadFile("README.md")
	require.NoError(t, err)
	_, example, _ := strings.Cut(string(readme), "```go\n")
	example, _, _ = strings.Cut(example, "```")

	app, proxy := t.TempDir(), t.TempDir()
	publish(t, filepath.Join(proxy, modulePath, "@v"))
	sums, err := os.ReadFile("go.sum")
	require.NoError(t, err)
	for name, content := range map[string]string{
		"main.go": example,
		"go.mod":  "module app\n\ngo 1.25.0\n\nrequire " + modulePath + " v0.0.1\n",
		"go.sum":  string(sums),
	} {
		require.NoError(t, os.WriteFile(filepath.Join(app, name), []byte(content), 0o600))
	}
	cache, err := exec.Command("go", "env", "GOMODCACHE").Output()
	require.NoError(t, err)
	downloads := filepath.Join(strings.TrimSpace(string(cache)), "cache", "download")

	// A private module cache keeps the made-up version out of the real one.
	build := exec.Command("go", "build", "-mod=mod", "-modcacherw", "-o", "app", ".")
	build.Dir = app
	build.Env = append(os.Environ(), "GOMODCACHE="+t.TempDir(), "GOSUMDB=off", "GOTOOLCHAIN=local", "GOWORK=off",
		"GOPROXY=file://"+filepath.ToSlash(proxy)+",file://"+filepath.ToSlash(downloads))
	output, err := build.CombinedOutput()
	require.NoError(t, err, "%s", output)

	program := exec.Command(filepath.Join(app, "app"))
	program.Env = []string{"DATABASE_URL=" + pgtest.DSN(t)}
	output, err = program.CombinedOutput()
	require.NoError(t, err, "%s", output)
	assert.Equal(t, "hello, world\n", string(output))

	info, err := buildinfo.ReadFile(program.Path)
	require.NoError(t, err)
	require.NotEmpty(t, info.Deps)
	for _, dependency := range info.Deps {
		assert.NotRegexp(t, "pgproto3|pgx|lib/pq|testify|gokrb5|cobra", dependency.Path)
	}
}

// publish writes this module's source into dir as version v0.0.1 of a module proxy.
func publish(t *testing.T, dir string) {
	t.Helper()
	require.NoError(t, os.MkdirAll(dir, 0o700))
	goMod, err := os.ReadFile("go.mod")
	require.NoError(t, err)
	require.NotContains(t, string(goMod), "replace", "go install refuses a module that has one")
	require.NoError(t, os.WriteFile(filepath.Join(dir, "v0.0.1.mod"), goMod, 0o600))
	require.NoError(t, os.WriteFile(filepath.Join(dir, "v0.0.1.info"), []byte(`{"Version": "v0.0.1"}`), 0o600))

	file, err := os.Create(filepath.Join(dir, "v0.0.1.zip"))
	require.NoError(t, err)
	defer file.Close()
	archive := zip.NewWriter(file)
	require.NoError(t, fs.WalkDir(os.DirFS("."), ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || path == "." {
			return err
		}
		if entry.IsDir() {
			if _, err := os.Stat(filepath.Join(path, "go.mod")); err == nil || strings.HasPrefix(entry.Name(), ".") {
				return fs.SkipDir
			}
			return nil
		}
		if !entry.Type().IsRegular() { // a module zip holds no links
			return nil
		}
		content, err := os.ReadFile(path)
		if err != nil {
			return err
		}
		member, err := archive.Create(modulePath + "@v0.0.1/" + path)
		if err == nil {
			_, err = member.Write(content)
		}
		return err
	}))
	require.NoError(t, archive.Close())
}
