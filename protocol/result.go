package protocol

import (
	"bytes"
	"encoding/binary"
	"fmt"
)

// Column describes one column of a result.
type Column struct {
	Name         string
	TableOID     uint32 // 0 unless the column comes straight from a table
	Attribute    int16  // its number in that table
	TypeOID      uint32
	TypeSize     int16 // negative for a type of varying size
	TypeModifier int32
	Format       int16 // 0 is text, 1 is binary
}

// columnSize is what a Column takes on the wire besides its name.
const columnSize = 18

// RowDescription describes the rows that follow. Decoding the same names again
// into one RowDescription allocates nothing.
type RowDescription struct {
	Columns []Column
}

// Append implements [Message].
func (m *RowDescription) Append(dst []byte) ([]byte, error) {
	var p plan
	p.list("columns", len(m.Columns), columnSize)
	for i := range m.Columns {
		p.string("column name", m.Columns[i].Name)
	}
	dst, err := p.begin(dst, TypeRowDescription)
	if err != nil {
		return dst, err
	}
	dst = appendCount(dst, len(m.Columns))
	for i := range m.Columns {
		col := &m.Columns[i]
		dst = appendString(dst, col.Name)
		dst = appendUint32(dst, col.TableOID)
		dst = appendInt16(dst, col.Attribute)
		dst = appendUint32(dst, col.TypeOID)
		dst = appendInt16(dst, col.TypeSize)
		dst = appendUint32(dst, uint32(col.TypeModifier))
		dst = appendInt16(dst, col.Format)
	}
	return dst, nil
}

// Decode implements [Message].
func (m *RowDescription) Decode(body []byte) error {
	c := cursor{rest: body}
	m.Columns = resize(m.Columns, c.count(1+columnSize))
	for i := range m.Columns {
		col := &m.Columns[i]
		c.string(&col.Name)
		col.TableOID = c.uint32()
		col.Attribute = int16(c.uint16())
		col.TypeOID = c.uint32()
		col.TypeSize = int16(c.uint16())
		col.TypeModifier = int32(c.uint32())
		col.Format = int16(c.uint16())
	}
	return c.finish("RowDescription")
}

// DataRow is one row of a result.
type DataRow struct {
	// Values holds nil for NULL; an empty value is not nil. Decode clips each
	// capacity, so appending to one value cannot overwrite the next.
	Values [][]byte
}

// Append implements [Message].
func (m *DataRow) Append(dst []byte) ([]byte, error) {
	var p plan
	p.values("columns", m.Values)
	dst, err := p.begin(dst, TypeDataRow)
	if err != nil {
		return dst, err
	}
	return appendValues(dst, m.Values), nil
}

// Decode implements [Message].
func (m *DataRow) Decode(body []byte) error {
	// This runs once per row, so it keeps its offset in a register rather than
	// in a cursor.
	if len(body) < 2 {
		return malformed("DataRow", endsEarly)
	}
	if n := int(binary.BigEndian.Uint16(body)); n != len(m.Values) {
		if 4*n > len(body)-2 {
			return malformed("DataRow", overlongList)
		}
		m.Values = resize(m.Values, n)
	}
	values, size := m.Values, uint(len(body))
	body = body[:size:size]
	at := uint(2)
	for i := range values {
		start := at + 4
		if start > size {
			return malformed("DataRow", endsEarly)
		}
		n := binary.BigEndian.Uint32(body[at:start])
		switch {
		case uint(n) <= size-start:
			at = start + uint(n)
			values[i] = body[start:at:at]
		case n == nullLength:
			at = start
			values[i] = nil
		default:
			return malformed("DataRow", lengthFault(n))
		}
	}
	if at != size {
		return malformed("DataRow", trailingBytes)
	}
	return nil
}

// ParameterDescription gives the types of a statement's parameters.
//
// A server prepares a statement with more than 65535 parameters, though no
// [Bind] can fill it, and then lets this message's count wrap around. Decode
// accepts that and returns every OID.
type ParameterDescription struct {
	OIDs []uint32
}

// Append implements [Message].
func (m *ParameterDescription) Append(dst []byte) ([]byte, error) {
	var p plan
	p.list("parameters", len(m.OIDs), 4)
	dst, err := p.begin(dst, TypeParameterDescription)
	if err != nil {
		return dst, err
	}
	return appendOIDs(dst, m.OIDs), nil
}

// Decode implements [Message].
func (m *ParameterDescription) Decode(body []byte) error {
	c := cursor{rest: body}
	n := c.count(4)
	if present := len(c.rest) / 4; uint16(present) == uint16(n) {
		n = present
	}
	m.OIDs = c.oids(m.OIDs, n)
	return c.finish("ParameterDescription")
}

// CommandComplete ends a statement that succeeded.
type CommandComplete struct {
	Tag []byte // such as "INSERT 0 3"
}

// Append implements [Message].
func (m *CommandComplete) Append(dst []byte) ([]byte, error) {
	if i := bytes.IndexByte(m.Tag, 0); i >= 0 {
		return dst, zeroByteError("command tag", i)
	}
	p := plan{size: 1}
	p.add(len(m.Tag))
	dst, err := p.begin(dst, TypeCommandComplete)
	if err != nil {
		return dst, err
	}
	return append(append(dst, m.Tag...), 0), nil
}

// Decode implements [Message].
func (m *CommandComplete) Decode(body []byte) error {
	c := cursor{rest: body}
	m.Tag = c.text()
	return c.finish("CommandComplete")
}

// ReadyForQuery ends the answer to a [Query], a [Sync] or a [FunctionCall], and
// ends startup.
type ReadyForQuery struct {
	Status byte // 'I' when idle, 'T' in a transaction, 'E' in a failed one
}

func validStatus(s byte) bool { return s == 'I' || s == 'T' || s == 'E' }

// Append implements [Message].
func (m *ReadyForQuery) Append(dst []byte) ([]byte, error) {
	if !validStatus(m.Status) {
		return dst, fmt.Errorf("transaction status %q is not 'I', 'T' or 'E'", m.Status)
	}
	return append(appendHeader(dst, TypeReadyForQuery, 1), m.Status), nil
}

// Decode implements [Message].
func (m *ReadyForQuery) Decode(body []byte) error {
	c := cursor{rest: body}
	if m.Status = c.byte(); !validStatus(m.Status) {
		c.fail("has an unknown transaction status")
	}
	return c.finish("ReadyForQuery")
}

// ParseComplete answers a [Parse].
type ParseComplete struct{}

// Append implements [Message].
func (*ParseComplete) Append(dst []byte) ([]byte, error) {
	return appendHeader(dst, TypeParseComplete, 0), nil
}

// Decode implements [Message].
func (*ParseComplete) Decode(body []byte) error { return decodeEmpty("ParseComplete", body) }

// BindComplete answers a [Bind].
type BindComplete struct{}

// Append implements [Message].
func (*BindComplete) Append(dst []byte) ([]byte, error) {
	return appendHeader(dst, TypeBindComplete, 0), nil
}

// Decode implements [Message].
func (*BindComplete) Decode(body []byte) error { return decodeEmpty("BindComplete", body) }

// CloseComplete answers a [Close].
type CloseComplete struct{}

// Append implements [Message].
func (*CloseComplete) Append(dst []byte) ([]byte, error) {
	return appendHeader(dst, TypeCloseComplete, 0), nil
}

// Decode implements [Message].
func (*CloseComplete) Decode(body []byte) error { return decodeEmpty("CloseComplete", body) }

// NoData answers a [Describe] of something that returns no rows.
type NoData struct{}

// Append implements [Message].
func (*NoData) Append(dst []byte) ([]byte, error) {
	return appendHeader(dst, TypeNoData, 0), nil
}

// Decode implements [Message].
func (*NoData) Decode(body []byte) error { return decodeEmpty("NoData", body) }

// PortalSuspended ends an [Execute] that reached its row limit.
type PortalSuspended struct{}

// Append implements [Message].
func (*PortalSuspended) Append(dst []byte) ([]byte, error) {
	return appendHeader(dst, TypePortalSuspended, 0), nil
}

// Decode implements [Message].
func (*PortalSuspended) Decode(body []byte) error { return decodeEmpty("PortalSuspended", body) }

// EmptyQueryResponse replaces [CommandComplete] when the SQL holds no statement.
type EmptyQueryResponse struct{}

// Append implements [Message].
func (*EmptyQueryResponse) Append(dst []byte) ([]byte, error) {
	return appendHeader(dst, TypeEmptyQueryResponse, 0), nil
}

// Decode implements [Message].
func (*EmptyQueryResponse) Decode(body []byte) error { return decodeEmpty("EmptyQueryResponse", body) }
