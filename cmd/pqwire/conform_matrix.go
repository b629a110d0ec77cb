package main

import (
	"bytes"
	"cmp"
	_ "embed"
	"fmt"
	"html/template"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/pqwire/pqwire/conformance"
)

//go:embed conform_matrix.html
var matrixPage string

func newMatrixCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "matrix REPORT.json...",
		Short: "Compare runs saved with --format json, as one HTML page",
		Args: func(command *cobra.Command, args []string) error {
			return cannotStart(cobra.MinimumNArgs(1)(command, args))
		},
		RunE: func(command *cobra.Command, files []string) error {
			var reports []*conformance.Report
			for _, file := range files {
				data, err := os.ReadFile(file)
				if err != nil {
					return cannotStart(err)
				}
				report, err := conformance.ReadReport(bytes.NewReader(data))
				if err != nil {
					return cannotStart(fmt.Errorf("%s: %w", file, err))
				}
				report.Name = cmp.Or(report.Name, strings.TrimSuffix(filepath.Base(file), ".json"))
				reports = append(reports, report)
			}
			return writeMatrix(command.OutOrStdout(), reports)
		},
	}
}

type matrixRow struct {
	conformance.Check
	Cells []*conformance.Result // nil where a run lacks the check
}

// Passes reports whether no run has anything to say against the check.
func (r *matrixRow) Passes() bool {
	for _, cell := range r.Cells {
		if cell != nil && cell.Status != conformance.Pass {
			return false
		}
	}
	return true
}

// writeMatrix relies on html/template to keep a server's words as text. The
// page has no script, and its policy forbids any.
func writeMatrix(w io.Writer, reports []*conformance.Report) error {
	var rows []*matrixRow
	byID := map[string]*matrixRow{}
	for column, report := range reports {
		for i, result := range report.Checks {
			if byID[result.ID] == nil {
				byID[result.ID] = &matrixRow{Check: result.Check, Cells: make([]*conformance.Result, len(reports))}
				rows = append(rows, byID[result.ID])
			}
			byID[result.ID].Cells[column] = &report.Checks[i]
		}
	}
	page, err := template.New("matrix").Funcs(template.FuncMap{"basis": checkBasis}).Parse(matrixPage)
	if err != nil {
		return err
	}
	return page.Execute(w, struct {
		Reports  []*conformance.Report
		Rows     []*matrixRow
		Statuses []conformance.Status
	}{reports, rows, allStatuses})
}
