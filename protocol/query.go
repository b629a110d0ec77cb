package protocol

import "fmt"

// What a [Describe] or a [Close] refers to.
const (
	KindStatement = 'S'
	KindPortal    = 'P'
)

// Query runs any number of statements by the simple protocol.
type Query struct {
	SQL string
}

// Append implements [Message].
func (m *Query) Append(dst []byte) ([]byte, error) {
	return appendStringFrame(dst, TypeQuery, "SQL text", m.SQL)
}

// Decode implements [Message].
func (m *Query) Decode(body []byte) error {
	c := cursor{rest: body}
	c.string(&m.SQL)
	return c.finish("Query")
}

// Parse prepares one statement.
type Parse struct {
	Name      string // empty for the unnamed statement
	SQL       string
	ParamOIDs []uint32 // the server infers those that are zero or missing
}

// Append implements [Message].
func (m *Parse) Append(dst []byte) ([]byte, error) {
	var p plan
	p.string("statement name", m.Name)
	p.string("SQL text", m.SQL)
	p.list("parameters", len(m.ParamOIDs), 4)
	dst, err := p.begin(dst, TypeParse)
	if err != nil {
		return dst, err
	}
	dst = appendString(dst, m.Name)
	dst = appendString(dst, m.SQL)
	return appendOIDs(dst, m.ParamOIDs), nil
}

// Decode implements [Message].
func (m *Parse) Decode(body []byte) error {
	c := cursor{rest: body}
	c.string(&m.Name)
	c.string(&m.SQL)
	m.ParamOIDs = c.oids(m.ParamOIDs, c.count(4))
	return c.finish("Parse")
}

// Bind makes a portal from a prepared statement and its parameters. In each
// list of formats 0 is text and 1 is binary; an empty list means all text, and a
// list of one applies to all.
type Bind struct {
	Portal        string
	Statement     string
	ParamFormats  []int16
	Params        [][]byte // nil is NULL
	ResultFormats []int16
}

// Append implements [Message].
func (m *Bind) Append(dst []byte) ([]byte, error) {
	var p plan
	p.string("portal name", m.Portal)
	p.string("statement name", m.Statement)
	p.values("parameters", m.Params)
	p.list("parameter formats", len(m.ParamFormats), 2)
	p.list("result formats", len(m.ResultFormats), 2)
	dst, err := p.begin(dst, TypeBind)
	if err != nil {
		return dst, err
	}
	dst = appendString(dst, m.Portal)
	dst = appendString(dst, m.Statement)
	dst = appendFormats(dst, m.ParamFormats)
	dst = appendValues(dst, m.Params)
	return appendFormats(dst, m.ResultFormats), nil
}

// Decode implements [Message].
func (m *Bind) Decode(body []byte) error {
	c := cursor{rest: body}
	c.string(&m.Portal)
	c.string(&m.Statement)
	m.ParamFormats = c.formats(m.ParamFormats)
	m.Params = c.values(m.Params)
	m.ResultFormats = c.formats(m.ResultFormats)
	return c.finish("Bind")
}

// Describe asks for the columns of a portal, or the parameters and columns of a
// statement.
type Describe struct {
	Kind byte // KindStatement or KindPortal
	Name string
}

// Append implements [Message].
func (m *Describe) Append(dst []byte) ([]byte, error) {
	return appendTarget(dst, TypeDescribe, m.Kind, m.Name)
}

// Decode implements [Message].
func (m *Describe) Decode(body []byte) error {
	c := cursor{rest: body}
	m.Kind = c.kind()
	c.string(&m.Name)
	return c.finish("Describe")
}

// Close drops a statement or a portal.
type Close struct {
	Kind byte // KindStatement or KindPortal
	Name string
}

// Append implements [Message].
func (m *Close) Append(dst []byte) ([]byte, error) {
	return appendTarget(dst, TypeClose, m.Kind, m.Name)
}

// Decode implements [Message].
func (m *Close) Decode(body []byte) error {
	c := cursor{rest: body}
	m.Kind = c.kind()
	c.string(&m.Name)
	return c.finish("Close")
}

func appendTarget(dst []byte, typ, kind byte, name string) ([]byte, error) {
	p := plan{size: 1}
	switch kind {
	case KindStatement:
		p.string("statement name", name)
	case KindPortal:
		p.string("portal name", name)
	default:
		return dst, fmt.Errorf("kind %q is neither KindStatement nor KindPortal", kind)
	}
	dst, err := p.begin(dst, typ)
	if err != nil {
		return dst, err
	}
	return appendString(append(dst, kind), name), nil
}

func (c *cursor) kind() byte {
	kind := c.byte()
	if kind != KindStatement && kind != KindPortal {
		c.fail("names neither a statement nor a portal")
	}
	return kind
}

// Execute runs a portal.
type Execute struct {
	Portal  string
	MaxRows uint32 // 0 for all; the server reads anything above 2^31-1 as 0
}

// Append implements [Message].
func (m *Execute) Append(dst []byte) ([]byte, error) {
	p := plan{size: 4}
	p.string("portal name", m.Portal)
	dst, err := p.begin(dst, TypeExecute)
	if err != nil {
		return dst, err
	}
	return appendUint32(appendString(dst, m.Portal), m.MaxRows), nil
}

// Decode implements [Message].
func (m *Execute) Decode(body []byte) error {
	c := cursor{rest: body}
	c.string(&m.Portal)
	m.MaxRows = c.uint32()
	return c.finish("Execute")
}

// Sync ends an extended query and its implicit transaction, and asks for [ReadyForQuery].
type Sync struct{}

// Append implements [Message].
func (*Sync) Append(dst []byte) ([]byte, error) {
	return appendHeader(dst, TypeSync, 0), nil
}

// Decode implements [Message].
func (*Sync) Decode(body []byte) error { return decodeEmpty("Sync", body) }

// Flush asks the server to send the output that it holds.
type Flush struct{}

// Append implements [Message].
func (*Flush) Append(dst []byte) ([]byte, error) {
	return appendHeader(dst, TypeFlush, 0), nil
}

// Decode implements [Message].
func (*Flush) Decode(body []byte) error { return decodeEmpty("Flush", body) }

// Terminate ends the session.
type Terminate struct{}

// Append implements [Message].
func (*Terminate) Append(dst []byte) ([]byte, error) {
	return appendHeader(dst, TypeTerminate, 0), nil
}

// Decode implements [Message].
func (*Terminate) Decode(body []byte) error { return decodeEmpty("Terminate", body) }
