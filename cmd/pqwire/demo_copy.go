package main

import (
	"context"
	"fmt"
	"io"
	"time"

	pgcopy "github.com/pqwire/pqwire/copy"
)

func (t *tour) copyRows(ctx context.Context) (string, error) {
	const total = 200_000
	tx, err := t.c.Begin(ctx)
	if err != nil {
		return "", err
	}
	defer tx.Rollback(ctx)
	if _, err := tx.Exec(ctx, "CREATE TEMP TABLE readings (id int, taken timestamptz, value float8)"); err != nil {
		return "", err
	}
	readings := pgcopy.Table{Name: "readings"}
	w, err := pgcopy.NewWriter(ctx, t.c, readings)
	if err != nil {
		return "", err
	}
	defer w.Abort()
	var seen int
	taken := time.Now()
	for id := 1; id <= total; id++ {
		if err := w.Write(id, taken, float64(id)/8); err != nil {
			return "", err
		}
		if id == total/2 {
			if err := tx.QueryRow(ctx, "SELECT count(*) FROM readings").Scan(&seen); err != nil {
				return "", err
			}
		}
	}
	rows, err := w.Close()
	if err != nil {
		return "", err
	}
	var progress pgcopy.Progress
	_, err = pgcopy.To(ctx, t.c, pgcopy.Statement{Table: readings, Format: pgcopy.CSV}.ToStdout(), io.Discard,
		pgcopy.WithProgress(func(p pgcopy.Progress) { progress = p }))
	return fmt.Sprintf("%d rows in, a query halfway saw %d, and %.1f MB of CSV out", rows, seen, float64(progress.Bytes)/1e6), err
}
