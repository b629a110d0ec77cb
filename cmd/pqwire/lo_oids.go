package main

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/pqwire/pqwire/internal/interruptible"
	"github.com/pqwire/pqwire/types"
)

// A list is held in memory, and these keep that under 100 MB.
const maxOIDLine, maxListed = 1 << 20, 5_000_000

var errOIDsAndQuery = errors.New("give OIDs or --query, not both")

// groupedDigits is one number as a spreadsheet may show it, or else several small ones.
var groupedDigits = regexp.MustCompile(`^[0-9]{1,3}( [0-9]{3})+$`)

func parseOID(text string) (types.OID, error) {
	oid, err := strconv.ParseUint(text, 10, 32)
	if err != nil {
		return 0, fmt.Errorf("%.60q is not an OID: pqwire lo ls lists them", text)
	}
	return types.OID(oid), nil
}

// gatherOIDs returns the OIDs in args, and for "-" those of in, sorted and once each.
// All are read before any is used, so that a mistake in the list changes nothing.
func gatherOIDs(ctx context.Context, args []string, in io.Reader) ([]types.OID, error) {
	var oids []types.OID
	for _, arg := range args {
		if arg == standardStream {
			continue
		}
		oid, err := parseOID(arg)
		if err != nil {
			return nil, err
		}
		oids = append(oids, oid)
	}
	if slices.Contains(args, standardStream) {
		all := oids // the goroutine's own, as it may be left behind
		var readErr error
		if !interruptible.Start(func() { all, readErr = appendOIDs(all, in) }).Wait(ctx, 0, nil) {
			return nil, context.Cause(ctx)
		}
		if readErr != nil {
			return nil, fmt.Errorf("standard input: %w", readErr)
		}
		oids = all
	}
	slices.Sort(oids)
	return slices.Compact(oids), nil
}

// appendOIDs reads OIDs that line ends or spaces separate. A tab or a comma is refused:
// the line is then a row of a table, whose other columns are not OIDs.
func appendOIDs(oids []types.OID, in io.Reader) ([]types.OID, error) {
	lines := bufio.NewScanner(transform.NewReader(in, unicode.BOMOverride(transform.Nop)))
	lines.Buffer(nil, maxOIDLine)
	lines.Split(scanAnyLines)
	number := 1
	for ; lines.Scan(); number++ {
		line := strings.TrimSpace(lines.Text())
		if strings.Contains(line, " ") && groupedDigits.MatchString(line) {
			return nil, fmt.Errorf("line %d: %q may be one number or several: write each OID as digits alone, one to a line", number, line)
		}
		for field := range strings.FieldsFuncSeq(line, func(r rune) bool { return r == ' ' }) {
			oid, err := parseOID(field)
			if err != nil {
				return nil, fmt.Errorf("line %d: %.60q is not an OID: give digits alone, with no header or other column", number, field)
			}
			if len(oids) == maxListed {
				return nil, fmt.Errorf("there are more than %d million OIDs: split the list, or choose them with --query", maxListed/1_000_000)
			}
			oids = append(oids, oid)
		}
	}
	if errors.Is(lines.Err(), bufio.ErrTooLong) {
		return nil, fmt.Errorf("line %d is longer than %d MiB: put each OID on a line of its own", number, maxOIDLine>>20)
	}
	return oids, lines.Err()
}

// scanAnyLines is bufio.ScanLines, for which a carriage return alone ends a line too.
func scanAnyLines(data []byte, atEOF bool) (advance int, line []byte, err error) {
	line, _, _ = bytes.Cut(data, []byte("\n"))
	if i := bytes.IndexByte(line, '\r'); i >= 0 && i+1 < len(line) {
		return i + 1, line[:i], nil
	}
	return bufio.ScanLines(data, atEOF)
}

func trimQuery(query string) string { return strings.TrimRight(query, "; \t\r\n") }

// withChosen starts a statement in which the user's query is the table pqwire_chosen,
// with these names for its first columns. The line end closes a comment.
func withChosen(query, columns string) string {
	return "WITH pqwire_chosen(" + columns + ") AS (" + trimQuery(query) + "\n) "
}
