package pgxapps

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/riverqueue/river"
	"github.com/riverqueue/river/riverdriver/riverdatabasesql"
	"github.com/riverqueue/river/riverdriver/riverpgxv5"
	"github.com/riverqueue/river/rivermigrate"
	"github.com/stretchr/testify/require"
)

type greeting struct{ Name string }

func (greeting) Kind() string { return "greeting" }

func TestRiver(t *testing.T) {
	onBoth(t, func(r *run) {
		ctx, dsn, quiet := r.Context(), r.schema(""), slog.New(slog.DiscardHandler)
		driver := riverdatabasesql.New(r.db(dsn))
		migrator, err := rivermigrate.New(driver, &rivermigrate.Config{Logger: quiet})
		r.ok(err)
		r.ok(errOf(migrator.Migrate(ctx, rivermigrate.DirectionUp, nil)))

		// A client with no pool of its own enqueues in the caller's transactions.
		producer, err := river.NewClient(riverpgxv5.New(nil), &river.Config{Logger: quiet})
		r.ok(err)
		p, undo := r.pool(dsn), errors.New("undo")
		unique := &river.InsertOpts{Tags: []string{"tag"}, UniqueOpts: river.UniqueOpts{ByArgs: true}}
		r.ok(pgx.BeginFunc(ctx, p, func(tx pgx.Tx) error {
			for range 2 {
				result, err := producer.InsertTx(ctx, tx, greeting{"one"}, unique)
				r.ok(err)
				r.note([]any{result.Job.ID, result.Job.State, result.Job.Tags, result.Job.EncodedArgs, result.UniqueSkippedAsDuplicate}, nil)
			}
			r.ok(errOf(producer.InsertManyTx(ctx, tx, []river.InsertManyParams{{Args: greeting{"two"}}, {Args: greeting{"three"}}})))
			r.note(producer.InsertManyFastTx(ctx, tx, []river.InsertManyParams{{Args: greeting{"four"}}}))
			return nil
		}))
		require.Equal(r, undo, pgx.BeginFunc(ctx, p, func(tx pgx.Tx) error {
			r.ok(errOf(producer.InsertTx(ctx, tx, greeting{"never"}, nil)))
			return undo
		}))

		workers := river.NewWorkers()
		river.AddWorker(workers, river.WorkFunc(func(context.Context, *river.Job[greeting]) error { return nil }))
		consumer, err := river.NewClient(driver, &river.Config{
			Logger: quiet, Workers: workers, Queues: map[string]river.QueueConfig{river.QueueDefault: {MaxWorkers: 8}},
			FetchCooldown: 10 * time.Millisecond, FetchPollInterval: 20 * time.Millisecond, TestOnly: true,
		})
		r.ok(err)
		completed, unsubscribe := consumer.Subscribe(river.EventKindJobCompleted)
		defer unsubscribe()
		r.ok(consumer.Start(ctx))
		var done []string
		for timeout := time.After(time.Minute); len(done) < 4; {
			select {
			case event := <-completed:
				done = append(done, string(event.Job.EncodedArgs))
			case <-timeout:
				r.Fatalf("%s completed only %v", r.library, done)
			}
		}
		r.ok(consumer.Stop(ctx))
		slices.Sort(done)
		r.note(done, nil)
		var left int
		r.ok(p.QueryRow(ctx, "SELECT count(*) FROM river_job WHERE state <> 'completed'").Scan(&left))
		require.Zero(r, left)
	})
}
