package stmt

import (
	"slices"

	"github.com/pqwire/pqwire/internal/sqltext"
	"github.com/pqwire/pqwire/protocol"
	"github.com/pqwire/pqwire/types"
)

// ResultFormats is how a Bind asks for its columns. It never changes once it has its Columns.
type ResultFormats struct {
	Codes    []types.Format    // as the Bind has them
	Formats  []types.Format    // for each column
	Columns  []protocol.Column // with those formats
	settings *types.Settings
}

// ServeDriverValues says that results go to database/sql, which takes all but a few
// types as their text. Only those few are then asked for in binary.
func (c *Cache) ServeDriverValues() { c.driverValues = true }

// resultFormat is binary wherever that is faster and reads the same.
func (c *Cache) resultFormat(oid types.OID, settings *types.Settings) types.Format {
	switch oid {
	case types.BoolOID, types.Int2OID, types.Int4OID, types.Int8OID, types.Float4OID, types.Float8OID,
		types.ByteaOID, types.DateOID, types.TimestampOID, types.TimestamptzOID:
	default:
		if c.driverValues {
			return types.Text
		}
	}
	return settings.ResultFormat(oid)
}

func (c *Cache) newFormats(d *Description, settings *types.Settings) *ResultFormats {
	columns := slices.Clone(d.Columns)
	formats := make([]types.Format, len(columns))
	for i := range columns {
		formats[i] = c.resultFormat(columns[i].TypeOID, settings)
		columns[i].Format = formats[i]
	}
	return &ResultFormats{Codes: formats, Formats: formats, Columns: columns, settings: settings}
}

// formatsOf returns the formats for a Parse, whose columns the server guarantees,
// or nil if its description has not arrived.
func (c *Cache) formatsOf(p *Parse, settings *types.Settings) *ResultFormats {
	if d := p.Description(); d != nil && (p.formats == nil || p.formats.settings != settings) {
		p.formats = c.newFormats(d, settings)
	}
	return p.formats
}

// worthDescribing reports whether a statement that has to be parsed again gains more
// from binary results than it loses by being described first. Its remembered columns
// will not do: another session may have given one a type that has no binary codec.
func (c *Cache) worthDescribing(st *Statement, known *Description, at *Place) bool {
	return known != nil && !at.Pipelined && !at.Once && st.large.Load() && st.Info.Kind == sqltext.Plannable &&
		slices.ContainsFunc(known.Columns, func(column protocol.Column) bool {
			return c.resultFormat(column.TypeOID, at.Settings) == types.Binary
		})
}
