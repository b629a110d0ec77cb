package main

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/pqwire/pqwire/largeobject"
)

// maxHeldRows is how many bytes of a table wait in memory. The rest waits in a file.
const maxHeldRows = 4 << 20

// A tableListing holds its rows back until the widths of the columns are known. It is no
// tabwriter, which would keep them all in memory.
type tableListing struct {
	out    io.Writer
	widths [3]int
	held   bytes.Buffer // the latest rows, with tabs between their cells
	file   *os.File     // the earlier ones, if any
}

func newTableListing(out io.Writer) *tableListing {
	l := &tableListing{out: out}
	l.hold("OID", "SIZE", "OWNER", "COMMENT")
	return l
}

func (l *tableListing) hold(cells ...string) {
	for i := range l.widths {
		l.widths[i] = max(l.widths[i], utf8.RuneCountInString(cells[i]))
	}
	l.held.WriteString(strings.Join(cells, "\t") + "\n")
}

func (l *tableListing) add(object largeobject.Info) (err error) {
	l.hold(strconv.FormatUint(uint64(object.OID), 10), sizeOr("?", object.Size), printable(object.Owner), printable(object.Comment))
	if l.held.Len() < maxHeldRows {
		return nil
	}
	if l.file == nil {
		if l.file, err = os.CreateTemp("", "pqwire-"); err != nil {
			return fmt.Errorf("%w; a long table needs a temporary file, and --format tsv does not", err)
		}
		_ = os.Remove(l.file.Name()) // so that no signal leaves it; Windows refuses until end has closed it
	}
	_, err = l.held.WriteTo(l.file)
	return err
}

func (l *tableListing) end() error {
	var rows io.Reader = &l.held
	if l.file != nil {
		defer func() { _, _ = l.file.Close(), os.Remove(l.file.Name()) }()
		if _, err := l.file.Seek(0, io.SeekStart); err != nil {
			return err
		}
		rows = io.MultiReader(l.file, rows)
	}
	for lines := bufio.NewReader(rows); ; {
		line, err := lines.ReadString('\n')
		if err == io.EOF {
			return nil
		} else if err != nil {
			return err
		}
		cells := strings.SplitN(line, "\t", 4)
		if _, err := fmt.Fprintf(l.out, "%-*s  %-*s  %-*s  %s", l.widths[0], cells[0], l.widths[1], cells[1], l.widths[2], cells[2], cells[3]); err != nil {
			return err
		}
	}
}
