package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"

	"github.com/spf13/cobra"

	"github.com/pqwire/pqwire/conn"
	"github.com/pqwire/pqwire/largeobject"
)

const maxCopyJobs = 16

type copyFlags struct {
	*loFlags
	to      string
	jobs    int
	options largeobject.CopyOptions
}

func newCopyCommand(shared *loFlags) *cobra.Command {
	f := &copyFlags{loFlags: shared}
	command := &cobra.Command{
		Use: "copy --dsn SOURCE --to TARGET", Args: noArgs, RunE: f.run,
		Short: "Copy objects to another database, with their OIDs, owners, grants and comments",
		Long: `Copy objects to another database, from one snapshot, with their OIDs, owners, grants and comments.

It commits in batches. If it is stopped, run it again: what the target has is compared by checksum, and not sent.`,
	}
	flags := command.Flags()
	flags.StringVar(&f.to, "to", "", "connection string of the `TARGET`")
	flags.StringVar(&f.options.Selection.Query, "query", "", "copy only the objects whose OIDs this `SQL` returns on the source")
	flags.IntVarP(&f.jobs, "jobs", "j", 1, "copy over `N` connections to each server")
	flags.BoolVar(&f.options.Verify, "verify", false, "compare each batch by checksums before it commits")
	flags.BoolVar(&f.options.Overwrite, "overwrite", false, "replace objects that differ on the target")
	flags.BoolVar(&f.options.NoOwners, "no-owners", false, "let the target's role own the copies")
	flags.BoolVar(&f.options.NoGrants, "no-grants", false, "leave out grants")
	flags.BoolVar(&f.options.NoComments, "no-comments", false, "leave out comments")
	return command
}

func (f *copyFlags) run(command *cobra.Command, _ []string) error {
	switch {
	case f.to == "":
		return errors.New("--to must give the target's connection string")
	case f.jobs < 1 || f.jobs > maxCopyJobs:
		return fmt.Errorf("--jobs must be from 1 to %d", maxCopyJobs)
	}
	ctx, status := command.Context(), f.newStatus(command, true)
	jobs := make([]largeobject.CopyJob, f.jobs)
	for i := range jobs {
		if err := f.connect(ctx, &jobs[i]); err != nil {
			return err
		}
		defer jobs[i].Source.Close()
		defer jobs[i].Target.Close()
	}
	f.options.MoreJobs, f.options.OnProgress = jobs[1:], status.progress
	f.options.OnSkip = func(_ largeobject.Info, err error) {
		if errors.Is(err, fs.ErrExist) {
			err = fmt.Errorf("%w; --overwrite replaces it", err)
		}
		status.skip(err)
	}
	result, err := largeobject.Copy(ctx, jobs[0].Target, jobs[0].Source, f.options)
	summary := "Copied "
	if f.options.Verify {
		summary = "Copied and verified "
	}
	if summary += amountOf(result.Copied, result.Bytes); result.Present > 0 {
		summary += fmt.Sprintf(", and found %d already there,", result.Present)
	}
	return status.finish(err, result.Copied+result.Present, summary)
}

// connect opens both connections, at the same time, or neither.
func (f *copyFlags) connect(ctx context.Context, job *largeobject.CopyJob) error {
	var sourceErr, targetErr error
	connected := make(chan struct{})
	go func() {
		defer close(connected)
		job.Target, targetErr = conn.Connect(ctx, f.to)
	}()
	job.Source, sourceErr = conn.Connect(ctx, f.dsn)
	switch <-connected; {
	case sourceErr != nil:
		if targetErr == nil {
			_ = job.Target.Close()
		}
		return fmt.Errorf("the source: %w", sourceErr)
	case targetErr != nil:
		_ = job.Source.Close()
		return fmt.Errorf("the target: %w", targetErr)
	}
	return nil
}
