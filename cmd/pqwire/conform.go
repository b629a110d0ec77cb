package main

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"regexp"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/pqwire/pqwire/conformance"
)

// The exit codes of conform.
const (
	exitChecksFailed = 1
	exitCannotStart  = 2
	exitIncomplete   = 3
	exitInterrupted  = 130
)

type conformFlags struct {
	config         conformance.Config
	format         string
	name           string
	run            string
	files          []string
	list           bool
	baseline       string
	updateBaseline bool
}

func newConformCommand() *cobra.Command {
	var f conformFlags
	command := &cobra.Command{
		Use:   "conform",
		Short: "Check a server or pooler against the wire protocol",
		Long: `Check a server or pooler against the wire protocol.

The role must be able to create a schema. All that the run makes is removed.

Exit codes:
    0  no check failed or, with --baseline, none changed
    1  a check failed or, with --baseline, changed
    2  the run could not start
    3  a check could not be carried out, or the clean-up or the output failed
  130  the run was interrupted`,
		Args: func(command *cobra.Command, args []string) error { return cannotStart(noArgs(command, args)) },
		RunE: func(command *cobra.Command, _ []string) error {
			return f.conform(command.Context(), command.OutOrStdout(), command.ErrOrStderr())
		},
	}
	command.SetFlagErrorFunc(func(_ *cobra.Command, err error) error { return cannotStart(err) })
	flags := command.Flags()
	flags.StringVar(&f.config.DSN, "dsn", "", "connection string; the PG* variables fill in the rest")
	flags.StringVar((*string)(&f.config.Profile), "profile", string(conformance.Server), "server, session-pooler or transaction-pooler")
	flags.StringVar(&f.format, "format", "text", "text, json, junit or html")
	flags.StringVar(&f.name, "name", "", "label for the run in reports")
	flags.StringVar(&f.run, "run", "", "run only the checks whose id matches this `regexp`")
	flags.BoolVar(&f.list, "list", false, "list the checks, as text or json, without connecting")
	flags.StringArrayVar(&f.files, "checks", nil, "add the checks in this `file`; may be repeated")
	flags.IntVar(&f.config.Connections, "connections", 4, "most connections open at once; 1 runs serially")
	flags.DurationVar(&f.config.Timeout, "timeout", 10*time.Second, "time limit of each check")
	flags.StringVar(&f.baseline, "baseline", "", "fail only on a change from the statuses in this `file`")
	flags.BoolVar(&f.updateBaseline, "update-baseline", false, "write this run's statuses to the --baseline file")
	command.AddCommand(newMatrixCommand())
	return command
}

func cannotStart(err error) error {
	if err == nil {
		return nil
	}
	return exitError{err, exitCannotStart}
}

func (f *conformFlags) conform(ctx context.Context, out, progress io.Writer) (err error) {
	write, known := reportFormats[f.format]
	if !known {
		return cannotStart(fmt.Errorf("unknown format %q: want text, json, junit or html", f.format))
	}
	if f.config.Checks, err = f.selectChecks(); err != nil {
		return cannotStart(err)
	}
	if f.list {
		return cannotStart(listChecks(out, f.config.Checks, f.format))
	}
	baseline, err := f.readBaseline()
	if err != nil {
		return cannotStart(err)
	}
	var finish func()
	f.config.OnResult, finish = checkProgress(progress, len(f.config.Checks))
	report, runErr := conformance.Run(ctx, f.config)
	finish()
	if report != nil {
		report.Name = f.name
		runErr = errors.Join(runErr, write(out, report))
	}
	switch {
	case ctx.Err() != nil:
		return exitError{fmt.Errorf("interrupted: %w", cmp.Or(runErr, ctx.Err())), exitInterrupted}
	case report == nil:
		return cannotStart(runErr)
	case runErr != nil:
		return exitError{runErr, exitIncomplete}
	case f.updateBaseline:
		return f.writeBaseline(baseline, report)
	case baseline != nil:
		return compareBaseline(baseline, report)
	}
	return judge(report)
}

func judge(report *conformance.Report) error {
	if n := report.Count(conformance.Fail); n > 0 {
		return exitError{fmt.Errorf("%d of %d checks failed", n, len(report.Checks)), exitChecksFailed}
	}
	if n := report.Count(conformance.Error); n > 0 {
		return exitError{fmt.Errorf("%d of %d checks could not be carried out", n, len(report.Checks)), exitIncomplete}
	}
	return nil
}

func (f *conformFlags) selectChecks() ([]conformance.Check, error) {
	checks := conformance.Checks()
	for _, file := range f.files {
		text, err := os.ReadFile(file)
		if err != nil {
			return nil, err
		}
		own, err := conformance.Parse(file, string(text))
		if err != nil {
			return nil, err
		}
		checks = append(checks, own...)
	}
	pattern, err := regexp.Compile(f.run)
	if err != nil {
		return nil, fmt.Errorf("--run: %w", err)
	}
	checks = slices.DeleteFunc(checks, func(c conformance.Check) bool { return !pattern.MatchString(c.ID) })
	if len(checks) == 0 {
		return nil, fmt.Errorf("no check matches --run %q; --list shows them all", f.run)
	}
	return checks, nil
}

func (f *conformFlags) readBaseline() (*conformance.Baseline, error) {
	if f.baseline == "" {
		if f.updateBaseline {
			return nil, errors.New("--update-baseline needs --baseline FILE")
		}
		return nil, nil
	}
	data, err := os.ReadFile(f.baseline)
	switch {
	case errors.Is(err, fs.ErrNotExist) && f.updateBaseline:
		return &conformance.Baseline{}, nil
	case errors.Is(err, fs.ErrNotExist):
		return nil, fmt.Errorf("%w; --update-baseline creates it", err)
	case err != nil:
		return nil, err
	}
	baseline, err := conformance.ReadBaseline(bytes.NewReader(data))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", f.baseline, err)
	}
	if baseline.Profile != f.config.Profile {
		return nil, fmt.Errorf("%s is for --profile %q, not %q", f.baseline, baseline.Profile, f.config.Profile)
	}
	return baseline, nil
}

func (f *conformFlags) writeBaseline(baseline *conformance.Baseline, report *conformance.Report) error {
	baseline.Accept(report)
	var data bytes.Buffer
	err := baseline.Write(&data)
	if err == nil {
		err = os.WriteFile(f.baseline, data.Bytes(), 0o666)
	}
	if err != nil {
		return exitError{err, exitIncomplete}
	}
	return nil
}

func compareBaseline(baseline *conformance.Baseline, report *conformance.Report) error {
	changes := baseline.Changes(report)
	if len(changes) == 0 {
		return nil
	}
	text, code := "changed since the baseline (--update-baseline accepts this):", exitIncomplete
	for _, result := range changes {
		was, known := baseline.Checks[result.ID]
		if !known {
			was = "new"
		}
		text += fmt.Sprintf("\n  %s: %s -> %s", result.ID, was, result.Status)
		if result.Status != conformance.Error {
			code = exitChecksFailed
		}
	}
	return exitError{errors.New(text), code}
}
