package stmt

import (
	"errors"
	"fmt"
	"slices"

	"github.com/pqwire/pqwire/internal/sqltext"
	"github.com/pqwire/pqwire/protocol"
	"github.com/pqwire/pqwire/types"
)

// maxColumns is the server's limit for a result.
const maxColumns = 1664

var allBinary = slices.Repeat([]types.Format{types.Binary}, maxColumns)

// chooseFormats fills c.codes with the formats that the caller asks for, or says what it
// needs first. d may be nil, and fresh says that it is not just remembered.
func (c *Cache) chooseFormats(st *Statement, choice any, d *Description, fresh bool) (Need, error) {
	c.codes = c.codes[:0]
	listed, isList := choice.(types.ResultFormats)
	switch {
	case !st.Info.ReturnsRows:
	case isList && len(listed) <= 1:
		c.codes = append(c.codes, listed...)
	case d == nil, !fresh && st.Info.Kind == sqltext.Utility: // the same FETCH can read another cursor
		return Need{Description: true}, nil
	case !isList:
		byType, _ := choice.(types.ResultFormatFunc)
		if byType == nil {
			return Need{}, errors.New("the types.ResultFormatFunc is nil: leave it out")
		}
		for i := range d.Columns {
			c.codes = append(c.codes, byType(d.Columns[i].TypeOID))
		}
	case len(listed) == len(d.Columns):
		c.codes = append(c.codes, listed...)
	case !fresh:
		return Need{Description: true}, nil
	default:
		return Need{}, fmt.Errorf("types.ResultFormats has %d formats, but the result has %d columns: give one for each, or one for all", len(listed), len(d.Columns))
	}
	for i, code := range c.codes {
		if code != types.Text && code != types.Binary {
			return Need{}, fmt.Errorf("%T gives column %d the format %d: use types.Text or types.Binary", choice, i+1, code)
		}
	}
	if !slices.Contains(c.codes, types.Binary) {
		c.codes = c.codes[:0] // which suits any number of columns
	}
	return Need{}, nil
}

// chosenFormats returns c.codes as the formats of a run. d is the description that the
// plan's Parse had when the codes were chosen.
func (c *Cache) chosenFormats(plan *Plan, d *Description) *ResultFormats {
	p := plan.Parse
	switch {
	case plan.Parses:
		f := newChosenFormats(c.codes)
		if p != nil {
			p.firstFormats = f
		}
		return f
	case p.firstFormats.asks(c.codes):
		return p.firstFormats
	case !p.chosenFormats.asks(c.codes):
		p.chosenFormats = newChosenFormats(c.codes)
		p.chosenFormats.describe(d.Columns)
	}
	return p.chosenFormats
}

func newChosenFormats(codes []types.Format) *ResultFormats {
	codes = slices.Clone(codes)
	if len(codes) == 1 { // the server applies it to every column
		return &ResultFormats{Codes: codes, Formats: allBinary}
	}
	return &ResultFormats{Codes: codes, Formats: codes}
}

func (f *ResultFormats) asks(codes []types.Format) bool {
	return f != nil && slices.Equal(f.Codes, codes)
}

func (f *ResultFormats) describe(columns []protocol.Column) {
	f.Columns = slices.Clone(columns)
	for i := range min(len(columns), len(f.Formats)) {
		f.Columns[i].Format = f.Formats[i]
	}
}
