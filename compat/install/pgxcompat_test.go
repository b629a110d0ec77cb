package install_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pqwire/pqwire/internal/testing/pgtest"
)

const pgxProgram = `package main

import (
	"context"
	"database/sql"
	"fmt"
	"os"

	"github.com/jackc/pgx/v5"

	"github.com/pqwire/pqwire/pgxcompat"
)

func main() {
	ctx, dsn := context.Background(), os.Getenv("DATABASE_URL")
	pool, err := pgxcompat.New(ctx, dsn)
	if err != nil {
		panic(err)
	}
	defer pool.Close()
	rows, _ := pool.Query(ctx, "SELECT generate_series(1, @n::int)", pgx.NamedArgs{"n": 3})
	fmt.Println(pgx.CollectRows(rows, pgx.RowTo[int]))

	db, err := sql.Open("pgxcompat", dsn)
	if err != nil {
		panic(err)
	}
	var number any
	err = db.QueryRow("SELECT 1.5").Scan(&number)
	fmt.Printf("%#v %v\n", number, err)
}
`

// The module is fetched from the checkout's last commit. Its replace line does not apply
// then, so this fails if the version of pqwire that it requires is too old.
func TestPgxcompatInstallsFromALocalGitURL(t *testing.T) {
	checkout, err := filepath.Abs("../..")
	require.NoError(t, err)
	env := os.Environ()
	run := func(dir string, args ...string) string {
		command := exec.Command(args[0], args[1:]...)
		command.Dir, command.Env = dir, env
		var diagnostics strings.Builder
		command.Stderr = &diagnostics
		output, err := command.Output()
		require.NoError(t, err, "%v: %s", args, &diagnostics)
		return strings.TrimSpace(string(output))
	}

	// The go command finds commits only on branches, and HEAD may be on none.
	repository, app := filepath.Join(t.TempDir(), "pqwire.git"), t.TempDir()
	run(checkout, "git", "init", "--quiet", "--bare", "--initial-branch=main", repository)
	run(checkout, "git", "push", "--quiet", "--no-verify", repository, "HEAD:refs/heads/main")

	adapter := filepath.Join(checkout, "pgxcompat")
	run(adapter, "go", "mod", "download")
	downloads := filepath.Join(run(adapter, "go", "env", "GOMODCACHE"), "cache", "download")
	require.NoError(t, os.WriteFile(filepath.Join(app, "main.go"), []byte(pgxProgram), 0o600))
	// A private module cache keeps these commits out of the real one.
	env = append(env, "GOMODCACHE="+t.TempDir(), "GOFLAGS=-modcacherw -mod=mod", "GOTOOLCHAIN=local", "GOWORK=off", "GOSUMDB=off",
		"GOPROXY=file://"+filepath.ToSlash(downloads), "GONOPROXY="+modulePath, "GIT_ALLOW_PROTOCOL=file",
		"GIT_CONFIG_COUNT=1", "GIT_CONFIG_KEY_0=url.file://"+filepath.ToSlash(repository)+".insteadOf", "GIT_CONFIG_VALUE_0=https://"+modulePath)
	run(app, "go", "mod", "init", "app")
	run(app, "go", "get", modulePath+"/pgxcompat@main")
	run(app, "go", "build", "-gcflags=github.com/...=-N -l -dwarf=false", "-ldflags=-s", "-o", "app", ".")

	env = []string{"DATABASE_URL=" + pgtest.DSN(t)}
	assert.Equal(t, "[1 2 3] <nil>\n\"1.5\" <nil>", run(app, filepath.Join(app, "app")))
}
