package main

import (
	"os"
	"time"

	"github.com/schollz/progressbar/v3"
	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/pqwire/pqwire/largeobject"
)

const unknownSize = -1

// A progress is a progress bar, or nothing. Failing to draw it fails no transfer.
type progress struct{ bar *progressbar.ProgressBar }

// newProgress shows a bar on a terminal, unless the data is on one too.
func (f *loFlags) newProgress(command *cobra.Command, data any, size int64) progress {
	if f.quiet || size == 0 || !isTerminal(command.ErrOrStderr()) || isTerminal(data) {
		return progress{}
	}
	return progress{progressbar.NewOptions64(size,
		progressbar.OptionSetWriter(command.ErrOrStderr()),
		progressbar.OptionShowBytes(true),
		progressbar.OptionUseIECUnits(true),
		progressbar.OptionShowCount(),
		progressbar.OptionThrottle(100*time.Millisecond),
		progressbar.OptionSetSpinnerChangeInterval(0), // it turns with the data, not on a goroutine
		progressbar.OptionSetRenderBlankState(true),
	)}
}

func isTerminal(stream any) bool {
	file, ok := stream.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

func (p progress) set(copied largeobject.Progress) {
	if p.bar != nil {
		_ = p.bar.Set64(copied.Bytes)
	}
}

func (p progress) clear() {
	if p.bar != nil {
		_ = p.bar.Clear()
	}
}
