// Command withpg runs a command against a throwaway server, which the command
// finds through the PG* variables or DATABASE_URL.
//
//	go run ./internal/cmd/withpg psql
package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/pqwire/pqwire/internal/testing/cluster"
)

func main() {
	if len(os.Args) < 2 {
		fmt.Fprintln(os.Stderr, "usage: withpg COMMAND [ARGUMENT...]")
		os.Exit(2)
	}
	err := run(exec.Command(os.Args[1], os.Args[2:]...))
	var exit *exec.ExitError
	if errors.As(err, &exit) && exit.Exited() {
		os.Exit(exit.ExitCode())
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "withpg:", err)
		os.Exit(1)
	}
}

func run(cmd *exec.Cmd) (err error) {
	server, err := cluster.Start(cluster.Options{})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, server.Close()) }()
	fmt.Fprintf(os.Stderr, "Started a throwaway PostgreSQL %d on %s.\n", server.Version, server.Addr)

	// A PGSERVICE or PGHOSTADDR of the user's would lead to another server.
	cmd.Env = slices.DeleteFunc(os.Environ(), func(v string) bool {
		return strings.HasPrefix(v, "PG") && !strings.HasPrefix(v, "PG_")
	})
	cmd.Env = append(cmd.Env, "PGHOST="+cluster.Host, "PGPORT="+strconv.Itoa(server.Port),
		"PGUSER="+cluster.Superuser, "PGPASSWORD="+server.Password, "PGDATABASE="+cluster.Superuser,
		"PGSSLMODE=verify-full", "PGSSLROOTCERT="+server.CAFile, "DATABASE_URL="+server.URL())
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr

	// The terminal sends Ctrl-C to the command too. The server must last until
	// the command has dealt with it.
	signal.Notify(make(chan os.Signal, 1), os.Interrupt)
	terminate := make(chan os.Signal, 1)
	signal.Notify(terminate, syscall.SIGTERM)
	if err := cmd.Start(); err != nil {
		return err
	}
	go func() { _ = cmd.Process.Signal(<-terminate) }() // fails only if the command has ended
	return cmd.Wait()
}
