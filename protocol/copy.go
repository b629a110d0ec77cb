package protocol

import "slices"

// CopyData is a piece of a COPY stream, in either direction.
type CopyData struct {
	Data []byte
}

// Append implements [Message].
func (m *CopyData) Append(dst []byte) ([]byte, error) {
	return appendDataFrame(dst, TypeCopyData, m.Data)
}

// Decode implements [Message].
func (m *CopyData) Decode(body []byte) error {
	m.Data = slices.Clip(body)
	return nil
}

// CopyDone ends a COPY stream, in either direction.
type CopyDone struct{}

// Append implements [Message].
func (*CopyDone) Append(dst []byte) ([]byte, error) {
	return appendHeader(dst, TypeCopyDone, 0), nil
}

// Decode implements [Message].
func (*CopyDone) Decode(body []byte) error { return decodeEmpty("CopyDone", body) }

// CopyFail abandons a COPY FROM STDIN.
type CopyFail struct {
	Reason string
}

// Append implements [Message].
func (m *CopyFail) Append(dst []byte) ([]byte, error) {
	return appendStringFrame(dst, TypeCopyFail, "reason", m.Reason)
}

// Decode implements [Message].
func (m *CopyFail) Decode(body []byte) error {
	c := cursor{rest: body}
	c.string(&m.Reason)
	return c.finish("CopyFail")
}

// CopyInResponse starts a COPY from the client.
type CopyInResponse struct {
	Format        int8 // 0 is text or CSV, 1 is binary
	ColumnFormats []int16
}

// Append implements [Message].
func (m *CopyInResponse) Append(dst []byte) ([]byte, error) {
	return appendCopyResponse(dst, TypeCopyInResponse, m.Format, m.ColumnFormats)
}

// Decode implements [Message].
func (m *CopyInResponse) Decode(body []byte) error {
	c := cursor{rest: body}
	m.Format = int8(c.byte())
	m.ColumnFormats = c.formats(m.ColumnFormats)
	return c.finish("CopyInResponse")
}

// CopyOutResponse starts a COPY to the client.
type CopyOutResponse struct {
	Format        int8 // 0 is text or CSV, 1 is binary
	ColumnFormats []int16
}

// Append implements [Message].
func (m *CopyOutResponse) Append(dst []byte) ([]byte, error) {
	return appendCopyResponse(dst, TypeCopyOutResponse, m.Format, m.ColumnFormats)
}

// Decode implements [Message].
func (m *CopyOutResponse) Decode(body []byte) error {
	c := cursor{rest: body}
	m.Format = int8(c.byte())
	m.ColumnFormats = c.formats(m.ColumnFormats)
	return c.finish("CopyOutResponse")
}

// CopyBothResponse starts a COPY in both directions, as replication uses.
type CopyBothResponse struct {
	Format        int8 // 0 is text or CSV, 1 is binary
	ColumnFormats []int16
}

// Append implements [Message].
func (m *CopyBothResponse) Append(dst []byte) ([]byte, error) {
	return appendCopyResponse(dst, TypeCopyBothResponse, m.Format, m.ColumnFormats)
}

// Decode implements [Message].
func (m *CopyBothResponse) Decode(body []byte) error {
	c := cursor{rest: body}
	m.Format = int8(c.byte())
	m.ColumnFormats = c.formats(m.ColumnFormats)
	return c.finish("CopyBothResponse")
}

func appendCopyResponse(dst []byte, typ byte, format int8, columns []int16) ([]byte, error) {
	p := plan{size: 1}
	p.list("columns", len(columns), 2)
	dst, err := p.begin(dst, typ)
	if err != nil {
		return dst, err
	}
	return appendFormats(append(dst, byte(format)), columns), nil
}
