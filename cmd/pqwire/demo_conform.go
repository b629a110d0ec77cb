package main

import (
	"context"
	"fmt"
	"slices"

	"github.com/pqwire/pqwire/conformance"
)

// conform runs a sample of the suite that holds behind any pooler. What it
// finds is the server's doing, so it is reported and does not stop the tour.
func (t *tour) conform(ctx context.Context) (string, error) {
	all := conformance.Checks()
	sample := slices.DeleteFunc(slices.Clone(all), func(c conformance.Check) bool { return checkArea(c.ID) != "pipeline" })
	report, err := conformance.Run(ctx, conformance.Config{DSN: t.dsn, Profile: conformance.TransactionPooler, Checks: sample})
	if report == nil && ctx.Err() == nil {
		return fmt.Sprintf("not run: %v", err), nil
	}
	if err != nil {
		return "", err
	}
	exception := ""
	if i := slices.IndexFunc(report.Checks, func(r conformance.Result) bool { return r.Status != conformance.Pass }); i >= 0 {
		exception = fmt.Sprintf(" (%s: %s)", report.Checks[i].ID, report.Checks[i].Reason)
	}
	return fmt.Sprintf("%d of %d pipeline checks pass%s; 'pqwire conform' runs all %d",
		report.Count(conformance.Pass), len(sample), exception, len(all)), nil
}
