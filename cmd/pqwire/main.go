// Command pqwire tours the driver, checks servers for conformance, and moves
// large objects.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"runtime/debug"
	"strings"
	"syscall"
	"unicode"

	"github.com/spf13/cobra"

	"github.com/pqwire/pqwire/conn"
)

// An exitError asks for an exit code other than 1.
type exitError struct {
	error
	code int
}

func (e exitError) Unwrap() error { return e.error }

func newRootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:           "pqwire",
		Short:         "Tools built on the pqwire PostgreSQL driver",
		Version:       version(),
		SilenceUsage:  true,
		SilenceErrors: true,
		Args:          noArgs,
		RunE:          func(command *cobra.Command, _ []string) error { return command.Help() },
	}
	root.AddCommand(newDemoCommand(), newConformCommand(), newLOCommand())
	return root
}

// noArgs does not show a stray argument, as cobra would: it is likely to be a
// connection string, or its password.
func noArgs(command *cobra.Command, args []string) error {
	if len(args) == 0 {
		return nil
	}
	return fmt.Errorf("unknown command or argument: see %s --help; a connection string goes, in quotes, after --dsn", command.CommandPath())
}

func addDSNFlag(command *cobra.Command, dsn *string) {
	command.PersistentFlags().StringVar(dsn, "dsn", "", "connection string; the PG* variables fill in the rest")
}

func main() {
	ctx, stop := untilSignal()
	if len(os.Args) > 1 && os.Args[1] == "lo" {
		limitMemory()
	}
	err := newRootCommand().ExecuteContext(ctx)
	stop()
	if err == nil {
		return
	}
	fmt.Fprint(os.Stderr, explain(err))
	exit := exitError{code: 1}
	if !errors.As(context.Cause(ctx), &exit) {
		errors.As(err, &exit)
	}
	os.Exit(exit.code)
}

// untilSignal returns a context that a signal ends, with the exit code that a shell
// would report as its cause. The first signal starts the clean-up, and a second one kills.
func untilSignal() (ctx context.Context, stop func()) {
	ctx, cancel := context.WithCancelCause(context.Background())
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	if !signal.Ignored(syscall.SIGHUP) { // as it is under nohup
		signal.Notify(signals, syscall.SIGHUP)
	}
	go func() {
		select {
		case received := <-signals:
			number, _ := received.(syscall.Signal)
			cancel(exitError{fmt.Errorf("stopped by a signal (%v)", received), 128 + int(number)})
			signal.Reset(os.Interrupt, syscall.SIGTERM) // a closing terminal may send SIGHUP twice
		case <-ctx.Done():
		}
	}()
	return ctx, func() { cancel(nil) }
}

// explain returns the lines that report err, with the server's detail and hint.
func explain(err error) string {
	text := "pqwire: " + err.Error() + "\n"
	if e := new(conn.Error); errors.As(err, &e) {
		if e.Detail != "" {
			text += "DETAIL: " + e.Detail + "\n"
		}
		if e.Hint != "" {
			text += "HINT: " + e.Hint + "\n"
		}
	}
	// The server may quote other users' text, which must not steer the terminal.
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) && r != '\n' && r != '\t' {
			return unicode.ReplacementChar
		}
		return r
	}, text)
}

// version is that of the module, which the go command records.
func version() string {
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return info.Main.Version
	}
	return "(devel)"
}
