package main

import (
	"fmt"
	"io"
	"strings"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"github.com/pqwire/pqwire/largeobject"
)

// Progress is redrawn often on a terminal, and gets a line now and then in a log.
const redrawEvery, logEvery = 100 * time.Millisecond, 10 * time.Second

// A status tells standard error how a job on many objects is going. It is safe for
// concurrent use. Failing to write fails no job.
type status struct {
	out              io.Writer
	silent, terminal bool
	start            time.Time

	mu       sync.Mutex
	shownAt  time.Time
	drawn    int // the width of what is on the terminal's last line
	problems int64
}

// newStatus shows progress and a summary on a terminal, and if always is set elsewhere too.
func (f *loFlags) newStatus(command *cobra.Command, always bool) *status {
	s := &status{out: command.ErrOrStderr(), terminal: isTerminal(command.ErrOrStderr()), start: time.Now()}
	if s.silent = f.quiet || !always && !s.terminal; !s.terminal {
		s.shownAt = s.start
	}
	return s
}

func (s *status) progress(p largeobject.Progress) {
	if s.silent {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if since := time.Since(s.shownAt); since < redrawEvery || !s.terminal && since < logEvery {
		return
	}
	s.shownAt = time.Now()
	line := countOf(p.Objects)
	if p.TotalObjects > 0 {
		line = fmt.Sprint(p.Objects, " of ", countOf(p.TotalObjects))
	}
	if p.Bytes > 0 {
		line += fmt.Sprintf(", %s, %s/s", sizeOf(p.Bytes), sizeOf(int64(float64(p.Bytes)/max(time.Since(s.start).Seconds(), 1e-3))))
	}
	if !s.terminal {
		fmt.Fprintln(s.out, line)
		return
	}
	fmt.Fprintf(s.out, "\r%-*s", s.drawn, line)
	s.drawn = max(s.drawn, len(line))
}

// clear makes way for other output.
func (s *status) clear() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.erase()
}

func (s *status) erase() {
	if s.drawn > 0 {
		fmt.Fprint(s.out, "\r", strings.Repeat(" ", s.drawn), "\r")
		s.drawn = 0
	}
}

// warn is shown even with --quiet.
func (s *status) warn(err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.erase()
	fmt.Fprint(s.out, explain(err))
}

// skip reports an object that is left out. The job goes on, and fails at its end.
func (s *status) skip(err error) {
	s.warn(err)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.problems++
}

// finish prints the summary of what was done, and returns the job's outcome. A job
// that failed before it had done anything has no summary.
func (s *status) finish(err error, objects int64, summary string) error {
	s.clear()
	if !s.silent && (err == nil || objects > 0) {
		fmt.Fprintf(s.out, "%s in %.1f s\n", summary, time.Since(s.start).Seconds())
	}
	if err == nil && s.problems > 0 {
		return fmt.Errorf("left out %s, as said above", countOf(s.problems))
	}
	return err
}

func countOf(objects int64) string {
	if objects == 1 {
		return "1 object"
	}
	return fmt.Sprint(objects, " objects")
}

func sizeOf(bytes int64) string {
	if bytes < 1<<10 {
		return fmt.Sprint(bytes, " B")
	}
	size, units := float64(bytes)/(1<<10), "KMGTPE"
	for ; size >= 1<<10; size /= 1 << 10 {
		units = units[1:]
	}
	return fmt.Sprintf("%.1f %ciB", size, units[0])
}

func amountOf(objects, bytes int64) string { return countOf(objects) + " (" + sizeOf(bytes) + ")" }
