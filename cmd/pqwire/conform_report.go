package main

import (
	"cmp"
	"encoding/json"
	"encoding/xml"
	"fmt"
	"io"
	"os"
	"strings"
	"text/tabwriter"

	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"

	"github.com/pqwire/pqwire/conformance"
)

var reportFormats = map[string]func(io.Writer, *conformance.Report) error{
	"text": func(w io.Writer, r *conformance.Report) error {
		return writeTextReport(w, r, onTerminal(w) && os.Getenv("NO_COLOR") == "")
	},
	"json":  func(w io.Writer, r *conformance.Report) error { return writeIndented(w, r) },
	"junit": writeJUnit,
	"html":  func(w io.Writer, r *conformance.Report) error { return writeMatrix(w, []*conformance.Report{r}) },
}

var allStatuses = []conformance.Status{conformance.Pass, conformance.Fail, conformance.Unsupported, conformance.Error}

var statusColours = map[conformance.Status]string{
	conformance.Pass: "32", conformance.Fail: "1;31", conformance.Unsupported: "33", conformance.Error: "1;35",
}

func onTerminal(w io.Writer) bool {
	file, ok := w.(*os.File)
	return ok && term.IsTerminal(int(file.Fd())) && os.Getenv("TERM") != "dumb"
}

// checkProgress draws a bar, if w is a terminal, until finish is called.
func checkProgress(w io.Writer, total int) (onResult func(conformance.Result), finish func()) {
	if !onTerminal(w) {
		return nil, func() {}
	}
	bar := progressbar.NewOptions(total, progressbar.OptionSetWriter(w), progressbar.OptionShowCount(),
		progressbar.OptionSetPredictTime(false), progressbar.OptionSetWidth(24), progressbar.OptionClearOnFinish())
	failed := 0
	return func(r conformance.Result) {
		if r.Status == conformance.Fail {
			failed++
		}
		bar.Describe(fmt.Sprintf("%-12s %d failed", checkArea(r.ID), failed))
		_ = bar.Add(1)
	}, func() { _ = bar.Finish() }
}

func checkArea(id string) string {
	area, _, _ := strings.Cut(id, ".")
	return area
}

func checkBasis(c conformance.Check) string {
	if c.Required {
		return "required"
	}
	return "observed"
}

func writeIndented(w io.Writer, value any) error {
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(value)
}

func listChecks(w io.Writer, checks []conformance.Check, format string) error {
	switch format {
	case "json":
		return writeIndented(w, map[string][]conformance.Check{"checks": checks})
	case "text":
		table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
		for _, c := range checks {
			fmt.Fprintf(table, "%s\t%s\t%s [%s]\n", c.ID, checkBasis(c), c.Rule, cmp.Or(c.Manual, "no section"))
		}
		return table.Flush()
	}
	return fmt.Errorf("--list writes text or json, not %s", format)
}

func writeTextReport(w io.Writer, report *conformance.Report, colour bool) error {
	paint := func(status conformance.Status, text string) string {
		if !colour {
			return text
		}
		return "\x1b[" + statusColours[status] + "m" + text + "\x1b[0m"
	}
	var b strings.Builder
	// Checks that never ran are listed by their reason, which many of them share.
	var reasons []string
	notRun := map[string][]string{}
	for _, r := range report.Checks {
		label := strings.ToUpper(string(r.Status))
		if r.Step != "" {
			b.WriteString(paint(r.Status, label) + strings.TrimPrefix(r.String(), label) + "\n\n")
		} else if r.Status != conformance.Pass {
			reason := paint(r.Status, label) + " " + r.Reason
			if notRun[reason] == nil {
				reasons = append(reasons, reason)
			}
			notRun[reason] = append(notRun[reason], r.ID)
		}
	}
	for _, reason := range reasons {
		fmt.Fprintf(&b, "%s\n%s\n\n", reason, wrapWords(notRun[reason]))
	}
	var counts []string
	for _, status := range allStatuses {
		n := report.Count(status)
		if text := fmt.Sprintf("%d %s", n, status); n > 0 {
			counts = append(counts, paint(status, text))
		} else {
			counts = append(counts, text)
		}
	}
	fmt.Fprintf(&b, "%s in %.1f s (version %s, profile %s)\n",
		strings.Join(counts, ", "), report.Seconds, cmp.Or(report.ServerVersion, "unknown"), report.Profile)
	_, err := io.WriteString(w, b.String())
	return err
}

func wrapWords(words []string) string {
	const width = 100
	lines := []string{" "}
	for _, word := range words {
		if len(lines[len(lines)-1])+len(word) >= width {
			lines = append(lines, " ")
		}
		lines[len(lines)-1] += " " + word
	}
	return strings.Join(lines, "\n")
}

type junitSuite struct {
	XMLName  xml.Name    `xml:"testsuite"`
	Name     string      `xml:"name,attr"`
	Tests    int         `xml:"tests,attr"`
	Failures int         `xml:"failures,attr"`
	Errors   int         `xml:"errors,attr"`
	Skipped  int         `xml:"skipped,attr"`
	Time     float64     `xml:"time,attr"`
	Cases    []junitCase `xml:"testcase"`
}

type junitCase struct {
	Name    string        `xml:"name,attr"`
	Class   string        `xml:"classname,attr"`
	Time    float64       `xml:"time,attr"`
	Failure *junitProblem `xml:"failure"`
	Error   *junitProblem `xml:"error"`
	Skipped *junitProblem `xml:"skipped"`
}

type junitProblem struct {
	Message string `xml:"message,attr"`
	Text    string `xml:",chardata"`
}

func writeJUnit(w io.Writer, report *conformance.Report) error {
	suite := junitSuite{
		Name: cmp.Or(report.Name, "pqwire conform"), Tests: len(report.Checks), Time: report.Seconds,
		Failures: report.Count(conformance.Fail), Errors: report.Count(conformance.Error), Skipped: report.Count(conformance.Unsupported),
	}
	for _, r := range report.Checks {
		c := junitCase{Name: r.ID, Class: checkArea(r.ID), Time: r.Seconds}
		switch r.Status {
		case conformance.Fail:
			c.Failure = &junitProblem{r.Reason, r.String()}
		case conformance.Error:
			c.Error = &junitProblem{r.Reason, r.String()}
		case conformance.Unsupported:
			c.Skipped = &junitProblem{Message: r.Reason}
		}
		suite.Cases = append(suite.Cases, c)
	}
	data, err := xml.MarshalIndent(suite, "  ", "  ")
	if err == nil {
		_, err = fmt.Fprintf(w, "%s<testsuites>\n%s\n</testsuites>\n", xml.Header, data)
	}
	return err
}
